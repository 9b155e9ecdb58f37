#include "event/file.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/text.h"
#include "event/schema.h"

#define FILE_ID_PREFIX "alder/file/1"

static const struct schema_field description_fields[] = {
    FIELD_OPTIONAL(struct file_description, key, "key", FIELD_BYTES),
    FIELD_OPTIONAL(struct file_description, name, "name", FIELD_TEXT),
    FIELD(struct file_description, root, "root", FIELD_LINK),
    FIELD(struct file_description, salt, "salt", FIELD_FIXED),
    FIELD(struct file_description, size, "size", FIELD_UINT),
    FIELD_OPTIONAL(struct file_description, type, "type", FIELD_TEXT),
};
static const struct schema description_schema = SCHEMA(description_fields);

static enum alder_status check_text(const char *what, struct slice text, size_t len_max, struct alder_error *err)
{
    if (text.len > len_max)
        return error_set(err, ALDER_LIMIT, "the file's %s is %zu bytes, over the limit of %zu", what, text.len,
                         len_max);
    if (!text_is_utf8(text) || text_has_nul(text))
        return error_set(err, ALDER_INVALID, "the file's %s must be UTF-8 without a NUL character", what);
    return ALDER_OK;
}

enum alder_status file_description_check(const struct file_description *file, struct alder_error *err)
{
    if (file->size > FILE_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "the file is %" PRIu64 " bytes, over the limit of 64 TiB", file->size);
    if (file->key.len != 0 && file->key.len != FILE_KEY_SIZE)
        return error_set(err, ALDER_INVALID, "the file's key is %zu bytes, expected %d", file->key.len, FILE_KEY_SIZE);
    TRY(check_text("name", file->name, FILE_NAME_MAX, err));
    return check_text("type", file->type, FILE_TYPE_MAX, err);
}

void file_description_write(struct buffer *out, const struct file_description *file)
{
    schema_write(out, &description_schema, file);
}

bool file_description_read(struct file_description *out, struct slice encoded)
{
    return encoded.len > 0 && schema_decode(out, &description_schema, encoded, NULL) == ALDER_OK &&
           file_description_check(out, NULL) == ALDER_OK;
}

bool file_description_matches(const struct file_description *a, const struct file_description *b)
{
    return cid_equal(&a->root, &b->root) && a->size == b->size && memcmp(a->salt, b->salt, FILE_SALT_SIZE) == 0;
}

static struct file_ref make_ref(const struct file_description *file, bool encrypted, const struct cid *topic,
                                const struct peer_id *author)
{
    struct {
        uint8_t prefix[sizeof FILE_ID_PREFIX - 1];
        struct cid topic;
        struct peer_id author;
        struct cid root;
        uint8_t size[8], salt[FILE_SALT_SIZE], encrypted;
    } named = {.topic = *topic, .author = *author, .root = file->root, .encrypted = encrypted};
    memcpy(named.prefix, FILE_ID_PREFIX, sizeof named.prefix);
    bytes_put_uint(named.size, sizeof named.size, file->size);
    memcpy(named.salt, file->salt, FILE_SALT_SIZE);
    struct file_ref ref = {.root = file->root, .size = file->size, .encrypted = encrypted};
    memcpy(ref.id.bytes, cid_of((struct slice){(const uint8_t *)&named, sizeof named}).bytes, FILE_ID_SIZE);
    return ref;
}

struct file_ref file_ref_make(const struct file_description *file, const struct cid *topic,
                              const struct peer_id *author)
{
    return make_ref(file, file->key.len > 0, topic, author);
}

bool file_ref_of_event(struct file_ref *out, const struct event *event)
{
    struct file_description file;
    if (!file_description_read(&file, event->file))
        return false;
    *out = make_ref(&file, file.key.len > 0 || event_is_encrypted(event), &event->topic, &event->author);
    return true;
}

struct file_id_text file_id_format(const struct file_id *id)
{
    struct file_id_text out;
    sodium_bin2hex(out.text, sizeof out.text, id->bytes, FILE_ID_SIZE);
    return out;
}

bool file_id_parse(struct file_id *out, const char *text)
{
    *out = (struct file_id){{0}};
    return sodium_hex2bin(out->bytes, FILE_ID_SIZE, text, strlen(text), NULL, NULL, NULL) == 0 &&
           strcmp(file_id_format(out).text, text) == 0;
}
