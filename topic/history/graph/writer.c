#include "topic/history/graph/writer.h"

#include <inttypes.h>

#include "topic/history/tables/index.h"

/* What a seal takes on disk besides its bundle: its record and shelf entry, and an index entry for each event. */
enum { SEAL_OVERHEAD_BYTES = 320, EVENT_OVERHEAD_BYTES = 16 };

static void put_scratch(struct history *h, enum store_table table, struct slice key)
{
    struct alder_error cause;
    h->changed = true;
    if (buffer_status(&h->scratch, &cause) == ALDER_OK)
        overlay_put(h->node->overlay, table, key, buffer_view(&h->scratch), NULL);
    else
        overlay_spoil(h->node->overlay, &cause);
    buffer_clear(&h->scratch);
}

void writer_save_state(struct history *h)
{
    layout_write_state(&h->scratch, &h->view.state);
    put_scratch(h, STORE_TOPICS, (struct slice){h->view.state.id.bytes, CID_SIZE});
}

void writer_put(struct history *h, struct key key, const void *value, size_t len)
{
    h->changed = true;
    overlay_put(h->node->overlay, key.table, key_view(&key), (struct slice){value, len}, NULL);
}

void writer_delete(struct history *h, struct key key)
{
    h->changed = true;
    overlay_delete(h->node->overlay, key.table, key_view(&key), NULL);
}

/* The store takes any deletion in this table as an erasure, and no row has the bare key of a section. */
void writer_ask_scrub(struct history *h)
{
    writer_delete(h, key_start(writer_number(h), SECTION_WITHDRAWN));
}

void writer_put_number(struct history *h, struct key key, uint64_t value)
{
    uint8_t bytes[STORE_NUMBER_SIZE];
    writer_put(h, key, store_number(bytes, value).data, sizeof bytes);
}

void writer_put_setting(struct overlay *overlay, const char *name, uint64_t value)
{
    uint8_t bytes[STORE_NUMBER_SIZE];
    overlay_put(overlay, STORE_SETTINGS, slice_from_text(name), store_number(bytes, value), NULL);
}

uint64_t writer_cost(size_t bundle_bytes, size_t events)
{
    return (uint64_t)bundle_bytes + SEAL_OVERHEAD_BYTES + (uint64_t)events * EVENT_OVERHEAD_BYTES;
}

enum alder_status writer_check_quota(const struct history *h, uint64_t bytes, struct alder_error *err)
{
    uint64_t quota = h->node->topic_quota_bytes;
    uint64_t held = topic_state_disk_bytes(&h->view.state);
    if (quota == 0 || held + bytes <= quota)
        return ALDER_OK;
    return error_set(err, ALDER_LIMIT,
                     "the topic takes %" PRIu64 " bytes here, and %" PRIu64 " more would pass its quota of %" PRIu64,
                     held, bytes, quota);
}

void writer_put_bundle(struct history *h, struct seal_record *record, struct slice seal, struct slice descriptor,
                       struct dag_list bodies)
{
    struct buffer packed = {0};
    uint8_t key[STORE_NUMBER_SIZE];
    buffer_reserve(&packed, seal.len + descriptor.len + bodies.items.len + 16);
    bundle_write(&packed, seal, descriptor, bodies);
    record->bytes = writer_cost(packed.len, (size_t)record->event_count);
    record->flags = bodies.count > 0 ? record->flags | SEAL_HAS_BODIES : record->flags & ~(uint64_t)SEAL_HAS_BODIES;
    h->changed = true;
    overlay_put_buffer(h->node->overlay, STORE_BODIES, store_number(key, record->arrival), &packed, NULL);
}

enum alder_status writer_read_record(struct history *h, uint64_t arrival, struct seal_record *out,
                                     struct alder_error *err)
{
    if (arrival == 0 || arrival != h->tip.arrival)
        return record_read(h->view.store, arrival, out, err);
    *out = h->tip;
    return ALDER_OK;
}

static enum alder_status read_if_seal(struct history *h, uint64_t arrival, const struct cid *cid,
                                      struct seal_record *out, struct alder_error *err)
{
    if (arrival == 0)
        return ALDER_END;
    TRY(writer_read_record(h, arrival, out, err));
    return out->topic == writer_number(h) && cid_equal(&out->key.cid, cid) ? ALDER_OK : ALDER_END;
}

enum alder_status writer_find_seal(struct history *h, const struct cid *cid, struct seal_record *out,
                                   struct alder_error *err)
{
    uint64_t guess = cid_equal(&h->tip.key.cid, cid) ? h->tip.arrival : h->node->recent[cid->bytes[0]];
    enum alder_status status = read_if_seal(h, guess, cid, out, err);
    for (uint64_t arrival = 0; status == ALDER_END;) {
        TRY(index_find(h->view.store, cid->bytes, arrival + 1, &arrival, err));
        status = read_if_seal(h, arrival, cid, out, err);
    }
    return status;
}

enum alder_status writer_descriptor(struct history *h, const struct cid *cid, struct descriptor **out,
                                    struct alder_error *err)
{
    if (h->current && cid_equal(&h->current->cid, cid)) {
        *out = h->current;
        return ALDER_OK;
    }
    if (!h->other || !cid_equal(&h->other->cid, cid)) {
        descriptor_release(h->other);
        TRY(history_load_descriptor(&h->other, h->view.store, &(struct descriptor_ref){.cid = *cid}, err));
    }
    *out = h->other;
    return ALDER_OK;
}

void writer_append(struct history *h, struct seal_record *record)
{
    struct topic_state *state = &h->view.state;
    record->arrival = ++h->node->last_arrival;
    record->topic = state->number;
    record->previous = state->last_arrival;
    record->own_events = state->own_events;
    if (record->previous == 0 || record->previous + 1 != record->arrival)
        writer_put(h, key_of_number(state->number, SECTION_RUNS, record->arrival), NULL, 0);
    state->last_arrival = record->arrival;
    h->changed = true;
}

void writer_save_record(struct history *h, const struct seal_record *record)
{
    uint8_t key[STORE_NUMBER_SIZE];
    layout_write_record(&h->scratch, record);
    put_scratch(h, STORE_SEALS, store_number(key, record->arrival));
    if (record->arrival == h->view.state.tip || record->arrival == h->tip.arrival)
        h->tip = *record;
}

enum alder_status writer_delete_record(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct overlay *overlay = h->node->overlay;
    uint8_t number[STORE_NUMBER_SIZE];
    overlay_delete(overlay, STORE_SEALS, store_number(number, arrival), NULL);
    overlay_delete(overlay, STORE_BODIES, store_number(number, arrival), NULL);
    writer_put_setting(overlay, SETTING_LAST_ARRIVAL, h->node->last_arrival);
    struct key run = key_of_number(writer_number(h), SECTION_RUNS, arrival);
    writer_delete(h, run);
    if (h->tip.arrival == arrival)
        h->tip = (struct seal_record){0};

    /* A run of arrivals is found by its first, so what follows the deleted record needs an entry of its own. That goes
     * for the next arrival too, if it is yet to come. */
    struct seal_record next;
    enum alder_status status = writer_read_record(h, arrival + 1, &next, err);
    if (status == ALDER_OK ? next.topic == writer_number(h) : arrival == h->node->last_arrival)
        writer_put(h, key_of_number(writer_number(h), SECTION_RUNS, arrival + 1), NULL, 0);
    return end_is_ok(status);
}

void writer_forget_sweep(struct history *h)
{
    map_free(&h->revoking.sweep.reached);
    free(h->revoking.sweep.new_heads.items);
    h->revoking.sweep = (struct sweep){0};
    h->revoking.swept = (struct worker){0};
}
