#include "sim/run/workload.h"

#include "topic/history/write/publish.h"
#include "topic/rules/policy.h"

enum { NUMBER_SIZE = 4, RETRY_US = 1000000, HISTORY_BATCH = 1000 };

static const char history_text[] = "old"; /* Shorter than any numbered payload. */

/* Events in each topic of Pulsarcast's evaluation. */
static const uint64_t pulsarcast_counts[] = {10559, 3195, 2095, 1270, 103, 93, 78, 55, 54, 35, 22, 10,
                                             10,    7,    5,    4,    3,   3,  3,  3,  2,  1,  1};
enum { PULSARCAST_TOPICS = sizeof pulsarcast_counts / sizeof *pulsarcast_counts };

/* Deals the events out in Pulsarcast's proportions, then shuffles them. */
static void deal_unequally(struct workload *workload)
{
    size_t topics =
        workload->stage->plan->topics < PULSARCAST_TOPICS ? (size_t)workload->stage->plan->topics : PULSARCAST_TOPICS;
    uint64_t total = 0, so_far = 0;
    for (size_t i = 0; i < topics; i++)
        total += pulsarcast_counts[i];
    for (size_t i = 0, number = 0; i < topics; i++) {
        so_far += pulsarcast_counts[i];
        for (; number < workload->event_count * so_far / total; number++) {
            struct run_event *swapped = &workload->events[random_below(workload->stage->random, number + 1)];
            workload->events[number].topic = swapped->topic;
            swapped->topic = &workload->cast->topics[i];
        }
    }
}

void workload_plan(struct workload *workload)
{
    if (workload->stage->plan->workload == SIM_PULSARCAST)
        deal_unequally(workload);
    for (struct run_event *event = workload->events; event < workload->events + workload->event_count; event++) {
        if (event->topic == NULL)
            event->topic =
                &workload->cast->topics[random_below(workload->stage->random, workload->stage->plan->topics)];
        event->number = (size_t)(event - workload->events);
        event->place = event->topic->events.count;
        event->ttl_ms = event->number % 3 == 2 ? workload->stage->plan->ttl_ms : 0;
        STAGE_APPEND(workload->stage, &event->topic->events, event);
    }
}

struct slice workload_payload(struct workload *workload, size_t number)
{
    size_t size = (size_t)workload->stage->plan->size_bytes;
    buffer_clear(&workload->scratch);
    uint8_t *bytes = buffer_extend(&workload->scratch, size);
    if (!stage_has(workload->stage, bytes))
        return (struct slice){0};
    memset(bytes, (uint8_t)(number | 0x80), size); /* Never zeros, so that a search of a disk can tell it. */
    bytes_put_uint(bytes, NUMBER_SIZE, number);
    return buffer_view(&workload->scratch);
}

struct run_event *workload_event(struct workload *workload, struct slice payload)
{
    uint64_t number = payload.len < NUMBER_SIZE ? UINT64_MAX : bytes_get_uint(payload.data, NUMBER_SIZE);
    if (number >= workload->event_count || !slice_equal(payload, workload_payload(workload, (size_t)number)))
        return NULL;
    return &workload->events[number];
}

void workload_name(struct workload *workload, struct run_event *event, const struct cid *cid)
{
    struct run_event **named = map_put(&workload->events_by_cid, cid);
    if (stage_has(workload->stage, named))
        *named = event;
}

/* One that has been removed goes on until it hears of that. */
static bool can_publish(const struct member *member)
{
    const struct actor *actor = member->actor;
    bool must_request;
    return actor_is_running(actor) && actor_is_honest(actor) && !actor->keeps &&
           (!member->removed || member->folder.rules == NULL ||
            policy_check_author(member->folder.rules, actor_id(actor), &must_request, NULL) == ALDER_OK);
}

/* One of the topic's longest-standing honest members, or NULL if none is running. */
static struct actor *choose_author(struct workload *workload, const struct run_topic *topic)
{
    struct actor *chosen = NULL;
    uint64_t fitting = 0,
             wanted = workload->stage->plan->publishers == 0 ? UINT64_MAX : workload->stage->plan->publishers;
    for (size_t i = 0; i < topic->members.count && fitting < wanted; i++)
        if (can_publish(topic->members.items[i]) && random_below(workload->stage->random, ++fitting) == 0)
            chosen = topic->members.items[i]->actor;
    return chosen;
}

static void publish(void *context, uint64_t number);

/* An application tries again when it is told to wait, or that the topic's rules have not arrived. */
static void refused(struct workload *workload, size_t number, const struct alder_error *cause)
{
    bool passes = cause->status == ALDER_BUSY || cause->status == ALDER_NOT_FOUND;
    struct run_event *event = &workload->events[number];
    bool is_due = event->deleter != NULL || actor_member(event->author, event->topic)->removed;
    passes &= !is_due;
    event->state = passes ? EVENT_UNSENT : EVENT_ABANDONED;
    if (passes)
        world_after(workload->stage->world, RETRY_US, publish, workload, number);
    else if (!is_due)
        stage_judge(workload->stage, SIM_COMPLETE, false, "event %zu was refused: %s", number, cause->message);
}

static void publish(void *context, uint64_t number)
{
    struct workload *workload = context;
    struct run_event *event = &workload->events[number];
    if (event->author == NULL || !can_publish(actor_member(event->author, event->topic)))
        event->author = choose_author(workload, event->topic);
    if (event->author == NULL) {
        world_after(workload->stage->world, RETRY_US, publish, workload, number);
        return;
    }
    struct cluster_node *node = event->author->node;
    struct replica_publish request = {.ticket = number,
                                      .author = &node->identity,
                                      .ttl_ms = event->ttl_ms,
                                      .draft = &(struct draft){.payload = workload_payload(workload, (size_t)number)}};
    if (event->sent_us == 0)
        event->sent_us = workload->stage->world->now_us;
    event->state = EVENT_SENT;
    struct alder_error cause;
    struct replica *replica = core_replica(cluster_core(node), &event->topic->id);
    if (replica_publish(replica, &request, cluster_moment(node), &cause) != ALDER_OK)
        refused(workload, (size_t)number, &cause);
}

void workload_start(struct workload *workload, size_t first, size_t count, uint64_t duration_us)
{
    for (size_t i = 0; i < count; i++)
        world_after(workload->stage->world, (uint64_t)((double)duration_us * (double)i / (double)count), publish,
                    workload, first + i);
}

/* A deletion's ticket is its event's number, past those of the events. */
void workload_delete(struct workload *workload, struct run_event *event, const struct member *deleter)
{
    struct cluster_node *node = deleter->actor->node;
    struct replica_publish request = {.ticket = workload->event_count + event->number,
                                      .author = &node->identity,
                                      .draft = &(struct draft){.deletes = event->cid}};
    if (replica_publish(member_replica(deleter), &request, cluster_moment(node), NULL) == ALDER_OK)
        event->deleter = deleter->actor;
}

static void deletion_result(struct workload *workload, struct run_event *event, const struct replica_result *result)
{
    event->deletion_promised = result->kind != REPLICA_FAILED;
    event->deletion_us = workload->stage->world->now_us;
    if (result->kind == REPLICA_FAILED)
        stage_judge(workload->stage, SIM_ERASED,
                    result->cause->status == ALDER_NOT_FOUND || actor_member(event->deleter, event->topic)->removed,
                    "the deletion of event %zu was refused: %s", event->number, result->cause->message);
}

static bool is_on_disk(struct workload *workload, struct cluster_node *node, const struct cid *cid)
{
    struct found_object found;
    return history_get(cluster_store(node), cid, cluster_moment(node).steady_ms, &workload->scratch, &found, NULL) ==
           ALDER_OK;
}

void workload_result(struct workload *workload, const struct actor *actor, const struct replica_result *result)
{
    struct run_event *event = &workload->events[result->ticket % workload->event_count];
    if (actor->stopping)
        return;
    if (result->ticket >= workload->event_count) {
        deletion_result(workload, event, result);
        return;
    }
    if (result->kind == REPLICA_FAILED) {
        refused(workload, event->number, result->cause);
        return;
    }
    event->state = result->kind == REPLICA_REQUESTED ? EVENT_REQUESTED : EVENT_ACKNOWLEDGED;
    event->cid = *result->cid;
    event->arrival = result->arrival;
    event->answered_us = workload->stage->world->now_us;
    workload_name(workload, event, result->cid);
    /* A request's seal can come back when the event has been erased already. */
    bool may_be_erased = event->deleter != NULL || event->leaked ||
                         (event->ttl_ms > 0 && event->answered_us >= event->sent_us + 1000 * event->ttl_ms);
    if (result->kind == REPLICA_PUBLISHED && !may_be_erased)
        stage_judge(workload->stage, SIM_DURABLE, is_on_disk(workload, actor->node, result->cid),
                    "node %zu acknowledged event %zu, which is not on its disk", actor_number(actor), event->number);
}

void workload_abandon(struct workload *workload, const struct actor *actor)
{
    for (struct run_event *event = workload->events; event < workload->events + workload->event_count; event++)
        if (event->author == actor && event->state == EVENT_SENT)
            event->state = EVENT_ABANDONED;
}

void workload_rewind(struct workload *workload, const struct actor *actor, uint64_t backed_up_us)
{
    for (struct run_event *event = workload->events; event < workload->events + workload->event_count; event++) {
        if (event->author == actor && event->answered_us >= backed_up_us)
            event->state = EVENT_ABANDONED;
        if (event->deleter == actor && event->deletion_us >= backed_up_us)
            event->deletion_promised = false;
    }
}

bool workload_awaits(const struct run_event *event)
{
    if (event->state != EVENT_REQUESTED)
        return event->state == EVENT_UNSENT || event->state == EVENT_SENT;
    return event->holders == 0 && event->deleter == NULL && !event->author->gone &&
           !actor_member(event->author, event->topic)->removed;
}

bool workload_is_history(struct slice payload)
{
    return slice_equal(payload, slice_from_text(history_text));
}

void workload_write_history(struct workload *workload, const struct run_topic *topic)
{
    struct cluster_node *node = topic->owner->node;
    topic->members.items[0]->read_due = true; /* Keeps the owner from reading what is no part of the workload. */
    for (uint64_t written = 0; written < workload->stage->plan->history;) {
        struct replica *replica = core_replica(cluster_core(node), &topic->id);
        for (size_t i = 0, taken = 0; i < HISTORY_BATCH && written < workload->stage->plan->history;
             i++, written += taken) {
            struct publication lone = {.draft.payload = slice_from_text(history_text)};
            if (!stage_check(workload->stage, history_publish(replica_history(replica), &node->identity, &lone, 1, 0,
                                                              cluster_moment(node), &taken, &workload->stage->err)))
                return;
        }
        replica_history_written(replica, cluster_moment(node));
        if (world_run(workload->stage->world, 1000 + 3 * workload->stage->plan->commit_ms, NULL) != ALDER_OK)
            return;
    }
    topic->members.items[0]->read_due = false;
}
