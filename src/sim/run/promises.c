#include "sim/run/promises.h"

#include <sodium.h>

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

const struct sim_verdict *sim_first_broken(const struct sim_outcome *outcome)
{
    for (size_t i = 0; i < SIM_PROMISE_COUNT; i++)
        if (outcome->verdicts[i].breaches > 0)
            return &outcome->verdicts[i];
    return NULL;
}

static void note_latency(struct promises *promises, const struct member *member, const struct run_event *event)
{
    if ((size_t)(event - promises->workload->events) < promises->stage->plan->warmup ||
        member->actor == event->author || member->joined_us > event->sent_us || !actor_is_honest(member->actor))
        return;
    struct stage *stage = promises->stage;
    STAGE_APPEND(stage, &stage->outcome->latencies_ms,
                 (uint32_t)((stage->world->now_us - event->sent_us + 999) / 1000));
}

static void deliver(struct promises *promises, struct member *member, const struct replay_item *item)
{
    size_t node = member->actor->node->machine.index;
    struct run_event *event = workload_event(promises->workload, item->event.payload);
    bool genuine = event != NULL && event->topic == member->topic && event->author != NULL &&
                   peer_id_equal(&item->event.author, &event->author->node->identity.id);
    stage_judge(promises->stage, SIM_VERIFIED, genuine, "node %zu delivered an event that nobody published", node);
    if (!genuine)
        return;
    size_t number = (size_t)(event - promises->workload->events);
    const size_t *parent = map_get(&promises->numbers_by_cid, &item->event.parent);
    bool again = member->holds[event->place],
         early = parent != NULL && !member->holds[promises->workload->events[*parent].place];
    stage_judge(promises->stage, SIM_ONCE, !again && !early, "node %zu delivered event %zu %s", node, number,
                again ? "twice" : "before its parent");
    size_t *by_cid = map_put(&promises->numbers_by_cid, &item->cid);
    if (again || !stage_has(promises->stage, by_cid))
        return;
    *by_cid = number;
    member->holds[event->place] = true;
    member->held++;
    member->topic->events_seen += !event->seen;
    event->seen = true;
    note_latency(promises, member, event);
}

/* NULL, which reads as empty, if the member's store does not hold the topic yet. */
static struct replay *open_replay(struct promises *promises, const struct member *member,
                                  const struct replay_options *options)
{
    struct replay *replay = NULL;
    enum alder_status status =
        replay_open(&replay, cluster_store(member->actor->node), &member->topic->id, options, &promises->stage->err);
    return status != ALDER_NOT_FOUND && stage_check(promises->stage, status) ? replay : NULL;
}

static bool next_event(struct promises *promises, const struct member *member, struct replay *replay,
                       struct replay_item *item)
{
    enum alder_status status = replay == NULL ? ALDER_END : ALDER_OK;
    while (status == ALDER_OK) {
        status = replay_next(replay, cluster_moment(member->actor->node).steady_ms, item, &promises->stage->err);
        if (status == ALDER_OK && item->kind == REPLAY_EVENT)
            return true;
    }
    stage_check(promises->stage, end_is_ok(status));
    return false;
}

void promises_read(void *context, uint64_t index)
{
    struct promises *promises = context;
    struct member *member = promises->cast->members.items[index];
    member->read_due = false;
    struct replay *replay =
        open_replay(promises, member, &(struct replay_options){.live = true, .cursor = member->cursor});
    for (struct replay_item item; next_event(promises, member, replay, &item);) {
        member->cursor = item.cursor;
        if (member->old_held < promises->stage->plan->history && workload_is_history(item.event.payload))
            member->old_held++;
        else
            deliver(promises, member, &item);
    }
    replay_close(replay);
}

void promises_stored(struct promises *promises, const struct actor *actor, const struct cid *topic)
{
    for (size_t i = 0; i < actor->memberships.count; i++) {
        struct member *member = actor->memberships.items[i];
        if (cid_equal(&member->topic->id, topic) && !member->read_due) {
            member->read_due = true;
            world_after(promises->stage->world, 0, promises_read, promises, member->index);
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

static bool holds_all(const struct promises *promises, const struct member *member, size_t surviving)
{
    return member->held == surviving && member->old_held == promises->stage->plan->history;
}

bool promises_settled(const struct promises *promises)
{
    for (size_t number = 0; number < promises->workload->event_count; number++)
        if (workload_awaits(&promises->workload->events[number]))
            return false;
    for (const struct run_topic *topic = promises->cast->topics;
         topic < promises->cast->topics + promises->stage->plan->topics; topic++) {
        size_t surviving = promises_surviving(topic);
        for (size_t i = 0; i < topic->members.count; i++) {
            const struct member *member = topic->members.items[i];
            if (actor_is_honest(member->actor) &&
                (!holds_all(promises, member, surviving) || !actor_is_running(member->actor)))
                return false;
        }
    }
    return true;
}

/* Each step hashes the hash so far with the next CID, so the result depends on the order. */
static uint64_t replay_hash(struct promises *promises, const struct member *member)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint8_t both[crypto_shorthash_BYTES + CID_SIZE] = {0}, hash[crypto_shorthash_BYTES] = {0};
    struct replay *replay = open_replay(promises, member, &(struct replay_options){0});
    for (struct replay_item item; next_event(promises, member, replay, &item);) {
        memcpy(both, hash, sizeof hash);
        memcpy(both + sizeof hash, item.cid.bytes, CID_SIZE);
        crypto_shorthash(hash, both, sizeof both, key);
    }
    replay_close(replay);
    return bytes_get_uint(hash, sizeof hash);
}

static void check_topic(struct promises *promises, const struct run_topic *topic)
{
    size_t surviving = promises_surviving(topic);
    const struct member *model = NULL;
    uint64_t model_hash = 0;
    for (size_t i = 0; i < topic->members.count; i++) {
        struct member *member = topic->members.items[i];
        size_t node = member->actor->node->machine.index;
        if (!actor_is_honest(member->actor))
            continue;
        stage_judge(promises->stage, SIM_COMPLETE, holds_all(promises, member, surviving),
                    "node %zu holds %zu of the %zu events of %s", node, (size_t)member->old_held + member->held,
                    (size_t)promises->stage->plan->history + surviving, topic->name.text);
        if (!holds_all(promises, member, surviving))
            continue;
        uint64_t hash = replay_hash(promises, member);
        if (model == NULL) {
            model = member;
            model_hash = hash;
        } else {
            stage_judge(promises->stage, SIM_SAME_REPLAY, hash == model_hash, "nodes %zu and %zu replay %s differently",
                        model->actor->node->machine.index, node, topic->name.text);
        }
    }
}

void promises_check_end(struct promises *promises)
{
    for (size_t number = 0; number < promises->workload->event_count; number++) {
        const struct run_event *event = &promises->workload->events[number];
        bool owed = workload_awaits(event) || (event->state == EVENT_ACKNOWLEDGED && !event->seen);
        stage_judge(promises->stage, SIM_COMPLETE, !owed, "event %zu of %s was never %s", number,
                    event->topic->name.text, event->state == EVENT_ACKNOWLEDGED ? "delivered" : "published");
    }
    for (size_t i = 0; i < promises->stage->plan->topics; i++)
        check_topic(promises, &promises->cast->topics[i]);
}
