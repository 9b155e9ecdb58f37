#include "dht/lookup.h"

#include <stdlib.h>

#include "base/moment.h"

enum { PATIENCE_MS = 400 };

struct lead *lookup_find(struct lookup *lookup, const struct node_id *id)
{
    for (size_t i = 0; i < lookup->leads.count; i++)
        if (node_id_equal(&lookup->leads.items[i].contact.id, id))
            return &lookup->leads.items[i];
    return NULL;
}

/* Drops the farthest lead at or after place that has not been asked. Those that have stay, which bounds how many
 * questions one look-up asks, whatever it is told. */
static bool make_room(struct lookup *lookup, size_t place)
{
    for (size_t i = lookup->leads.count; i-- > place;) {
        if (lookup->leads.items[i].state == LEAD_NEW && !lookup->leads.items[i].extra) {
            ARRAY_REMOVE(&lookup->leads, i, 1);
            return true;
        }
    }
    return false;
}

void lookup_offer(struct lookup *lookup, const struct contact *contact, unsigned round, bool extra)
{
    if (lookup_find(lookup, &contact->id))
        return;
    size_t place = lookup->leads.count;
    while (place > 0 && node_id_nearer(&lookup->target, &contact->id, &lookup->leads.items[place - 1].contact.id))
        place--;
    if (lookup->leads.count == LOOKUP_LEADS_MAX && !make_room(lookup, place))
        return;
    struct lead *lead = ARRAY_INSERT(&lookup->leads, place);
    if (lead)
        *lead = (struct lead){.contact = *contact, .extra = extra, .round = (uint8_t)round};
}

/* Opening a link takes about four round trips more. */
static uint64_t slow_at_ms(const struct lead *lead, struct lookup_time time)
{
    return lead->asked_ms + PATIENCE_MS + time.round_trip_ms * (lead->dialled ? 7 : 2);
}

/* A lead matters if it is an extra, or among the `width` nearest that have neither failed nor become slow. */
struct outlook {
    size_t next;    /* The first that matters and has not been asked; the count if there is none. */
    size_t awaited; /* Those that matter, are asked and are not slow yet. */
    bool converged; /* The nearest that matters has answered. */
    bool answered;  /* Some lead has answered. */
    bool slow;      /* Some lead is slow. */
};

static struct outlook outlook(const struct lookup *lookup, struct lookup_time time)
{
    struct outlook result = {.next = lookup->leads.count};
    size_t nearest = 0;
    for (size_t i = 0; i < lookup->leads.count; i++) {
        const struct lead *lead = &lookup->leads.items[i];
        bool slow = lead->state == LEAD_ASKED && time.now_ms >= slow_at_ms(lead, time);
        result.slow |= slow;
        result.answered |= lead->state == LEAD_ANSWERED;
        if (slow || lead->state == LEAD_FAILED || (!lead->extra && nearest == lookup->width))
            continue;
        if (!lead->extra && nearest++ == 0)
            result.converged = lead->state == LEAD_ANSWERED;
        result.awaited += lead->state == LEAD_ASKED;
        if (lead->state == LEAD_NEW && i < result.next)
            result.next = i;
    }
    return result;
}

struct lead *lookup_next(struct lookup *lookup, struct lookup_time time)
{
    /* Once the nearest node knows none nearer, there is nothing to gain by asking the rest a few at a time. */
    struct outlook now = outlook(lookup, time);
    size_t parallel = lookup->hopeful && !now.answered && !now.slow ? 1 : LOOKUP_ALPHA;
    if (now.next == lookup->leads.count || (now.awaited >= parallel && !now.converged))
        return NULL;
    struct lead *lead = &lookup->leads.items[now.next];
    lead->state = LEAD_ASKED;
    lead->asked_ms = time.now_ms;
    return lead;
}

struct lead *lookup_next_overdue(struct lookup *lookup, uint64_t now_ms)
{
    for (size_t i = 0; i < lookup->leads.count; i++) {
        struct lead *lead = &lookup->leads.items[i];
        if (lead->state == LEAD_ASKED && now_ms >= lead->asked_ms + LOOKUP_TIMEOUT_MS) {
            lead->state = LEAD_FAILED;
            return lead;
        }
    }
    return NULL;
}

bool lookup_is_done(const struct lookup *lookup, struct lookup_time time)
{
    struct outlook now = outlook(lookup, time);
    return now.next == lookup->leads.count && now.awaited == 0 && (now.answered || !now.slow);
}

uint64_t lookup_deadline_ms(const struct lookup *lookup, struct lookup_time time)
{
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < lookup->leads.count; i++) {
        const struct lead *lead = &lookup->leads.items[i];
        if (lead->state != LEAD_ASKED)
            continue;
        deadline_ms = min_u64(deadline_ms, lead->asked_ms + LOOKUP_TIMEOUT_MS);
        if (slow_at_ms(lead, time) > time.now_ms)
            deadline_ms = min_u64(deadline_ms, slow_at_ms(lead, time));
    }
    return deadline_ms;
}

unsigned lookup_rounds(const struct lookup *lookup)
{
    unsigned rounds = 0;
    for (size_t i = 0; i < lookup->leads.count; i++) {
        const struct lead *lead = &lookup->leads.items[i];
        if (lead->state != LEAD_NEW && lead->round > rounds)
            rounds = lead->round;
    }
    return rounds;
}

void lookup_free(struct lookup *lookup)
{
    free(lookup->leads.items);
    *lookup = (struct lookup){0};
}
