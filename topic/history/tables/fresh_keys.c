#include "topic/history/tables/fresh_keys.h"

#include "event/schema.h"
#include "topic/history/tables/layout.h"

static const struct schema_field row_fields[] = {
    FIELD(struct fresh_key, out, "out", FIELD_BYTES),
    FIELD(struct fresh_key, epoch, "epoch", FIELD_FIXED),
    FIELD(struct fresh_key, wraps, "wraps", FIELD_BYTES),
    FIELD(struct fresh_key, descriptor, "descriptor", FIELD_LINK),
    FIELD(struct fresh_key, revocations, "revocations", FIELD_UINT),
};
static const struct schema row_schema = SCHEMA(row_fields);

static struct key key_of(uint64_t topic_number, const struct key_id *id)
{
    struct key key = key_start(topic_number, SECTION_FRESH_KEYS);
    key_add_bytes(&key, id->bytes, KEY_ID_SIZE);
    return key;
}

void fresh_keys_put(struct overlay *overlay, uint64_t topic_number, const struct fresh_key *fresh)
{
    struct buffer value = {0};
    struct key key = key_of(topic_number, &fresh->id);
    schema_write(&value, &row_schema, fresh);
    overlay_put_buffer(overlay, key.table, key_view(&key), &value, NULL);
}

void fresh_keys_delete(struct overlay *overlay, uint64_t topic_number, const struct key_id *id)
{
    struct key key = key_of(topic_number, id);
    overlay_delete(overlay, key.table, key_view(&key), NULL);
}

/* A damaged row counts as absent: no rebuild could mend it. */
enum alder_status fresh_keys_next(const struct history_view *view, struct fresh_key *fresh, struct alder_error *err)
{
    struct key key = key_of(view->state.number, &fresh->id);
    struct store_row row;
    TRY(store_seek(view->store, key.table, STORE_AFTER, key_view(&key), SECTION_PREFIX_SIZE, &row, err));
    while (row.key.len != key.len || schema_decode(fresh, &row_schema, row.value, NULL) != ALDER_OK)
        TRY(store_next(view->store, key.table, SECTION_PREFIX_SIZE, &row, err));
    fresh->id = key_id_of(row.key.data + SECTION_PREFIX_SIZE);
    return ALDER_OK;
}

enum alder_status fresh_keys_unwrap(const struct history_view *view, const struct key_id *id,
                                    const struct keyring *keyring, struct cipher_key *out, struct alder_error *err)
{
    struct slice value;
    struct fresh_key fresh;
    TRY(section_read(view->store, key_of(view->state.number, id), &value, err));
    if (schema_decode(&fresh, &row_schema, value, NULL) != ALDER_OK)
        return ALDER_END;
    for (size_t i = 0; i < fresh_key_wrap_count(&fresh); i++) {
        const struct fresh_wrap *wrap = fresh_key_wrap_at(&fresh, i);
        const struct identity *reader = keyring_find(keyring, &wrap->reader);
        if (reader && cipher_key_unwrap(out, wrap->wrapped, reader, NULL) == ALDER_OK &&
            memcmp(out->id, id->bytes, KEY_ID_SIZE) == 0)
            return ALDER_OK;
    }
    return ALDER_END;
}
