#include "topic/history/write/carry.h"

#include <stdlib.h>

#include "event/value_entry.h"
#include "topic/history/graph/origins.h"
#include "topic/history/graph/transaction.h"
#include "topic/history/write/owner.h"
#include "topic/history/write/sealing.h"
#include "topic/rules/policy.h"

/* The seal in hand. */
struct late_seal {
    struct seal_record record;
    struct buffer storage;
    struct bundle bundle;
    note_list notes;
    struct buffer values;
    uint64_t lost; /* Its events that are left behind. */
};

static void late_seal_free(struct late_seal *late)
{
    buffer_free(&late->storage);
    buffer_free(&late->values);
    free(late->notes.items);
}

/* ALDER_END if sealing is not ready yet. */
static enum alder_status prepare(struct history *h, const struct identity *publisher, struct moment now,
                                 struct lineage *heads, struct alder_error *err)
{
    if (owner_must_merge(h)) {
        TRY(owner_merge(h, now, err));
        return ALDER_END;
    }
    if (!sealing_is_ready(h))
        TRY(sealing_prepare(h, publisher, now, err));
    return sealing_is_ready(h) ? sealing_gather_heads(h, heads, err) : ALDER_END;
}

static struct cid first_seal(const struct late_seal *late)
{
    return cid_is_none(&late->bundle.seal.carried) ? late->record.key.cid : late->bundle.seal.carried;
}

static bool has_outlived_age(const struct history *h, const struct seal_record *record, uint64_t now_ms)
{
    return h->current->retain.age_ms != 0 && record_age_ms(record, now_ms) >= h->current->retain.age_ms;
}

/* The entries that count, less those of invalid events, which would only empty their slots. */
static struct dag_list list_values(struct late_seal *late, const struct event_set *invalid)
{
    struct value_entries entries = {.rest = late->bundle.seal.values, .clock = late->bundle.seal.clock};
    size_t count = 0;
    for (struct value_entry entry; value_entries_next(&entries, &entry);) {
        if (event_set_has(invalid, entry.index))
            continue;
        value_entry_write(&late->values, &entry);
        count++;
    }
    return (struct dag_list){count, buffer_view(&late->values)};
}

/* Makes *content the copy's, unless the present rules allow none of the events. */
static enum alder_status list_again(struct history *h, struct late_seal *late, uint64_t now_ms, struct cid *events,
                                    struct seal_content *content, struct alder_error *err)
{
    const struct seal_record *record = &late->record;
    struct bundle copy = late->bundle;
    copy.seal.carried = content->carried;
    struct event_marks marks;
    TRY(validity_mark_events(&copy, h->current, &(struct last_seen){0}, h->node->verifier, NULL, &marks, &late->notes,
                             err));
    uint64_t refused = marks.invalid_count - min_u64(record->invalid_count, marks.invalid_count);
    if (refused >= late->lost) {
        late->notes.count = 0;
        return ALDER_OK;
    }
    late->lost = refused;
    for (size_t i = 0; i < copy.seal.events.count; i++)
        events[i] = dag_link_at(copy.seal.events, i);
    content->events = events;
    content->bodies = copy.bodies;
    content->requests = copy.seal.requests;
    content->values = list_values(late, &marks.invalid);
    content->marks = marks;
    content->ttl_ms = record->expires_ms != 0 ? record->expires_ms - now_ms : 0;
    content->age_ms = record_age_ms(record, now_ms);
    return buffer_status(&late->values, err);
}

/* Lists the tombstones of a copy as deletions once more, in seals that retention drops no sooner than the copy. */
static enum alder_status restate_deletions(struct history *h, const struct late_seal *late,
                                           const struct identity *publisher, struct moment now, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer listed = {0};
    struct dag_list rest = late->bundle.bodies;
    struct slice body, tombstone;
    for (size_t i = 0, count = 0; bundle_next_entry(&rest, &body, &tombstone); i++) {
        if (tombstone.len > 0 && !event_set_has(&late->record.lacking, i)) {
            buffer_append(&listed, tombstone.data, tombstone.len);
            count++;
        }
        if (count == 0 || (count < SEAL_DELETES_MAX && rest.count > 0))
            continue;
        SCOPED_ARRAY note_list notes = {0};
        struct lineage heads;
        struct seal_content content = {
            .notes = &notes, .deletes = {count, buffer_view(&listed)}, .carried = first_seal(late)};
        TRY(buffer_status(&listed, err));
        TRY(sealing_gather_heads(h, &heads, err));
        TRY(sealing_write(h, publisher, &heads, &content, now, err));
        buffer_clear(&listed);
        count = 0;
    }
    return ALDER_OK;
}

/* A seal's deletions go on even where its events do not. ALDER_END if sealing is not ready yet. */
static enum alder_status write_copy(struct history *h, struct late_seal *late, const struct identity *publisher,
                                    struct moment now, struct alder_error *err)
{
    struct cid events[SEAL_EVENTS_MAX];
    struct seal_content content = {
        .notes = &late->notes, .deletes = late->bundle.seal.deletes, .carried = first_seal(late)};
    if (late->lost > 0 && policy_may_publish(h->current, &publisher->id) &&
        !has_outlived_age(h, &late->record, now.steady_ms))
        TRY(list_again(h, late, now.steady_ms, events, &content, err));
    if (content.bodies.count == 0 && content.deletes.count == 0)
        return ALDER_OK;
    struct lineage heads;
    TRY(prepare(h, publisher, now, &heads, err));
    struct topic_state *state = &h->view.state;
    uint64_t copy = h->node->last_arrival + 1;
    TRY(sealing_write(h, publisher, &heads, &content, now, err));
    if (content.bodies.count > 0) {
        TRY(notes_hand_on(h, late->record.arrival, copy, err));
        TRY(restate_deletions(h, late, publisher, now, err));
    }
    if (state->carrying.last_copy <= state->shared_arrival)
        state->carrying.before_copies = state->shared_arrival;
    state->carrying.last_copy = state->last_arrival;
    return ALDER_OK;
}

static enum alder_status carry(struct history *h, struct late_seal *late, struct moment now, struct alder_error *err)
{
    const struct seal_record *record = &late->record;
    /* A restored backup, or a clone, can be sent the copy that its other self has made. */
    enum alder_status status = origins_find_foreign(&h->view, record, err);
    if (status != ALDER_END)
        return status;
    bool expired = record->expires_ms != 0 && record->expires_ms <= now.steady_ms;
    late->lost = expired ? 0 : record_count_readable(record);
    const struct identity *publisher = keyring_find(h->node->keyring, &record->publisher);
    if (publisher == NULL || !policy_stands(h->current, &publisher->id) || record->kind != SEAL_STANDING ||
        record_has(record, SEAL_DAMAGED))
        return ALDER_OK;
    status = record_copy_bundle(h->view.store, record, &late->storage, &late->bundle, err);
    if (status == ALDER_OK)
        return write_copy(h, late, publisher, now, err);
    return status == ALDER_CORRUPT ? ALDER_OK : status;
}

static enum alder_status pass_seal(struct history *h, uint64_t arrival, struct moment now, struct alder_error *err)
{
    struct topic_state *state = &h->view.state;
    SCOPED(late_seal_free) struct late_seal late = {0};
    enum alder_status status = record_read(h->view.store, arrival, &late.record, err);
    TRY(end_is_ok(status));
    bool is_held = status == ALDER_OK && record_has(&late.record, SEAL_OWN);
    if (is_held)
        TRY(carry(h, &late, now, err));
    uint64_t shared_before = state->shared_events + (is_held ? record_count_own(&late.record) : 0);
    TRY(history_mark_shared(h, arrival, err));
    /* The mark also passes the withdrawn seals that retention has dropped. */
    state->left_behind += late.lost + state->shared_events - min_u64(shared_before, state->shared_events);
    state->carrying.last_late = arrival;
    h->changed = true;
    return ALDER_OK;
}

enum alder_status history_carry(struct history *h, uint64_t arrival, struct moment now, struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    if (arrival <= h->view.state.carrying.delivered)
        return history_mark_shared(h, arrival, err);
    return transaction_finish(h, end_is_ok(pass_seal(h, arrival, now, err)), err);
}

enum alder_status history_seal_on_top(struct history *h, const struct identity *publisher, struct moment now,
                                      struct alder_error *err)
{
    TRY(transaction_begin(h, err));
    struct lineage heads;
    enum alder_status status = prepare(h, publisher, now, &heads, err);
    if (status == ALDER_OK)
        status = sealing_write(h, publisher, &heads, &(struct seal_content){.notes = &(note_list){0}}, now, err);
    return transaction_finish(h, end_is_ok(status), err);
}
