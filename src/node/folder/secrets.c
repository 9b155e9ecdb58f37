#include "node/folder/secrets.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "platform/file.h"

enum { CHECKSUM_SIZE = 4 };

static const struct form {
    const char *noun;
    const char *prefix;
    size_t size;
} forms[] = {
    [KEY_NETWORK] = {"a network key", "", KEY_SIZE},
    [KEY_IDENTITY] = {"a secret identity key", "alder-identity-", KEY_SIZE + CHECKSUM_SIZE},
};

/* The key, then its SHA-256, of which a form shows as much as it has room for. */
struct checked_key {
    uint8_t bytes[KEY_SIZE + crypto_hash_sha256_BYTES];
};

static void add_checksum(struct checked_key *out, const uint8_t key[KEY_SIZE])
{
    memcpy(out->bytes, key, KEY_SIZE);
    crypto_hash_sha256(out->bytes + KEY_SIZE, key, KEY_SIZE);
}

void key_wipe(uint8_t (*key)[KEY_SIZE])
{
    sodium_memzero(*key, KEY_SIZE);
}

void key_text_write(struct key_text *out, enum key_kind kind, const uint8_t key[KEY_SIZE])
{
    struct checked_key checked;
    add_checksum(&checked, key);
    char *digits = stpcpy(out->text, forms[kind].prefix);
    sodium_bin2hex(digits, 2 * forms[kind].size + 1, checked.bytes, forms[kind].size);
    sodium_memzero(&checked, sizeof checked);
}

/* Copies the text in lower case, without comments, quotes and white space. */
static enum alder_status gather(char out[KEY_FILE_SIZE_MAX + 1], struct slice text, struct alder_error *err)
{
    if (text.len > KEY_FILE_SIZE_MAX)
        return error_set(err, ALDER_MALFORMED, "it is over the limit of %d bytes", KEY_FILE_SIZE_MAX);
    if (!text_is_utf8(text) || text_has_nul(text))
        return error_set(err, ALDER_MALFORMED, "it is not UTF-8 text; if it is UTF-16, save it again as UTF-8");
    text = text_trim(text);
    bool in_comment = false;
    for (size_t i = 0; i < text.len; i++) {
        char c = (char)text.data[i];
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        if (!in_comment && !strchr(" \t\r\n\"'", c))
            *out++ = c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
    }
    *out = '\0';
    return ALDER_OK;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static enum alder_status check_form(const char *word, enum key_kind kind, struct alder_error *err)
{
    const struct form *form = &forms[kind];
    if (!*word)
        return error_set(err, ALDER_MALFORMED, "it is empty");
    if (starts_with(word, "12d3koo"))
        return error_set(err, ALDER_MALFORMED, "it is a peer id, which is public");
    if (kind == KEY_NETWORK && starts_with(word, forms[KEY_IDENTITY].prefix))
        return error_set(err, ALDER_MALFORMED, "it is %s", forms[KEY_IDENTITY].noun);
    if (!starts_with(word, form->prefix))
        return error_set(err, ALDER_MALFORMED, "it does not start with \"%s\"", form->prefix);
    const char *digits = word + strlen(form->prefix);
    size_t count = strspn(digits, "0123456789abcdef");
    if (digits[count])
        return error_set(err, ALDER_MALFORMED, "character %zu is not a hexadecimal digit",
                         strlen(form->prefix) + count + 1);
    if (count != 2 * form->size)
        return error_set(err, ALDER_MALFORMED, "it has %zu digits, expected %zu", count, 2 * form->size);
    return ALDER_OK;
}

static enum alder_status decode(uint8_t key[KEY_SIZE], const struct form *form, const char *word,
                                struct alder_error *err)
{
    struct checked_key given, expected;
    sodium_hex2bin(given.bytes, form->size, word + strlen(form->prefix), 2 * form->size, NULL, NULL, NULL);
    add_checksum(&expected, given.bytes);
    bool matches = sodium_memcmp(given.bytes, expected.bytes, form->size) == 0;
    if (matches)
        memcpy(key, given.bytes, KEY_SIZE);
    sodium_memzero(&given, sizeof given);
    sodium_memzero(&expected, sizeof expected);
    return matches ? ALDER_OK : error_set(err, ALDER_MALFORMED, "its checksum is wrong, so a digit is mistyped");
}

enum alder_status key_text_read(uint8_t key[KEY_SIZE], enum key_kind kind, struct slice text, struct alder_error *err)
{
    char word[KEY_FILE_SIZE_MAX + 1] = "";
    enum alder_status status = gather(word, text, err);
    if (status == ALDER_OK)
        status = check_form(word, kind, err);
    if (status == ALDER_OK)
        status = decode(key, &forms[kind], word, err);
    sodium_memzero(word, sizeof word);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "not %s", forms[kind].noun);
}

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
