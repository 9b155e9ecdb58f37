#include "topic/history/read/resume.h"

#include <stdlib.h>

#include "topic/history/tables/seal_records.h"

/* The ancestors that the walk has yet to reach. One that does not fit is left out, which at worst repeats events. */
struct frontier {
    uint64_t arrivals[256];
    size_t count;
};

static bool frontier_take(struct frontier *frontier, uint64_t arrival)
{
    for (size_t i = 0; i < frontier->count; i++) {
        if (frontier->arrivals[i] == arrival) {
            frontier->arrivals[i] = frontier->arrivals[--frontier->count];
            return true;
        }
    }
    return false;
}

static void frontier_add_parents(struct frontier *frontier, const struct seal_record *record)
{
    for (size_t i = 0; i < record->parent_count; i++) {
        frontier_take(frontier, record->parents[i]);
        if (frontier->count < sizeof frontier->arrivals / sizeof frontier->arrivals[0])
            frontier->arrivals[frontier->count++] = record->parents[i];
    }
}

static bool has_more_to_give(const struct seal_record *record, const struct live_position *cursor)
{
    uint64_t given = record->arrival == cursor->arrival ? (uint64_t)cursor->index + 1 : 0;
    if (!record_is_seal(record))
        return given <= SEAL_EVENTS_MAX && record->kind != NOTICE_EXPIRED; /* That comes on every node. */
    return record->kind == SEAL_STANDING && record_has(record, SEAL_HAS_BODIES) && given < record->event_count;
}

/* Walks from *stop back to the cursor, and leaves *stop before the earliest record that is no ancestor. */
static enum alder_status walk_back(const struct history_view *view, const struct live_position *cursor,
                                   struct live_position *stop, struct alder_error *err)
{
    struct frontier frontier = {{stop->arrival}, 1};
    struct seal_record record;
    for (uint64_t arrival = stop->arrival; arrival > 0 && arrival >= cursor->arrival; arrival = record.previous) {
        enum alder_status status = record_read(view->store, arrival, &record, err);
        if (status == ALDER_END) { /* Retention deleted it. If earlier records remain, they may be no ancestors. */
            TRY(record_next(view->store, view->state.number, cursor->arrival - (cursor->arrival > 0), &record, err));
            if (record.arrival < arrival)
                *stop = *cursor;
            return ALDER_OK;
        }
        TRY(status);

        if (frontier_take(&frontier, arrival))
            frontier_add_parents(&frontier, &record);
        else if (has_more_to_give(&record, cursor))
            *stop = (struct live_position){record.previous, UINT32_MAX};
    }
    return ALDER_OK;
}

enum alder_status resume_past(const struct history_view *view, const struct replay_position *given,
                              struct live_position *cursor, struct alder_error *err)
{
    struct live_position stop = {.index = given->index};
    enum shelf shelf;
    TRY(shelves_find(view, &given->seal, &stop.arrival, &shelf, err));
    TRY(walk_back(view, cursor, &stop, err));
    if (stop.arrival > cursor->arrival || (stop.arrival == cursor->arrival && stop.index > cursor->index))
        *cursor = stop;
    return ALDER_OK;
}

enum alder_status resume_find_ancestry(struct ancestry *out, const struct history_view *view,
                                       const struct replay_position *given, uint64_t from, struct alder_error *err)
{
    uint64_t top;
    enum shelf shelf;
    TRY(shelves_find(view, &given->seal, &top, &shelf, err));
    struct frontier frontier = {{top}, 1};
    struct seal_record record;
    out->given = (struct live_position){top, given->index};
    out->arrivals.count = 0;
    for (uint64_t arrival = top; arrival > 0 && arrival >= from; arrival = record.previous) {
        enum alder_status found = record_read(view->store, arrival, &record, err);
        if (found != ALDER_OK)
            return end_is_ok(found);
        if (!frontier_take(&frontier, arrival))
            continue;
        frontier_add_parents(&frontier, &record);
        TRY(ARRAY_APPEND(&out->arrivals, arrival, err));
    }

    return ALDER_OK;
}

static int latest_first(const void *a, const void *b)
{
    return (*(const uint64_t *)a < *(const uint64_t *)b) - (*(const uint64_t *)a > *(const uint64_t *)b);
}

bool ancestry_has(const struct ancestry *ancestry, struct live_position event)
{
    if (event.arrival >= ancestry->given.arrival)
        return event.arrival == ancestry->given.arrival && event.index <= ancestry->given.index;
    return ancestry->arrivals.count > 0 && bsearch(&event.arrival, ancestry->arrivals.items, ancestry->arrivals.count,
                                                   sizeof event.arrival, latest_first);
}
