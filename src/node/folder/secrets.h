/* Key files: those in the folder, and one that the user names. */
#ifndef ALDER_NODE_FOLDER_SECRETS_H
#define ALDER_NODE_FOLDER_SECRETS_H

#include "node/folder/folder.h"
#include "node/folder/key_text.h"

/* ALDER_NOT_FOUND; ALDER_CORRUPT if the file holds no such key. */
enum alder_status secret_read(const struct folder *folder, const char *name, enum key_kind kind, uint8_t key[KEY_SIZE],
                              struct alder_error *err);
/* Writes nothing if the file holds that key already. Another network key is replaced, but no other kind is: that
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
