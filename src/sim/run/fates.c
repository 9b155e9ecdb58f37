#include "sim/run/fates.h"

#include "topic/rules/policy.h"

bool fates_bind(const struct fates *fates, const struct member *member)
{
    return actor_is_honest(member->actor) &&
           (!member->removed || fates->rules == NULL || policy_may_read(fates->rules, actor_id(member->actor)));
}

bool fates_serve(const struct fates *fates, const struct member *member)
{
    return !member->actor->keeps && fates_bind(fates, member);
}

bool fates_owe(const struct fates *fates, const struct run_event *event)
{
    return event->fate == FATE_ALIVE && seal_key_compare(&event->last_key, &fates->floor) >= 0;
}

bool fates_may_revive(const struct fates *fates, const struct run_event *event)
{
    return event->seals > 1 && !seal_key_is_zero(&fates->floor);
}

static bool survives(const struct fates *fates, const struct run_seal *seal)
{
    for (size_t i = 0; i < fates->topic->members.count; i++) {
        const struct member *member = fates->topic->members.items[i];
        if (folder_has(&member->folder, seal, MARK_HELD) && fates_bind(fates, member))
            return true;
    }
    return false;
}

static bool has_body(const struct fates *fates, const struct run_event *event)
{
    for (size_t i = 0; i < fates->topic->members.count; i++) {
        const struct member *member = fates->topic->members.items[i];
        if (member->folder.events[event->place].bodies > 0 && fates_bind(fates, member))
            return true;
    }
    return false;
}

/* A key that its author took away before granting it is lost, and so is what it encrypts. */
static bool has_key(const struct fates *fates, const struct run_event *event)
{
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    for (size_t i = 0; i < fates->topic->members.count && fates->stage->plan->is_private; i++) {
        const struct member *member = fates->topic->members.items[i];
        if (fates_serve(fates, member) && (member->folder.events[event->place].given ||
                                           actor_opens(member->actor, &fates->topic->id, event->key, &key)))
            return true;
    }
    return !fates->stage->plan->is_private;
}

static void decide_standing(const struct fates *fates)
{
    const struct run_topic *topic = fates->topic;
    for (size_t i = 0; i < topic->seals.count; i++) {
        struct run_seal *seal = topic->seals.items[i];
        seal->survives = survives(fates, seal);
        seal->stands = seal->survives && policy_stands(fates->rules, &seal->publisher);
    }
    for (size_t i = topic->seals.count; i-- > 0;) {
        const struct run_seal *seal = topic->seals.items[i];
        for (size_t at = 0; seal->stands && at < seal->after.count; at++)
            seal->after.items[at]->stands = true;
    }
}

static void decide_events(const struct fates *fates, const struct run_seal *seal)
{
    for (size_t i = 0; seal->survives && i < seal->events.count; i++) {
        struct run_event *event = seal->events.items[i];
        if (event == NULL || event->fate == FATE_DELETED || event->fate == FATE_REVIVED)
            continue;
        if (event->ttl_ms > 0)
            event->fate = FATE_EXPIRES;
        else if (seal->stands)
            event->fate = has_body(fates, event) && has_key(fates, event) ? FATE_ALIVE : FATE_LOST;
        else if (event->fate != FATE_ALIVE)
            event->fate = FATE_WITHDRAWN;
    }
    for (size_t i = 0; seal->survives && seal->stands && i < seal->deleted.count; i++) {
        struct run_event *event = seal->deleted.items[i];
        event->fate = fates_may_revive(fates, event) && seal_key_compare(&seal->key, &fates->floor) < 0 ? FATE_REVIVED
                                                                                                        : FATE_DELETED;
    }
}

/* A deletion that a node has acknowledged must come to stand, unless the node leaves or is removed. */
static bool deletion_is_owed(const struct fates *fates, const struct run_event *event)
{
    return event->deletion_promised && !event->deleter->gone && !actor_member(event->deleter, event->topic)->removed &&
           !fates_may_revive(fates, event);
}

struct fates fates_decide(const struct stage *stage, const struct run_topic *topic)
{
    struct fates fates = {.stage = stage, .topic = topic};
    for (size_t i = 0; i < topic->members.count; i++)
        if (actor_is_honest(topic->members.items[i]->actor))
            fates.rules = chronicle_newer(fates.rules, topic->members.items[i]->folder.rules);
    bool retains = stage->plan->retain_bytes > 0 || stage->plan->retain_ms > 0;
    for (size_t i = 0; retains && i < topic->members.count; i++) {
        const struct member *member = topic->members.items[i];
        struct history_view view;
        if (fates_serve(&fates, member) &&
            history_view_open(&view, cluster_store(member->actor->node), &topic->id, NULL) == ALDER_OK &&
            seal_key_compare(&view.state.floor, &fates.floor) > 0)
            fates.floor = view.state.floor;
    }
    decide_standing(&fates);
    for (size_t i = 0; i < topic->events.count; i++)
        topic->events.items[i]->fate = FATE_LOST;
    for (size_t i = 0; i < topic->seals.count; i++)
        decide_events(&fates, topic->seals.items[i]);
    for (size_t i = 0; i < topic->events.count; i++)
        if (deletion_is_owed(&fates, topic->events.items[i]))
            topic->events.items[i]->fate = FATE_DELETED;
    return fates;
}
