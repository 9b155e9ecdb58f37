/* The folder's identities and contacts. They share one set of names, and each is a file, so several processes can add
 * to them at once. A name has 1 to 64 bytes and is kept in NFC. */
#ifndef ALDER_NODE_FOLDER_NAMES_H
#define ALDER_NODE_FOLDER_NAMES_H

#include "event/keys.h"
#include "node/folder/folder.h"

enum { LOCAL_NAME_SIZE_MAX = 64 };

/* The default identity. */
#define LOCAL_NAME_ME "me"

struct known_identity {
    char name[LOCAL_NAME_SIZE_MAX + 1];
    const struct identity *identity;
};

/* The identities that have been read so far; an identity's file never changes. One thread at a time. */
struct identity_cache {
    const struct folder *folder;
    ARRAY_OF(struct known_identity) known; /* In order of name. */
    struct keyring keyring;
};

/* *out is lent until identity_cache_free. ALDER_NOT_FOUND, but for LOCAL_NAME_ME, which is made on first use. */
enum alder_status identity_cache_get(struct identity_cache *cache, const char *name, const struct identity **out,
                                     struct alder_error *err);
/* Reads those that it lacks. One bad file does not keep out the rest; err describes the last. */
enum alder_status identity_cache_refresh(struct identity_cache *cache, struct alder_error *err);
void identity_cache_free(struct identity_cache *cache);

/* Both succeed if the name has that key already, and give ALDER_EXISTS if it has another. */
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
