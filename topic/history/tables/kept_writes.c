#include "topic/history/tables/kept_writes.h"

#include "topic/history/tables/index.h"
#include "topic/history/tables/value_slots.h"

enum { ROW_OVERHEAD_BYTES = 160 };

uint64_t kept_writes_cost(size_t bytes)
{
    return (uint64_t)bytes + ROW_OVERHEAD_BYTES;
}

struct key kept_writes_key(uint64_t topic_number, uint64_t arrival, size_t index)
{
    struct key key = key_of_number(topic_number, SECTION_KEPT_WRITES, arrival);
    if (index != SIZE_MAX)
        key_add_bytes(&key, &(uint8_t){(uint8_t)index}, 1);
    return key;
}

struct key kept_writes_expiry_key(uint64_t topic_number, const struct kept_write *write)
{
    struct key key = key_of_pair(topic_number, SECTION_KEPT_EXPIRY, write->expires_ms, write->arrival);
    key_add_bytes(&key, &(uint8_t){(uint8_t)write->index}, 1);
    return key;
}

#define ROW_FLAGS(w)                                                                                                   \
    {                                                                                                                  \
        &(w)->counts, &(w)->is_valid, &(w)->has_file, &(w)->has_many_entries                                           \
    }

void kept_writes_write_row(struct buffer *out, const struct kept_write *write)
{
    const bool *const flags[] = ROW_FLAGS(write);
    const struct listed_event *listed = &write->listed;
    dag_write_bytes(out, (struct slice){listed->cid.bytes, CID_SIZE});
    dag_write_link(out, &listed->request);
    dag_write_bytes(out, (struct slice){listed->author.bytes, PEER_ID_SIZE});
    dag_write_uint(out, write->fate);
    dag_write_uint(out, write->expires_ms);
    dag_write_uint(out, write->came);
    for (size_t i = 0; i < sizeof flags / sizeof flags[0]; i++)
        dag_write_bool(out, *flags[i]);
    dag_write_bytes(out, write->content);
}

static enum alder_status read_row(struct kept_write *out, uint64_t arrival, size_t index, struct slice value,
                                  struct alder_error *err)
{
    struct dag_reader in = dag_reader_of(value, NULL);
    bool *const flags[] = ROW_FLAGS(out);
    *out = (struct kept_write){.arrival = arrival, .index = index};
    dag_read_fixed(&in, out->listed.cid.bytes, CID_SIZE);
    if (!dag_read_null(&in))
        out->listed.request = dag_read_link(&in);
    dag_read_fixed(&in, out->listed.author.bytes, PEER_ID_SIZE);
    uint64_t fate = dag_read_uint(&in);
    out->fate = (enum write_fate)(fate % FATE_COUNT);
    out->expires_ms = dag_read_uint(&in);
    out->came = dag_read_uint(&in);
    for (size_t i = 0; i < sizeof flags / sizeof flags[0]; i++)
        *flags[i] = dag_read_bool(&in);
    out->content = dag_read_bytes(&in);
    return dag_finish(&in) == ALDER_OK && fate < FATE_COUNT ? ALDER_OK : value_slots_damaged(err);
}

enum alder_status kept_writes_read(const struct history_view *view, uint64_t arrival, size_t index,
                                   struct kept_write *out, struct alder_error *err)
{
    struct slice value;
    TRY(section_read(view->store, kept_writes_key(view->state.number, arrival, index), &value, err));
    return read_row(out, arrival, index, value, err);
}

static enum alder_status step(const struct history_view *view, size_t shared, struct kept_write *write,
                              struct alder_error *err)
{
    struct key key = kept_writes_key(view->state.number, write->arrival, write->index);
    struct store_row row;
    TRY(store_seek(view->store, key.table, STORE_AFTER, key_view(&key), SECTION_PREFIX_SIZE + shared, &row, err));
    if (row.key.len != SECTION_PREFIX_SIZE + STORE_NUMBER_SIZE + 1)
        return value_slots_damaged(err);
    const uint8_t *place = row.key.data + SECTION_PREFIX_SIZE;
    return read_row(write, bytes_get_uint(place, STORE_NUMBER_SIZE), place[STORE_NUMBER_SIZE], row.value, err);
}

enum alder_status kept_writes_next(const struct history_view *view, struct kept_write *write, struct alder_error *err)
{
    return step(view, 0, write, err);
}

enum alder_status kept_writes_next_of_seal(const struct history_view *view, struct kept_write *write,
                                           struct alder_error *err)
{
    return step(view, STORE_NUMBER_SIZE, write, err);
}

enum alder_status kept_writes_find(const struct history_view *view, const struct cid *target, struct kept_write *write,
                                   struct alder_error *err)
{
    while (view->state.values.kept > 0) {
        enum alder_status status = kept_writes_next_of_seal(view, write, err);
        if (status == ALDER_END) {
            TRY(index_find(view->store, target->bytes, write->arrival + 1, &write->arrival, err));
            write->index = SIZE_MAX;
        } else if (status != ALDER_OK || cid_equal(&write->listed.cid, target) ||
                   cid_equal(&write->listed.request, target)) {
            return status;
        }
    }
    return ALDER_END;
}

bool kept_writes_content_is_sound(const struct seal *seal, const struct kept_write *write, const struct peer_id *owner)
{
    struct deletion deletion;
    struct signature_batch signature = {0};
    if (write->index >= seal->events.count)
        return false;
    struct listed_event listed = seal_listed_event(seal, write->index);
    if (memcmp(&listed, &write->listed, sizeof listed) != 0)
        return false;
    if (write->fate != FATE_DELETED)
        return write->fate == FATE_PRESENT ? cid_names(listed.cid, write->content) : write->content.len == 0;
    if (deletion_decode(&deletion, write->content, NULL) != ALDER_OK || !cid_equal(&deletion.topic, &seal->topic) ||
        !listed_event_is_covered(&listed, &deletion, owner))
        return false;
    deletion_add_check(&signature, &deletion);
    return signature_batch_require(&signature, NULL, NULL) == ALDER_OK;
}

/* ---- Their seals ---- */

void kept_seal_free(struct kept_seal *seal)
{
    buffer_free(&seal->storage);
    seal->arrival = 0;
}

enum alder_status kept_seal_load(const struct history_view *view, uint64_t arrival, struct kept_seal *seal,
                                 struct alder_error *err)
{
    struct slice value;
    if (seal->arrival == arrival && arrival != 0)
        return ALDER_OK;
    seal->arrival = 0;
    enum alder_status status =
        section_read(view->store, key_of_number(view->state.number, SECTION_KEPT_SEALS, arrival), &value, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END || value.len <= CID_SIZE)
        return value_slots_damaged(err);
    memcpy(seal->cid.bytes, value.data, CID_SIZE);
    buffer_clear(&seal->storage);
    buffer_append(&seal->storage, value.data + CID_SIZE, value.len - CID_SIZE);
    TRY(buffer_status(&seal->storage, err));
    struct slice encoded = buffer_view(&seal->storage);
    if (!cid_names(seal->cid, encoded) || seal_decode(&seal->seal, encoded, NULL) != ALDER_OK)
        return value_slots_damaged(err);
    seal->arrival = arrival;
    return ALDER_OK;
}

enum alder_status kept_seal_find(const struct history_view *view, const struct cid *cid, uint64_t *arrival,
                                 struct alder_error *err)
{
    for (*arrival = 0; view->state.values.kept > 0;) {
        struct slice value;
        TRY(index_find(view->store, cid->bytes, *arrival + 1, arrival, err));
        enum alder_status status =
            section_read(view->store, key_of_number(view->state.number, SECTION_KEPT_SEALS, *arrival), &value, err);
        if (status == ALDER_OK ? slice_starts_with(value, (struct slice){cid->bytes, CID_SIZE}) : status != ALDER_END)
            return status;
    }
    return ALDER_END;
}
