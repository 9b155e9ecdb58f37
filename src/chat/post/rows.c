#include "chat/post/rows.h"

_Static_assert(sizeof(struct chat_key) == CHAT_KEY_OF_TOPIC + CID_SIZE, "a key is its own bytes");

static struct slice bytes_of(const struct chat_key *key)
{
    return (struct slice){(const uint8_t *)key, sizeof *key};
}

static enum alder_status decode(void *value, const struct schema *schema, struct slice encoded, struct alder_error *err)
{
    return schema_decode(value, schema, encoded, err) == ALDER_OK ? ALDER_OK
                                                                  : error_wrap(err, ALDER_CORRUPT, "stored chat state");
}

enum alder_status chat_row_get(const struct extension_host *host, const struct chat_key *key,
                               const struct schema *schema, void *value, struct alder_error *err)
{
    struct slice encoded;
    TRY(store_get(overlay_view(core_overlay(host->core)), STORE_CHAT, bytes_of(key), &encoded, err));
    return decode(value, schema, encoded, err);
}

enum alder_status chat_row_next(const struct extension_host *host, struct chat_key *key, size_t prefix_len,
                                const struct schema *schema, void *value, struct alder_error *err)
{
    struct store_row row;
    TRY(store_seek(overlay_view(core_overlay(host->core)), STORE_CHAT, STORE_AFTER, bytes_of(key), prefix_len, &row,
                   err));
    if (row.key.len != sizeof *key)
        return error_set(err, ALDER_CORRUPT, "stored chat state: a key is %zu bytes long", row.key.len);
    memcpy(key, row.key.data, sizeof *key);
    return decode(value, schema, row.value, err);
}

enum alder_status chat_row_put(const struct extension_host *host, const struct chat_key *key,
                               const struct schema *schema, const void *value, struct alder_error *err)
{
    struct buffer encoded = {0};
    schema_write(&encoded, schema, value);
    return overlay_put_buffer(core_overlay(host->core), STORE_CHAT, bytes_of(key), &encoded, err);
}

enum alder_status chat_row_delete(const struct extension_host *host, const struct chat_key *key,
                                  struct alder_error *err)
{
    return overlay_delete(core_overlay(host->core), STORE_CHAT, bytes_of(key), err);
}
