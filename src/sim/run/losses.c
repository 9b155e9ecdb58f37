#include "sim/run/losses.h"

#include <stdlib.h>

#include "base/scope.h"
#include "topic/rules/policy.h"

enum {
    LEASE_S = 30 * 24 * 3600,
    ROUNDING_US = 2000,
    /* A seal that comes and goes within one commit is never seen on the disk, and neither are its witnesses. */
    UNSEEN_SEALS = 2,
};

bool losses_window_has_passed(const struct stage *stage, const struct run_topic *topic, const struct folder *folder,
                              const struct seal_key *key)
{
    uint64_t bytes = 0, largest = 0;
    for (size_t i = 0; i < topic->seals.count && stage->plan->retain_bytes > 0; i++) {
        const struct run_seal *seal = topic->seals.items[i];
        largest = max_u64(largest, seal->bytes);
        if (seal_key_compare(&seal->key, key) < 0 || (folder != NULL && !folder_has(folder, seal, MARK_STORED)))
            continue;
        bytes += seal->bytes;
        for (size_t at = 0; at < seal->after.count; at++) /* Its witnesses. */
            bytes += seal_key_compare(&seal->after.items[at]->key, key) < 0 ? seal->after.items[at]->bare_bytes : 0;
    }
    return bytes + UNSEEN_SEALS * largest > stage->plan->retain_bytes;
}

static bool has_outlived(const struct run_event *event, uint64_t life_ms, uint64_t at_us)
{
    return life_ms > 0 && at_us + ROUNDING_US >= event->sent_us + 1000 * life_ms;
}

bool losses_has_aged(const struct stage *stage, const struct run_event *event, uint64_t at_us)
{
    return has_outlived(event, event->ttl_ms, at_us) || has_outlived(event, stage->plan->retain_ms, at_us);
}

static bool deletion_has_stood(const struct folder *folder, const struct run_event *event)
{
    for (size_t i = 0; i < event->topic->seals.count; i++) {
        const struct run_seal *seal = event->topic->seals.items[i];
        for (size_t at = 0; at < seal->deleted.count; at++)
            if (seal->deleted.items[at] == event && folder_has(folder, seal, MARK_STOOD))
                return true;
    }
    return false;
}

/* A keeper that is full is given the deletion without its seal. */
static bool deletion_has_stood_anywhere(const struct cast *cast, const struct run_event *event)
{
    for (size_t i = 0; i < cast->members.count; i++)
        if (cast->members.items[i]->topic == event->topic && deletion_has_stood(&cast->members.items[i]->folder, event))
            return true;
    return false;
}

static bool reader_has_had(const struct cast *cast, const struct peer_id *reader, const struct run_event *event)
{
    for (size_t i = 0; i < cast->members.count; i++) {
        const struct member *member = cast->members.items[i];
        if (member->topic == event->topic && member->ever_had[event->place] &&
            peer_id_equal(actor_id(member->actor), reader))
            return true;
    }
    return false;
}

/* Whether, by the folder's rules, no seal of a publisher is this one or descends from it. */
static bool is_withdrawn(struct stage *stage, const struct folder *folder, const struct run_seal *seal)
{
    const struct run_topic *topic = seal->topic;
    SCOPED_MEMORY bool *follows = calloc(topic->seals.count, sizeof *follows);
    if (!stage_has(stage, follows))
        return false;
    follows[seal->place] = true;
    for (size_t place = seal->place; place < topic->seals.count; place++) {
        const struct run_seal *later = topic->seals.items[place];
        for (size_t i = 0; i < later->after.count; i++)
            follows[place] |= follows[later->after.items[i]->place];
        if (follows[place] && folder_has(folder, later, MARK_STORED) && policy_stands(folder->rules, &later->publisher))
            return false;
    }
    return true;
}

static bool keeper_may_release(const struct cast *cast, const struct member *keeper, const struct run_event *event,
                               const struct run_seal *seal)
{
    if (is_withdrawn(cast->stage, &keeper->folder, seal))
        return true;
    if (cast->stage->world->now_us / 1000000 >= (uint64_t)keeper->folder.events[event->place].stored_s + LEASE_S)
        return true;
    struct dag_list readers = event->topic->rules->readers.peers;
    for (size_t i = 0; i < readers.count; i++) {
        struct peer_id reader = peer_list_at(readers, i);
        if (!reader_has_had(cast, &reader, event))
            return false;
    }
    return readers.count > 0;
}

static bool retention_may_drop(const struct stage *stage, const struct member *member, const struct run_event *event,
                               const struct run_seal *seal)
{
    if (has_outlived(event, stage->plan->retain_ms, stage->world->now_us))
        return true;
    if (stage->plan->retain_bytes > 0 && !policy_stands(member->folder.rules, &seal->publisher))
        return true;
    /* A keeper also goes by its readers' windows. */
    const struct folder *folder = member->actor->keeps ? NULL : &member->folder;
    return (event->shared_us != 0 || event->deleter != NULL) &&
           losses_window_has_passed(stage, member->topic, folder, &seal->key);
}

void losses_judge(struct cast *cast, struct member *member, const struct run_event *event, const struct run_seal *seal)
{
    struct stage *stage = cast->stage;
    struct holding *holding = &member->folder.events[event->place];
    holding->dropped = retention_may_drop(stage, member, event, seal) ||
                       (member->actor->keeps && keeper_may_release(cast, member, event, seal));
    if (!actor_is_honest(member->actor))
        return;
    bool allowed = holding->dropped || has_outlived(event, event->ttl_ms, stage->world->now_us) ||
                   deletion_has_stood(&member->folder, event) ||
                   (member->actor->keeps && deletion_has_stood_anywhere(cast, event));
    stage_judge(stage, SIM_KEPT, allowed, "%s %zu lost event %zu%s, for no cause that the promise allows",
                member->actor->keeps ? "keeper" : "node", actor_number(member->actor), event->number,
                event->shared_us == 0 ? ", which no other node had stored" : "");
}
