/* The folder's identities and contacts. They share one set of names, and each is a file, so several processes can add
 * to them at once. A name has 1 to 64 bytes and is kept in NFC.
 *
 * NAME.key holds an identity's root, or else the certificate of the key in NAME.device. So one rename makes a folder
 * a device, or gives it the root again. NAME.retry holds the retry_key that the identity had before such a change. */
#ifndef ALDER_NODE_FOLDER_NAMES_H
#define ALDER_NODE_FOLDER_NAMES_H

#include "node/folder/folder.h"
#include "node/folder/key_text.h"

enum { LOCAL_NAME_SIZE_MAX = 64 };

/* The default identity. */
#define LOCAL_NAME_ME "me"

/* As the files are now. ALDER_NOT_FOUND, but for LOCAL_NAME_ME, which is made on first use unless it waits to become a
 * device. Wipe *out. enrolment is zeroed for a root. */
enum alder_status identity_read(const struct folder *folder, const char *name, struct identity *out,
                                struct enrolment *enrolment, struct alder_error *err);
/* The same, but ALDER_REJECTED for a device. */
enum alder_status identity_read_root(const struct folder *folder, const char *name, struct identity *out,
                                     struct alder_error *err);
bool identity_exists(const struct folder *folder, const char *name);

/* The public half of the folder's device key for that name. ALDER_NOT_FOUND. */
enum alder_status device_key_find(const struct folder *folder, const char *name, struct peer_id *out,
                                  struct alder_error *err);
/* The same, but makes one if there is none, or with `renews` in any case. */
enum alder_status device_key_make(const struct folder *folder, const char *name, bool renews, struct peer_id *out,
                                  struct alder_error *err);
/* Makes the name a device, with the folder's device key: ALDER_REJECTED if the certificate is for another. It succeeds
 * if that is so already, and gives ALDER_EXISTS if the name has any other key. */
enum alder_status identity_enrol(const struct folder *folder, const char *name, const struct enrolment *enrolment,
                                 struct alder_error *err);
/* The same in place of that peer's root, which is erased. */
enum alder_status identity_detach(const struct folder *folder, const char *name, const struct enrolment *enrolment,
                                  struct alder_error *err);
/* Gives it in NFC, without surrounding white space. ALDER_INVALID. */
enum alder_status device_name_parse(char out[DEVICE_NAME_SIZE_MAX + 1], struct slice typed, struct alder_error *err);

/* Both succeed if the name has that key already, and give ALDER_EXISTS if it has another. A root takes the place of its
 * own device. */
enum alder_status identity_add(const struct folder *folder, const char *name, const uint8_t seed[IDENTITY_SEED_SIZE],
                               struct alder_error *err);
enum alder_status contact_add(const struct folder *folder, const char *name, const struct peer_id *peer,
                              struct alder_error *err);
/* Both can give ALDER_NOT_FOUND. */
enum alder_status contact_get(const struct folder *folder, const char *name, struct peer_id *out,
                              struct alder_error *err);
enum alder_status contact_remove(const struct folder *folder, const char *name, struct alder_error *err);

/* The caller frees *out in any case. */
enum alder_status identity_list(const struct folder *folder, struct text_list *out, struct alder_error *err);
enum alder_status contact_list(const struct folder *folder, struct text_list *out, struct alder_error *err);

#endif
