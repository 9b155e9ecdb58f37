#include "topic/replicate/mesh/neighbours.h"

#include <stdlib.h>

#include "topic/replicate/mesh/candidates.h"
#include "topic/replicate/state.h"

enum {
    NEIGHBOURS_MAX = 1024, /* Reached only by a node that is the one way in for many that cannot be dialled. */
    VISITORS_MAX = 2,
    FAULTS_MAX = 16,
    RETRIES_MAX = 2,
    LOST_RETRIES_MAX = 24,
    RETRY_MS = 500,
    RETRY_MAX_MS = 6000,
    SHUNNED_MS = 300000,
    PATIENCE_MS = 200,
    PATIENCE_ROUND_TRIPS = 6,
    ROUND_TRIP_MAX_MS = 3000,
};

/* ---- Looking up ---- */

static struct neighbour *find_any(const struct replica *replica, const struct node_id *id)
{
    for (size_t i = 0; i < replica->neighbours.all.count; i++) {
        struct neighbour *neighbour = &replica->neighbours.all.items[i];
        if (neighbour->phase != NEIGHBOUR_GONE && node_id_equal(&neighbour->member.contact.id, id))
            return neighbour;
    }
    return NULL;
}

struct neighbour *neighbours_next(const struct replica *replica, const struct neighbour *previous)
{
    const struct neighbours *neighbours = &replica->neighbours;
    for (size_t i = previous ? (size_t)(previous - neighbours->all.items) + 1 : 0; i < neighbours->all.count; i++)
        if (neighbours->all.items[i].phase == NEIGHBOUR_ACTIVE)
            return &neighbours->all.items[i];
    return NULL;
}

struct neighbour *neighbours_find(const struct replica *replica, const struct node_id *id)
{
    struct neighbour *neighbour = find_any(replica, id);
    return neighbour != NULL && neighbour->phase == NEIGHBOUR_ACTIVE ? neighbour : NULL;
}

struct neighbour *neighbours_by_serial(const struct replica *replica, uint64_t serial)
{
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (neighbour->serial == serial)
            return neighbour;
    }
    return NULL;
}

size_t neighbours_count(const struct replica *replica)
{
    size_t count = 0;
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        count++;
    }
    return count;
}

bool neighbours_is_new(const struct replica *replica, const struct node_id *id)
{
    return !node_id_equal(id, &replica->node->self) && find_any(replica, id) == NULL;
}

void neighbours_note_round_trip(struct replica *replica, uint64_t sent_ms)
{
    uint64_t *smoothed = &replica->neighbours.round_trip_ms;
    uint64_t sample = min_u64(replica->now.steady_ms - sent_ms, ROUND_TRIP_MAX_MS) + 1;
    *smoothed = *smoothed == 0 ? sample : (3 * *smoothed + sample) / 4;
}

uint64_t neighbours_patience_ms(const struct replica *replica)
{
    return PATIENCE_MS + PATIENCE_ROUND_TRIPS * replica->neighbours.round_trip_ms;
}

/* ---- Parting ---- */

static void send_leave(struct replica *replica, const struct node_id *to, enum leave_reason reason)
{
    struct message_list referrals = {0};
    candidates_write_referrals(replica, to, &referrals);
    replica_send_list(replica, to, &(struct message){.type = MESSAGE_LEAVE, .reason = reason}, &referrals);
}

void neighbours_disown(struct replica *replica, const struct node_id *id)
{
    if (find_any(replica, id) == NULL)
        send_leave(replica, id, LEAVE_UNNEEDED);
}

static void forget(struct replica *replica, struct neighbour *neighbour)
{
    bool was_active = neighbour->phase == NEIGHBOUR_ACTIVE;
    neighbour->phase = NEIGHBOUR_GONE;
    if (was_active)
        replica_neighbour_gone(replica, neighbour);
    replica_wake(replica, 0);
}

static void release(struct replica *replica, struct neighbour *neighbour)
{
    replica->node->port->release(replica->context, &neighbour->member.contact.id);
    forget(replica, neighbour);
}

static void put_back(struct replica *replica, struct candidate member, enum candidate_rank rank, uint64_t pause_ms)
{
    member.rank = rank;
    member.lost = false;
    candidates_put_back(replica, &member, pause_ms);
}

void neighbours_dismiss(struct replica *replica, struct neighbour *neighbour, enum candidate_rank rank,
                        uint64_t pause_ms)
{
    send_leave(replica, &neighbour->member.contact.id, LEAVE_UNNEEDED);
    release(replica, neighbour);
    put_back(replica, neighbour->member, rank, pause_ms);
}

static void retry_later(struct replica *replica, struct candidate member)
{
    uint64_t pause_ms = min_u64((uint64_t)RETRY_MS << member.failures, RETRY_MAX_MS);
    if (member.contact.address.port != 0 && member.failures++ < (member.lost ? LOST_RETRIES_MAX : RETRIES_MAX))
        candidates_put_back(replica, &member, pause_ms);
}

void neighbours_blame(struct replica *replica, struct neighbour *neighbour, const char *cause)
{
    if (neighbour->phase != NEIGHBOUR_ACTIVE)
        return;
    char address[ADDRESS_TEXT_SIZE];
    address_to_text(address, &neighbour->member.contact.address);
    if (++neighbour->faults == 1)
        replica_notify(replica, REPLICA_NOTICE_BAD_PEER, "refused what the member at %s sent: %s", address, cause);
    if (neighbour->faults == FAULTS_MAX)
        neighbours_dismiss(replica, neighbour, CANDIDATE_SHUNNED, SHUNNED_MS);
}

void neighbours_give_up(struct replica *replica, struct neighbour *neighbour)
{
    if (neighbours_count(replica) > 1 || candidates_pick(replica, PICK_ANY) != NULL)
        neighbours_dismiss(replica, neighbour, CANDIDATE_FULL, DECLINED_MS);
    recruit_hasten_search(replica);
}

void replica_link_down(struct replica *replica, const struct node_id *member, struct moment now)
{
    replica_enter(replica, now);
    struct neighbour *neighbour = find_any(replica, member);
    if (neighbour == NULL)
        return;
    if (neighbour->phase == NEIGHBOUR_ACTIVE) {
        neighbour->member.lost = true;
        neighbour->member.failures = 0;
        recruit_hasten_search(replica);
    }
    forget(replica, neighbour);
    retry_later(replica, neighbour->member);
}

void neighbours_on_leave(struct replica *replica, const struct contact *from, const struct message *message)
{
    struct neighbour *neighbour = find_any(replica, &from->id);
    if (neighbour == NULL || neighbour->phase == NEIGHBOUR_DIALLING)
        return;
    if (neighbour->phase == NEIGHBOUR_JOINING && neighbour->reason != JOIN_ALONE && message->reason == LEAVE_FULL)
        replica->recruit.turned_away++;
    if (neighbour->phase == NEIGHBOUR_ACTIVE && neighbours_count(replica) == 1)
        recruit_hasten_search(replica);
    release(replica, neighbour);
    if (message->reason != LEAVE_NO_MEMBER)
        put_back(replica, neighbour->member, CANDIDATE_FULL, DECLINED_MS);
    candidates_read_referrals(replica, from, message->list);
}

/* ---- Meeting ---- */

static void send_join(struct replica *replica, struct neighbour *neighbour)
{
    neighbour->phase = NEIGHBOUR_JOINING;
    neighbour->since_ms = replica->now.steady_ms;
    struct message join = {.type = MESSAGE_JOIN, .reason = neighbour->reason, .summary = replica->feed.summary};
    neighbour->tree.position = replica->feed.position;
    replica_send(replica, &neighbour->member.contact.id, &join);
}

void replica_link_up(struct replica *replica, const struct node_id *member, struct moment now)
{
    replica_enter(replica, now);
    struct neighbour *neighbour = find_any(replica, member);
    if (neighbour != NULL && neighbour->phase == NEIGHBOUR_DIALLING)
        send_join(replica, neighbour);
}

/* Takes a link to the member. NULL if there can be none. */
static struct neighbour *add(struct replica *replica, const struct candidate *member, enum replica_link *link)
{
    struct neighbour *neighbour = ARRAY_PUSH(&replica->neighbours.all);
    if (neighbour == NULL)
        return NULL;
    *link = replica->node->port->hold(replica->context, &member->contact);
    if (*link == REPLICA_NO_LINK) {
        replica->neighbours.all.count--;
        return NULL;
    }
    neighbour->member = *member;
    neighbour->phase = NEIGHBOUR_DIALLING;
    neighbour->since_ms = replica->now.steady_ms;
    return neighbour;
}

static void activate(struct replica *replica, struct neighbour *neighbour, const struct summary *summary)
{
    neighbour->phase = NEIGHBOUR_ACTIVE;
    neighbour->serial = ++replica->neighbours.last_serial;
    neighbour->since_ms = replica->now.steady_ms;
    replica->recruit.turned_away = 0;
    replica_neighbour_met(replica, neighbour, summary);
}

/* Whether to turn a newcomer away, and why. */
static bool declines(struct replica *replica, const struct message *join, enum leave_reason *reason)
{
    size_t count = neighbours_count(replica);
    if (join->reason == JOIN_VISIT) {
        *reason = LEAVE_UNNEEDED;
        return count >= NEIGHBOURS_FULL + VISITORS_MAX || (count > 0 && replica_agrees(replica, join->summary.digest));
    }
    *reason = LEAVE_FULL;
    return count >= (join->reason == JOIN_ALONE ? NEIGHBOURS_MAX : NEIGHBOURS_FULL);
}

static struct neighbour *admit(struct replica *replica, const struct contact *from, const struct message *join)
{
    struct candidate *known = candidates_find(replica, &from->id);
    bool shunned = known != NULL && known->rank == CANDIDATE_SHUNNED && known->ready_ms > replica->now.steady_ms;
    enum leave_reason reason = LEAVE_UNNEEDED;
    struct neighbour *neighbour = NULL;
    enum replica_link link;
    if (!shunned && !declines(replica, join, &reason))
        neighbour = add(replica, &(struct candidate){.contact = *from, .rank = CANDIDATE_FOUND}, &link);
    if (neighbour == NULL)
        send_leave(replica, &from->id, reason);
    else if (known != NULL)
        candidates_remove(replica, known);
    return neighbour;
}

void neighbours_on_join(struct replica *replica, const struct contact *from, const struct message *message)
{
    struct neighbour *neighbour = find_any(replica, &from->id);
    if (neighbour != NULL && neighbour->phase == NEIGHBOUR_ACTIVE) {
        /* It has forgotten us, so what we remember of it is void too, but for its record. */
        forget(replica, neighbour);
        *neighbour = (struct neighbour){.member = neighbour->member,
                                        .faults = neighbour->faults,
                                        .sync.strikes = neighbour->sync.strikes,
                                        .serve.budget = neighbour->serve.budget};
    }
    if (neighbour == NULL)
        neighbour = admit(replica, from, message);
    if (neighbour == NULL)
        return;
    struct message_list referrals = {0};
    candidates_write_referrals(replica, &from->id, &referrals);
    struct message accept = {.type = MESSAGE_ACCEPT, .summary = replica->feed.summary};
    replica_send_list(replica, &from->id, &accept, &referrals);
    if (neighbour->phase != NEIGHBOUR_JOINING)
        neighbour->tree.position = replica->feed.position;
    neighbour->reason = message->reason == JOIN_VISIT ? JOIN_VISIT : JOIN_SHORT;
    activate(replica, neighbour, &message->summary);
}

void neighbours_on_accept(struct replica *replica, const struct contact *from, const struct message *message)
{
    struct neighbour *neighbour = find_any(replica, &from->id);
    if (neighbour == NULL) {
        send_leave(replica, &from->id, LEAVE_UNNEEDED);
    } else if (neighbour->phase == NEIGHBOUR_JOINING) {
        neighbours_note_round_trip(replica, neighbour->since_ms);
        activate(replica, neighbour, &message->summary);
        candidates_read_referrals(replica, from, message->list);
    }
}

void neighbours_ask(struct replica *replica, struct candidate *candidate, enum join_reason reason)
{
    struct candidate member = *candidate;
    candidates_remove(replica, candidate);
    enum replica_link link;
    struct neighbour *neighbour = add(replica, &member, &link);
    if (neighbour == NULL) {
        retry_later(replica, member);
        return;
    }
    neighbour->reason = reason;
    if (link == REPLICA_LINKED)
        send_join(replica, neighbour);
}

void neighbours_abandon(struct replica *replica, struct neighbour *neighbour)
{
    release(replica, neighbour);
    retry_later(replica, neighbour->member);
}

void neighbours_close(struct replica *replica)
{
    for (size_t i = 0; i < replica->neighbours.all.count; i++) {
        struct neighbour *neighbour = &replica->neighbours.all.items[i];
        if (neighbour->phase == NEIGHBOUR_ACTIVE || neighbour->phase == NEIGHBOUR_JOINING)
            send_leave(replica, &neighbour->member.contact.id, LEAVE_NO_MEMBER);
        if (neighbour->phase != NEIGHBOUR_GONE)
            release(replica, neighbour);
    }
    free(replica->neighbours.all.items);
    free(replica->neighbours.candidates.items);
}
