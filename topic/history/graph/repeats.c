#include "topic/history/graph/repeats.h"

#include "topic/history/graph/origins.h"

enum { BODILESS_STEPS_MAX = 16 };

/* A publisher can list an event in any number of seals, so the search for another goes outwards from the record, to
 * each side in turn. From the first one on, every search would pass the same run of those that do not count. A seal
 * that has lost its events is itself part of such a run, and looks only near by. */
struct search {
    size_t steps_left;
    size_t side; /* An index of `directions`. */
    bool ended[2];
};

static const enum store_seek directions[] = {STORE_BEFORE, STORE_AFTER};

static struct search search_from(const struct seal_record *record)
{
    bool has_events = (record->flags & (SEAL_HAS_BODIES | SEAL_DAMAGED)) != 0;
    return (struct search){.steps_left = has_events ? SIZE_MAX : BODILESS_STEPS_MAX, .side = 1};
}

/* Chooses the side of the next step. False if the search is over. */
static bool search_goes_on(struct search *search)
{
    if (!search->ended[!search->side])
        search->side = !search->side;
    return !search->ended[search->side] && search->steps_left-- > 0;
}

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

/* Takes out of *events those that a sibling makes repeats, and sets holders[index], if given, to that sibling. */
static enum alder_status find_in_siblings(const struct history_view *view, const struct seal_record *record,
                                          struct repeat_rule rule, struct event_set *events, uint64_t *holders,
                                          struct alder_error *err)
{
    uint64_t reached[] = {record->arrival, record->arrival};
    for (struct search search = search_from(record); event_set_count(events) > 0 && search_goes_on(&search);) {
        struct seal_record sibling;
        bool counts;
        enum alder_status status =
            origins_step(view, record, directions[search.side], reached[search.side], &sibling, err);
        TRY(end_is_ok(status));
        search.ended[search.side] = status == ALDER_END;
        if (status == ALDER_END)
            continue;
        reached[search.side] = sibling.arrival;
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
    struct copy reached[] = {{record->arrival, .index = own_before}, {record->arrival, .index = UINT8_MAX}};
    for (struct search search = search_from(record); search_goes_on(&search);) {
        enum alder_status status =
            notes_step_copy(view, SECTION_COPIES, id, directions[search.side], &reached[search.side], err);
        TRY(end_is_ok(status));
        search.ended[search.side] = status == ALDER_END;
        if (status == ALDER_END)
            continue;
        *copy = reached[search.side];
        if (copy->arrival == record->arrival) {
            if (!record_event_is_gone(record, copy->index))
                return ALDER_OK;
            continue;
        }
        struct seal_record other;
        TRY(record_require(view->store, copy->arrival, &other, err));
        bool counts;
        TRY(weigh_other(view, record, &other, rule, &counts, err));
        if (counts && !record_event_is_gone(&other, copy->index))
            return ALDER_OK;
    }
    return ALDER_END;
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
        if (record_event_is_gone(record, requests.indexes[i]))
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
            record_event_is_gone(record, requests.indexes[i]))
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
