#include "topic/history/graph/repeats.h"

#include "topic/history/graph/origins.h"

enum { BODILESS_STEPS_MAX = 16 };

/* Sets *counts to whether the other seal's events make repeats of the same ones in the record. */
static enum alder_status weigh_other(const struct history_view *view, const struct seal_record *record,
                                     struct seal_record *other, struct repeat_rule rule, bool *counts,
                                     struct alder_error *err)
{
    enum alder_status held = hindsight_rewind(view->store, other, rule.as_of, err);
    *counts = held == ALDER_OK && other->kind == SEAL_STANDING && record_has(other, SEAL_HAS_BODIES) &&
              (!rule.earlier_only || seal_key_compare(&other->key, &record->key) < 0);
    return end_is_ok(held);
}

/* Takes out of *events those that a sibling makes repeats, and sets holders[index], if given, to that sibling.
 *
 * A publisher can make any number of siblings, so the search goes outwards from the record: from the first one on,
 * each would pass the same run of those that do not count. A seal that has lost its events is itself part of such a
 * run, and looks only near by. */
static enum alder_status find_in_siblings(const struct history_view *view, const struct seal_record *record,
                                          struct repeat_rule rule, struct event_set *events, uint64_t *holders,
                                          struct alder_error *err)
{
    static const enum store_seek seeks[] = {STORE_BEFORE, STORE_AFTER};
    uint64_t reached[] = {record->arrival, record->arrival}; /* 0 at the end. */
    size_t steps_max = (record->flags & (SEAL_HAS_BODIES | SEAL_DAMAGED)) != 0 ? SIZE_MAX : BODILESS_STEPS_MAX;
    for (size_t step = 0; step < steps_max && (reached[0] != 0 || reached[1] != 0) && event_set_count(events) > 0;
         step++) {
        size_t side = reached[step % 2] != 0 ? step % 2 : 1 - step % 2;
        struct seal_record sibling;
        bool counts;
        enum alder_status status = origins_step(view, record, seeks[side], reached[side], &sibling, err);
        TRY(end_is_ok(status));
        reached[side] = status == ALDER_OK ? sibling.arrival : 0;
        if (status == ALDER_END)
            continue;
        TRY(weigh_other(view, record, &sibling, rule, &counts, err));
        for (size_t i = 0; counts && i < record->event_count; i++) {
            if (!event_set_has(events, i) || !record_event_is_readable(&sibling, i))
                continue;
            event_set_put(events, i, false);
            if (holders)
                holders[i] = sibling.arrival;
        }
    }
    return ALDER_OK;
}

/* The events that can repeat a sibling's. A request is left to its own notes. */
static struct event_set shared_with_siblings(const struct seal_record *record, const struct record_requests *requests)
{
    struct event_set events = {0};
    for (size_t i = 0; record_has(record, SEAL_HAS_ORIGIN) && i < record->event_count; i++)
        event_set_put(&events, i, record_event_is_readable(record, i));
    for (size_t i = 0; i < requests->count; i++)
        event_set_put(&events, requests->indexes[i], false);
    return events;
}

/* Finds another copy that makes the record's request a repeat, or gives ALDER_END. A copy in the same record counts
 * only at an index below own_before. */
static enum alder_status find_other_copy(const struct history_view *view, const struct seal_record *record,
                                         const struct cid *id, size_t own_before, struct repeat_rule rule,
                                         struct copy *copy, struct alder_error *err)
{
    for (*copy = (struct copy){0};;) {
        TRY(notes_next_copy(view, SECTION_COPIES, id, copy, err));
        if (copy->arrival == record->arrival) {
            if (copy->index < own_before && !event_set_has(&record->erased, copy->index))
                return ALDER_OK;
            continue;
        }
        struct seal_record other;
        TRY(record_require(view->store, copy->arrival, &other, err));
        bool counts;
        TRY(weigh_other(view, record, &other, rule, &counts, err));
        if (counts && !event_set_has(&other.erased, copy->index))
            return ALDER_OK;
    }
}

enum alder_status repeats_find(const struct history_view *view, const struct seal_record *record,
                               struct repeat_rule rule, struct repeats *out, struct alder_error *err)
{
    *out = (struct repeats){0};
    if (!record_has(record, SEAL_REPEATS))
        return ALDER_OK;
    struct record_requests requests;
    TRY(notes_read_requests(view, record->arrival, &requests, err));
    for (size_t i = 0; i < requests.count; i++) {
        struct copy other;
        if (event_set_has(&record->erased, requests.indexes[i]))
            continue;
        enum alder_status status =
            find_other_copy(view, record, &requests.ids[i], requests.indexes[i], rule, &other, err);
        TRY(end_is_ok(status));
        event_set_put(&out->events, requests.indexes[i], status == ALDER_OK);
    }
    struct event_set shared = shared_with_siblings(record, &requests), unmatched = shared;
    TRY(find_in_siblings(view, record, rule, &unmatched, NULL, err));
    for (size_t i = 0; i < sizeof shared.bits; i++)
        out->events.bits[i] |= shared.bits[i] ^ unmatched.bits[i];
    out->count = event_set_count(&out->events);
    return ALDER_OK;
}

enum alder_status repeats_find_successors(const struct history_view *view, const struct seal_record *record,
                                          struct copy out[SEAL_EVENTS_MAX], size_t *count, struct alder_error *err)
{
    *count = 0;
    if (!record_has(record, SEAL_REPEATS))
        return ALDER_OK;
    struct record_requests requests;
    TRY(notes_read_requests(view, record->arrival, &requests, err));
    for (size_t i = 0; i < requests.count; i++) {
        if (event_set_has(&record->understudies, requests.indexes[i]) ||
            event_set_has(&record->erased, requests.indexes[i]))
            continue;
        enum alder_status status = find_other_copy(view, record, &requests.ids[i], 0, REPEATS_NOW, &out[*count], err);
        TRY(end_is_ok(status));
        *count += status == ALDER_OK;
    }
    uint64_t holders[SEAL_EVENTS_MAX] = {0};
    struct event_set shared = shared_with_siblings(record, &requests);
    TRY(find_in_siblings(view, record, REPEATS_NOW, &shared, holders, err));
    for (size_t i = 0; i < record->event_count; i++)
        if (holders[i] != 0 && !event_set_has(&record->understudies, i))
            out[(*count)++] = (struct copy){holders[i], .index = i};
    return ALDER_OK;
}
