#include "sim/worker.h"

#include <stdlib.h>

#include "topic/history/tables/topic_keys.h"

enum { POLL_US = 20000, ALIVE_US = 3000000 };

static struct world *world_of(const struct sim_worker *worker)
{
    return &cluster_of(worker->node)->world;
}

static struct replica *replica_of(const struct sim_worker *worker)
{
    return cluster_is_running(worker->node) ? core_replica(cluster_core(worker->node), &worker->topic) : NULL;
}

static void take_step(struct sim_worker *worker, struct chore chore, enum chore_step step)
{
    struct replica *replica = replica_of(worker);
    chore.step = step;
    if (replica != NULL)
        replica_take_steps(replica, sim_worker_ticket(worker), &chore, 1, cluster_moment(worker->node));
}

static void offer(struct sim_worker *worker, const struct key_holder *holder, struct replay_item *item)
{
    SCOPED(buffer_free) struct buffer plain = {0};
    struct slice key_id = item->event.key_id;
    struct chore chore;
    if (topic_keys_decrypt(holder, &item->descriptor, &item->event, &plain, NULL) != ALDER_OK ||
        chore_of(&chore, item->encoded, &item->event, key_id, item->position.seal.clock, LINKING_LAST_SEEN, NULL) !=
            ALDER_OK ||
        (worker->selects != NULL && !worker->selects(worker, &chore)))
        return;
    worker->offers++;
    take_step(worker, chore, CHORE_OFFER);
}

static void read_on(struct sim_worker *worker)
{
    struct store *store = cluster_store(worker->node);
    struct history_view view;
    struct replay *replay;
    struct replay_options options = {.mark = &worker->mark, .live = true, .cursor = worker->cursor};
    if (history_view_open(&view, store, &worker->topic, NULL) != ALDER_OK ||
        view.state.last_arrival == worker->read_arrival ||
        replay_open(&replay, store, &worker->topic, &options, NULL) != ALDER_OK)
        return;
    SCOPED(topic_keys_free) struct topic_keys keys = {0};
    struct key_holder holder = {&keys, &view, &worker->node->keyring};
    for (struct replay_item item; worker->offers - worker->news.cleared < CHORES_WAITING_MAX;) {
        if (replay_next(replay, cluster_moment(worker->node).steady_ms, &item, NULL) != ALDER_OK) {
            worker->read_arrival = view.state.last_arrival;
            break;
        }
        if (item.kind != REPLAY_NOTHING)
            worker->cursor = item.cursor;
        if (item.kind == REPLAY_EVENT)
            offer(worker, &holder, &item);
    }
    replay_close(replay);
}

static void finish_if_due(void *context, uint64_t life)
{
    struct sim_worker *worker = context;
    if (life != worker->life || worker->is_frozen || !worker->has_chore || world_of(worker)->now_us < worker->done_us)
        return;
    worker->has_chore = false;
    if (ARRAY_APPEND(&worker->unsaved, worker->chore, NULL) != ALDER_OK)
        world_out_of_memory(world_of(worker));
    worker->on_finish(worker, &worker->chore);
    take_step(worker, worker->chore, CHORE_FINISH);
}

static void poll(void *context, uint64_t life)
{
    struct sim_worker *worker = context;
    struct world *world = world_of(worker);
    if (life != worker->life)
        return;
    world_after(world, POLL_US, poll, worker, life);
    if (worker->is_frozen || !cluster_is_running(worker->node))
        return;
    finish_if_due(worker, life);
    read_on(worker);
    struct replica *replica = world->now_us >= worker->stepped_us + ALIVE_US ? replica_of(worker) : NULL;
    if (replica != NULL) {
        replica_take_steps(replica, sim_worker_ticket(worker), NULL, 0, cluster_moment(worker->node));
        worker->stepped_us = world->now_us;
    }
}

void sim_worker_resume(struct sim_worker *worker)
{
    struct replica *replica = replica_of(worker);
    struct worker_terms terms = {sim_worker_ticket(worker), NULL, slice_from_text(worker->group), worker->nonce, 1};
    worker->failure =
        replica != NULL ? replica_add_worker(replica, &terms, cluster_moment(worker->node), NULL) : ALDER_NOT_FOUND;
    worker->runs = worker->failure == ALDER_OK;
    worker->life++;
    worker->news = (struct worker_news){0};
    worker->cursor = (struct live_position){0};
    worker->mark = (struct replay_mark){0};
    worker->read_arrival = worker->offers = 0;
    if (!worker->runs)
        return;
    if (worker->has_chore)
        take_step(worker, worker->chore, CHORE_HOLD);
    for (size_t i = 0; i < worker->unsaved.count; i++)
        take_step(worker, worker->unsaved.items[i], CHORE_FINISH);
    world_after(world_of(worker), 0, poll, worker, worker->life);
}

void sim_worker_start(struct sim_worker *worker)
{
    worker->nonce = random_below(&cluster_of(worker->node)->caller_random, UINT64_MAX);
    worker->has_chore = false;
    worker->unsaved.count = 0;
    sim_worker_resume(worker);
}

void sim_worker_stop(struct sim_worker *worker, bool is_killed)
{
    if (!is_killed) {
        worker->done_us = 0;
        finish_if_due(worker, worker->life);
    }
    struct replica *replica = replica_of(worker);
    if (replica != NULL)
        replica_stop_worker(replica, sim_worker_ticket(worker), is_killed, cluster_moment(worker->node));
    worker->life++;
    worker->runs &= !is_killed;
}

void sim_worker_free(struct sim_worker *worker)
{
    free(worker->unsaved.items);
}

void sim_worker_hear(struct sim_worker *worker, const struct worker_news *news)
{
    if (news->stage >= WORKER_STOPPED) {
        worker->failure = news->cause != NULL ? news->cause->status : ALDER_OK;
        worker->runs = false;
        worker->life++;
        return;
    }
    if (news->saved > worker->news.saved)
        ARRAY_REMOVE(&worker->unsaved, 0, (size_t)(news->saved - worker->news.saved));
    worker->news = (struct worker_news){news->stage, news->workers, news->cleared, news->settled, .saved = news->saved};
    if (news->start_count == 0)
        return;
    worker->chore = news->starts[0];
    worker->has_chore = true;
    worker->done_us = world_of(worker)->now_us + 1000 * worker->handling_ms;
    worker->on_start(worker, &worker->chore);
    world_after(world_of(worker), 1000 * worker->handling_ms, finish_if_due, worker, worker->life);
}
