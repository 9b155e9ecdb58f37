#include "sim/run/promises.h"

#include <sodium.h>

#include "sim/run/erased.h"
#include "sim/run/kept.h"

void promises_init(struct sim_outcome *outcome)
{
    static const struct sim_verdict verdicts[SIM_PROMISE_COUNT] = {
        [SIM_VERIFIED] = {.key = "verified", .claim = "only what was published is delivered, unaltered"},
        [SIM_DURABLE] = {.key = "durable", .claim = "an acknowledged event is on disk"},
        [SIM_ONCE] = {.key = "once", .claim = "each event is delivered once, after its parent"},
        [SIM_COMPLETE] = {.key = "complete", .claim = "every honest member that stays gets every event"},
        [SIM_SAME_REPLAY] = {.key = "same_replay", .claim = "members replay the same events in the same order"},
        [SIM_KEPT] = {.key = "kept", .claim = "what was stored is kept, and gets through"},
        [SIM_COPIES] = {.key = "copies", .claim = "the copies that a node counts exist"},
        [SIM_ERASED] = {.key = "erased", .claim = "what is deleted is gone, and subscribers are told"},
        [SIM_SECRET] = {.key = "secret", .claim = "only the sender's readers can open an event"},
        [SIM_READABLE] = {.key = "readable", .claim = "readers can open all that they are entitled to"},
        [SIM_STRANGERS] = {.key = "strangers", .claim = "a stranger gets no seal or descriptor"},
        [SIM_CUT] = {.key = "cut", .claim = "a revoked device's work stays only up to the cut"},
        [SIM_OVERRULED] = {.key = "overruled", .claim = "a thief's rule changes fall, and honest ones stay"},
        [SIM_WORKED] = {.key = "worked", .claim = "a shared group does each event, and once while it is whole"},
        [SIM_SAME_VALUES] = {.key = "same_values", .claim = "members end on the same values, whatever they retain"},
        [SIM_LATEST] = {.key = "latest", .claim = "a write beats what it saw, and outlives retention"},
        [SIM_UNREVIVED] = {.key = "unrevived", .claim = "no deleted, expired or forged write is a value"},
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
    if (event->number < promises->stage->plan->warmup || member->actor == event->author ||
        member->joined_us > event->sent_us || !actor_is_honest(member->actor))
        return;
    struct stage *stage = promises->stage;
    STAGE_APPEND(stage, &stage->outcome->latencies_ms,
                 (uint32_t)((stage->world->now_us - event->sent_us + 999) / 1000));
}

/* A parent may be missing, or come late, where it can be erased or a node can start from a window. One that is held may
 * wait for its key. */
static bool comes_early(const struct promises *promises, const struct member *member, const struct run_event *event,
                        const struct replay_item *item)
{
    const struct sim_plan *plan = promises->stage->plan;
    const struct run_event *parent = map_object(&promises->workload->events_by_cid, &item->event.parent);
    const struct holding *held = parent != NULL ? &member->folder.events[parent->place] : NULL;
    bool may_await_key = held != NULL && held->bodies > 0 && memcmp(&parent->key, &event->key, sizeof event->key) != 0;
    return held != NULL && !held->was_given && !may_await_key && parent->deleter == NULL && !parent->leaked &&
           parent->ttl_ms == 0 && (plan->retain_bytes | plan->retain_ms | plan->keepers) == 0;
}

static void deliver(struct promises *promises, struct member *member, const struct replay_item *item)
{
    struct stage *stage = promises->stage;
    size_t node = actor_number(member->actor);
    struct run_event *event = chronicle_identify(promises->chronicle, member->topic, item->event);
    stage_judge(stage, SIM_VERIFIED, event != NULL, "node %zu delivered an event that nobody published", node);
    if (event == NULL)
        return;
    /* Once retention has taken an event, the node cannot tell that a later seal repeats it. */
    struct holding *holding = &member->folder.events[event->place];
    bool again = holding->given && !(holding->dropped && event->seals > 1);
    stage_judge(stage, SIM_ONCE, !again && !comes_early(promises, member, event, item),
                "node %zu delivered event %zu %s", node, event->number, again ? "twice" : "before its parent");
    holding->given = true;
    holding->dropped &= holding->bodies == 0;
    if (holding->was_given)
        return;
    holding->was_given = true;
    member->folder.held++;
    member->topic->events_seen += !event->seen;
    event->seen = true;
    note_latency(promises, member, event);
}

static void take_back(struct promises *promises, struct member *member, const struct replay_item *item)
{
    struct stage *stage = promises->stage;
    const struct run_event *event = map_object(&promises->workload->events_by_cid, &item->cid);
    if (event == NULL)
        return;
    member->folder.events[event->place].given = false;
    bool is_true = item->kind == REPLAY_DELETED   ? event->deleter != NULL
                   : item->kind == REPLAY_EXPIRED ? losses_has_aged(stage, event, stage->world->now_us)
                                                  : event->sealer != NULL && event->sealer->removed;
    if (actor_is_honest(member->actor))
        stage_judge(stage, SIM_ERASED, is_true, "the subscriber on node %zu was falsely told that event %zu is gone",
                    actor_number(member->actor), event->number);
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

static bool next_item(struct promises *promises, const struct member *member, struct replay *replay,
                      struct replay_item *item)
{
    enum alder_status status = replay == NULL ? ALDER_END : ALDER_OK;
    while (status == ALDER_OK) {
        status = replay_next(replay, cluster_moment(member->actor->node).steady_ms, item, &promises->stage->err);
        if (status == ALDER_OK && item->kind != REPLAY_GAP && item->kind != REPLAY_FORK && item->kind != REPLAY_NOTHING)
            return true;
    }
    stage_check(promises->stage, end_is_ok(status));
    return false;
}

void promises_read(void *context, uint64_t index)
{
    struct promises *promises = context;
    struct member *member = promises->cast->members.items[index];
    struct folder *folder = &member->folder;
    member->read_due = false;
    if (member->actor->keeps)
        return;
    struct replay *replay =
        open_replay(promises, member, &(struct replay_options){.live = true, .cursor = folder->cursor});
    for (struct replay_item item; next_item(promises, member, replay, &item);) {
        folder->cursor = item.cursor;
        if (item.kind != REPLAY_EVENT)
            take_back(promises, member, &item);
        else if (folder->old_held < promises->stage->plan->history && workload_is_history(item.event.payload))
            folder->old_held++;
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

/* Where history is retained, an event that several seals list has its place by which of them a node holds. */
static bool has_one_place(const struct promises *promises, const struct fates *fates, const struct replay_item *item)
{
    const struct run_event *event = map_object(&promises->workload->events_by_cid, &item->cid);
    bool may_lack_seals = !seal_key_is_zero(&fates->floor) || promises->stage->plan->keepers > 0;
    return seal_key_compare(&item->position.seal, &fates->floor) >= 0 &&
           (!may_lack_seals || event == NULL || event->seals == 1);
}

/* Each step hashes the hash so far with the next CID, so the result depends on the order. */
static uint64_t replay_hash(struct promises *promises, const struct fates *fates, const struct member *member)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint8_t both[crypto_shorthash_BYTES + CID_SIZE] = {0}, hash[crypto_shorthash_BYTES] = {0};
    struct replay *replay = open_replay(promises, member, &(struct replay_options){0});
    for (struct replay_item item; next_item(promises, member, replay, &item);) {
        if (!has_one_place(promises, fates, &item))
            continue;
        memcpy(both, hash, sizeof hash);
        memcpy(both + sizeof hash, item.cid.bytes, CID_SIZE);
        crypto_shorthash(hash, both, sizeof both, key);
    }
    replay_close(replay);
    return bytes_get_uint(hash, sizeof hash);
}

static bool check_complete(struct promises *promises, const struct fates *fates, const struct member *member)
{
    const struct run_topic *topic = member->topic;
    size_t owed = (size_t)promises->stage->plan->history, held = (size_t)member->folder.old_held;
    for (size_t place = 0; place < topic->events.count; place++) {
        if (fates_owe(fates, topic->events.items[place])) {
            owed++;
            held += member->folder.events[place].given;
        }
    }
    stage_judge(promises->stage, SIM_COMPLETE, held == owed, "node %zu holds %zu of the %zu events of %s",
                actor_number(member->actor), held, owed, topic->name.text);
    return held == owed;
}

static void check_members(struct promises *promises, const struct fates *fates)
{
    struct stage *stage = promises->stage;
    const struct run_topic *topic = fates->topic;
    const struct member *model = NULL;
    uint64_t model_hash = 0;
    /* Reading every replay is costly, and only what leaves one can make them differ for a while. */
    bool compares = !stage->rehearsing || (stage->plan->retain_bytes | stage->plan->retain_ms | stage->plan->removals |
                                           stage->plan->deletions | stage->plan->lying) != 0;
    for (size_t i = 0; i < topic->members.count && !stage->unmet; i++) {
        const struct member *member = topic->members.items[i];
        if (!fates_serve(fates, member) || !check_complete(promises, fates, member) || !compares)
            continue;
        uint64_t hash = replay_hash(promises, fates, member);
        if (model == NULL) {
            model = member;
            model_hash = hash;
        } else {
            stage_judge(stage, SIM_SAME_REPLAY, hash == model_hash, "nodes %zu and %zu replay %s differently",
                        actor_number(model->actor), actor_number(member->actor), topic->name.text);
        }
    }
}

static void check_published(struct promises *promises, const struct run_event *event)
{
    bool must_show = event->state == EVENT_ACKNOWLEDGED && event->deleter == NULL && event->ttl_ms == 0 &&
                     !event->leaked && !actor_member(event->author, event->topic)->removed;
    stage_judge(promises->stage, SIM_COMPLETE, !workload_awaits(event) && (event->seen || !must_show),
                "event %zu of %s was never %s", event->number, event->topic->name.text,
                event->state == EVENT_ACKNOWLEDGED ? "delivered" : "published");
}

void promises_check_now(struct promises *promises)
{
    for (size_t i = 0; i < promises->stage->plan->topics; i++)
        kept_check_copies(promises->stage, &promises->cast->topics[i]);
}

void promises_check_end(struct promises *promises)
{
    struct stage *stage = promises->stage;
    for (size_t number = 0; number < promises->workload->event_count; number++)
        check_published(promises, &promises->workload->events[number]);
    for (size_t i = 0; i < stage->plan->topics && !stage->unmet; i++) {
        struct fates fates = fates_decide(stage, &promises->cast->topics[i]);
        kept_check_end(stage, &fates);
        erased_check_end(promises->workload, &fates);
        check_members(promises, &fates);
    }
}

bool promises_settled(struct promises *promises)
{
    struct stage *stage = promises->stage;
    for (size_t i = 0; i < promises->cast->actors.count && stage->plan->turn_ms == 0; i++) {
        const struct actor *actor = promises->cast->actors.items[i];
        if (!actor->gone && actor_is_honest(actor) && actor->memberships.count > 0 && !actor_is_running(actor))
            return false;
    }
    stage->rehearsing = true;
    promises_check_end(promises);
    bool settled = !stage->unmet;
    stage->rehearsing = stage->unmet = false;
    return settled;
}
