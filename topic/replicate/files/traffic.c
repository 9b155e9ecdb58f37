#include "topic/replicate/files/traffic.h"

#include <stdlib.h>

enum {
    READS_FOR_OTHERS_MAX = BLOCK_READS_MAX * 3 / 4,
    WINDOW_MIN_BYTES = FILE_BLOCK_SIZE_MAX,
    WINDOW_MAX_BYTES = ASKS_MAX * FILE_BLOCK_SIZE_MAX,
    DELAY_TARGET_MS = 50,
    RELEARN_MS = 10000,
    PATIENCE_MS = 1500,
    PATIENCE_MAX_MS = 6000,
};

static struct block_traffic *shared_of(const struct traffic *traffic)
{
    return &traffic->env->node->blocks;
}

static bool wait_unless(struct traffic *traffic, bool allowed)
{
    if (!allowed && !traffic->waits) {
        traffic->waits = true;
        traffic->next_waiting = shared_of(traffic)->waiting;
        shared_of(traffic)->waiting = traffic;
    }
    return allowed;
}

static void wake_all(struct block_traffic *shared)
{
    for (; shared->waiting != NULL; shared->waiting = shared->waiting->next_waiting) {
        struct env *env = shared->waiting->env;
        shared->waiting->waits = false;
        env_wake(env, 0);
        env->port->wake(env->context);
    }
}

void traffic_close(struct traffic *traffic)
{
    if (traffic->waits)
        wake_all(shared_of(traffic));
}

/* ---- Jobs ---- */

bool traffic_may_read(struct traffic *traffic, bool for_others)
{
    return wait_unless(traffic, shared_of(traffic)->reads < (for_others ? READS_FOR_OTHERS_MAX : BLOCK_READS_MAX));
}

bool traffic_may_write(const struct traffic *traffic)
{
    return shared_of(traffic)->writes < BLOCK_WRITES_MAX;
}

uint64_t traffic_start_job(struct traffic *traffic, enum block_job_kind kind, const struct file_ref *file,
                           struct file_block block, struct slice bytes)
{
    struct block_traffic *shared = shared_of(traffic);
    struct env *env = traffic->env;
    struct block_job job = {kind, history_state(env->history)->id, *file, block, ++shared->last_tag};
    if (!env->port->block_job(env->context, &job, bytes))
        return 0;
    shared->reads += kind == BLOCK_READ || kind == BLOCK_SURVEY;
    shared->writes += kind == BLOCK_WRITE;
    return job.tag;
}

void traffic_end_job(struct block_traffic *shared, const struct block_job *job)
{
    shared->reads -= job->kind == BLOCK_READ || job->kind == BLOCK_SURVEY;
    shared->writes -= job->kind == BLOCK_WRITE;
    wake_all(shared);
}

/* ---- Windows ---- */

struct flow *flow_join(struct traffic *traffic, const struct node_id *node)
{
    struct block_traffic *shared = shared_of(traffic);
    struct flow *flow = shared->flows;
    while (flow != NULL && !node_id_equal(&flow->node, node))
        flow = flow->next;
    if (flow == NULL) {
        if ((flow = malloc(sizeof *flow)) == NULL)
            return NULL;
        *flow = (struct flow){.next = shared->flows, .node = *node, .window_bytes = WINDOW_MIN_BYTES};
        shared->flows = flow;
    }
    flow->users++;
    return flow;
}

void flow_leave(struct traffic *traffic, struct flow *flow)
{
    flow_pass(traffic, flow);
    if (--flow->users > 0)
        return;
    struct flow **link = &shared_of(traffic)->flows;
    while (*link != flow)
        link = &(*link)->next;
    *link = flow->next;
    free(flow);
}

/* What is asked for will need a write. A link with nothing under way may go past that, so that nodes which sit on
 * their blocks cannot stop the others. */
static bool node_has_room(const struct block_traffic *shared, const struct flow *flow)
{
    return shared->writes + (flow->asked_bytes > 0 ? shared->asks : 0) < BLOCK_WRITES_MAX;
}

bool flow_take(struct traffic *traffic, struct flow *flow, size_t len, bool is_first)
{
    if (flow->turn != NULL && flow->turn != traffic)
        return wait_unless(traffic, false);
    if (flow->asked_bytes + len > flow->window_bytes || !node_has_room(shared_of(traffic), flow)) {
        if (is_first)
            flow->turn = traffic;
        return wait_unless(traffic, false);
    }
    flow_pass(traffic, flow);
    flow->asked_bytes += len;
    shared_of(traffic)->asks++;
    return true;
}

void flow_pass(struct traffic *traffic, struct flow *flow)
{
    if (flow->turn != traffic)
        return;
    flow->turn = NULL;
    wake_all(shared_of(traffic));
}

void flow_give_back(struct traffic *traffic, struct flow *flow, size_t len)
{
    flow->asked_bytes -= len;
    shared_of(traffic)->asks--;
    wake_all(shared_of(traffic));
}

bool flow_is_busy(const struct flow *flow)
{
    return 2 * flow->asked_bytes >= flow->window_bytes;
}

/* A delay that stays while the window is at its least is not of this node's making: the route has changed, or others
 * fill the queue. */
static uint64_t measure_delay(struct flow *flow, size_t len, uint64_t trip_ms, uint64_t now_ms)
{
    bool is_stale = flow->least_ms == 0 || now_ms >= flow->on_time_ms + RELEARN_MS;
    if (len >= FILE_LEAF_SIZE && (is_stale || trip_ms < flow->least_ms))
        flow->least_ms = trip_ms;
    uint64_t delay_ms = flow->least_ms != 0 && trip_ms > flow->least_ms ? trip_ms - flow->least_ms : 0;
    if (delay_ms <= DELAY_TARGET_MS || flow->window_bytes > WINDOW_MIN_BYTES)
        flow->on_time_ms = now_ms;
    return delay_ms;
}

void flow_note_block(struct flow *flow, size_t len, bool was_busy, uint64_t asked_ms, uint64_t now_ms)
{
    /* After a pause the queues are empty, so nothing needs learning again. */
    if (asked_ms >= flow->on_time_ms + RELEARN_MS + RELEARN_MS / 2)
        flow->on_time_ms = asked_ms;
    uint64_t trip_ms = now_ms - asked_ms + 1, delay_ms = measure_delay(flow, len, trip_ms, now_ms);
    flow->has_met_delay |= delay_ms > DELAY_TARGET_MS / 2;
    if (delay_ms > DELAY_TARGET_MS) {
        /* Over one round trip this takes off what is queued beyond half the target. */
        uint64_t excess = len * (delay_ms - DELAY_TARGET_MS / 2) / trip_ms;
        flow->window_bytes = max_u64(flow->window_bytes - excess, WINDOW_MIN_BYTES);
    } else if (was_busy && flow->least_ms != 0) {
        uint64_t growth = flow->has_met_delay ? len * FILE_BLOCK_SIZE_MAX / flow->window_bytes : len;
        flow->window_bytes = min_u64(flow->window_bytes + growth + FILE_LEAF_TAG_SIZE, WINDOW_MAX_BYTES);
    }
}

void flow_note_stall(struct flow *flow)
{
    flow->window_bytes = WINDOW_MIN_BYTES;
    flow->has_met_delay = false;
}

uint64_t flow_patience_ms(const struct flow *flow)
{
    return min_u64(PATIENCE_MS + 4 * flow->least_ms, PATIENCE_MAX_MS);
}
