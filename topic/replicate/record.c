#include "topic/replicate/record.h"

#include <stdlib.h>

#include "topic/replicate/state.h"

enum { SAVE_PAUSE_MS = 2000, CAUGHT_UP_SAVE_MS = 600000, UNSAVED_CHANGES_MAX = 1024 };

struct saved {
    uint64_t position;
    uint64_t caught_up_ms;
    struct receipts receipts; /* Only `own` and `holders`, which the caller frees. */
};

/* A row that is absent or damaged reads as zero: all in it can be learnt again. */
static enum alder_status read_row(struct saved *out, struct store *store, const struct topic_state *topic,
                                  struct alder_error *err)
{
    *out = (struct saved){0};
    struct row_key key = row_key_of(topic, ROW_RECORD, (struct slice){0});
    struct slice value;
    enum alder_status status = store_get(store, STORE_REPLICAS, row_key_view(&key), &value, err);
    if (status != ALDER_OK)
        return status == ALDER_END ? ALDER_OK : status;
    struct dag_reader reader = dag_reader_of(value, NULL);
    out->position = dag_read_uint(&reader);
    out->caught_up_ms = dag_read_uint(&reader);
    out->receipts.own.arrival = dag_read_uint(&reader);
    out->receipts.own.key = message_read_key(&reader);
    while (reader.status == ALDER_OK && reader.rest.len > 0) {
        struct holder *holder = ARRAY_PUSH(&out->receipts.holders);
        if (holder == NULL)
            break;
        dag_read_fixed(&reader, holder->id, HOLDER_SIZE);
        holder->arrival = dag_read_uint(&reader);
    }
    if (reader.status != ALDER_OK) {
        free(out->receipts.holders.items);
        *out = (struct saved){0};
    }
    return ALDER_OK;
}

static void save(struct replica *replica)
{
    const struct receipts *receipts = &replica->receipts;
    struct buffer value = {0};
    dag_write_uint(&value, replica->feed.position);
    dag_write_uint(&value, replica->record.caught_up_ms);
    dag_write_uint(&value, receipts->own.arrival);
    message_write_key(&value, &receipts->own.key);
    for (size_t i = 0; i < receipts->holders.count; i++) {
        dag_write_bytes(&value, (struct slice){receipts->holders.items[i].id, HOLDER_SIZE});
        dag_write_uint(&value, receipts->holders.items[i].arrival);
    }
    struct row_key key = row_key_of(history_state(replica->history), ROW_RECORD, (struct slice){0});
    replica_put(replica, STORE_REPLICAS, &key, &value);
    replica->record.unsaved_changes = 0;
    replica->record.save_ms = replica->record.caught_up ? replica->now.steady_ms + CAUGHT_UP_SAVE_MS : MOMENT_NEVER;
    replica_wake(replica, replica->record.save_ms);
}

enum alder_status record_load(struct replica *replica, uint64_t *position, struct alder_error *err)
{
    struct saved saved;
    TRY(read_row(&saved, replica_rows(replica), history_state(replica->history), err));
    *position = saved.position;
    replica->record = (struct record_state){.save_ms = MOMENT_NEVER, .caught_up_ms = saved.caught_up_ms};
    replica->receipts.own = saved.receipts.own;
    replica->receipts.holders = saved.receipts.holders;
    return ALDER_OK;
}

void record_change(struct replica *replica, bool urgent)
{
    replica->record.save_ms = min_u64(replica->record.save_ms, urgent ? 0 : replica->now.steady_ms + SAVE_PAUSE_MS);
}

void record_note_changes(struct replica *replica, size_t count)
{
    replica->record.unsaved_changes += count;
    if (replica->record.unsaved_changes >= UNSAVED_CHANGES_MAX)
        record_change(replica, true);
}

void record_tick(struct replica *replica)
{
    struct record_state *record = &replica->record;
    bool caught_up = sync_is_caught_up(replica);
    if (caught_up || record->caught_up)
        record->caught_up_ms = greatest(replica->now.steady_ms, 1);
    if (caught_up != record->caught_up) {
        record_change(replica, !record->was_caught_up);
        record->caught_up = caught_up;
        record->was_caught_up = true;
        replica->progressed = true;
    }
    if (replica_due(replica, record->save_ms))
        save(replica);
}

enum alder_status replica_stored_status(struct replica_status *out, const struct history_view *view,
                                        struct alder_error *err)
{
    struct saved saved;
    TRY(read_row(&saved, view->store, &view->state, err));
    *out = (struct replica_status){.caught_up_ms = saved.caught_up_ms,
                                   .only_here = view->state.own_events - view->state.shared_events};
    uint64_t own = saved.receipts.own.arrival;
    for (size_t i = 0; i < saved.receipts.holders.count && own != 0 && out->only_here == 0; i++)
        out->copies += saved.receipts.holders.items[i].arrival >= own;
    free(saved.receipts.holders.items);
    return pool_count_stored(view, &out->requests_own, &out->requests_held, err);
}
