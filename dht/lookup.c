#include "dht/lookup.h"

#include <stdlib.h>

#include "dht/timers.h"

enum { PATIENCE_MS = 400 };

struct candidate *lookup_find(struct lookup *lookup, const struct node_id *id)
{
    for (size_t i = 0; i < lookup->candidates.count; i++)
        if (node_id_equal(&lookup->candidates.items[i].contact.id, id))
            return &lookup->candidates.items[i];
    return NULL;
}

/* Drops the farthest candidate at or after place that has not been asked. Those that have stay, which bounds how many
 * questions one look-up asks, whatever it is told. */
static bool make_room(struct lookup *lookup, size_t place)
{
    for (size_t i = lookup->candidates.count; i-- > place;) {
        if (lookup->candidates.items[i].state == CANDIDATE_NEW && !lookup->candidates.items[i].extra) {
            ARRAY_REMOVE(&lookup->candidates, i, 1);
            return true;
        }
    }
    return false;
}

void lookup_offer(struct lookup *lookup, const struct contact *contact, unsigned round, bool extra)
{
    if (lookup_find(lookup, &contact->id))
        return;
    size_t place = lookup->candidates.count;
    while (place > 0 && node_id_nearer(&lookup->target, &contact->id, &lookup->candidates.items[place - 1].contact.id))
        place--;
    if (lookup->candidates.count == LOOKUP_CANDIDATES_MAX && !make_room(lookup, place))
        return;
    struct candidate *candidate = ARRAY_INSERT(&lookup->candidates, place);
    if (candidate)
        *candidate = (struct candidate){.contact = *contact, .extra = extra, .round = (uint8_t)round};
}

/* Opening a link takes about four round trips more. */
static uint64_t slow_at_ms(const struct candidate *candidate, struct lookup_time time)
{
    return candidate->asked_ms + PATIENCE_MS + time.round_trip_ms * (candidate->dialled ? 7 : 2);
}

struct survey {
    size_t next;    /* The first that matters and has not been asked; the count if there is none. */
    size_t awaited; /* Those that matter, are asked and are not slow yet. */
    bool converged; /* The nearest that matters has answered. */
    bool answered;  /* Any has. */
    bool slow;      /* Any is. */
};

static struct survey survey(const struct lookup *lookup, struct lookup_time time)
{
    struct survey result = {.next = lookup->candidates.count};
    size_t nearest = 0;
    for (size_t i = 0; i < lookup->candidates.count; i++) {
        const struct candidate *candidate = &lookup->candidates.items[i];
        bool slow = candidate->state == CANDIDATE_ASKED && time.now_ms >= slow_at_ms(candidate, time);
        result.slow |= slow;
        result.answered |= candidate->state == CANDIDATE_ANSWERED;
        if (slow || candidate->state == CANDIDATE_FAILED || (!candidate->extra && nearest == lookup->width))
            continue;
        if (!candidate->extra && nearest++ == 0)
            result.converged = candidate->state == CANDIDATE_ANSWERED;
        result.awaited += candidate->state == CANDIDATE_ASKED;
        if (candidate->state == CANDIDATE_NEW && i < result.next)
            result.next = i;
    }
    return result;
}

struct candidate *lookup_next(struct lookup *lookup, struct lookup_time time)
{
    /* Once the nearest node knows none nearer, there is nothing to gain by asking the rest a few at a time. */
    struct survey now = survey(lookup, time);
    size_t parallel = lookup->hopeful && !now.answered && !now.slow ? 1 : LOOKUP_ALPHA;
    if (now.next == lookup->candidates.count || (now.awaited >= parallel && !now.converged))
        return NULL;
    struct candidate *candidate = &lookup->candidates.items[now.next];
    candidate->state = CANDIDATE_ASKED;
    candidate->asked_ms = time.now_ms;
    return candidate;
}

struct candidate *lookup_next_overdue(struct lookup *lookup, uint64_t now_ms)
{
    for (size_t i = 0; i < lookup->candidates.count; i++) {
        struct candidate *candidate = &lookup->candidates.items[i];
        if (candidate->state == CANDIDATE_ASKED && now_ms >= candidate->asked_ms + LOOKUP_TIMEOUT_MS) {
            candidate->state = CANDIDATE_FAILED;
            return candidate;
        }
    }
    return NULL;
}

bool lookup_is_done(const struct lookup *lookup, struct lookup_time time)
{
    struct survey now = survey(lookup, time);
    return now.next == lookup->candidates.count && now.awaited == 0 && (now.answered || !now.slow);
}

uint64_t lookup_deadline_ms(const struct lookup *lookup, struct lookup_time time)
{
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < lookup->candidates.count; i++) {
        const struct candidate *candidate = &lookup->candidates.items[i];
        if (candidate->state != CANDIDATE_ASKED)
            continue;
        deadline_ms = min_u64(deadline_ms, candidate->asked_ms + LOOKUP_TIMEOUT_MS);
        if (slow_at_ms(candidate, time) > time.now_ms)
            deadline_ms = min_u64(deadline_ms, slow_at_ms(candidate, time));
    }
    return deadline_ms;
}

unsigned lookup_rounds(const struct lookup *lookup)
{
    unsigned rounds = 0;
    for (size_t i = 0; i < lookup->candidates.count; i++) {
        const struct candidate *candidate = &lookup->candidates.items[i];
        if (candidate->state != CANDIDATE_NEW && candidate->round > rounds)
            rounds = candidate->round;
    }
    return rounds;
}

void lookup_free(struct lookup *lookup)
{
    free(lookup->candidates.items);
    *lookup = (struct lookup){0};
}
