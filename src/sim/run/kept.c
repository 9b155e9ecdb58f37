#include "sim/run/kept.h"

/* For nodes that can reach each other to have met again, and to have passed an event on. */
enum { GRACE_US = 120000000 };

/* ---- Copies ---- */

/* The author's replica, if it can be asked about the event's copies; or NULL. */
static const struct replica *counting_replica(const struct stage *stage, const struct run_event *event)
{
    if (event->state != EVENT_ACKNOWLEDGED || losses_has_aged(stage, event, stage->world->now_us))
        return NULL;
    const struct member *author = actor_member(event->author, event->topic);
    return author->removed || author->folder.events[event->place].bodies == 0 ? NULL : member_replica(author);
}

/* A holder whose window starts past the event would have dropped it by the topic's rules. */
static bool is_outside_windows(const struct stage *stage, const struct run_event *event)
{
    return event->shared_us != 0 && losses_window_has_passed(stage, event->topic, NULL, &event->last_key);
}

/* Whether a node besides the author's could read it. A keeper cannot show that, and a reader can leave, or be removed
 * or restored. */
static bool key_is_elsewhere(const struct stage *stage, const struct run_event *event)
{
    const struct sim_plan *plan = stage->plan;
    SCOPED_CIPHER_KEY struct cipher_key key = {0};
    if (!plan->is_private || event->topic->has_lost_member || (plan->keepers | plan->removals | plan->restores) != 0)
        return true;
    for (size_t i = 0; i < event->topic->members.count; i++) {
        const struct member *member = event->topic->members.items[i];
        if (member->actor != event->author && (member->folder.events[event->place].was_given ||
                                               actor_opens(member->actor, &event->topic->id, event->key, &key)))
            return true;
    }
    return false;
}

void kept_check_copies(struct stage *stage, const struct run_topic *topic)
{
    for (size_t i = 0; i < topic->events.count; i++) {
        const struct run_event *event = topic->events.items[i];
        const struct replica *replica = counting_replica(stage, event);
        if (replica == NULL)
            continue;
        size_t copies = replica_copies(replica, event->arrival);
        /* A reader that took a keeper's window is counted for the seals in its gap too, which it has yet to fetch. */
        bool may_fill = stage->plan->keepers > 0 && event->shared_us != 0;
        stage_judge(stage, SIM_COPIES, copies < event->holders || may_fill || is_outside_windows(stage, event),
                    "node %zu counts %zu copies of event %zu, which %zu other nodes have had",
                    actor_number(event->author), copies, event->number, event->holders - 1);
        stage_judge(stage, SIM_COPIES, copies == 0 || key_is_elsewhere(stage, event),
                    "node %zu counts a copy of event %zu, whose key no other node has", actor_number(event->author),
                    event->number);
    }
}

static size_t count_forgetful_neighbours(const struct replica *replica, const struct run_event *event)
{
    size_t count = 0;
    struct contact neighbour;
    bool eager;
    for (size_t i = 0; replica_neighbour(replica, i, &neighbour, &eager); i++) {
        for (size_t at = 0; at < event->topic->members.count; at++) {
            const struct member *member = event->topic->members.items[at];
            count += node_id_equal(&member->actor->node->contact.id, &neighbour.id) && actor_is_honest(member->actor) &&
                     member->ever_had[event->place] && !member->folder.events[event->place].had;
        }
    }
    return count;
}

static void check_holders_met(struct stage *stage, const struct run_event *event)
{
    const struct replica *replica =
        (stage->plan->restores | stage->plan->keepers) != 0 ? counting_replica(stage, event) : NULL;
    if (replica == NULL)
        return;
    size_t copies = replica_copies(replica, event->arrival), forgetful = count_forgetful_neighbours(replica, event);
    stage_judge(stage, SIM_COPIES, copies + forgetful < event->holders || is_outside_windows(stage, event),
                "node %zu counts a copy of event %zu on a node that lacks it", actor_number(event->author),
                event->number);
}

/* ---- Getting through ---- */

/* Whether only its own absence keeps a member from the others. Otherwise a window can pass anyone by. */
static bool network_is_sound(const struct sim_plan *plan)
{
    return (plan->undiallable | plan->bad_relays | plan->silent | plan->withholding | plan->lying | plan->vanish |
            plan->churn | plan->crashes | plan->broken_links | plan->splits | plan->turn_ms | plan->restores |
            plan->lost_receipts) == 0;
}

/* Whether so much was sealed around that time that retention could overtake a member that was there. */
static bool was_busy(const struct stage *stage, const struct run_topic *topic, uint64_t at_us)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < topic->seals.count; i++) {
        const struct run_seal *seal = topic->seals.items[i];
        bytes += seal->made_us >= at_us && seal->made_us < at_us + GRACE_US ? seal->bytes : 0;
    }
    return stage->plan->retain_bytes > 0 && bytes > stage->plan->retain_bytes / 2;
}

static void check_reach(struct stage *stage, const struct fates *fates, const struct run_event *event)
{
    const struct member *sealer = event->sealer;
    if (sealer == NULL || sealer->actor->gone || sealer->removed || !actor_is_honest(sealer->actor) ||
        !sealer->folder.events[event->place].had || event->deleter != NULL || event->leaked)
        return;
    uint64_t shared_us = event->shared_us != 0 ? event->shared_us : stage->world->now_us;
    if (losses_has_aged(stage, event, shared_us + (event->shared_us != 0 ? GRACE_US : 0)))
        return;
    if (event->shared_us != 0 && (!network_is_sound(stage->plan) || was_busy(stage, event->topic, shared_us)))
        return;
    for (size_t i = 0; i < event->topic->members.count; i++) {
        const struct member *member = event->topic->members.items[i];
        bool was_away = member->actor->back_us != 0 && member->actor->back_us + GRACE_US > shared_us;
        if (fates_serve(fates, member) && (event->shared_us == 0 || (!was_away && member->joined_us <= shared_us)))
            stage_judge(stage, SIM_KEPT, member->folder.events[event->place].was_given,
                        "event %zu of node %zu never reached node %zu%s", event->number, actor_number(sealer->actor),
                        actor_number(member->actor), event->shared_us == 0 ? ", or any other" : "");
    }
}

void kept_check_end(struct stage *stage, const struct fates *fates)
{
    /* Without retention every member is owed every event, which is the promise Complete. */
    bool retains = stage->plan->retain_bytes > 0 || stage->plan->retain_ms > 0;
    for (size_t i = 0; i < fates->topic->events.count; i++) {
        check_holders_met(stage, fates->topic->events.items[i]);
        if (retains)
            check_reach(stage, fates, fates->topic->events.items[i]);
    }
}
