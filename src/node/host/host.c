/* Each turn of the loop reads what has come, takes the callers' frames, ticks the core, and writes what is due. The
 * core's callbacks must not enter it again, so they only queue frames and set marks that the turn acts on. */
#include "node/host/host.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/folder/groups.h"
#include "node/host/connections.h"
#include "node/host/rules.h"
#include "node/host/writer.h"
#include "node/verifier_pool.h"
#include "platform/thread.h"
#include "platform/wait.h"
#include "store/database.h"

/* How long a stopping host goes on sending the buses' messages, and then on starting commits. */
enum { DRAIN_MS = 2000 };

struct host {
    int lock_fd;

    /* Shared with the thread that starts and stops it. */
    pthread_t thread;
    int started_fd;
    struct alder_error start_outcome;
    uv_async_t wake;

    struct engine engine;
    struct operations parts;
    struct connections connections;
    struct rules_review review;
    uv_timer_t timer;
    struct writer *writer;
    bool committing;
    bool topics_changed;
};

static void on_timer(uv_timer_t *timer)
{
    engine_want_turn(timer->data);
}

static void on_commit(void *context, const struct store_batch *batch)
{
    struct host *host = context;
    host->committing = true;
    writer_commit(host->writer, batch, core_batch_ends_purge(host->engine.core));
}

static void on_writes_lost(void *context, const struct alder_error *cause)
{
    struct host *host = context;
    map_free(&host->review.reviewed);
    engine_note_failure(&host->engine, cause->status);
    host->topics_changed = true;
    callers_commit_failed(&host->parts.callers, cause);
}

static void on_topics_changed(void *context)
{
    struct host *host = context;
    host->topics_changed = true;
}

static void on_stored(void *context, const struct cid *topic)
{
    struct host *host = context;
    feeds_stored(&host->parts.feeds, topic);
    rules_mark(&host->review, topic);
    host->engine.extension->topic_changed(host->engine.extension_state, topic);
}

static void on_progress(void *context, const struct cid *topic)
{
    struct host *host = context;
    host->parts.callers.stalls_may_end = true;
    feeds_progress(&host->parts.feeds, topic);
    host->engine.extension->topic_changed(host->engine.extension_state, topic);
}

static void on_result(void *context, const struct cid *topic, const struct replica_result *result)
{
    struct host *host = context;
    host->parts.callers.stalls_may_end = true;
    if (result->kind == REPLICA_FAILED)
        engine_note_failure(&host->engine, result->cause->status);
    if (result->ticket >> SEQUENCE_BITS == 0)
        host->engine.extension->publish_ended(host->engine.extension_state, result);
    else
        publishers_result(&host->parts.publishers, topic, result);
}

static void on_notice(void *context, enum core_notice kind, const struct cid *topic, const char *text)
{
    struct host *host = context;
    if (kind == CORE_NOTICE_SUSPECT)
        engine_note_failure(&host->engine, ALDER_CORRUPT);
    engine_notice(&host->engine, kind == CORE_NOTICE_SUSPECT ? CORE_NOTICE_STORE : kind, topic, text);
}

static struct operations *parts_of(void *context)
{
    return &((struct host *)context)->parts;
}

static void *on_dial(void *context, const char *name, const struct address *address)
{
    return network_dial(&parts_of(context)->network, name, address);
}

static void on_pause(void *context, bool paused)
{
    network_pause(&parts_of(context)->network, paused);
}

static void on_ephemeral(void *context, const struct cid *topic, struct slice packed)
{
    feeds_ephemeral(&parts_of(context)->feeds, topic, packed);
}

static void on_vet(void *context, const struct cid *topic, const struct cid *id, struct slice request)
{
    vetting_ask(&parts_of(context)->vetting, topic, id, request);
}

static void on_providers(void *context, const char *service)
{
    router_providers(&parts_of(context)->router, service);
}

static bool on_service_message(void *context, const char *service, const struct node_id *from, struct slice message)
{
    return router_message(&parts_of(context)->router, service, from, message);
}

static void on_service_sent(void *context, uint64_t ticket, const struct alder_error *cause)
{
    router_sent(&parts_of(context)->router, ticket, cause);
}

static const struct core_port port = {
    .dial = on_dial,
    .close = network_close_link,
    .send = network_send,
    .has_room = network_has_room,
    .pause = on_pause,
    .commit = on_commit,
    .result = on_result,
    .stored = on_stored,
    .progress = on_progress,
    .ephemeral = on_ephemeral,
    .notice = on_notice,
    .vet = on_vet,
    .writes_lost = on_writes_lost,
    .topics_changed = on_topics_changed,
    .providers = on_providers,
    .service_message = on_service_message,
    .service_sent = on_service_sent,
};

static void take_commit_outcome(struct host *host)
{
    struct alder_error outcome;
    bool ended = host->committing && writer_take_outcome(host->writer, &outcome);
    core_set_room(host->engine.core, writer_room(host->writer));
    if (!ended)
        return;
    host->committing = false;
    database_end_read(host->engine.database);
    if (outcome.status == ALDER_OK)
        core_committed(host->engine.core, host->engine.now);
    else
        core_commit_failed(host->engine.core, &outcome, host->engine.now);
}

static void take_writer_warning(struct host *host)
{
    struct alder_error warning;
    if (writer_take_warning(host->writer, &warning))
        engine_notice(&host->engine, CORE_NOTICE_STORE, NULL, warning.message);
}

static void take_stirred_topics(struct host *host)
{
    for (struct cid id; core_take_stirred_topic(host->engine.core, &id);) {
        vetting_apply(&host->parts.vetting, &id);
        feeds_topic_stirred(&host->parts.feeds, &id);
        host->engine.extension->topic_stirred(host->engine.extension_state, &id);
    }
}

/* Returns when the next turn is due. */
static uint64_t turn(struct host *host)
{
    engine_now(&host->engine);
    bool was_committing = host->committing;
    take_commit_outcome(host);
    take_writer_warning(host);
    bool commit_ended = was_committing && !host->committing;
    if (host->topics_changed) {
        host->topics_changed = false;
        take_stirred_topics(host);
        feeds_topics_changed(&host->parts.feeds);
    }
    host->engine.extension->turn(host->engine.extension_state);
    rules_review(&host->review, &host->parts.topics);
    connections_serve(&host->connections);
    router_turn(&host->parts.router, &host->parts.network.self);
    if (core_deadline_ms(host->engine.core) <= engine_now(&host->engine).steady_ms)
        core_tick(host->engine.core, host->engine.now);
    /* New seals have further to go than the answers to their publishers, so they leave first. */
    if (commit_ended)
        network_flush(&host->parts.network);
    if (mending_deadline_ms(&host->parts.mending) <= host->engine.now.steady_ms)
        return 0;
    notice_queue_send(&host->engine.notices, host->engine.core, database_store(host->engine.database));
    uint64_t next_ms = connections_flush(&host->connections);
    database_end_read(host->engine.database);
    next_ms = min_u64(next_ms, mending_deadline_ms(&host->parts.mending));
    next_ms = min_u64(next_ms, min_u64(host->parts.router.deadline_ms, core_deadline_ms(host->engine.core)));
    next_ms = min_u64(next_ms, host->engine.extension->deadline_ms(host->engine.extension_state));
    return host->topics_changed || host->review.stored.count > 0 ? 0 : next_ms;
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
    while (host->committing) {
        wait_for_input(host, MOMENT_NEVER);
        take_commit_outcome(host);
    }
}

/* What a bus wrote before the stop, such as a last reply, is given time to reach its node. */
static void send_last_bus_messages(struct host *host)
{
    uint64_t until_ms = engine_now(&host->engine).steady_ms + DRAIN_MS, next_ms = 0;
    do {
        wait_for_input(host, min_u64(next_ms, until_ms));
        next_ms = turn(host);
    } while ((host->parts.router.bytes > 0 || host->connections.buses_had_input) &&
             host->engine.now.steady_ms < until_ms);
}

/* Takes no more input, and commits and answers what has been taken. The rest is repeated to the next host.
 * A change of standing is seen through however long it takes. */
static void drain(struct host *host)
{
    uint64_t until_ms = engine_now(&host->engine).steady_ms + DRAIN_MS;
    connections_stop_input(&host->connections);
    publishers_flush_all(&host->parts.publishers);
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

static enum alder_status open_writer(struct host *host, struct alder_error *err)
{
    bool entered = owner_enter_by_path(&host->engine.folder->owner); /* The writer's thread stays the owner. */
    enum alder_status status = writer_open(&host->writer, host->engine.folder, &host->engine.clock, &host->wake, err);
    owner_leave(entered);
    return status;
}

static enum alder_status open_store(struct host *host, struct alder_error *err)
{
    TRY(open_writer(host, err));
    return folder_open_database(&host->engine.database, host->engine.folder,
                                (struct database_options){.mode = DATABASE_READ}, err);
}

static enum alder_status open_core(struct host *host, struct alder_error *err)
{
    struct core_options options = {
        .port = &port,
        .context = host,
        .store = database_store(host->engine.database),
        .random = &host->engine.random,
        .verifier = verifier_pool_verifier(host->engine.verifiers),
        .keyring = &host->engine.identities.keyring,
        .epoch = 1 + randombytes_uniform(UINT32_MAX),
        .arrivals_used = group_furthest_arrival(database_store(host->engine.database)),
        .self = host->parts.network.self,
        .listen = host->parts.network.bound,
        .offline = host->engine.options.offline,
        .lan = host->engine.options.lan && !host->engine.options.offline,
        .transient = !host->engine.options.serve,
        .keep_bytes = host->engine.options.keep_bytes,
        .topic_bytes_max = host->engine.options.topic_quota_bytes,
    };
    return core_open(&host->engine.core, &options, engine_now(&host->engine), err);
}

static void close_writer(struct host *host)
{
    writer_close(host->writer);
    host->writer = NULL;
}

/* After opening has failed for damage, which *err names. */
static enum alder_status reopen_rebuilt(struct host *host, struct alder_error *err)
{
    struct alder_error cause = *err;
    database_close(host->engine.database);
    host->engine.database = NULL;
    close_writer(host);
    TRY(mending_rebuild(&host->parts.mending, &cause, err));
    return open_store(host, err);
}

static enum alder_status join_for_extension(void *context, const struct topic_ref *topic, struct alder_error *err)
{
    struct replica *replica;
    struct host *host = context;
    return joined_enter(&host->parts.topics, topic, &replica, err);
}

static void read_keys_for_extension(void *context)
{
    struct host *host = context;
    engine_read_keys(&host->engine);
}

static void report_for_extension(void *context, const struct cid *topic, const struct alder_error *failure)
{
    struct host *host = context;
    engine_notice(&host->engine, CORE_NOTICE_STORE, topic, failure->message);
    engine_note_failure(&host->engine, failure->status);
}

static void start_extension(struct host *host)
{
    struct extension_host lent = {
        .folder = host->engine.folder,
        .core = host->engine.core,
        .committed = database_store(host->engine.database),
        .keyring = &host->engine.identities.keyring,
        .random = &host->engine.random,
        .now = &host->engine.now,
        .fanout_on_write_limit = host_fanout_limit(&host->engine.options),
        .context = host,
        .join = join_for_extension,
        .read_keys = read_keys_for_extension,
        .report = report_for_extension,
    };
    host->engine.extension->start(host->engine.extension_state, &lent);
    take_stirred_topics(host);
}

static enum alder_status open_parts(struct host *host, struct alder_error *err)
{
    TRY(folder_clock_load(&host->engine.clock, host->engine.folder, err));
    host->engine.started_ms = engine_now(&host->engine).steady_ms;
    host->engine.verifiers = verifier_pool_new();
    if (!host->engine.verifiers)
        return error_no_memory(err);
    enum alder_status status = open_store(host, err);
    TRY(status == ALDER_CORRUPT ? reopen_rebuilt(host, err) : status);
    TRY(network_open(&host->parts.network, err));
    engine_read_keys(&host->engine);
    status = open_core(host, err);
    if (status == ALDER_CORRUPT && (status = reopen_rebuilt(host, err)) == ALDER_OK)
        status = open_core(host, err);
    TRY(status);
    host->parts.callers.core = host->engine.core;
    start_extension(host);
    for (size_t i = 0; i < host->engine.options.peers->count; i++)
        TRY(network_add_peer(&host->parts.network, slice_from_text(host->engine.options.peers->items[i]), err));
    TRY(vetting_open(&host->parts.vetting, err));
    return connections_open(&host->connections, &host->parts, err);
}

/* The folder is released before the loop runs out, which can wait for a slow name look-up. */
static void close_parts(struct host *host)
{
    connections_close(&host->connections);
    core_close(host->engine.core);
    host->engine.core = NULL;
    host->engine.extension->stop(host->engine.extension_state);
    operations_free(&host->parts);
    database_close(host->engine.database);
    writer_close(host->writer);
    close(host->lock_fd);
    verifier_pool_free(host->engine.verifiers);
    identity_cache_free(&host->engine.identities);
    rules_review_free(&host->review);
    notice_queue_free(&host->engine.notices);
}

/* False if the host has to end at once, and answer nothing more. */
static bool mend(struct host *host)
{
    struct alder_error cause, *outcome = &host->parts.mending.outcome;
    finish_commit(host);
    if (!mending_inspect(&host->parts.mending, &cause))
        return true;
    close_writer(host);
    outcome->status = mending_rebuild(&host->parts.mending, &cause, outcome);
    host->parts.mending.has_rebuilt = outcome->status == ALDER_OK;
    if (!host->parts.mending.has_rebuilt && open_writer(host, NULL) == ALDER_OK)
        return true;
    connections_send_only_notices(&host->connections);
    atomic_store(&host->engine.stopping, true);
    return false;
}

static void serve(struct host *host)
{
    for (uint64_t next_ms = turn(host); !atomic_load(&host->engine.stopping); next_ms = turn(host)) {
        if (mending_deadline_ms(&host->parts.mending) > host->engine.now.steady_ms)
            wait_for_input(host, next_ms);
        else if (!mend(host))
            return;
    }
    send_last_bus_messages(host);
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
    uv_unref((uv_handle_t *)&host->wake);
    uv_close((uv_handle_t *)&host->timer, NULL);
    while (uv_run(&host->engine.loop, UV_RUN_DEFAULT) != 0)
        continue;
    return NULL;
}

static void close_loop(struct host *host)
{
    uv_close((uv_handle_t *)&host->wake, NULL);
    if (!uv_is_closing((uv_handle_t *)&host->timer))
        uv_close((uv_handle_t *)&host->timer, NULL);
    uv_run(&host->engine.loop, UV_RUN_DEFAULT);
    uv_loop_close(&host->engine.loop);
}

static enum alder_status start_loop(struct host *host, struct alder_error *err)
{
    host->started_fd = wake_open();
    int code = host->started_fd < 0 ? -errno : uv_loop_init(&host->engine.loop);
    if (code == 0 && (code = uv_async_init(&host->engine.loop, &host->wake, NULL)) != 0)
        uv_loop_close(&host->engine.loop);
    if (code != 0)
        return error_system(err, -code, "cannot start the node's event loop");
    uv_timer_init(&host->engine.loop, &host->timer);
    host->timer.data = &host->engine;
    enum alder_status status = thread_start(&host->thread, "alder-loop", run, host, err);
    if (status != ALDER_OK)
        close_loop(host);
    return status;
}

static struct host *host_new(const struct host_options *options, int lock_fd)
{
    struct host *host = calloc(1, sizeof *host);
    if (!host || !(host->engine.extension_state = calloc(1, options->extension->state_size))) {
        free(host);
        return NULL;
    }
    host->engine.folder = host->engine.identities.folder = options->folder;
    host->engine.options = *options;
    host->engine.extension = options->extension;
    host->lock_fd = lock_fd;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&host->engine.random, seed);
    sodium_memzero(seed, sizeof seed);
    operations_init(&host->parts, &host->engine);
    rules_review_init(&host->review, &host->engine.random);
    return host;
}

static void host_free(struct host *host)
{
    if (!host)
        return;
    if (host->started_fd >= 0)
        close(host->started_fd);
    free(host->engine.extension_state);
    sodium_memzero(host, sizeof *host);
    free(host);
}

enum alder_status host_start(struct host **out, const struct host_options *options, int lock_fd,
                             struct alder_error *err)
{
    struct host *host = host_new(options, lock_fd);
    enum alder_status status = host ? start_loop(host, err) : error_no_memory(err);
    if (status != ALDER_OK) {
        close(lock_fd);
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
    return !atomic_load(&host->engine.stopping);
}

const char *host_address_to_resume(const struct host *host)
{
    return host->parts.mending.has_rebuilt && !host->engine.options.offline ? host->parts.network.bound_text : NULL;
}

void host_stop(struct host *host)
{
    if (!host)
        return;
    atomic_store(&host->engine.stopping, true);
    uv_async_send(&host->wake);
    pthread_join(host->thread, NULL);
    close_loop(host);
    host_free(host);
}
