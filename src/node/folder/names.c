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
} IDENTITIES = {FOLDER_IDENTITIES, ".key"}, CONTACTS = {"contacts", ".peer"},
  DEVICE_KEYS = {FOLDER_IDENTITIES, ".device"}, RETRY_KEYS = {FOLDER_IDENTITIES, ".retry"};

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

enum alder_status device_name_parse(char out[DEVICE_NAME_SIZE_MAX + 1], struct slice typed, struct alder_error *err)
{
    if (!text_is_utf8(typed) || text_has_nul(typed))
        return error_set(err, ALDER_INVALID, "the device's name is not UTF-8");
    SCOPED_MEMORY char *name = nfc_copy(text_trim(typed));
    if (!name)
        return error_no_memory(err);
    const char *fault = name_fault(name);
    if (fault)
        return error_set(err, ALDER_INVALID, "\"%.*s\" cannot be a name: %s", TEXT_QUOTE(typed), fault);
    snprintf(out, DEVICE_NAME_SIZE_MAX + 1, "%s", name);
    return ALDER_OK;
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

static enum alder_status read_key(const struct folder *folder, const struct shelf *shelf, const char *name,
                                  enum key_kind kind, uint8_t key[KEY_SIZE], struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, shelf, name, err));
    return secret_read(folder, file.path, kind, key, err);
}

static enum alder_status read_device(const struct folder *folder, const char *name, const struct enrolment *enrolment,
                                     struct identity *out, struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    TRY(read_key(folder, &DEVICE_KEYS, name, KEY_DEVICE, seed, err));
    identity_from_seed(out, seed);
    if (!peer_id_equal(&out->id, &enrolment->certificate.device))
        return error_set(err, ALDER_REJECTED, "the certificate is for another device than this one");
    out->id = enrolment->peer;
    out->certificate = enrolment->certificate;
    return ALDER_OK;
}

static enum alder_status parse_identity(const struct folder *folder, const char *name, struct slice text,
                                        struct identity *out, struct enrolment *enrolment, struct alder_error *err)
{
    if (key_text_is(KEY_CERTIFICATE, text)) {
        TRY(enrolment_read(enrolment, text, err));
        return read_device(folder, name, enrolment, out, err);
    }
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    TRY(key_text_read(seed, KEY_IDENTITY, text, err));
    identity_from_seed(out, seed);
    *enrolment = (struct enrolment){0};
    return ALDER_OK;
}

static enum alder_status read_files(const struct folder *folder, const char *name, struct identity *out,
                                    struct enrolment *enrolment, struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &IDENTITIES, name, err));
    SCOPED(buffer_wipe_and_free) struct buffer text = {0};
    enum alder_status status = folder_read(folder, file.path, KEY_FILE_SIZE_MAX, &text, err);
    if (status == ALDER_NOT_FOUND && is_on(folder, &DEVICE_KEYS, name))
        return error_set(err, status,
                         "\"%s\" is waiting to become a device: give its request to 'alder device add' where the root "
                         "is, and the answer to 'alder device accept' here",
                         name);
    if (status == ALDER_NOT_FOUND)
        return error_set(err, status, "there is no identity named \"%s\" in %s", name, folder->path);
    TRY(status);
    if (parse_identity(folder, name, buffer_view(&text), out, enrolment, err) != ALDER_OK)
        return error_wrap(err, ALDER_CORRUPT, "%s/%s", folder->path, file.path);
    return is_on(folder, &RETRY_KEYS, name) ? read_key(folder, &RETRY_KEYS, name, KEY_RETRY, out->retry_key, err)
                                            : ALDER_OK;
}

/* Has NAME.key hold the line. With `before`, which it holds now, that is replaced. */
static enum alder_status write_identity(const struct folder *folder, const char *name, const struct identity *before,
                                        const struct key_text *line, struct alder_error *err)
{
    struct name_file file, retry;
    TRY(name_file(&file, &IDENTITIES, name, err));
    TRY(name_file(&retry, &RETRY_KEYS, name, err));
    if (is_on(folder, &CONTACTS, name))
        return error_set(err, ALDER_EXISTS, "\"%s\" is the name of a contact", name);
    if (before)
        TRY(secret_write(folder, retry.path, KEY_RETRY, before->retry_key, err));
    char text[sizeof line->text + 1];
    snprintf(text, sizeof text, "%s\n", line->text);
    enum alder_status status =
        (before ? folder_replace_secret : folder_create)(folder, file.path, slice_from_text(text), err);
    sodium_memzero(text, sizeof text);
    if (status == ALDER_EXISTS)
        return error_set(err, status, "there is already an identity named \"%s\"", name);
    return status;
}

/* Has the name act as `wanted`, whose line is given. With `replaces`, also if it has another key of that peer. */
static enum alder_status install(const struct folder *folder, const char *name, const struct identity *wanted,
                                 const struct key_text *line, bool replaces, struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity held = {0};
    bool is_same_peer = read_files(folder, name, &held, &(struct enrolment){0}, NULL) == ALDER_OK &&
                        peer_id_equal(&held.id, &wanted->id);
    if (is_same_peer && peer_id_equal(identity_key(&held), identity_key(wanted)))
        return ALDER_OK;
    return write_identity(folder, name, is_same_peer && replaces ? &held : NULL, line, err);
}

enum alder_status identity_add(const struct folder *folder, const char *name, const uint8_t seed[IDENTITY_SEED_SIZE],
                               struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity root = {0};
    struct key_text line;
    identity_from_seed(&root, seed);
    key_text_write(&line, KEY_IDENTITY, seed);
    enum alder_status status = install(folder, name, &root, &line, true, err);
    sodium_memzero(&line, sizeof line);
    return status;
}

static enum alder_status install_device(const struct folder *folder, const char *name,
                                        const struct enrolment *enrolment, bool replaces, struct alder_error *err)
{
    SCOPED(identity_wipe) struct identity device = {0};
    enum alder_status status = read_device(folder, name, enrolment, &device, err);
    if (status == ALDER_NOT_FOUND)
        return error_set(err, ALDER_REJECTED,
                         "the certificate is for another device: 'alder device request' was not run on %s as \"%s\"",
                         folder->path, name);
    TRY(status);
    struct key_text line;
    enrolment_write(&line, enrolment);
    return install(folder, name, &device, &line, replaces, err);
}

enum alder_status identity_enrol(const struct folder *folder, const char *name, const struct enrolment *enrolment,
                                 struct alder_error *err)
{
    return install_device(folder, name, enrolment, false, err);
}

enum alder_status identity_detach(const struct folder *folder, const char *name, const struct enrolment *enrolment,
                                  struct alder_error *err)
{
    return install_device(folder, name, enrolment, true, err);
}

bool identity_exists(const struct folder *folder, const char *name)
{
    return is_on(folder, &IDENTITIES, name);
}

enum alder_status device_key_find(const struct folder *folder, const char *name, struct peer_id *out,
                                  struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
    SCOPED(identity_wipe) struct identity device = {0};
    TRY(read_key(folder, &DEVICE_KEYS, name, KEY_DEVICE, seed, err));
    identity_from_seed(&device, seed);
    *out = device.id;
    return ALDER_OK;
}

/* Here and for the default identity, whichever process comes first makes the key, and all of them then read that. */
enum alder_status device_key_make(const struct folder *folder, const char *name, bool renews, struct peer_id *out,
                                  struct alder_error *err)
{
    struct name_file file;
    TRY(name_file(&file, &DEVICE_KEYS, name, err));
    if (is_on(folder, &CONTACTS, name))
        return error_set(err, ALDER_EXISTS, "\"%s\" is the name of a contact", name);
    if (renews && folder_has(folder, file.path))
        TRY(folder_remove(folder, file.path, err));
    if (!folder_has(folder, file.path)) {
        SCOPED_KEY uint8_t seed[KEY_SIZE] = {0};
        randombytes_buf(seed, sizeof seed);
        enum alder_status status = secret_write(folder, file.path, KEY_DEVICE, seed, err);
        TRY(status == ALDER_EXISTS ? ALDER_OK : status);
    }
    return device_key_find(folder, name, out, err);
}

static enum alder_status make_default_identity(const struct folder *folder, struct alder_error *err)
{
    SCOPED_KEY uint8_t seed[IDENTITY_SEED_SIZE] = {0};
    struct alder_error cause;
    randombytes_buf(seed, sizeof seed);
    enum alder_status status = identity_add(folder, LOCAL_NAME_ME, seed, &cause);
    return status == ALDER_OK || status == ALDER_EXISTS ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

enum alder_status identity_read(const struct folder *folder, const char *name, struct identity *out,
                                struct enrolment *enrolment, struct alder_error *err)
{
    if (strcmp(name, LOCAL_NAME_ME) == 0 && !is_on(folder, &IDENTITIES, name) && !is_on(folder, &DEVICE_KEYS, name))
        TRY(make_default_identity(folder, err));
    return read_files(folder, name, out, enrolment, err);
}

enum alder_status identity_read_root(const struct folder *folder, const char *name, struct identity *out,
                                     struct alder_error *err)
{
    TRY(identity_read(folder, name, out, &(struct enrolment){0}, err));
    if (identity_is_root(out))
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED,
                     "that needs the root key of \"%s\", and this folder is only a device; do it where the root is, "
                     "or bring that here with 'alder id import %s'",
                     name, name);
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
