#include "node/host/host.h"

#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "node/folder/groups.h"
#include "node/host/feeds.h"
#include "node/host/notices.h"
#include "node/host/publishing.h"
#include "node/host/rules.h"
#include "node/host/state.h"
#include "node/host/topics.h"
#include "node/host/vetting.h"
#include "node/host/writer.h"
#include "node/verifier_pool.h"
#include "platform/thread.h"
#include "store/database.h"

/* How long a stopping host goes on sending letters, and then on starting commits. */
enum { DRAIN_MS = 2000 };

struct moment host_now(struct host *host)
{
    host->now = folder_clock_now(&host->clock);
    return host->now;
}

void host_want_turn(struct host *host)
{
    uv_stop(&host->loop);
}

void host_read_keys(struct host *host)
{
    struct alder_error err;
    if (identity_cache_refresh(&host->identities, &err) != ALDER_OK)
        notices_add(host, CORE_NOTICE_STORE, NULL, err.message);
}

enum alder_status host_find_identity(struct host *host, const struct peer_id *peer, const struct identity **out,
                                     struct alder_error *err)
{
    const struct keyring *keyring = &host->identities.keyring;
    enum alder_status status = keyring_find(keyring, peer) ? ALDER_OK : identity_cache_refresh(&host->identities, err);
    *out = keyring_find(keyring, peer);
    if (*out)
        return ALDER_OK;
    if (status == ALDER_OK)
        status = error_set(err, ALDER_NOT_FOUND, "it is not in the data folder");
    return error_wrap(err, status, "the node cannot read the key of %s", peer_id_format(peer).text);
}

static void on_timer(uv_timer_t *timer)
{
    host_want_turn(timer->data);
}

static void on_commit(void *context, const struct store_batch *batch)
{
    struct host *host = context;
    host->committing = true;
    writer_commit(host->writer, batch, core_batch_ends_purge(host->core));
}

static void on_writes_lost(void *context, const struct alder_error *cause)
{
    struct host *host = context;
    map_free(&host->reviewed_rules);
    mending_note_failure(host, cause->status);
    host->topics_changed = true;
    connections_commit_failed(host, cause);
}

static void on_topics_changed(void *context)
{
    struct host *host = context;
    host->topics_changed = true;
}

static void on_stored(void *context, const struct cid *topic)
{
    struct host *host = context;
    feeds_stored(context, topic);
    rules_mark(context, topic);
    host->options.extension->topic_changed(host->extension_state, topic);
}

static void on_progress(void *context, const struct cid *topic)
{
    struct host *host = context;
    feeds_progress(context, topic);
    host->options.extension->topic_changed(host->extension_state, topic);
}

static void on_result(void *context, const struct cid *topic, const struct replica_result *result)
{
    if (result->kind == REPLICA_FAILED)
        mending_note_failure(context, result->cause->status);
    publishing_result(context, topic, result);
}

static void on_notice(void *context, enum core_notice kind, const struct cid *topic, const char *text)
{
    if (kind == CORE_NOTICE_SUSPECT)
        mending_note_failure(context, ALDER_CORRUPT);
    notices_add(context, kind == CORE_NOTICE_SUSPECT ? CORE_NOTICE_STORE : kind, topic, text);
}

static const struct core_port port = {
    .dial = network_dial,
    .close = network_close_link,
    .send = network_send,
    .has_room = network_has_room,
    .pause = network_pause,
    .commit = on_commit,
    .result = on_result,
    .stored = on_stored,
    .progress = on_progress,
    .ephemeral = feeds_ephemeral,
    .notice = on_notice,
    .vet = vetting_ask,
    .writes_lost = on_writes_lost,
    .topics_changed = on_topics_changed,
    .providers = router_providers,
    .service_message = router_message,
    .service_sent = router_sent,
};

static void take_commit_outcome(struct host *host)
{
    struct alder_error outcome;
    bool ended = host->committing && writer_take_outcome(host->writer, &outcome);
    core_set_room(host->core, writer_room(host->writer));
    if (!ended)
        return;
    host->committing = false;
    database_end_read(host->database);
    if (outcome.status == ALDER_OK)
        core_committed(host->core, host->now);
    else
        core_commit_failed(host->core, &outcome, host->now);
}

static void take_writer_warning(struct host *host)
{
    struct alder_error warning;
    if (writer_take_warning(host->writer, &warning))
        notices_add(host, CORE_NOTICE_STORE, NULL, warning.message);
}

static void take_stirred_topics(struct host *host)
{
    for (struct cid id; core_take_stirred_topic(host->core, &id);)
        host->options.extension->topic_stirred(host->extension_state, &id);
}

/* Returns when the next turn is due. */
static uint64_t turn(struct host *host)
{
    host_now(host);
    bool was_committing = host->committing;
    take_commit_outcome(host);
    take_writer_warning(host);
    bool commit_ended = was_committing && !host->committing;
    if (host->topics_changed) {
        host->topics_changed = false;
        vetting_refresh(host);
        feeds_topics_changed(host);
        take_stirred_topics(host);
    }
    host->options.extension->turn(host->extension_state);
    rules_review(host);
    connections_serve(host);
    router_turn(host);
    if (core_deadline_ms(host->core) <= host_now(host).steady_ms)
        core_tick(host->core, host->now);
    /* New seals have further to go than the answers to their publishers, so they leave first. */
    if (commit_ended)
        network_flush(host);
    notices_send(host);
    if (mending_deadline_ms(host) <= host->now.steady_ms)
        return 0;
    uint64_t next_ms = connections_flush(host);
    database_end_read(host->database);
    next_ms = min_u64(next_ms, mending_deadline_ms(host));
    next_ms = min_u64(next_ms, min_u64(host->router.deadline_ms, core_deadline_ms(host->core)));
    next_ms = min_u64(next_ms, host->options.extension->deadline_ms(host->extension_state));
    return host->topics_changed || host->stored_topics.count > 0 ? 0 : next_ms;
}

static void wait_for_input(struct host *host, uint64_t until_ms)
{
    uint64_t now_ms = host_now(host).steady_ms;
    uv_update_time(&host->loop);
    if (until_ms == MOMENT_NEVER)
        uv_timer_stop(&host->timer);
    else if (until_ms > now_ms)
        uv_timer_start(&host->timer, on_timer, until_ms - now_ms, 0);
    uv_run(&host->loop, until_ms > now_ms ? UV_RUN_ONCE : UV_RUN_NOWAIT);
}

static void finish_commit(struct host *host)
{
    while (host->committing) {
        wait_for_input(host, MOMENT_NEVER);
        take_commit_outcome(host);
    }
}

/* What a bus wrote before the stop, such as a last reply, is given time to reach its node. */
static void send_last_letters(struct host *host)
{
    uint64_t until_ms = host_now(host).steady_ms + DRAIN_MS, next_ms = 0;
    do {
        wait_for_input(host, min_u64(next_ms, until_ms));
        next_ms = turn(host);
    } while (router_is_busy(host) && host->now.steady_ms < until_ms);
}

/* Takes no more input, and commits and answers what has been taken. The rest is repeated to the next host.
 * A change of standing is seen through however long it takes. */
static void drain(struct host *host)
{
    uint64_t until_ms = host_now(host).steady_ms + DRAIN_MS;
    connections_stop_input(host);
    publishing_flush_all(host);
    network_pause(host, true);
    for (;;) {
        if (core_is_settling(host->core))
            until_ms = host->now.steady_ms + DRAIN_MS;
        uint64_t next_ms = turn(host);
        bool idle = overlay_is_empty(core_overlay(host->core)) && next_ms > host->now.steady_ms;
        if (idle || host->now.steady_ms >= until_ms)
            break;
        wait_for_input(host, min_u64(next_ms, until_ms));
    }
    finish_commit(host);
    connections_flush(host);
}

static enum alder_status open_writer(struct host *host, struct alder_error *err)
{
    bool entered = owner_enter_by_path(&host->folder->owner); /* The writer's thread stays the owner. */
    enum alder_status status = writer_open(&host->writer, host->folder, &host->clock, &host->wake, err);
    owner_leave(entered);
    return status;
}

static enum alder_status open_store(struct host *host, struct alder_error *err)
{
    TRY(open_writer(host, err));
    return folder_open_database(&host->database, host->folder, (struct database_options){.mode = DATABASE_READ}, err);
}

static enum alder_status open_core(struct host *host, struct alder_error *err)
{
    struct core_options options = {
        .port = &port,
        .context = host,
        .store = database_store(host->database),
        .random = &host->random,
        .verifier = verifier_pool_verifier(host->verifiers),
        .keyring = &host->identities.keyring,
        .epoch = 1 + randombytes_uniform(UINT32_MAX),
        .arrivals_used = group_furthest_arrival(database_store(host->database)),
        .self = host->network.self,
        .listen = host->network.bound,
        .offline = host->options.offline,
        .lan = host->options.lan && !host->options.offline,
        .transient = !host->options.serve,
        .keep_bytes = host->options.keep_bytes,
        .topic_bytes_max = host->options.topic_quota_bytes,
    };
    return core_open(&host->core, &options, host_now(host), err);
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
    database_close(host->database);
    host->database = NULL;
    close_writer(host);
    TRY(mending_rebuild(host, &cause, err));
    return open_store(host, err);
}

static enum alder_status join_for_extension(void *context, const struct topic_ref *topic, struct alder_error *err)
{
    struct replica *replica;
    return topics_enter(context, topic, &replica, err);
}

static void read_keys_for_extension(void *context)
{
    host_read_keys(context);
}

static void report_for_extension(void *context, const struct cid *topic, const struct alder_error *failure)
{
    notices_add(context, CORE_NOTICE_STORE, topic, failure->message);
    mending_note_failure(context, failure->status);
}

static void start_extension(struct host *host)
{
    struct extension_host lent = {
        .folder = host->folder,
        .core = host->core,
        .committed = database_store(host->database),
        .keyring = &host->identities.keyring,
        .random = &host->random,
        .now = &host->now,
        .fanout_on_write_limit = host_fanout_limit(&host->options),
        .context = host,
        .join = join_for_extension,
        .read_keys = read_keys_for_extension,
        .report = report_for_extension,
    };
    host->options.extension->start(host->extension_state, &lent);
    take_stirred_topics(host);
}

static enum alder_status open_parts(struct host *host, struct alder_error *err)
{
    TRY(folder_clock_load(&host->clock, host->folder, err));
    host->started_ms = host_now(host).steady_ms;
    host->verifiers = verifier_pool_new();
    if (!host->verifiers)
        return error_no_memory(err);
    enum alder_status status = open_store(host, err);
    TRY(status == ALDER_CORRUPT ? reopen_rebuilt(host, err) : status);
    TRY(network_open(host, err));
    host_read_keys(host);
    status = open_core(host, err);
    if (status == ALDER_CORRUPT && (status = reopen_rebuilt(host, err)) == ALDER_OK)
        status = open_core(host, err);
    TRY(status);
    start_extension(host);
    for (size_t i = 0; i < host->options.peers->count; i++)
        TRY(network_add_peer(host, slice_from_text(host->options.peers->items[i]), err));
    TRY(vetting_open(host, err));
    return connections_open(host, err);
}

/* The folder is released before the loop runs out, which can wait for a slow name look-up. */
static void close_parts(struct host *host)
{
    connections_close(host);
    core_close(host->core);
    host->core = NULL;
    host->options.extension->stop(host->extension_state);
    router_free(&host->router);
    network_close(host);
    database_close(host->database);
    writer_close(host->writer);
    close(host->lock_fd);
    verifier_pool_free(host->verifiers);
    identity_cache_free(&host->identities);
    map_free(&host->last_published);
    map_free(&host->vetted);
    map_free(&host->reviewed_rules);
    free(host->stored_topics.items);
    free(host->notices.items);
}

/* False if the host has to end at once, and answer nothing more. */
static bool mend(struct host *host)
{
    struct alder_error cause, *outcome = &host->mending.outcome;
    finish_commit(host);
    if (!mending_inspect(host, &cause))
        return true;
    close_writer(host);
    outcome->status = mending_rebuild(host, &cause, outcome);
    host->mending.has_rebuilt = outcome->status == ALDER_OK;
    if (!host->mending.has_rebuilt && open_writer(host, NULL) == ALDER_OK)
        return true;
    mending_send_notices(host);
    atomic_store(&host->stopping, true);
    return false;
}

static void serve(struct host *host)
{
    for (uint64_t next_ms = turn(host); !atomic_load(&host->stopping); next_ms = turn(host)) {
        if (mending_deadline_ms(host) > host->now.steady_ms)
            wait_for_input(host, next_ms);
        else if (!mend(host))
            return;
    }
    send_last_letters(host);
    drain(host);
}

static void *run(void *argument)
{
    struct host *host = argument;
    enum alder_status status = open_parts(host, &host->start_outcome);
    host->start_outcome.status = status;
    eventfd_write(host->started_fd, 1);
    if (status == ALDER_OK)
        serve(host);
    close_parts(host);
    /* The wake handle stays open for host_stop, and must not keep the loop running. */
    uv_unref((uv_handle_t *)&host->wake);
    uv_close((uv_handle_t *)&host->timer, NULL);
    while (uv_run(&host->loop, UV_RUN_DEFAULT) != 0)
        continue;
    return NULL;
}

static void close_loop(struct host *host)
{
    uv_close((uv_handle_t *)&host->wake, NULL);
    if (!uv_is_closing((uv_handle_t *)&host->timer))
        uv_close((uv_handle_t *)&host->timer, NULL);
    uv_run(&host->loop, UV_RUN_DEFAULT);
    uv_loop_close(&host->loop);
}

static enum alder_status start_loop(struct host *host, struct alder_error *err)
{
    host->started_fd = eventfd(0, EFD_CLOEXEC);
    int code = host->started_fd < 0 ? -errno : uv_loop_init(&host->loop);
    if (code == 0 && (code = uv_async_init(&host->loop, &host->wake, NULL)) != 0)
        uv_loop_close(&host->loop);
    if (code != 0)
        return error_system(err, -code, "cannot start the node's event loop");
    uv_timer_init(&host->loop, &host->timer);
    host->timer.data = host;
    enum alder_status status = thread_start(&host->thread, "alder-loop", run, host, err);
    if (status != ALDER_OK)
        close_loop(host);
    return status;
}

static struct host *host_new(const struct host_options *options, int lock_fd)
{
    struct host *host = calloc(1, sizeof *host);
    if (!host || !(host->extension_state = calloc(1, options->extension->state_size))) {
        free(host);
        return NULL;
    }
    host->folder = host->identities.folder = options->folder;
    host->options = *options;
    host->lock_fd = lock_fd;
    uint8_t seed[RANDOM_SEED_SIZE];
    randombytes_buf(seed, sizeof seed);
    random_init(&host->random, seed);
    sodium_memzero(seed, sizeof seed);
    map_init(&host->last_published, sizeof(struct cid), sizeof(uint64_t), &host->random);
    map_init(&host->vetted, sizeof(struct cid), 0, &host->random);
    map_init(&host->reviewed_rules, sizeof(struct cid), sizeof(struct cid), &host->random);
    router_init(&host->router, &host->random);
    return host;
}

static void host_free(struct host *host)
{
    if (!host)
        return;
    if (host->started_fd >= 0)
        close(host->started_fd);
    free(host->extension_state);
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

enum alder_status host_start_outcome(const struct host *host, struct alder_error *err)
{
    eventfd_t one;
    eventfd_read(host->started_fd, &one); /* Orders the loop thread's writes before our reads. */
    if (host->start_outcome.status == ALDER_OK)
        return ALDER_OK;
    return error_set(err, host->start_outcome.status, "%s", host->start_outcome.message);
}

bool host_is_running(const struct host *host)
{
    return !atomic_load(&host->stopping);
}

const char *host_address_to_resume(const struct host *host)
{
    return host->mending.has_rebuilt && !host->options.offline ? host->network.bound_text : NULL;
}

void host_stop(struct host *host)
{
    if (!host)
        return;
    atomic_store(&host->stopping, true);
    uv_async_send(&host->wake);
    pthread_join(host->thread, NULL);
    close_loop(host);
    host_free(host);
}
