#include "topic/replicate/publish/watchers.h"

#include "topic/history/read/holdings.h"
#include "topic/history/tables/topic_records.h"

enum {
    WATCHES_MAX = 64,
    WATCHES_PER_NEIGHBOUR = 8,
    WATCH_LIFE_MS = 30000,
    WATCH_LAG_MS = 1000, /* A publisher asks once its own program waits, which is a moment after it has pushed. */
    RELAY_COST_US = 20000,
    RELAY_BURST_MS = 1000,
};

static struct watch *find(const struct watchers *watchers, const struct message *message)
{
    for (size_t i = 0; i < watchers->open.count; i++) {
        struct watch *watch = &watchers->open.items[i];
        if (watch->origin == message->origin && watch->serial == message->serial)
            return watch;
    }
    return NULL;
}

/* Makes room by dropping an answered watch, or else the newest: under a flood the older ones are about to be answered,
 * and dropping those would leave all unanswered for as long as it lasts. */
static void make_room(struct watchers *watchers, const struct neighbour *from)
{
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

void watchers_on_watch(struct watchers *watchers, struct neighbour *from, const struct message *message)
{
    if (message->origin == watchers->receipts->origin || find(watchers, message) != NULL)
        return;
    make_room(watchers, from);
    struct watch *watch = ARRAY_PUSH(&watchers->open);
    if (watch == NULL)
        return;
    *watch = (struct watch){.origin = message->origin,
                            .serial = message->serial,
                            .mark = message->mark,
                            .from = from->serial,
                            .key = message->summary.latest,
                            .round = watchers->schedule->rounds,
                            .expires_ms = watchers->env->now.steady_ms + WATCH_LIFE_MS};
    memcpy(watch->digest, message->summary.digest, FINGERPRINT_SIZE);
    struct dag_reader record = dag_reader_of(message->record, NULL);
    watch->record = message_read_id(&record);
    if (seal_key_is_zero(&watch->key) && !changes_agree(watchers->neighbours->changes, watch->digest))
        schedule_round(watchers->schedule, from, SYNC_AFRESH);
    if (message->hops == 0 || rate_ready_ms(&from->relayed_watches, RELAY_BURST_MS) > watchers->env->now.steady_ms)
        return;
    rate_spend(&from->relayed_watches, watchers->env->now.steady_ms, RELAY_COST_US);
    watch->relays_left = 2 * min_u64(message->wanted, RECEIPTS_MAX);
    struct message onward = *message;
    onward.hops = min_u64(message->hops, WATCH_HOPS_MAX) - 1;
    FOR_EACH_NEIGHBOUR (neighbour, watchers->neighbours) {
        if (neighbour != from)
            neighbour_send_if_room(neighbour, &onward);
    }
}

void watchers_on_receipt(struct watchers *watchers, struct neighbour *from, const struct message *message)
{
    if (message->origin == watchers->receipts->origin) {
        receipts_take(watchers->receipts, from, message);
        return;
    }
    struct watch *watch = message->reason == RECEIPT_HELD ? find(watchers, message) : NULL;
    struct neighbour *back =
        watch != NULL && watch->relays_left > 0 ? neighbours_by_serial(watchers->neighbours, watch->from) : NULL;
    struct message onward = *message;
    onward.hops = min_u64(message->hops, WATCH_HOPS_MAX) + 1;
    if (back != NULL && neighbour_send_if_room(back, &onward))
        watch->relays_left--;
}

static bool has_records(struct watchers *watchers, const struct history_view *view, const struct watch *watch,
                        const struct neighbour *from)
{
    struct alder_error err;
    return taking_is_level(watchers->taking, from) &&
           (cid_is_none(&watch->record) ||
            env_check(watchers->env, records_serial_of(view, &watch->record, &(uint64_t){0}, &err), &err));
}

/* Fills in what a receipt for the watch would say now. False if there is nothing to say yet. */
static bool judge(struct watchers *watchers, const struct watch *watch, const struct neighbour *from,
                  struct message *receipt)
{
    bool names_seal = !seal_key_is_zero(&watch->key);
    if (!names_seal && !schedule_agrees(watchers->schedule, from, watch->digest) &&
        schedule_link(watchers->schedule, from)->level_round <= watch->round)
        return false;
    struct alder_error err;
    struct seal_key *covers_from = &receipt->summary.floor;
    const struct history_view *view = env_view(watchers->env);
    if (view == NULL || !env_check(watchers->env, history_covers_from(view, &watch->key, covers_from, &err), &err))
        return false;
    receipt->narrow = retention_is_set(view->state.local_retain);
    struct held_seal seal;
    enum alder_status status = names_seal ? history_find_seal(view, &watch->key, &seal, &err) : ALDER_OK;
    if (!env_check(watchers->env, end_is_ok(status), &err))
        return false;
    if (status == ALDER_END && seal_key_compare(covers_from, &view->state.floor) < 0)
        *covers_from = view->state.floor;
    if (names_seal && status == ALDER_OK && history_is_stub(view, seal.arrival))
        *covers_from = message_key_after(&watch->key);
    if (names_seal && seal_key_compare(&watch->key, covers_from) < 0)
        receipt->reason = RECEIPT_TOO_OLD;
    else
        receipt->reason = status == ALDER_OK ? RECEIPT_HELD : RECEIPT_LACKING;
    if (receipt->reason == RECEIPT_HELD)
        return has_records(watchers, view, watch, from);
    return receipt->reason != RECEIPT_LACKING || !watch->put_off;
}

static void answer(struct watchers *watchers, struct watch *watch, const struct neighbour *from)
{
    struct message receipt = {.type = MESSAGE_RECEIPT, .origin = watch->origin, .serial = watch->serial};
    receipt.mark = watch->mark;
    receipt.summary = watchers->neighbours->changes->summary;
    memcpy(receipt.holder, watchers->receipts->self, HOLDER_SIZE);
    if (!judge(watchers, watch, from, &receipt) || !neighbour_send_if_room(from, &receipt))
        return;
    watch->put_off = receipt.reason == RECEIPT_LACKING;
    watch->answered = !watch->put_off;
    if (receipt.reason == RECEIPT_HELD && seal_key_compare(&watch->key, &receipt.summary.latest) == 0)
        watchers->receipted_position = watchers->neighbours->changes->position;
}

void watchers_tick(struct watchers *watchers)
{
    for (size_t i = watchers->open.count; i-- > 0;) {
        struct watch *watch = &watchers->open.items[i];
        const struct neighbour *from = neighbours_by_serial(watchers->neighbours, watch->from);
        if (from != NULL && !watch->answered)
            answer(watchers, watch, from);
        if (from == NULL || (watch->answered && watch->relays_left == 0) || env_due(watchers->env, watch->expires_ms))
            ARRAY_REMOVE(&watchers->open, i, 1);
    }
}

bool watchers_owe_receipt(const struct watchers *watchers, struct moment now)
{
    const struct changes *changes = watchers->neighbours->changes;
    if (now.steady_ms >= changes->changed_ms + WATCH_LAG_MS || watchers->receipted_position == changes->position)
        return false;
    for (size_t i = 0; i < watchers->open.count; i++)
        if (!watchers->open.items[i].answered && !seal_key_is_zero(&watchers->open.items[i].key))
            return true;
    struct arrival_run latest = changes_run_at(changes, changes->position);
    return latest.way == ARRIVED_PUSHED && neighbours_by_serial(watchers->neighbours, latest.source) != NULL;
}
