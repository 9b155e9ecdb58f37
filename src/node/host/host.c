/* The loop thread. Each turn reads what has come, runs the callers' frames, ticks the core, and writes what is due. */
#include "node/host/host.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/host/connections.h"
#include "node/host/ports.h"
#include "platform/thread.h"
#include "platform/wait.h"
#include "store/database.h"

/* How long a stopping host goes on sending the buses' messages, and then on starting commits. */
enum { DRAIN_MS = 2000 };
/* How long it waits to be asked for a receipt. Most publishers never ask, and on a busy topic one is always owed. */
enum { RECEIPT_WAIT_MS = 300 };
/* The most that a loop of libuv takes. */
enum { LOOP_DESCRIPTORS = 8 };

struct host {
    int lock_fd;

    /* Shared with the thread that starts and stops it. */
    pthread_t thread;
    int started_fd;
    struct alder_error start_outcome;

    struct engine engine;
    struct parts parts;
    struct connections connections;
    uv_timer_t timer;
};

static void on_timer(uv_timer_t *timer)
{
    engine_want_turn(timer->data);
}

/* Returns when the next turn is due. */
static uint64_t turn(struct host *host)
{
    struct engine *engine = &host->engine;
    struct parts *parts = &host->parts;
    engine_now(engine);
    bool commit_ended = engine_hear_writer(engine);
    engine_hear_disk(engine);
    if (parts->topics_changed) {
        parts->topics_changed = false;
        ports_take_stirred_topics(parts);
        feeds_topics_changed(&parts->feeds);
    }
    engine->extension->turn(engine->extension_state);
    rules_review(&parts->review, &parts->topics);
    connections_serve(&host->connections);
    router_turn(&parts->router, &parts->network.self);
    if (core_deadline_ms(engine->core) <= engine_now(engine).steady_ms)
        core_tick(engine->core, engine->now);
    /* New seals have further to go than the answers to their publishers, so they leave first. */
    if (commit_ended)
        network_flush(&parts->network);
    if (mending_deadline_ms(&parts->mending) <= engine->now.steady_ms)
        return 0;
    uint64_t next_ms = file_upkeep_turn(&parts->file_upkeep);
    next_ms = min_u64(next_ms, connections_flush(&host->connections));
    database_end_read(engine->database);
    next_ms = min_u64(next_ms, mending_deadline_ms(&parts->mending));
    next_ms = min_u64(next_ms, min_u64(parts->router.deadline_ms, core_deadline_ms(engine->core)));
    next_ms = min_u64(next_ms, engine->extension->deadline_ms(engine->extension_state));
    return parts->topics_changed || parts->review.stored.count > 0 ? 0 : next_ms;
}

static void wait_for_input(struct host *host, uint64_t until_ms)
{
    uint64_t now_ms = engine_now(&host->engine).steady_ms;
    uv_update_time(&host->engine.loop);
    if (until_ms == MOMENT_NEVER)
        uv_timer_stop(&host->timer);
    else if (until_ms > now_ms)
        uv_timer_start(&host->timer, on_timer, until_ms - now_ms, 0);
    uv_run(&host->engine.loop, until_ms > now_ms ? UV_RUN_ONCE : UV_RUN_NOWAIT);
}

static void finish_commit(struct host *host)
{
    while (host->engine.is_committing) {
        wait_for_input(host, MOMENT_NEVER);
        engine_hear_writer(&host->engine);
    }
}

/* A reader that exits on its last event has stored it, and the publisher may be waiting to hear that. */
static void give_last_receipts(struct host *host)
{
    struct engine *engine = &host->engine;
    uint64_t until_ms = engine_now(engine).steady_ms + RECEIPT_WAIT_MS, next_ms = 0;
    do {
        wait_for_input(host, min_u64(next_ms, until_ms));
        next_ms = turn(host);
    } while (core_owes_receipt(engine->core, engine->now) && engine->now.steady_ms < until_ms);
}

/* What a bus wrote before the stop, such as a last reply, is given time to reach its node. So is what a relayed link
 * has no credit for yet, or a moving one holds back, which a socket would have taken. */
static void send_last_messages(struct host *host)
{
    uint64_t until_ms = engine_now(&host->engine).steady_ms + DRAIN_MS, next_ms = 0;
    do {
        wait_for_input(host, min_u64(next_ms, until_ms));
        next_ms = turn(host);
    } while (
        (host->parts.router.bytes > 0 || host->connections.buses_had_input || core_is_sending(host->engine.core)) &&
        host->engine.now.steady_ms < until_ms);
}

/* Takes no more input, and commits and answers what has been taken. The rest is repeated to the next host.
 * A change of standing is seen through however long it takes. */
static void drain(struct host *host)
{
    uint64_t until_ms = engine_now(&host->engine).steady_ms + DRAIN_MS;
    connections_stop_input(&host->connections);
    publishers_flush_all(&host->engine.callers);
    network_pause(&host->parts.network, true);
    for (;;) {
        if (core_is_settling(host->engine.core))
            until_ms = host->engine.now.steady_ms + DRAIN_MS;
        uint64_t next_ms = turn(host);
        bool idle = overlay_is_empty(core_overlay(host->engine.core)) && next_ms > host->engine.now.steady_ms;
        if (idle || host->engine.now.steady_ms >= until_ms)
            break;
        wait_for_input(host, min_u64(next_ms, until_ms));
    }
    finish_commit(host);
    connections_flush(&host->connections);
}

static enum alder_status open_parts(struct host *host, struct alder_error *err)
{
    struct engine *engine = &host->engine;
    struct parts *parts = &host->parts;
    TRY(folder_clock_load(&engine->clock, engine->folder, err));
    engine->started_ms = engine_now(engine).steady_ms;
    enum alder_status status = engine_open_store(engine, err);
    TRY(status == ALDER_CORRUPT ? mending_reopen(&parts->mending, err) : status);
    TRY(disk_open(&engine->disk, engine->folder, &engine->wake, err));
    TRY(network_open(&parts->network, err));
    engine_read_keys(engine);
    status = ports_open_core(parts, err);
    if (status == ALDER_CORRUPT && (status = mending_reopen(&parts->mending, err)) == ALDER_OK)
        status = ports_open_core(parts, err);
    TRY(status);
    engine->callers.core = engine->core;
    network_tell_addresses(&parts->network);
    ports_start_extension(parts);
    for (size_t i = 0; i < engine->options.peers->count; i++)
        TRY(network_add_peer(&parts->network, slice_from_text(engine->options.peers->items[i]), err));
    TRY(vetting_open(&parts->topics.vetting, err));
    return connections_open(&host->connections, parts, err);
}

/* The folder is released before the loop runs out, which can wait for a slow name look-up. */
static void close_parts(struct host *host)
{
    connections_close(&host->connections);
    core_close(host->engine.core);
    host->engine.core = NULL;
    host->engine.extension->stop(host->engine.extension_state);
    operations_free(&host->parts);
    disk_close(host->engine.disk);
    database_close(host->engine.database);
    writer_close(&host->engine.writer);
    close(host->lock_fd);
}

static void serve(struct host *host)
{
    for (uint64_t next_ms = turn(host); !host->engine.stopping; next_ms = turn(host)) {
        if (mending_deadline_ms(&host->parts.mending) > host->engine.now.steady_ms) {
            wait_for_input(host, next_ms);
            continue;
        }
        finish_commit(host);
        if (!mending_run(&host->parts.mending)) {
            connections_send_only_notices(&host->connections);
            host->engine.stopping = true;
            return;
        }
    }
    give_last_receipts(host);
    send_last_messages(host);
    drain(host);
}

static void *run(void *argument)
{
    struct host *host = argument;
    enum alder_status status = open_parts(host, &host->start_outcome);
    host->start_outcome.status = status;
    wake_signal(host->started_fd);
    if (status == ALDER_OK)
        serve(host);
    close_parts(host);
    /* The wake handle stays open for host_stop, and must not keep the loop running. */
    uv_unref((uv_handle_t *)&host->engine.wake);
    uv_timer_stop(&host->timer);
    while (uv_run(&host->engine.loop, UV_RUN_DEFAULT) != 0)
        continue;
    return NULL;
}

static void close_loop(struct host *host)
{
    uv_close((uv_handle_t *)&host->engine.wake, NULL);
    uv_close((uv_handle_t *)&host->timer, NULL);
    uv_run(&host->engine.loop, UV_RUN_DEFAULT);
    uv_loop_close(&host->engine.loop);
}

/* libuv aborts the program if its first loop finds no descriptors for a pipe, so the room is tried beforehand. */
static int open_loop(uv_loop_t *loop)
{
    int tried[LOOP_DESCRIPTORS], count = 0;
    while (count < LOOP_DESCRIPTORS && (tried[count] = wake_open()) >= 0)
        count++;
    int code = count < LOOP_DESCRIPTORS ? -errno : 0;
    while (count > 0)
        close(tried[--count]);
    return code != 0 ? code : uv_loop_init(loop);
}

static enum alder_status start(struct host *host, const struct host_options *options, int lock_fd,
                               struct alder_error *err)
{
    struct engine *engine = &host->engine;
    host->lock_fd = lock_fd;
    host->started_fd = -1;
    TRY(engine_init(engine, options, err));
    operations_init(&host->parts, engine);
    host->started_fd = wake_open();
    int code = host->started_fd < 0 ? -errno : open_loop(&engine->loop);
    if (code == 0 && (code = uv_async_init(&engine->loop, &engine->wake, NULL)) != 0)
        uv_loop_close(&engine->loop);
    if (code != 0)
        return error_system(err, -code, "cannot start the node's event loop");
    uv_timer_init(&engine->loop, &host->timer);
    host->timer.data = engine;
    enum alder_status status = thread_start(&host->thread, "alder-loop", run, host, err);
    if (status != ALDER_OK)
        close_loop(host);
    return status;
}

static void host_free(struct host *host)
{
    if (host->started_fd >= 0)
        close(host->started_fd);
    engine_free(&host->engine);
    sodium_memzero(host, sizeof *host);
    free(host);
}

enum alder_status host_start(struct host **out, const struct host_options *options, int lock_fd,
                             struct alder_error *err)
{
    struct host *host = calloc(1, sizeof *host);
    enum alder_status status = host ? start(host, options, lock_fd, err) : error_no_memory(err);
    if (status != ALDER_OK) {
        close(lock_fd);
        if (host)
            host_free(host);
        return status;
    }
    *out = host;
    return ALDER_OK;
}

int host_started_fd(const struct host *host)
{
    return host->started_fd;
}

enum alder_status host_start_outcome(struct host *host, struct alder_error *err)
{
    wake_clear(host->started_fd); /* Orders the loop thread's writes before our reads. */
    close(host->started_fd);
    host->started_fd = -1;
    if (host->start_outcome.status == ALDER_OK)
        return ALDER_OK;
    return error_set(err, host->start_outcome.status, "%s", host->start_outcome.message);
}

bool host_is_running(const struct host *host)
{
    return !host->engine.stopping;
}

const char *host_address_to_resume(const struct host *host)
{
    return host->parts.mending.has_rebuilt && !host->engine.options.offline ? host->parts.network.bound_text : NULL;
}

void host_stop(struct host *host)
{
    if (!host)
        return;
    host->engine.stopping = true;
    uv_async_send(&host->engine.wake);
    pthread_join(host->thread, NULL);
    close_loop(host);
    host_free(host);
}
