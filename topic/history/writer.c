#include "topic/history/writer.h"

#include <inttypes.h>

#include "topic/history/index.h"
#include "topic/history/notes.h"
#include "topic/history/sums.h"

/* What a seal takes on disk besides its bundle: its row and shelf entry, and an index entry for each event. */
enum { SEAL_OVERHEAD_BYTES = 320, EVENT_OVERHEAD_BYTES = 16 };

enum alder_status writer_begin(struct history *h, struct alder_error *err)
{
    TRY(overlay_status(h->node->overlay, err));
    return h->stale ? history_reload(h, err) : ALDER_OK;
}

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

enum alder_status writer_finish(struct history *h, enum alder_status status, struct alder_error *err)
{
    if (!h->changed)
        return status;
    if (status == ALDER_OK) {
        layout_write_state(&h->scratch, &h->view.state);
        put_scratch(h, STORE_TOPICS, (struct slice){h->view.state.id.bytes, CID_SIZE});
    } else if (overlay_status(h->node->overlay, NULL) == ALDER_OK) {
        overlay_spoil(h->node->overlay, err ? err : &(struct alder_error){status, "a change to a topic failed"});
    }
    /* A write that failed is the cause of whatever else did. */
    status = overlay_status(h->node->overlay, err);
    h->changed = false;
    h->stale = status != ALDER_OK;
    return status;
}

void writer_put(struct history *h, const struct key *key, const void *value, size_t len)
{
    h->changed = true;
    overlay_put(h->node->overlay, key->table, key_view(key), (struct slice){value, len}, NULL);
}

void writer_delete(struct history *h, const struct key *key)
{
    h->changed = true;
    overlay_delete(h->node->overlay, key->table, key_view(key), NULL);
}

void writer_put_number(struct history *h, const struct key *key, uint64_t value)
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
    if (quota == 0 || h->view.state.bytes + bytes <= quota)
        return ALDER_OK;
    return error_set(err, ALDER_LIMIT,
                     "the topic takes %" PRIu64 " bytes here, and %" PRIu64 " more would pass its quota of %" PRIu64,
                     h->view.state.bytes, bytes, quota);
}

void writer_put_bundle(struct history *h, struct row *row, struct slice seal, struct slice descriptor,
                       struct dag_list bodies)
{
    struct buffer packed = {0};
    uint8_t key[STORE_NUMBER_SIZE];
    buffer_reserve(&packed, seal.len + descriptor.len + bodies.items.len + 16);
    bundle_write(&packed, seal, descriptor, bodies);
    row->bytes = writer_cost(packed.len, (size_t)row->event_count);
    row->flags = bodies.count > 0 ? row->flags | ROW_HAS_BODIES : row->flags & ~(uint64_t)ROW_HAS_BODIES;
    h->changed = true;
    overlay_put_buffer(h->node->overlay, STORE_BODIES, store_number(key, row->arrival), &packed, NULL);
}

enum alder_status writer_read_row(struct history *h, uint64_t arrival, struct row *out, struct alder_error *err)
{
    if (arrival == 0 || arrival != h->tip.arrival)
        return row_read(h->view.store, arrival, out, err);
    *out = h->tip;
    return ALDER_OK;
}

static enum alder_status read_if_seal(struct history *h, uint64_t arrival, const struct cid *cid, struct row *out,
                                      struct alder_error *err)
{
    if (arrival == 0)
        return ALDER_END;
    TRY(writer_read_row(h, arrival, out, err));
    return out->topic == writer_number(h) && cid_equal(&out->key.cid, cid) ? ALDER_OK : ALDER_END;
}

enum alder_status writer_find_seal(struct history *h, const struct cid *cid, struct row *out, struct alder_error *err)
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

static void start_run(struct history *h, uint64_t arrival)
{
    struct key key = key_of_number(writer_number(h), SECTION_RUNS, arrival);
    writer_put(h, &key, NULL, 0);
}

void writer_append(struct history *h, struct row *row)
{
    struct topic_state *state = &h->view.state;
    row->arrival = ++h->node->last_arrival;
    row->topic = state->number;
    row->previous = state->last_arrival;
    row->own_events = state->own_events;
    if (row->previous == 0 || row->previous + 1 != row->arrival)
        start_run(h, row->arrival);
    state->last_arrival = row->arrival;
    h->changed = true;
}

void writer_save_row(struct history *h, const struct row *row)
{
    uint8_t key[STORE_NUMBER_SIZE];
    layout_write_row(&h->scratch, row);
    put_scratch(h, STORE_SEALS, store_number(key, row->arrival));
    if (row->arrival == h->view.state.tip || row->arrival == h->tip.arrival)
        h->tip = *row;
}

enum alder_status writer_delete_row(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct overlay *overlay = h->node->overlay;
    uint8_t number[STORE_NUMBER_SIZE];
    overlay_delete(overlay, STORE_SEALS, store_number(number, arrival), NULL);
    overlay_delete(overlay, STORE_BODIES, store_number(number, arrival), NULL);
    writer_put_setting(overlay, SETTING_LAST_ARRIVAL, h->node->last_arrival);
    struct key run = key_of_number(writer_number(h), SECTION_RUNS, arrival);
    writer_delete(h, &run);
    if (h->tip.arrival == arrival)
        h->tip = (struct row){0};

    /* The rest of its run starts at the next arrival, which may be yet to come. */
    struct row next;
    enum alder_status status = writer_read_row(h, arrival + 1, &next, err);
    if (status == ALDER_OK ? next.topic == writer_number(h) : arrival == h->node->last_arrival)
        start_run(h, arrival + 1);
    return end_is_ok(status);
}

/* Counts never wrap, though a repair can leave them out of step with the rows. */
static void count(uint64_t *total, uint64_t amount, bool add)
{
    *total = add ? *total + amount : *total - (amount < *total ? amount : *total);
}

static enum alder_status count_row(struct history *h, const struct row *row, bool add, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    count(&state->bytes, row->bytes, add);
    count(&state->aside_bytes, row->kind == ROW_ASIDE ? row->bytes : 0, add);
    count(&state->unseen_bytes, row->kind == ROW_ASIDE && row->live_at == 0 ? row->bytes : 0, add);
    count(&state->damaged, row->kind == ROW_STANDING && row_has(row, ROW_DAMAGED), add);
    if (!row_has(row, ROW_HAS_BODIES))
        return ALDER_OK;
    uint64_t valid = row->event_count - row->invalid_count;
    count(&state->invalid, row->invalid_count, add);
    if (row->kind == ROW_ASIDE) {
        count(&state->withdrawn, valid, add);
        return ALDER_OK;
    }
    struct repeats repeats;
    TRY(notes_find_repeats(&h->view, row, &repeats, err));
    count(&state->events, valid - repeats.count, add);
    return ALDER_OK;
}

static enum alder_status shelve(struct history *h, const struct row *row, bool add, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    enum shelf shelf = row_shelf(row);
    struct key key = key_of_seal(state->number, (enum section)shelf, &row->key);
    if (add)
        writer_put_number(h, &key, row->arrival);
    else
        writer_delete(h, &key);
    count(&state->shelved[shelf], 1, add);
    state->seals = state->shelved[SHELF_STANDING];
    if (seal_key_compare(&row->key, &state->highest) > 0)
        state->highest = row->key;
    if (shelf != SHELF_STANDING)
        return ALDER_OK;
    return add ? sums_add(h, &row->key, err) : sums_remove(h, &row->key, err);
}

static void schedule_expiry(struct history *h, const struct row *row, bool add)
{
    if (row->expires_ms == 0 || !row_has(row, ROW_HAS_BODIES))
        return;
    struct key key = key_of_number(writer_number(h), SECTION_EXPIRY, row->expires_ms);
    key_add_number(&key, row->arrival);
    if (!add) {
        writer_delete(h, &key);
        return;
    }
    writer_put(h, &key, NULL, 0);
    if (row->expires_ms < h->expiry_due_ms)
        h->expiry_due_ms = row->expires_ms;
}

/* Retention keeps a witness of each parent of a seal that is aside, in case that comes to stand. */
static enum alder_status count_in_parents(struct history *h, const struct row *aside, bool add, struct alder_error *err)
{
    for (size_t i = 0; i < aside->parent_count; i++) {
        struct row parent;
        enum alder_status status = writer_read_row(h, aside->parents[i], &parent, err);
        TRY(end_is_ok(status));
        if (status == ALDER_OK) {
            count(&parent.children_aside, 1, add);
            writer_save_row(h, &parent);
        }
    }
    return ALDER_OK;
}

enum alder_status writer_change(struct history *h, const struct row *before, const struct row *after,
                                struct alder_error *err)
{
    bool moves = !before || !after || row_shelf(before) != row_shelf(after);
    h->changed = true;
    h->retention_due_ms = 0;
    if (before) {
        TRY(count_row(h, before, false, err));
        schedule_expiry(h, before, false);
        if (moves)
            TRY(shelve(h, before, false, err));
        if (moves && before->kind == ROW_ASIDE)
            TRY(count_in_parents(h, before, false, err));
    }
    if (!after)
        return writer_delete_row(h, before->arrival, err);
    writer_save_row(h, after);
    schedule_expiry(h, after, true);
    TRY(count_row(h, after, true, err));
    if (moves && after->kind == ROW_ASIDE)
        TRY(count_in_parents(h, after, true, err));
    return moves ? shelve(h, after, true, err) : ALDER_OK;
}
