/* Reads what each member is given, as a subscriber would, and holds it against alder's promises. */
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

#include "sim/run/run.h"

void promises_init(struct sim_outcome *outcome)
{
    static const struct sim_verdict verdicts[SIM_PROMISE_COUNT] = {
        [SIM_VERIFIED] = {.key = "verified", .claim = "only what was published is delivered, unaltered"},
        [SIM_DURABLE] = {.key = "durable", .claim = "an acknowledged event is on disk"},
        [SIM_ONCE] = {.key = "once", .claim = "each event is delivered once, after its parent"},
        [SIM_COMPLETE] = {.key = "complete", .claim = "every honest member that stays gets every event"},
        [SIM_SAME_REPLAY] = {.key = "same_replay", .claim = "members replay the same events in the same order"},
    };
    memcpy(outcome->verdicts, verdicts, sizeof verdicts);
}

void promise_check(struct run *run, enum sim_promise promise, bool held, const char *breach, ...)
{
    struct sim_verdict *verdict = &run->outcome->verdicts[promise];
    verdict->checks++;
    if (held || verdict->breaches++ > 0)
        return;
    va_list arguments;
    va_start(arguments, breach);
    vsnprintf(verdict->first_breach, sizeof verdict->first_breach, breach, arguments);
    va_end(arguments);
}

const struct sim_verdict *sim_first_broken(const struct sim_outcome *outcome)
{
    for (size_t i = 0; i < SIM_PROMISE_COUNT; i++)
        if (outcome->verdicts[i].breaches > 0)
            return &outcome->verdicts[i];
    return NULL;
}

static void note_latency(const struct member *member, const struct run_event *event)
{
    struct run *run = member->actor->run;
    if ((size_t)(event - run->events) < run->plan->warmup || member->actor == event->author ||
        member->joined_us > event->sent_us || !actor_is_honest(member->actor))
        return;
    uint32_t *latency_ms = ARRAY_PUSH(&run->outcome->latencies_ms);
    if (run_has(run, latency_ms))
        *latency_ms = (uint32_t)((cluster_now_us(run->cluster) - event->sent_us + 999) / 1000);
}

static void deliver(struct member *member, const struct replay_item *item)
{
    struct run *run = member->actor->run;
    size_t node = cluster_index(member->actor->node);
    struct run_event *event = workload_event(run, item->event.payload);
    bool genuine = event != NULL && event->topic == member->topic && event->author != NULL &&
                   peer_id_equal(&item->event.author, &cluster_identity(event->author->node)->id);
    promise_check(run, SIM_VERIFIED, genuine, "node %zu delivered an event that nobody published", node);
    if (!genuine)
        return;
    size_t number = (size_t)(event - run->events);
    const size_t *parent = map_get(&run->numbers_by_cid, &item->event.parent);
    bool again = member->holds[event->place], early = parent != NULL && !member->holds[run->events[*parent].place];
    promise_check(run, SIM_ONCE, !again && !early, "node %zu delivered event %zu %s", node, number,
                  again ? "twice" : "before its parent");
    size_t *by_cid = map_put(&run->numbers_by_cid, &item->cid);
    if (again || !run_has(run, by_cid))
        return;
    *by_cid = number;
    member->holds[event->place] = true;
    member->held++;
    member->topic->events_seen += !event->seen;
    event->seen = true;
    note_latency(member, event);
}

/* Gives each event to `take`. A store that does not hold the topic yet has none. */
static void replay_all(struct member *member, const struct replay_options *options,
                       void (*take)(void *context, const struct replay_item *item), void *context)
{
    struct run *run = member->actor->run;
    struct cluster_node *node = member->actor->node;
    struct replay *replay = NULL;
    enum alder_status status = replay_open(&replay, cluster_store(node), &member->topic->id, options, &run->err);
    if (status == ALDER_NOT_FOUND)
        return;
    struct replay_item item;
    while (status == ALDER_OK) {
        status = replay_next(replay, cluster_moment(node).steady_ms, &item, &run->err);
        if (status == ALDER_OK && item.kind == REPLAY_EVENT)
            take(context, &item);
    }
    run_check(run, status == ALDER_END ? ALDER_OK : status);
    replay_close(replay);
}

static void take_live(void *context, const struct replay_item *item)
{
    struct member *member = context;
    member->cursor = item->cursor;
    if (member->old_held < member->actor->run->plan->history && workload_is_history(item->event.payload))
        member->old_held++;
    else
        deliver(member, item);
}

void promises_read(void *context, uint64_t unused)
{
    (void)unused;
    struct member *member = context;
    member->read_due = false;
    replay_all(member, &(struct replay_options){.live = true, .cursor = member->cursor}, take_live, member);
}

void promises_stored(void *node, const struct cid *topic)
{
    const struct actor *actor = cluster_traits(node)->context;
    for (size_t i = 0; i < actor->memberships.count; i++) {
        struct member *member = actor->memberships.items[i];
        if (cid_equal(&member->topic->id, topic) && !member->read_due) {
            member->read_due = true;
            cluster_after(actor->run->cluster, 0, promises_read, member, 0);
        }
    }
}

size_t promises_surviving(const struct run_topic *topic)
{
    size_t count = 0;
    for (size_t place = 0; place < topic->events; place++) {
        bool held = false;
        for (size_t i = 0; i < topic->members.count && !held; i++)
            held = topic->members.items[i]->holds[place] && actor_is_honest(topic->members.items[i]->actor);
        count += held;
    }
    return count;
}

static bool holds_all(const struct member *member, size_t surviving)
{
    return member->held == surviving && member->old_held == member->actor->run->plan->history;
}

bool promises_settled(const struct run *run)
{
    for (size_t number = 0; number < run->event_count; number++)
        if (workload_awaits(&run->events[number]))
            return false;
    for (const struct run_topic *topic = run->topics; topic < run->topics + run->plan->topics; topic++) {
        size_t surviving = promises_surviving(topic);
        for (size_t i = 0; i < topic->members.count; i++) {
            const struct member *member = topic->members.items[i];
            if (actor_is_honest(member->actor) && (!holds_all(member, surviving) || !actor_is_running(member->actor)))
                return false;
        }
    }
    return true;
}

/* Each step hashes the hash so far with the next CID, so the result depends on the order. */
static void take_into_hash(void *context, const struct replay_item *item)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint8_t both[crypto_shorthash_BYTES + CID_SIZE];
    memcpy(both, context, crypto_shorthash_BYTES);
    memcpy(both + crypto_shorthash_BYTES, item->cid.bytes, CID_SIZE);
    crypto_shorthash(context, both, sizeof both, key);
}

static uint64_t replay_hash(struct member *member)
{
    uint8_t hash[crypto_shorthash_BYTES] = {0};
    replay_all(member, &(struct replay_options){0}, take_into_hash, hash);
    return bytes_get_uint(hash, sizeof hash);
}

static void check_topic(struct run *run, const struct run_topic *topic)
{
    size_t surviving = promises_surviving(topic);
    const struct member *model = NULL;
    uint64_t model_hash = 0;
    for (size_t i = 0; i < topic->members.count; i++) {
        struct member *member = topic->members.items[i];
        size_t node = cluster_index(member->actor->node);
        if (!actor_is_honest(member->actor))
            continue;
        promise_check(run, SIM_COMPLETE, holds_all(member, surviving), "node %zu holds %zu of the %zu events of %s",
                      node, (size_t)member->old_held + member->held, (size_t)run->plan->history + surviving,
                      topic->name.text);
        if (!holds_all(member, surviving))
            continue;
        uint64_t hash = replay_hash(member);
        if (model == NULL) {
            model = member;
            model_hash = hash;
        } else {
            promise_check(run, SIM_SAME_REPLAY, hash == model_hash, "nodes %zu and %zu replay %s differently",
                          cluster_index(model->actor->node), node, topic->name.text);
        }
    }
}

void promises_check_end(struct run *run)
{
    for (size_t number = 0; number < run->event_count; number++) {
        const struct run_event *event = &run->events[number];
        bool owed = workload_awaits(event) || (event->state == EVENT_ACKNOWLEDGED && !event->seen);
        promise_check(run, SIM_COMPLETE, !owed, "event %zu of %s was never %s", number, event->topic->name.text,
                      event->state == EVENT_ACKNOWLEDGED ? "delivered" : "published");
    }
    for (size_t i = 0; i < run->plan->topics; i++)
        check_topic(run, &run->topics[i]);
}
