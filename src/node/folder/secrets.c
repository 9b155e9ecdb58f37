#include "node/folder/secrets.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "platform/file.h"

enum alder_status secret_read(const struct folder *folder, const char *name, enum key_kind kind, uint8_t key[KEY_SIZE],
                              struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer text = {0};
    TRY(folder_read(folder, name, KEY_FILE_SIZE_MAX, &text, err));
    if (key_text_read(key, kind, buffer_view(&text), err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "%s/%s", folder->path, name);
    return ALDER_OK;
}

enum alder_status secret_write(const struct folder *folder, const char *name, enum key_kind kind,
                               const uint8_t key[KEY_SIZE], struct alder_error *err)
{
    SCOPED_KEY uint8_t held[KEY_SIZE] = {0};
    if (secret_read(folder, name, kind, held, NULL) == ALDER_OK && sodium_memcmp(held, key, KEY_SIZE) == 0)
        return ALDER_OK;
    struct key_text line;
    key_text_write(&line, kind, key);
    memcpy(line.text + strlen(line.text), "\n", 2);
    enum alder_status status =
        (kind == KEY_NETWORK ? folder_replace : folder_create)(folder, name, slice_from_text(line.text), err);
    sodium_memzero(&line, sizeof line);
    return status;
}

/* A path into the folder is followed from its descriptor, since the owner may be fenced off from what lies above. */
static FILE *open_as_owner(const struct folder *folder, const char *path)
{
    char direct[PATH_MAX];
    size_t len = strlen(folder->path);
    bool inside = strncmp(path, folder->path, len) == 0 && path[len] == '/' &&
                  file_path_in(direct, sizeof direct, folder->fd, path + len + 1);
    bool entered = owner_enter(&folder->owner);
    FILE *file = fopen(inside ? direct : path, "re");
    owner_leave(entered);
    return file;
}

enum alder_status network_key_read_file(const char *path, const struct folder *named_by, uint8_t key[KEY_SIZE],
                                        struct alder_error *err)
{
    uint8_t text[KEY_FILE_SIZE_MAX + 1];
    FILE *file = named_by ? open_as_owner(named_by, path) : fopen(path, "re");
    if (file) /* A stream's buffer would be freed with the key in it. */
        setbuf(file, NULL);
    size_t len = file ? fread(text, 1, sizeof text, file) : 0;
    enum alder_status status = !file || ferror(file) ? error_system(err, errno, "cannot read the network key")
                                                     : key_text_read(key, KEY_NETWORK, (struct slice){text, len}, err);
    if (status == ALDER_OK && sodium_is_zero(key, KEY_SIZE))
        status = error_set(err, ALDER_INVALID, "a network key of zeros is the open network's, and no secret");
    if (file)
        fclose(file);
    sodium_memzero(text, sizeof text);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, ALDER_INVALID, "%s", path);
}

enum alder_status network_key_recall(const struct folder *folder, uint8_t key[KEY_SIZE], struct alder_error *err)
{
    struct alder_error cause;
    memset(key, 0, KEY_SIZE);
    enum alder_status status = secret_read(folder, FOLDER_NETWORK_KEY, KEY_NETWORK, key, &cause);
    return status == ALDER_OK || status == ALDER_NOT_FOUND ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status network_key_remember(const struct folder *folder, const uint8_t key[KEY_SIZE],
                                       struct alder_error *err)
{
    if (sodium_is_zero(key, KEY_SIZE) && !folder_has(folder, FOLDER_NETWORK_KEY))
        return ALDER_OK;
    return secret_write(folder, FOLDER_NETWORK_KEY, KEY_NETWORK, key, err);
}

enum alder_status keeper_key_recall(const struct folder *folder, struct identity *out, struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    if (!folder_has(folder, FOLDER_KEEPER_KEY)) {
        randombytes_buf(seed, sizeof seed);
        TRY(secret_write(folder, FOLDER_KEEPER_KEY, KEY_IDENTITY, seed, err));
    }
    TRY(secret_read(folder, FOLDER_KEEPER_KEY, KEY_IDENTITY, seed, err));
    identity_from_seed(out, seed);
    return ALDER_OK;
}
