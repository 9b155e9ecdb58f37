#include "topic/history/retention/sharing.h"

#include "topic/history/graph/transaction.h"
#include "topic/history/graph/writer.h"

enum alder_status history_next_own(const struct history *h, uint64_t after, uint64_t until, struct own_seal *out,
                                   struct alder_error *err)
{
    struct seal_record record = {.arrival = after};
    do {
        if (record.arrival >= until)
            return ALDER_END;
        TRY(record_next(h->view.store, writer_number(h), record.arrival, &record, err));
    } while (!record_is_seal(&record) || !record_has(&record, SEAL_OWN));
    *out = (struct own_seal){record.key, record.arrival, record_has(&record, SEAL_CARRIED)};
    return record.arrival <= until ? ALDER_OK : ALDER_END;
}

static enum alder_status set_mark(struct history *h, uint64_t arrival, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    /* The record at that arrival may be gone, so take the count from the next one, less that one's own events. */
    struct seal_record next;
    enum alder_status status = record_next(h->view.store, state->number, arrival, &next, err);
    TRY(end_is_ok(status));
    state->shared_events = state->own_events;
    if (status == ALDER_OK)
        state->shared_events = next.own_events - record_count_own(&next);
    state->carrying.delivered = max_u64(state->carrying.delivered, state->shared_arrival);
    state->shared_arrival = arrival;
    h->retention_due_ms = 0;
    h->changed = true;
    return transaction_finish(h, ALDER_OK, err);
}

enum alder_status history_mark_shared(struct history *h, uint64_t arrival, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    arrival = min_u64(arrival, h->view.state.last_arrival);
    return arrival > h->view.state.shared_arrival ? set_mark(h, arrival, err) : ALDER_OK;
}

enum alder_status history_unmark_shared(struct history *h, uint64_t arrival, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    const struct topic_state *state = &h->view.state;
    struct own_seal first;
    arrival = max_u64(arrival, state->carrying.last_late);
    enum alder_status status = history_next_own(h, arrival, state->shared_arrival, &first, err);
    return status == ALDER_OK ? set_mark(h, first.arrival - 1, err) : end_is_ok(status);
}

/* The greatest hole, at or above the floor, that bears on a receipt for the seal. ALDER_END if there is none. */
static enum alder_status find_hole(const struct history_view *view, const struct seal_key *seal, struct held_seal *out,
                                   struct alder_error *err)
{
    TRY(shelves_seek(view, 1 << SHELF_HOLES, STORE_BEFORE, &(struct seal_key){.clock = UINT64_MAX}, out, err));
    if (seal_key_compare(&out->key, seal) > 0) {
        /* A later hole shows that the members' windows have passed the seal, if the history goes on from it. A new
         * seal would never get past any other. */
        struct seal_record hole;
        TRY(record_require(view->store, out->arrival, &hole, err));
        if (hole.kind != SEAL_WITNESS || record_has(&hole, SEAL_STRANDED) || hole.children == 0)
            TRY(shelves_seek(view, 1 << SHELF_HOLES, STORE_BEFORE, seal, out, err));
    }
    return seal_key_compare(&out->key, &view->state.floor) >= 0 ? ALDER_OK : ALDER_END;
}

enum alder_status history_covers_from(const struct history_view *view, const struct seal_key *seal,
                                      struct seal_key *out, struct alder_error *err)
{
    const struct topic_state *state = &view->state;
    struct held_seal hole;
    enum alder_status status = find_hole(view, seal, &hole, err);
    TRY(end_is_ok(status));
    /* A seal is admitted only after its ancestors, so none that is greater than every witness was passed over. */
    if (status == ALDER_OK)
        *out = seal_key_successor(&hole.key);
    else if (seal_key_compare(&state->gap, &state->floor) >= 0)
        *out = state->floor;
    else
        *out = seal_key_is_zero(&state->gap) ? state->gap : seal_key_successor(&state->gap);
    return ALDER_OK;
}
