#include "topic/history/tables/catalogue.h"

#include "topic/history/tables/layout.h"

enum alder_status history_view_open(struct history_view *out, struct store *store, const struct cid *topic,
                                    struct alder_error *err)
{
    struct slice value;
    enum alder_status status = store_get(store, STORE_TOPICS, (struct slice){topic->bytes, CID_SIZE}, &value, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_NOT_FOUND, "this node does not hold the topic");
    TRY(status);
    out->store = store;
    struct cid wanted = *topic; /* It may lie in *out. */
    TRY(layout_read_state(&out->state, value, err));
    struct cid named = topic_id_of(&out->state.owner, out->state.name.text);
    if (!cid_equal(&named, &wanted) || !cid_equal(&out->state.id, &wanted) || out->state.number == 0)
        return error_set(err, ALDER_CORRUPT, "the record of a topic is damaged");
    return ALDER_OK;
}

enum alder_status history_view_next(struct history_view *view, const char *name, struct alder_error *err)
{
    struct slice prefix = {(const uint8_t *)name, name ? strlen(name) + 1 : 0};
    struct store_row row;
    if (prefix.len > NAME_SIZE_MAX + 1)
        return ALDER_END;
    if (view->state.number == 0) {
        TRY(store_first(view->store, STORE_NAMES, prefix, &row, err));
    } else {
        uint8_t bytes[NAME_KEY_MAX];
        struct slice key = key_of_name(bytes, view->state.name.text, &view->state.owner);
        TRY(store_seek(view->store, STORE_NAMES, STORE_AFTER, key, prefix.len, &row, err));
    }
    struct cid id = {{0}};
    uint8_t own_key[NAME_KEY_MAX];
    if (row.value.len == CID_SIZE)
        memcpy(id.bytes, row.value.data, CID_SIZE);
    enum alder_status status = history_view_open(view, view->store, &id, err);
    if (status == ALDER_NOT_FOUND ||
        (status == ALDER_OK && !slice_equal(row.key, key_of_name(own_key, view->state.name.text, &view->state.owner))))
        return error_set(err, ALDER_CORRUPT, "the list of topics is damaged");
    return status;
}

enum alder_status history_load_descriptor(struct descriptor **out, struct store *store,
                                          const struct descriptor_ref *ref, struct alder_error *err)
{
    *out = NULL;
    if (cid_is_none(&ref->cid))
        return ALDER_OK;
    struct slice encoded;
    enum alder_status status = section_read(store, key_of_cid(0, SECTION_DESCRIPTORS, &ref->cid), &encoded, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "stored descriptor %s is missing", cid_format(&ref->cid).text);
    TRY(status);
    status = descriptor_decode(out, encoded, err);
    if (status == ALDER_NO_MEMORY || (status == ALDER_OK && cid_equal(&(*out)->cid, &ref->cid)))
        return status;
    descriptor_release(*out);
    *out = NULL;
    return error_set(err, ALDER_CORRUPT, "stored descriptor %s is damaged", cid_format(&ref->cid).text);
}

enum alder_status history_next_version(const struct history_view *view, struct descriptor_ref *ref,
                                       struct alder_error *err)
{
    struct key key = key_of_number(view->state.number, SECTION_VERSIONS, ref->rank);
    key_add_bytes(&key, &ref->cid, CID_SIZE);
    struct entry entry;
    TRY(section_seek(view->store, STORE_AFTER, key, 0, &entry, err));
    ref->rank = bytes_get_uint(entry.key, 8);
    memcpy(&ref->cid, entry.key + 8, CID_SIZE);
    return ALDER_OK;
}

struct retention history_retention(const struct topic_state *state, const struct descriptor *current)
{
    if (state->local_retain.size_bytes == UINT64_MAX)
        return (struct retention){0};
    return retention_is_set(state->local_retain) || !current ? state->local_retain : current->retain;
}

enum alder_status history_last_arrival(struct store *store, uint64_t *arrival, struct alder_error *err)
{
    TRY(setting_read(store, SETTING_LAST_ARRIVAL, arrival, err));
    struct store_row row;
    enum alder_status status = store_last(store, STORE_SEALS, (struct slice){0}, &row, err);
    if (status == ALDER_OK && bytes_get_uint(row.key.data, STORE_NUMBER_SIZE) > *arrival)
        *arrival = bytes_get_uint(row.key.data, STORE_NUMBER_SIZE);
    TRY(end_is_ok(status));
    return *arrival < ARRIVAL_LIMIT ? ALDER_OK : error_set(err, ALDER_CORRUPT, "the count of arrivals is damaged");
}
