#include "topic/replicate/publish/watchers.h"

#include <stdlib.h>

#include "topic/replicate/state.h"

enum {
    WATCHES_MAX = 64,
    WATCHES_PER_NEIGHBOUR = 8,
    WATCH_LIFE_MS = 30000,
    RELAY_COST_US = 20000,
    RELAY_BURST_MS = 1000,
};

static struct watch *find(const struct replica *replica, const struct message *message)
{
    for (size_t i = 0; i < replica->watchers.open.count; i++) {
        struct watch *watch = &replica->watchers.open.items[i];
        if (watch->origin == message->origin && watch->serial == message->serial)
            return watch;
    }
    return NULL;
}

/* Makes room by dropping an answered watch, or else the newest: under a flood the older ones are about to be answered,
 * and dropping those would leave all unanswered for as long as it lasts. */
static void make_room(struct replica *replica, const struct neighbour *from)
{
    struct watchers *watchers = &replica->watchers;
    size_t own = 0;
    for (size_t i = 0; i < watchers->open.count; i++)
        own += watchers->open.items[i].from == from->serial;
    bool crowds = own >= WATCHES_PER_NEIGHBOUR;
    if (!crowds && watchers->open.count < WATCHES_MAX)
        return;
    size_t victim = 0;
    for (size_t i = 0; i < watchers->open.count; i++) {
        if (crowds && watchers->open.items[i].from != from->serial)
            continue;
        victim = i;
        if (watchers->open.items[i].answered)
            break;
    }
    ARRAY_REMOVE(&watchers->open, victim, 1);
}

void watchers_spread(struct replica *replica, const struct message *watch, const struct neighbour *except)
{
    FOR_EACH_NEIGHBOUR (neighbour, replica) {
        if (neighbour != except && replica_has_room(replica, neighbour, REPLICA_CONTROL))
            replica_send(replica, &neighbour->member.contact.id, watch);
    }
}

void watchers_on_watch(struct replica *replica, struct neighbour *from, const struct message *message)
{
    if (message->origin == replica->receipts.origin || find(replica, message) != NULL)
        return;
    make_room(replica, from);
    struct watch *watch = ARRAY_PUSH(&replica->watchers.open);
    if (watch == NULL)
        return;
    *watch = (struct watch){.origin = message->origin,
                            .serial = message->serial,
                            .mark = message->mark,
                            .from = from->serial,
                            .key = message->summary.latest,
                            .round = replica->sync.rounds,
                            .expires_ms = replica->now.steady_ms + WATCH_LIFE_MS};
    memcpy(watch->digest, message->summary.digest, FINGERPRINT_SIZE);
    if (seal_key_is_zero(&watch->key) && !replica_agrees(replica, watch->digest))
        sync_request(replica, from, SYNC_AFRESH);
    if (message->hops == 0 || budget_ready_ms(&from->watch_budget, RELAY_BURST_MS) > replica->now.steady_ms)
        return;
    budget_spend(&from->watch_budget, replica->now.steady_ms, RELAY_COST_US);
    watch->relays_left = 2 * min_u64(message->wanted, RECEIPTS_MAX);
    struct message onward = *message;
    onward.hops = min_u64(message->hops, WATCH_HOPS_MAX) - 1;
    watchers_spread(replica, &onward, from);
}

void watchers_on_receipt(struct replica *replica, struct neighbour *from, const struct message *message)
{
    if (message->origin == replica->receipts.origin) {
        receipts_take(replica, from, message);
        return;
    }
    struct watch *watch = find(replica, message);
    struct neighbour *back =
        watch != NULL && watch->relays_left > 0 ? neighbours_by_serial(replica, watch->from) : NULL;
    if (back == NULL || !replica_has_room(replica, back, REPLICA_CONTROL))
        return;
    watch->relays_left--;
    struct message onward = *message;
    onward.hops = min_u64(message->hops, WATCH_HOPS_MAX) + 1;
    replica_send(replica, &back->member.contact.id, &onward);
}

static bool is_fulfilled(struct replica *replica, const struct watch *watch, const struct neighbour *from)
{
    if (seal_key_is_zero(&watch->key))
        return replica_agrees(replica, watch->digest) || from->sync.level_round > watch->round;
    struct alder_error err;
    struct held_seal seal;
    const struct history_view *view = replica_view(replica);
    return view != NULL && replica_check(replica, history_find_seal(view, &watch->key, &seal, &err), &err);
}

static void answer(struct replica *replica, struct watch *watch, const struct neighbour *from)
{
    struct message receipt = {.type = MESSAGE_RECEIPT, .origin = watch->origin, .serial = watch->serial};
    receipt.mark = watch->mark;
    receipt.summary = replica->feed.summary;
    memcpy(receipt.holder, replica->receipts.self, HOLDER_SIZE);
    replica_send(replica, &from->member.contact.id, &receipt);
    watch->answered = true;
}

void watchers_tick(struct replica *replica)
{
    struct watchers *watchers = &replica->watchers;
    for (size_t i = watchers->open.count; i-- > 0;) {
        struct watch *watch = &watchers->open.items[i];
        const struct neighbour *from = neighbours_by_serial(replica, watch->from);
        if (from != NULL && !watch->answered && is_fulfilled(replica, watch, from) &&
            replica_has_room(replica, from, REPLICA_CONTROL))
            answer(replica, watch, from);
        if (from == NULL || (watch->answered && watch->relays_left == 0) || replica_due(replica, watch->expires_ms))
            ARRAY_REMOVE(&watchers->open, i, 1);
    }
}

void watchers_close(struct replica *replica)
{
    free(replica->watchers.open.items);
}
