#include "node/folder/names.h"

#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/nfc.h"
#include "base/text.h"
#include "node/folder/secrets.h"

static const struct shelf {
    const char *folder;
    const char *suffix;
} IDENTITIES = {FOLDER_IDENTITIES, ".key"}, CONTACTS = {"contacts", ".peer"};

struct name_file {
    char path[LOCAL_NAME_SIZE_MAX + 32];
};

/* Why a name in NFC cannot be used, or NULL. With no slash in it and a suffix after it, it stays in its folder. */
static const char *name_fault(const char *name)
{
    size_t len = strlen(name);
    struct peer_id peer;
    if (len == 0 || len > LOCAL_NAME_SIZE_MAX)
        return "a name has 1 to 64 bytes";
    if (name[0] == ' ' || name[len - 1] == ' ')
        return "it starts or ends with a space";
    if (strpbrk(name, "/:@"))
        return "'/', ':' and '@' are part of the way topics are written";
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (*at < ' ' || *at == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0))
            return "it has a control character";
    static const char *const keywords[] = {"open", "anyone", "none", "nobody"};
    for (size_t i = 0; i < sizeof keywords / sizeof keywords[0]; i++)
        if (strcasecmp(name, keywords[i]) == 0)
            return "the word has a meaning of its own where a peer is expected";
    if (peer_id_parse(&peer, slice_from_text(name), NULL) == ALDER_OK)
        return "it is a peer id";
    return NULL;
}

static enum alder_status name_file(struct name_file *out, const struct shelf *shelf, const char *typed,
                                   struct alder_error *err)
{
    if (!text_is_utf8(slice_from_text(typed)))
        return error_set(err, ALDER_INVALID, "the name is not UTF-8");
    SCOPED_MEMORY char *name = nfc_copy(slice_from_text(typed));
    if (!name)
        return error_no_memory(err);
    const char *fault = name_fault(name);
    snprintf(out->path, sizeof out->path, "%s/%s%s", shelf->folder, name, shelf->suffix);
    return fault ? error_set(err, ALDER_INVALID, "\"%.80s\" cannot be a name: %s", typed, fault) : ALDER_OK;
}

static bool is_on(const struct folder *folder, const struct shelf *shelf, const char *name)
{
    struct name_file file;
    return name_file(&file, shelf, name, NULL) == ALDER_OK && folder_has(folder, file.path);
}

enum alder_status identity_add(const struct folder *folder, const char *name, const uint8_t seed[IDENTITY_SEED_SIZE],
                               struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &IDENTITIES, name, err));
    if (is_on(folder, &CONTACTS, name))
        return error_set(err, ALDER_EXISTS, "\"%s\" is the name of a contact", name);
    enum alder_status status = secret_write(folder, file.path, KEY_IDENTITY, seed, err);
    if (status == ALDER_EXISTS)
        return error_set(err, status, "there is already an identity named \"%s\"", name);
    return status;
}

/* Whichever process comes first makes the key, and all of them then read that one. */
static enum alder_status make_default_identity(const struct folder *folder, struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[IDENTITY_SEED_SIZE] = {0};
    struct alder_error cause;
    randombytes_buf(seed, sizeof seed);
    enum alder_status status = identity_add(folder, LOCAL_NAME_ME, seed, &cause);
    return status == ALDER_OK || status == ALDER_EXISTS ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

static enum alder_status read_identity(struct identity_cache *cache, const char *name, const struct identity **out,
                                       struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &IDENTITIES, name, err));
    if (strcmp(name, LOCAL_NAME_ME) == 0 && !is_on(cache->folder, &IDENTITIES, name))
        TRY(make_default_identity(cache->folder, err));
    SCOPED_KEY uint8_t seed[IDENTITY_SEED_SIZE] = {0};
    enum alder_status status = secret_read(cache->folder, file.path, KEY_IDENTITY, seed, err);
    if (status == ALDER_NOT_FOUND)
        return error_set(err, status, "there is no identity named \"%s\" in %s", name, cache->folder->path);
    TRY(status);
    struct identity identity;
    identity_from_seed(&identity, seed);
    status = keyring_add(&cache->keyring, &identity, err);
    *out = keyring_find(&cache->keyring, &identity.id);
    sodium_memzero(&identity, sizeof identity);
    return status;
}

static int compare_with_known(const void *name, const void *known)
{
    return strcmp(name, ((const struct known_identity *)known)->name);
}

enum alder_status identity_cache_get(struct identity_cache *cache, const char *name, const struct identity **out,
                                     struct alder_error *err)
{
    size_t index = cache->known.count;
    struct known_identity *known =
        index > 0 ? bsearch(name, cache->known.items, index, sizeof *known, compare_with_known) : NULL;
    if (known) {
        *out = known->identity;
        return ALDER_OK;
    }
    TRY(read_identity(cache, name, out, err));
    if (strlen(name) > LOCAL_NAME_SIZE_MAX) /* A long decomposed spelling, which is read each time. */
        return ALDER_OK;
    while (index > 0 && strcmp(cache->known.items[index - 1].name, name) > 0)
        index--;
    known = ARRAY_INSERT(&cache->known, index);
    if (!known)
        return error_no_memory(err);
    snprintf(known->name, sizeof known->name, "%s", name);
    known->identity = *out;
    return ALDER_OK;
}

enum alder_status identity_cache_refresh(struct identity_cache *cache, struct alder_error *err)
{
    SCOPED(text_list_free) struct text_list names = {0};
    enum alder_status status = identity_list(cache->folder, &names, err);
    for (size_t i = 0; i < names.count; i++) {
        const struct identity *identity;
        enum alder_status one = identity_cache_get(cache, names.items[i], &identity, err);
        status = one == ALDER_OK ? status : one;
    }
    return status;
}

void identity_cache_free(struct identity_cache *cache)
{
    free(cache->known.items);
    keyring_free(&cache->keyring);
    *cache = (struct identity_cache){0};
}

enum alder_status contact_get(const struct folder *folder, const char *name, struct peer_id *out,
                              struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &CONTACTS, name, err));
    SCOPED(buffer_free) struct buffer text = {0};
    TRY(folder_read(folder, file.path, KEY_FILE_SIZE_MAX, &text, err));
    if (peer_id_parse(out, buffer_view(&text), err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "%s/%s", folder->path, file.path);
    return ALDER_OK;
}

enum alder_status contact_add(const struct folder *folder, const char *name, const struct peer_id *peer,
                              struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &CONTACTS, name, err));
    if (strcmp(name, LOCAL_NAME_ME) == 0 || is_on(folder, &IDENTITIES, name))
        return error_set(err, ALDER_EXISTS, "\"%s\" is the name of an identity", name);
    struct peer_id held;
    if (contact_get(folder, name, &held, NULL) == ALDER_OK && peer_id_equal(&held, peer))
        return ALDER_OK;
    char line[PEER_ID_TEXT_LEN + 2];
    snprintf(line, sizeof line, "%s\n", peer_id_format(peer).text);
    enum alder_status status = folder_create(folder, file.path, slice_from_text(line), err);
    if (status == ALDER_EXISTS)
        return error_set(err, status, "the contact \"%s\" has another key; remove it first", name);
    return status;
}

enum alder_status contact_remove(const struct folder *folder, const char *name, struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &CONTACTS, name, err));
    enum alder_status status = folder_remove(folder, file.path, err);
    return status == ALDER_NOT_FOUND ? error_set(err, status, "there is no contact named \"%s\"", name) : status;
}

enum alder_status identity_list(const struct folder *folder, struct text_list *out, struct alder_error *err)
{
    return folder_list(folder, IDENTITIES.folder, IDENTITIES.suffix, out, err);
}

enum alder_status contact_list(const struct folder *folder, struct text_list *out, struct alder_error *err)
{
    return folder_list(folder, CONTACTS.folder, CONTACTS.suffix, out, err);
}
