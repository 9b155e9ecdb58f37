#include "sim/run/deletions.h"

/* How far apart a removal and its member's deletion can lie, in trips over a link and commits. */
enum { RACE_STEPS = 4 };

static bool can_be_deleted(const struct run_event *event)
{
    return (event->state == EVENT_REQUESTED || event->state == EVENT_ACKNOWLEDGED) && event->deleter == NULL;
}

static bool can_race(const struct run_event *event)
{
    return can_be_deleted(event) && actor_is_running(event->author) && actor_is_running(event->topic->owner) &&
           !peer_id_equal(actor_id(event->author), actor_id(event->topic->owner)) &&
           !actor_member(event->author, event->topic)->removed;
}

/* As often as not the latest that fits, which may still be on its way. NULL if none does. */
static struct run_event *pick(struct workload *workload, bool (*fits)(const struct run_event *event))
{
    struct random *random = workload->stage->random;
    struct run_event *chosen = NULL;
    bool latest = random_below(random, 2) == 0;
    for (size_t number = 0, fitting = 0; number < workload->event_count; number++)
        if (fits(&workload->events[number]) && (latest || random_below(random, ++fitting) == 0))
            chosen = &workload->events[number];
    return chosen;
}

static void delete_as(struct workload *workload, struct run_event *event, const struct actor *deleter)
{
    if (actor_is_running(deleter) && event->deleter == NULL)
        workload_delete(workload, event, actor_member(deleter, event->topic));
}

static void delete_any(void *context, uint64_t number)
{
    struct run_event *event = pick(context, can_be_deleted);
    if (event != NULL)
        delete_as(context, event, number % 3 == 2 ? event->topic->owner : event->author);
}

static void delete_own(void *context, uint64_t number)
{
    struct workload *workload = context;
    delete_as(workload, &workload->events[number], workload->events[number].author);
}

static void remove_author(void *context, uint64_t number)
{
    struct workload *workload = context;
    struct stage *stage = workload->stage;
    const struct run_topic *topic = workload->events[number].topic;
    const struct peer_id *id = actor_id(workload->events[number].author);
    struct replica *replica = member_replica(actor_member(topic->owner, topic));
    if (replica == NULL || actor_member(workload->events[number].author, topic)->removed)
        return;
    for (size_t i = 0; i < workload->cast->members.count; i++) {
        struct member *member = workload->cast->members.items[i];
        member->removed |= member->topic == topic && peer_id_equal(actor_id(member->actor), id);
    }
    struct moment now = cluster_moment(topic->owner->node);
    if (stage_check(stage, history_update(replica_history(replica), &(struct rules_change){.remove = {id, 1}}, now,
                                          &stage->err)))
        replica_history_written(replica, now);
}

static void race(void *context, uint64_t unused)
{
    (void)unused;
    struct workload *workload = context;
    struct stage *stage = workload->stage;
    const struct run_event *event = pick(workload, can_race);
    if (event == NULL)
        return;
    uint64_t span_us = 1 + (stage->plan->latency_ms + stage->plan->commit_ms) * RACE_STEPS * 1000;
    world_after(stage->world, random_below(stage->random, span_us), delete_own, workload, event->number);
    world_after(stage->world, random_below(stage->random, span_us), remove_author, workload, event->number);
}

void deletions_start(struct workload *workload)
{
    stage_scatter(workload->stage, workload->stage->plan->deletions, delete_any, workload);
    stage_scatter(workload->stage, workload->stage->plan->removals, race, workload);
}
