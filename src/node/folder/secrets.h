/* Secret keys as text, and key files: those in the folder, and one that the user names. */
#ifndef ALDER_NODE_FOLDER_SECRETS_H
#define ALDER_NODE_FOLDER_SECRETS_H

#include "event/keys.h"
#include "node/folder/folder.h"

/* Secrets as one line of text. Reading takes them as people save and paste them: with a byte order mark, CRLF, blank
 * lines, # comments, quotes, either letter case, or wrapped over several lines. */

enum { KEY_SIZE = 32, KEY_FILE_SIZE_MAX = 4096 };

/* For an array of KEY_SIZE bytes that is wiped when its scope ends. */
#define SCOPED_KEY SCOPED(key_wipe)
void key_wipe(uint8_t (*key)[KEY_SIZE]);

/* A network key is 64 hexadecimal digits. An identity's seed has a prefix, so that neither passes for the other, and
 * ends in a checksum, so that a slip of the hand gives an error and not a stranger's identity. */
enum key_kind { KEY_NETWORK, KEY_IDENTITY };

struct key_text {
    char text[96];
};

/* Wipe it after use. */
void key_text_write(struct key_text *out, enum key_kind kind, const uint8_t key[KEY_SIZE]);
/* ALDER_MALFORMED says what is wrong without quoting the text. */
enum alder_status key_text_read(uint8_t key[KEY_SIZE], enum key_kind kind, struct slice text, struct alder_error *err);

/* ALDER_NOT_FOUND; ALDER_CORRUPT if the file holds no such key. */
enum alder_status secret_read(const struct folder *folder, const char *name, enum key_kind kind, uint8_t key[KEY_SIZE],
                              struct alder_error *err);
/* Writes nothing if the file holds that key already. Another network key is replaced, but an identity never is: that
 * gives ALDER_EXISTS. */
enum alder_status secret_write(const struct folder *folder, const char *name, enum key_kind kind,
                               const uint8_t key[KEY_SIZE], struct alder_error *err);

/* From a file or a pipe that the user names. If a folder's settings name it, it is read as that folder's owner;
 * otherwise named_by is NULL. Every fault in it is ALDER_INVALID. */
enum alder_status network_key_read_file(const char *path, const struct folder *named_by, uint8_t key[KEY_SIZE],
                                        struct alder_error *err);
/* Zeros, the open network's key, if the folder remembers none. */
enum alder_status network_key_recall(const struct folder *folder, uint8_t key[KEY_SIZE], struct alder_error *err);
enum alder_status network_key_remember(const struct folder *folder, const uint8_t key[KEY_SIZE],
                                       struct alder_error *err);
/* Makes the key if the folder has none. Wipe it after use. */
enum alder_status keeper_key_recall(const struct folder *folder, struct identity *out, struct alder_error *err);

#endif
