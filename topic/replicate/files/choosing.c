#include "topic/replicate/files/choosing.h"

enum {
    MAP_AGAIN_MS = 5000,    /* A source follows only so many maps, and drops the oldest. */
    SHARED_LEAVES_MIN = 17, /* Fewer are had sooner from the holder than from its other takers. */
    INSIST_MS = 2500,
};

/* What the transfer lacks and could write now: the highest inner block that is missing, or else the leaves. */
static struct slots find_needed(const struct transfer *transfer, const struct part *part)
{
    struct slots lacking = transfer_lacks(transfer, part);
    for (size_t slot = SLOT_COUNT; slot-- > FILE_FANOUT;) {
        if (slots_has(&lacking, slot)) {
            lacking = (struct slots){{0}};
            slots_set(&lacking, slot, true);
        }
    }
    return lacking;
}

static void keep_offered(struct slots *slots, const struct source *source, const struct offer *offer)
{
    if (source->stance != STANCE_WHOLE)
        slots_keep(slots, &offer->mapped);
    slots_remove(slots, &offer->denied);
}

/* Returns whether its first answer is still awaited. */
static bool follow_map(struct asks *asks, const struct part *part, struct offer *offer)
{
    struct env *env = asks->env;
    if ((offer->asked_ms == 0 || env_due(env, offer->asked_ms + MAP_AGAIN_MS)) &&
        trader_has_room(asks->traders, offer->trader, REPLICA_CONTROL)) {
        offer->has_answered |= offer->asked_ms != 0;
        offer->asked_ms = env->now.steady_ms;
        trader_send(asks->traders, offer->trader,
                    &(struct message){.type = MESSAGE_ASK_MAP, .file = part->file.id, .segment = part->segment});
    }
    return !offer->has_answered && !env_due(env, offer->asked_ms + neighbours_patience_ms(asks->traders->neighbours));
}

enum supply choosing_find_supply(struct asks *asks, const struct transfer *transfer, struct part *part)
{
    if (!part_is_surveyed(part))
        return SUPPLY_UNKNOWN;
    struct slots needed = find_needed(transfer, part), unasked = needed;
    slots_remove(&unasked, &part->asked);
    slots_remove(&unasked, &part->writing);
    enum supply supply = memcmp(&needed, &unasked, sizeof needed) != 0 ? SUPPLY_SOME : SUPPLY_NONE;
    for (size_t i = 0; i < transfer->sources.count; i++) {
        const struct source *source = &transfer->sources.items[i];
        struct offer *offer =
            asks_trust(asks, source->trader) ? part_offer(asks->parts, part, source->trader, true) : NULL;
        if (offer == NULL)
            continue;
        bool awaited = source->stance != STANCE_WHOLE && follow_map(asks, part, offer);
        struct slots offered = unasked;
        keep_offered(&offered, source, offer);
        if (slots_any(&offered))
            supply = SUPPLY_SOME;
        else if (awaited && supply == SUPPLY_NONE)
            supply = SUPPLY_UNKNOWN;
    }
    return supply;
}

/* One source's turn at one part. */
struct turn {
    struct asks *asks;
    const struct transfer *transfer;
    const struct source *source;
    struct part *part;
    struct offer *offer;
    bool has_takers;
};

/* Whether to ask the source also for leaves that it has given to others. The first node to have the whole file is
 * spared those for as long as its other takers can be expected to pass them on. */
static bool must_insist(const struct turn *turn, const struct slots *offered)
{
    const struct transfer *transfer = turn->transfer;
    struct offer *offer = turn->offer;
    if (turn->source->stance != STANCE_WHOLE || transfer->end_leaf - transfer->first_leaf < SHARED_LEAVES_MIN ||
        (transfer_count_sources(transfer, STANCE_WHOLE) > 1 && !slots_any(&offer->given)))
        return true;
    if (!turn->has_takers)
        return slots_any(&offer->given);
    struct slots fresh = *offered;
    slots_remove(&fresh, &offer->given);
    if (slots_any(&fresh))
        return false;
    struct env *env = turn->asks->env;
    if (offer->insist_ms == 0)
        offer->insist_ms = env->now.steady_ms + INSIST_MS + neighbours_patience_ms(turn->asks->traders->neighbours);
    return env_due(env, offer->insist_ms);
}

/* The slots that no source but this one is known to have, leaving aside those that have all. */
static struct slots find_rare(const struct turn *turn, struct slots offered)
{
    for (size_t i = 0; i < turn->part->offers.count; i++) {
        const struct offer *other = &turn->part->offers.items[i];
        if (other != turn->offer)
            slots_remove(&offered, &other->mapped);
    }
    return offered;
}

/* A want goes in order, since its reader does. A mirror goes on from a place of its own, so that mirrors differ. */
static size_t choose_slot(const struct turn *turn, const struct slots *slots)
{
    size_t slot = slots_next_leaf(slots, turn->transfer->ticket != 0 ? 0 : turn->offer->next_leaf);
    while (slot < SLOT_COUNT && !slots_has(slots, slot))
        slot++;
    return slot;
}

/* Takes them out of the set as it asks. Returns whether the source may be asked for more. */
static bool ask_for(const struct turn *turn, struct slots *slots, bool insists, struct message_list *get)
{
    for (size_t slot; (slot = choose_slot(turn, slots)) < SLOT_COUNT;) {
        if (!asks_add(turn->asks, turn->source->trader, turn->part, slot, insists, get))
            return false;
        slots_set(slots, slot, false);
        if (slot < FILE_FANOUT)
            turn->offer->next_leaf = slot;
    }
    return true;
}

/* Returns whether the source may be asked for more. */
static bool take_turn(const struct turn *turn, struct slots offered)
{
    keep_offered(&offered, turn->source, turn->offer);
    if (!slots_any(&offered))
        return true;
    bool insists = must_insist(turn, &offered);
    if (!insists)
        slots_remove(&offered, &turn->offer->given);
    SCOPED_LIST struct message_list get = {0};
    bool takes_more = true;
    if (turn->transfer->ticket == 0) {
        struct slots rare = find_rare(turn, offered);
        slots_remove(&offered, &rare);
        takes_more = ask_for(turn, &rare, insists, &get);
    }
    takes_more = takes_more && ask_for(turn, &offered, insists, &get);
    struct message message = {
        .type = MESSAGE_GET, .file = turn->part->file.id, .segment = turn->part->segment, .insists = insists};
    if (get.count > 0)
        env_send_list(turn->asks->env, &turn->source->trader->contact.id, message, &get);
    return takes_more;
}

/* First the inner blocks of all parts, so that the next part's leaves can follow the last one's without a pause. */
static void ask_source(struct turn turn)
{
    const struct transfer *transfer = turn.transfer;
    for (size_t i = 0; i < 2 * transfer->open_count; i++) {
        turn.part = transfer->open[i % transfer->open_count];
        turn.offer = part_offer(turn.asks->parts, turn.part, turn.source->trader, false);
        if (turn.offer == NULL || !part_is_surveyed(turn.part))
            continue;
        struct slots needed = find_needed(transfer, turn.part);
        if ((slots_count_leaves(&needed) == 0) != (i < transfer->open_count))
            continue;
        slots_remove(&needed, &turn.part->asked);
        slots_remove(&needed, &turn.part->writing);
        if (!take_turn(&turn, needed))
            return;
    }
}

void choosing_ask(struct asks *asks, const struct transfer *transfer, bool expects_takers)
{
    bool has_takers = expects_takers || transfer_count_sources(transfer, STANCE_TAKING) > 0 ||
                      transfer_count_sources(transfer, STANCE_WHOLE) > 1;
    /* Those that have only parts choose first, and leave to the others what they lack. */
    for (size_t i = 0; i < 2 * transfer->sources.count; i++) {
        const struct source *source = &transfer->sources.items[i % transfer->sources.count];
        if ((source->stance != STANCE_WHOLE) == (i < transfer->sources.count) && asks_trust(asks, source->trader))
            ask_source((struct turn){asks, transfer, source, .has_takers = has_takers});
    }
}
