#include "topic/replicate/mesh/neighbours.h"

#include <stdlib.h>

#include "dht/message.h"

enum {
    REFERRALS_MAX = 3,
    FAULTS_MAX = 16,
    RETRIES_MAX = 2,
    LOST_RETRIES_MAX = 24,
    LOST_UNDIALLABLE_RETRIES_MAX = 6, /* Each costs relays something, and such a member calls in by itself. */
    RETRY_MS = 500,
    RETRY_MAX_MS = 6000,
    SHUNNED_MS = 300000,
    PATIENCE_MS = 200,
    PATIENCE_ROUND_TRIPS = 6,
    ROUND_TRIP_MAX_MS = 3000,
};

/* ---- Looking up ---- */

struct neighbour *neighbours_find_any(const struct neighbours *neighbours, const struct node_id *id)
{
    for (size_t i = 0; i < neighbours->all.count; i++) {
        struct neighbour *neighbour = &neighbours->all.items[i];
        if (neighbour->phase != NEIGHBOUR_GONE && node_id_equal(&neighbour->member.contact.id, id))
            return neighbour;
    }
    return NULL;
}

struct neighbour *neighbours_next(const struct neighbours *neighbours, const struct neighbour *previous)
{
    for (size_t i = previous ? (size_t)(previous - neighbours->all.items) + 1 : 0; i < neighbours->all.count; i++)
        if (neighbours->all.items[i].phase == NEIGHBOUR_ACTIVE)
            return &neighbours->all.items[i];
    return NULL;
}

struct neighbour *neighbours_find(const struct neighbours *neighbours, const struct node_id *id)
{
    struct neighbour *neighbour = neighbours_find_any(neighbours, id);
    return neighbour != NULL && neighbour->phase == NEIGHBOUR_ACTIVE ? neighbour : NULL;
}

struct neighbour *neighbours_by_serial(const struct neighbours *neighbours, uint64_t serial)
{
    FOR_EACH_NEIGHBOUR (neighbour, neighbours) {
        if (neighbour->serial == serial)
            return neighbour;
    }
    return NULL;
}

size_t neighbours_count(const struct neighbours *neighbours)
{
    size_t count = 0;
    FOR_EACH_NEIGHBOUR (neighbour, neighbours) {
        count++;
    }
    return count;
}

struct neighbour *neighbours_next_partner(const struct neighbours *neighbours, const struct neighbour *previous)
{
    for (size_t i = previous ? (size_t)(previous - neighbours->all.items) + 1 : 0; i < neighbours->all.count; i++)
        if (neighbour_is_met(&neighbours->all.items[i]))
            return &neighbours->all.items[i];
    return NULL;
}

struct neighbour *neighbours_partner_by_serial(const struct neighbours *neighbours, uint64_t serial)
{
    FOR_EACH_PARTNER (partner, neighbours) {
        if (partner->serial == serial)
            return partner;
    }
    return NULL;
}

bool neighbours_is_new(const struct neighbours *neighbours, const struct node_id *id)
{
    return !node_id_equal(id, &neighbours->env->node->self) && neighbours_find_any(neighbours, id) == NULL;
}

/* ---- Sending ---- */

bool neighbour_has_room(const struct neighbour *neighbour, enum replica_lane lane)
{
    return neighbour->env->port->has_room(neighbour->env->context, &neighbour->member.contact.id, lane);
}

void neighbour_send(const struct neighbour *to, const struct message *message)
{
    env_send(to->env, &to->member.contact.id, message);
}

bool neighbour_send_if_room(const struct neighbour *to, const struct message *message)
{
    bool has_room = neighbour_has_room(to, message_lane(message->type));
    if (has_room)
        neighbour_send(to, message);
    return has_room;
}

void neighbour_send_list(const struct neighbour *to, struct message message, const struct message_list *list)
{
    env_send_list(to->env, &to->member.contact.id, message, list);
}

void neighbour_send_any(const struct neighbour *to, enum message_type type, const struct message_list *list)
{
    if (list->count > 0)
        neighbour_send_list(to, (struct message){.type = type}, list);
}

void neighbours_note_round_trip(struct neighbours *neighbours, uint64_t sent_ms)
{
    uint64_t *smoothed = &neighbours->round_trip_ms;
    uint64_t sample = min_u64(neighbours->env->now.steady_ms - sent_ms, ROUND_TRIP_MAX_MS) + 1;
    *smoothed = *smoothed == 0 ? sample : (3 * *smoothed + sample) / 4;
}

uint64_t neighbours_patience_ms(const struct neighbours *neighbours)
{
    return PATIENCE_MS + PATIENCE_ROUND_TRIPS * neighbours->round_trip_ms;
}

/* ---- Referrals: a few of a node's neighbours, for another to ask ---- */

void neighbours_send_with_referrals(struct neighbours *neighbours, const struct node_id *to, struct message message)
{
    const struct contact *chosen[REFERRALS_MAX];
    size_t seen = 0;
    FOR_EACH_NEIGHBOUR (neighbour, neighbours) {
        const struct contact *contact = &neighbour->member.contact;
        if (node_id_equal(&contact->id, to))
            continue;
        size_t place = seen < REFERRALS_MAX ? seen : (size_t)env_random(neighbours->env, seen + 1);
        if (place < REFERRALS_MAX)
            chosen[place] = contact;
        seen++;
    }
    SCOPED_LIST struct message_list referrals = {0};
    for (; referrals.count < min_u64(seen, REFERRALS_MAX); referrals.count++) {
        neighbours->env->port->show_ways(neighbours->env->context, to, &chosen[referrals.count]->id);
        dht_write_contact(&referrals.items, chosen[referrals.count]);
    }
    env_send_list(neighbours->env, to, message, &referrals);
}

struct contact neighbours_read_referral(const struct contact *from, struct dag_reader *reader)
{
    /* An address means nothing further away than its scope, and a distant node must not aim our dials at our own. */
    struct address sender = from->address;
    sender.port = 1;
    enum address_scope nearest = address_scope(&sender);
    if (nearest == ADDRESS_UNUSABLE)
        nearest = ADDRESS_PUBLIC;

    struct contact contact = dht_read_contact(reader);
    if (address_scope(&contact.address) < nearest)
        contact.address = (struct address){0};
    return contact;
}

void neighbours_read_referrals(struct neighbours *neighbours, const struct contact *from, struct dag_list referrals)
{
    struct dag_reader reader = dag_reader_of(referrals.items, NULL);
    for (size_t i = 0; i < min_u64(referrals.count, REFERRALS_MAX); i++) {
        struct contact contact = neighbours_read_referral(from, &reader);
        if (reader.status == ALDER_OK && neighbours_is_new(neighbours, &contact.id))
            candidates_add(&neighbours->candidates, &contact, CANDIDATE_REFERRED);
    }
}

/* ---- Parting ---- */

void neighbours_send_leave(struct neighbours *neighbours, const struct node_id *to, enum leave_reason reason,
                           bool with_referrals)
{
    struct message leave = {.type = MESSAGE_LEAVE, .reason = reason};
    if (with_referrals)
        neighbours_send_with_referrals(neighbours, to, leave);
    else
        env_send(neighbours->env, to, &leave);
}

static void say_goodbye(struct neighbours *neighbours, const struct neighbour *to, enum leave_reason reason)
{
    neighbours_send_leave(neighbours, &to->member.contact.id, reason, gate_admits(neighbours->gate, &to->credit));
}

void neighbours_disown(struct neighbours *neighbours, const struct node_id *id)
{
    if (neighbours_find_any(neighbours, id) == NULL)
        neighbours_send_leave(neighbours, id, LEAVE_UNNEEDED, !gate_is_private(neighbours->gate));
}

static void forget(struct neighbours *neighbours, struct neighbour *neighbour)
{
    neighbour->departed |= neighbour->phase == NEIGHBOUR_ACTIVE;
    neighbours->env->progressed |= neighbour->phase == NEIGHBOUR_DEPOSITING;
    neighbour->phase = NEIGHBOUR_GONE;
    env_wake(neighbours->env, 0);
}

struct neighbour *neighbours_take_departed(struct neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->all.count; i++) {
        if (neighbours->all.items[i].departed) {
            neighbours->all.items[i].departed = false;
            return &neighbours->all.items[i];
        }
    }
    return NULL;
}

void neighbours_sweep(struct neighbours *neighbours, size_t index)
{
    struct neighbour *neighbour = &neighbours->all.items[index];
    if (neighbour->phase != NEIGHBOUR_GONE || neighbour->departed)
        return;
    free(neighbour->annexes);
    credit_free(&neighbour->credit);
    ARRAY_REMOVE(&neighbours->all, index, 1);
}

void neighbours_release(struct neighbours *neighbours, struct neighbour *neighbour)
{
    neighbours->env->port->release(neighbours->env->context, &neighbour->member.contact.id);
    forget(neighbours, neighbour);
}

static void put_back(struct neighbours *neighbours, struct candidate member, enum candidate_rank rank,
                     uint64_t pause_ms)
{
    member.rank = rank;
    member.lost = false;
    candidates_put_back(&neighbours->candidates, &member, pause_ms);
}

void neighbours_dismiss(struct neighbours *neighbours, struct neighbour *neighbour, enum candidate_rank rank,
                        uint64_t pause_ms)
{
    say_goodbye(neighbours, neighbour, LEAVE_UNNEEDED);
    neighbours_release(neighbours, neighbour);
    put_back(neighbours, neighbour->member, rank, pause_ms);
}

void neighbours_retry_later(struct neighbours *neighbours, struct candidate member)
{
    uint64_t pause_ms = min_u64((uint64_t)RETRY_MS << member.failures, RETRY_MAX_MS);
    unsigned lost_max = member.contact.address.port != 0 ? LOST_RETRIES_MAX : LOST_UNDIALLABLE_RETRIES_MAX;
    if (member.failures++ < (member.lost ? lost_max : RETRIES_MAX))
        candidates_put_back(&neighbours->candidates, &member, pause_ms);
}

void neighbours_blame(struct neighbours *neighbours, struct neighbour *neighbour, const char *cause)
{
    if (!neighbour_is_met(neighbour))
        return;
    char address[ADDRESS_TEXT_SIZE];
    address_to_text(address, &neighbour->member.contact.address);
    if (++neighbour->faults == 1)
        env_notify(neighbours->env, REPLICA_NOTICE_BAD_PEER, "refused what the member at %s sent: %s", address, cause);
    if (neighbour->faults == FAULTS_MAX)
        neighbours_dismiss(neighbours, neighbour, CANDIDATE_SHUNNED, SHUNNED_MS);
}

void neighbours_malformed(struct neighbours *neighbours, struct neighbour *from, const struct alder_error *cause)
{
    neighbours->env->node->counters.messages_malformed++;
    if (from != NULL)
        neighbours_blame(neighbours, from, cause->message);
}

void neighbours_give_up(struct neighbours *neighbours, struct neighbour *neighbour)
{
    if (neighbours_count(neighbours) > 1 || candidates_pick(&neighbours->candidates, PICK_ANY) != NULL)
        neighbours_dismiss(neighbours, neighbour, CANDIDATE_FULL, DECLINED_MS);
    candidates_hasten_search(&neighbours->candidates);
}

void neighbours_link_down(struct neighbours *neighbours, const struct node_id *member)
{
    struct neighbour *neighbour = neighbours_find_any(neighbours, member);
    if (neighbour == NULL)
        return;
    if (neighbour_is_met(neighbour)) {
        neighbour->member.lost = true;
        neighbour->member.failures = 0;
        candidates_hasten_search(&neighbours->candidates);
    }
    forget(neighbours, neighbour);
    neighbours_retry_later(neighbours, neighbour->member);
}

void neighbours_on_leave(struct neighbours *neighbours, const struct contact *from, const struct message *message)
{
    struct neighbour *neighbour = neighbours_find_any(neighbours, &from->id);
    if (neighbour == NULL || neighbour->phase == NEIGHBOUR_DIALLING)
        return;
    if (neighbour->phase == NEIGHBOUR_JOINING && neighbour->reason != JOIN_ALONE && message->reason == LEAVE_FULL)
        neighbours->turned_away++;
    if (neighbour->phase == NEIGHBOUR_ACTIVE && neighbours_count(neighbours) == 1)
        candidates_hasten_search(&neighbours->candidates);
    neighbours_release(neighbours, neighbour);
    if (message->reason != LEAVE_NO_MEMBER)
        put_back(neighbours, neighbour->member, CANDIDATE_FULL, DECLINED_MS);
    neighbours_read_referrals(neighbours, from, message->list);
}

/* ---- Meeting ---- */

struct neighbour *neighbours_add(struct neighbours *neighbours, const struct candidate *member, enum replica_link *link)
{
    struct env *env = neighbours->env;
    uint8_t *annexes = calloc(1, neighbours->annexes_size);
    struct neighbour *neighbour = annexes != NULL ? ARRAY_PUSH(&neighbours->all) : NULL;
    *link = neighbour != NULL ? env->port->hold(env->context, &member->contact) : REPLICA_NO_LINK;
    if (*link == REPLICA_NO_LINK) {
        neighbours->all.count -= neighbour != NULL;
        free(annexes);
        return NULL;
    }
    *neighbour = (struct neighbour){
        .env = env, .member = *member, .phase = NEIGHBOUR_DIALLING, .since_ms = env->now.steady_ms, .annexes = annexes};
    return neighbour;
}

void neighbours_restart(struct neighbour *neighbour)
{
    neighbour->phase = NEIGHBOUR_DIALLING;
    neighbour->departed = true;
}

void neighbours_abandon(struct neighbours *neighbours, struct neighbour *neighbour)
{
    neighbours_release(neighbours, neighbour);
    neighbours_retry_later(neighbours, neighbour->member);
}

void neighbours_close(struct neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->all.count; i++) {
        struct neighbour *neighbour = &neighbours->all.items[i];
        if (neighbour_is_met(neighbour) || neighbour->phase == NEIGHBOUR_JOINING)
            say_goodbye(neighbours, neighbour, LEAVE_NO_MEMBER);
        if (neighbour->phase != NEIGHBOUR_GONE)
            neighbours_release(neighbours, neighbour);
        free(neighbour->annexes);
        credit_free(&neighbour->credit);
    }
    free(neighbours->all.items);
    free(neighbours->candidates.all.items);
}
