#include "topic/history/retention/releasing.h"

#include "topic/history/graph/file_books.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/retention/dropping.h"

enum {
    RELEASE_STEP_RECORDS = 4096,
    /* A reader that lacks the stubs asks for them in every round, so there are only so many. */
    STUBS_MAX = 1024,
    BYTES_PER_STUB = 4096,
    LAST_SEAL_SPARED_BYTES = 4096,
};

/* Reads the next entry of the log, and gives the seal that has its position there. ALDER_END after the last. An entry
 * at which no seal is placed gives *found false. */
static enum alder_status next_placed(struct history *h, uint64_t *arrival, struct seal_record *seal, bool *found,
                                     struct alder_error *err)
{
    TRY(record_next(h->view.store, writer_number(h), *arrival, seal, err));
    *arrival = seal->arrival;
    enum alder_status status = record_is_seal(seal) ? ALDER_OK : record_read(h->view.store, seal->subject, seal, err);
    *found = status == ALDER_OK && record_position(seal) == *arrival;
    return end_is_ok(status);
}

static enum alder_status release(struct history *h, uint64_t through, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    uint64_t last = state->record_arrival > through ? state->record_arrival - 1 : topic_state_last_kept(state);
    for (size_t i = 0; i < RELEASE_STEP_RECORDS && state->released_arrival < min_u64(through, last); i++) {
        uint64_t next = state->released_arrival;
        struct seal_record seal;
        bool found;
        enum alder_status status = next_placed(h, &next, &seal, &found, err);
        TRY(end_is_ok(status));
        h->changed = true;
        if (status == ALDER_END || next > through) {
            /* Up to the next record, so that the keeper can tell when that one's lease ends. */
            state->released_arrival = status == ALDER_END ? last : min_u64(next - 1, last);
        } else {
            state->released_arrival = next;
            state->loose_bytes += found ? seal.bytes : 0;
        }
    }
    return ALDER_OK;
}

enum alder_status history_release(struct history *h, uint64_t arrival, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    return transaction_finish(h, release(h, arrival, err), err);
}

/* ALDER_END if no loose seal is left whole. */
static enum alder_status next_to_strip(struct history *h, struct seal_record *seal, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    for (;;) {
        uint64_t next = state->stripped_arrival;
        bool found;
        TRY(next_placed(h, &next, seal, &found, err));
        if (next > state->released_arrival)
            return ALDER_END;
        if (found && record_shelf(seal) == SHELF_STANDING && record_has(seal, SEAL_HAS_BODIES)) {
            struct file_holds holds;
            TRY(file_books_find_holds(h, seal, &holds, err));
            if (!holds.is_pinned)
                return ALDER_OK;
        }
        state->stripped_arrival = next;
        h->changed = true;
    }
}

static enum alder_status make_stub(struct history *h, const struct seal_record *seal, struct alder_error *err)
{
    h->view.state.stripped_arrival = record_position(seal);
    h->node->counters.seals_dropped++;
    return dropping_trim(h, seal, SEAL_STUB, err);
}

/* With only stubs here, a publisher that lacks them has nothing to build on that would take it above a floor in the
 * future. */
static uint64_t floor_limit(const struct history *h, struct moment now)
{
    return h->view.state.stubs < h->view.state.seals ? UINT64_MAX : now.wall_us;
}

/* ALDER_END if nothing can go. */
static enum alder_status shed_one(struct history *h, struct moment now, struct alder_error *err)
{
    const struct topic_state *state = &h->view.state;
    struct seal_record seal;
    enum alder_status found = next_to_strip(h, &seal, err);
    TRY(end_is_ok(found));
    bool is_last = found == ALDER_OK && record_position(&seal) == state->last_arrival;
    if (found == ALDER_END || is_last || state->stubs > min_u64(STUBS_MAX, state->bytes / BYTES_PER_STUB)) {
        enum alder_status status = dropping_drop_loose(h, floor_limit(h, now), err);
        if (status != ALDER_END)
            return status;
    }
    /* A newcomer needs a seal to build on, and may as well have that one if it is small. */
    if (found == ALDER_END || (is_last && seal.bytes <= LAST_SEAL_SPARED_BYTES && !record_has(&seal, SEAL_FILES)))
        return ALDER_END;
    return make_stub(h, &seal, err);
}

static void keep_floor_in_reach(struct history *h, struct moment now)
{
    struct topic_state *state = &h->view.state;
    if (state->floor.clock <= floor_limit(h, now))
        return;
    if (seal_key_compare(&state->floor, &state->gap) > 0)
        state->gap = state->floor;
    state->floor = (struct seal_key){.clock = now.wall_us};
    h->changed = true;
}

static enum alder_status shed(struct history *h, uint64_t bytes, struct moment now, struct alder_error *err)
{
    const struct topic_state *state = &h->view.state;
    uint64_t before = topic_state_disk_bytes(state), seals = 0, freed = 0;
    enum alder_status status = ALDER_OK;
    while (freed < bytes && !dropping_step_is_spent(h, seals, freed) && (status = shed_one(h, now, err)) == ALDER_OK) {
        seals++;
        freed = before - min_u64(before, topic_state_disk_bytes(state));
    }
    keep_floor_in_reach(h, now);
    return seals > 0 ? end_is_ok(status) : status;
}

enum alder_status history_shed(struct history *h, uint64_t bytes, struct moment now, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    enum alder_status status = shed(h, bytes, now, err);
    TRY(transaction_finish(h, end_is_ok(status), err));
    return status;
}

enum alder_status history_start_at(struct history *h, uint64_t clock, struct moment now, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    struct topic_state *state = &h->view.state;
    bool is_lower = seal_key_is_zero(&state->floor) || clock < state->floor.clock;
    if (state->last_arrival != 0 || clock > now.wall_us || !is_lower)
        return ALDER_OK;
    state->floor = (struct seal_key){.clock = clock};
    h->changed = true;
    return transaction_finish(h, ALDER_OK, err);
}
