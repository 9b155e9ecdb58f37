#include "topic/replicate/files/traders.h"

#include <stdlib.h>

#include "dht/message.h"

enum {
    GUESTS_MAX = 64,
    INVITED_MAX = 8,
    NAMING_COST_US = 1000000,
    NAMING_BURST_MS = 16000,
    GUEST_FAULTS_MAX = 4,
    GUEST_MEETING_MS = 10000,
    GUEST_IDLE_MS = 20000,
    GUEST_TENURE_MS = 2000, /* One that has been idle for this long gives way to another. */
};

static bool is_guest(const struct trader *trader)
{
    return trader->phase <= TRADER_GUEST;
}

/* ---- Looking up ---- */

struct trader *traders_next(const struct traders *traders, const struct trader *previous)
{
    struct trader *trader = previous != NULL ? previous->next : traders->first;
    while (trader != NULL && !trader_is_met(trader))
        trader = trader->next;
    return trader;
}

static struct trader *find_any(const struct traders *traders, const struct node_id *id)
{
    struct trader *trader = traders->first;
    while (trader != NULL && (trader->phase == TRADER_GONE || !node_id_equal(&trader->contact.id, id)))
        trader = trader->next;
    return trader;
}

static bool is_shunned(const struct traders *traders, const struct node_id *id)
{
    for (size_t i = 0; i < min_size(traders->shunned_count, SHUNNED_MAX); i++)
        if (node_id_equal(&traders->shunned[i], id))
            return true;
    return false;
}

static struct trader *add(struct traders *traders, const struct contact *contact)
{
    struct trader *trader = calloc(1, sizeof *trader + traders->annexes_size);
    if (trader == NULL)
        return NULL;
    trader->next = traders->first;
    trader->contact = *contact;
    trader->is_shunned = is_shunned(traders, &contact->id);
    trader->since_ms = trader->used_ms = traders->env->now.steady_ms;
    traders->first = trader;
    return trader;
}

static void meet(struct traders *traders, struct trader *trader, bool as_neighbour)
{
    if (trader->phase == TRADER_NEIGHBOUR)
        return;
    trader->is_new |= trader->phase != TRADER_GUEST;
    trader->phase = as_neighbour ? TRADER_NEIGHBOUR : TRADER_GUEST;
    trader->since_ms = trader->used_ms = traders->env->now.steady_ms;
}

struct trader *traders_find(struct traders *traders, const struct node_id *id)
{
    struct trader *trader = find_any(traders, id);
    const struct neighbour *neighbour = neighbours_find(traders->neighbours, id);
    if (neighbour != NULL && (trader != NULL || (trader = add(traders, &neighbour->member.contact)) != NULL))
        meet(traders, trader, true);
    return trader != NULL && trader_is_met(trader) ? trader : NULL;
}

bool traders_await_guest(const struct traders *traders)
{
    for (const struct trader *trader = traders->first; trader != NULL; trader = trader->next)
        if (trader->phase < TRADER_GUEST)
            return true;
    return false;
}

/* ---- Sending ---- */

void trader_send(const struct traders *traders, const struct trader *to, const struct message *message)
{
    env_send(traders->env, &to->contact.id, message);
}

bool trader_has_room(const struct traders *traders, const struct trader *trader, enum replica_lane lane)
{
    return traders->env->port->has_room(traders->env->context, &trader->contact.id, lane);
}

static void send_step(const struct traders *traders, const struct node_id *to, enum guest_step step)
{
    struct message message = {.type = MESSAGE_GUEST, .reason = step};
    if (step != GUEST_END && gate_is_private(traders->neighbours->gate))
        gate_send(traders->neighbours->gate, to, message, SHOW_READERS);
    else
        env_send(traders->env, to, &message);
}

/* ---- Parting ---- */

/* A topic holds a link once, be it for the mesh or for a guest. */
static void drop(struct traders *traders, struct trader *guest)
{
    struct env *env = traders->env;
    if (neighbours_find_any(traders->neighbours, &guest->contact.id) == NULL)
        env->port->release(env->context, &guest->contact.id);
    guest->phase = TRADER_GONE;
    env_wake(env, 0);
}

static void dismiss(struct traders *traders, struct trader *guest)
{
    if (guest->phase != TRADER_DIALLING)
        send_step(traders, &guest->contact.id, GUEST_END);
    drop(traders, guest);
}

void traders_lose(struct traders *traders, const struct node_id *id)
{
    struct trader *trader = find_any(traders, id);
    if (trader != NULL)
        trader->phase = TRADER_GONE;
}

void traders_blame(struct traders *traders, struct trader *trader, const char *cause)
{
    struct neighbour *neighbour = neighbours_find(traders->neighbours, &trader->contact.id);
    if (neighbour != NULL) {
        neighbours_blame(traders->neighbours, neighbour, cause);
    } else if (trader->phase == TRADER_GUEST) {
        char address[ADDRESS_TEXT_SIZE];
        if (++trader->faults == 1)
            env_notify(traders->env, REPLICA_NOTICE_BAD_PEER, "refused what the member at %s sent: %s",
                       address_to_text(address, &trader->contact.address), cause);
        if (trader->faults == GUEST_FAULTS_MAX)
            dismiss(traders, trader);
    }
}

void traders_shun(struct traders *traders, struct trader *trader, const char *cause)
{
    if (trader->is_shunned)
        return;
    trader->is_shunned = true;
    traders->shunned[traders->shunned_count++ % SHUNNED_MAX] = trader->contact.id;
    traders_blame(traders, trader, cause);
}

void traders_review(struct traders *traders)
{
    const struct gate *gate = traders->neighbours->gate;
    FOR_EACH_TRADER (trader, traders) {
        credit_end_if_revoked(&trader->credit, traders->env->node->histories);
        if (trader->phase == TRADER_GUEST && !gate_admits(gate, &trader->credit))
            dismiss(traders, trader);
    }
}

void traders_end_all(struct traders *traders)
{
    for (struct trader *trader = traders->first; trader != NULL; trader = trader->next) {
        if (is_guest(trader))
            dismiss(traders, trader);
        trader->phase = TRADER_GONE;
    }
}

struct trader *traders_take_gone(struct traders *traders)
{
    for (struct trader **link = &traders->first; *link != NULL; link = &(*link)->next) {
        struct trader *trader = *link;
        if (trader->phase == TRADER_GONE) {
            *link = trader->next;
            return trader;
        }
    }
    return NULL;
}

void trader_free(struct trader *trader)
{
    credit_free(&trader->credit);
    free(trader);
}

/* ---- Meeting ---- */

/* Whether there may be one more guest, after dismissing an idle one if need be, or else any that has yet to answer.
 * Chance picks that one, so that false names cannot be timed to keep a true one out. */
static bool make_room(struct traders *traders, bool invited)
{
    size_t count = 0, unmet_count = 0;
    struct trader *idlest = NULL, *unmet = NULL;
    for (struct trader *trader = traders->first; trader != NULL; trader = trader->next) {
        if (!is_guest(trader) || trader->is_invited != invited)
            continue;
        count++;
        if (idlest == NULL || trader->used_ms < idlest->used_ms)
            idlest = trader;
        if (trader->phase != TRADER_GUEST && env_random(traders->env, ++unmet_count) == 0)
            unmet = trader;
    }
    if (idlest == NULL || count < (invited ? INVITED_MAX : GUESTS_MAX))
        return true;
    struct trader *loser = traders->env->now.steady_ms >= idlest->used_ms + GUEST_TENURE_MS ? idlest : unmet;
    if (loser != NULL)
        dismiss(traders, loser);
    return loser != NULL;
}

static struct trader *add_guest(struct traders *traders, const struct contact *member, bool invited)
{
    struct env *env = traders->env;
    struct trader *guest = make_room(traders, invited) ? add(traders, member) : NULL;
    if (guest == NULL)
        return NULL;
    guest->is_invited = invited;
    enum replica_link link = env->port->hold(env->context, member);
    guest->phase = link == REPLICA_LINKED ? TRADER_PROVING : link == REPLICA_DIALLING ? TRADER_DIALLING : TRADER_GONE;
    return link == REPLICA_NO_LINK ? NULL : guest;
}

void traders_name(const struct traders *traders, const struct node_id *to, const struct contact *member,
                  struct message_list *list)
{
    traders->env->port->show_ways(traders->env->context, to, &member->id);
    dht_write_contact(&list->items, member);
    list->count++;
}

void traders_invite(struct traders *traders, struct trader *namer, struct contact member)
{
    uint64_t now_ms = traders->env->now.steady_ms;
    if (node_id_equal(&member.id, &traders->env->node->self) || traders_find(traders, &member.id) != NULL ||
        find_any(traders, &member.id) != NULL || is_shunned(traders, &member.id) ||
        rate_ready_ms(&namer->namings, NAMING_BURST_MS) > now_ms)
        return;
    rate_spend(&namer->namings, now_ms, NAMING_COST_US);
    const struct trader *guest = add_guest(traders, &member, true);
    if (guest != NULL && guest->phase == TRADER_PROVING)
        send_step(traders, &member.id, GUEST_ASK);
}

void traders_link_up(struct traders *traders, const struct node_id *id)
{
    struct trader *guest = find_any(traders, id);
    if (guest == NULL || guest->phase != TRADER_DIALLING)
        return;
    guest->phase = TRADER_PROVING;
    send_step(traders, id, GUEST_ASK);
}

static bool judge(struct traders *traders, struct applicant *applicant, const struct node_id *id,
                  const struct message *message)
{
    struct gate *gate = traders->neighbours->gate;
    return gate_examine(gate, applicant, id, message->credentials, NULL) == ALDER_OK &&
           gate_admits(gate, &applicant->credit);
}

void traders_on_guest(struct traders *traders, const struct contact *from, const struct message *message)
{
    struct env *env = traders->env;
    struct trader *trader = find_any(traders, &from->id);
    bool asks = message->reason == GUEST_ASK;
    if (message->reason >= GUEST_END && trader != NULL && is_guest(trader))
        drop(traders, trader);
    if (asks ? !env->port->has_room(env->context, &from->id, REPLICA_CONTROL)
             : trader == NULL || trader->phase != TRADER_PROVING)
        return;
    SCOPED(applicant_free) struct applicant applicant = {0};
    bool admitted = judge(traders, &applicant, &from->id, message);
    if (admitted && trader == NULL)
        trader = add_guest(traders, from, false);
    if (!admitted || trader == NULL) {
        send_step(traders, &from->id, GUEST_END);
        if (trader != NULL && is_guest(trader))
            drop(traders, trader);
        return;
    }
    credit_free(&trader->credit);
    trader->credit = applicant.credit;
    applicant.credit = (struct credit){0};
    if (asks)
        send_step(traders, &from->id, GUEST_WELCOME);
    meet(traders, trader, false);
}

struct trader *traders_take_met(struct traders *traders)
{
    FOR_EACH_TRADER (trader, traders) {
        if (trader->is_new) {
            trader->is_new = false;
            return trader;
        }
    }
    return NULL;
}

/* The mesh may have asked a guest to be a neighbour, and released its link on being declined. */
static bool keep_link(struct env *env, const struct trader *guest)
{
    enum replica_link link = env->port->hold(env->context, &guest->contact);
    return link == (guest->phase == TRADER_DIALLING ? REPLICA_DIALLING : REPLICA_LINKED);
}

void traders_tick(struct traders *traders)
{
    struct env *env = traders->env;
    for (struct trader *guest = traders->first; guest != NULL; guest = guest->next) {
        if (!is_guest(guest))
            continue;
        if (env_due(env, guest->used_ms + (guest->phase == TRADER_GUEST ? GUEST_IDLE_MS : GUEST_MEETING_MS)) ||
            !keep_link(env, guest))
            dismiss(traders, guest);
    }
}
