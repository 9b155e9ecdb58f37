#include "node/host/ports.h"

#include "node/host/shifts.h"

#include <sodium.h>

#include "alder.h"
#include "node/folder/groups.h"
#include "node/verifier_pool.h"
#include "platform/process.h"
#include "store/database.h"
#include "topic/history/tables/outdated.h"

static struct parts *parts_of(void *context)
{
    return context;
}

static void on_commit(void *context, const struct store_batch *batch)
{
    struct parts *parts = context;
    parts->engine->is_committing = true;
    writer_commit(parts->engine->writer, batch, core_batch_ends_purge(parts->engine->core));
}

static void on_writes_lost(void *context, const struct alder_error *cause)
{
    struct parts *parts = context;
    map_free(&parts->review.reviewed);
    engine_note_failure(parts->engine, cause->status);
    parts->topics_changed = true;
    callers_commit_failed(&parts->engine->callers, cause);
}

static void on_topics_changed(void *context)
{
    parts_of(context)->topics_changed = true;
}

static void on_stored(void *context, const struct cid *topic)
{
    struct parts *parts = context;
    feeds_stored(&parts->feeds, topic);
    (void)ARRAY_APPEND(&parts->review.stored, *topic, NULL); /* Failing that, the topic's next commit will do. */
    parts->engine->extension->topic_changed(parts->engine->extension_state, topic);
}

static void on_progress(void *context, const struct cid *topic)
{
    struct parts *parts = context;
    parts->engine->callers.stalls_may_end = true;
    feeds_progress(&parts->feeds, topic);
    parts->engine->extension->topic_changed(parts->engine->extension_state, topic);
}

static void on_result(void *context, const struct cid *topic, const struct replica_result *result)
{
    struct parts *parts = context;
    parts->engine->callers.stalls_may_end = true;
    struct alder_error outdated;
    /* Such a topic is closed under its publishes, which is not the cause that their callers need to hear. */
    struct replica_result explained = {.kind = REPLICA_FAILED, .ticket = result->ticket, .cause = &outdated};
    if (result->kind == REPLICA_FAILED && result->cause->status == ALDER_INTERRUPTED &&
        outdated_check_topic(overlay_view(core_overlay(parts->engine->core)), topic, &outdated) == ALDER_UNSUPPORTED)
        result = &explained;
    if (result->kind == REPLICA_FAILED)
        engine_note_failure(parts->engine, result->cause->status);
    if (result->ticket >> SEQUENCE_BITS == 0)
        parts->engine->extension->publish_ended(parts->engine->extension_state, result);
    else
        publishers_result(&parts->publishers, topic, result);
}

static void on_notice(void *context, enum core_notice kind, const struct cid *topic, const char *text)
{
    engine_notice(parts_of(context)->engine, kind, topic, text);
}

static void *on_dial(void *context, const char *name, const struct address *address)
{
    return network_dial(&parts_of(context)->network, name, address);
}

static void *on_punch_open(void *context, void *via, const struct punch_terms *terms, struct punch_place *place)
{
    return network_punch_open(&parts_of(context)->network, via, terms, place);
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
    vetting_ask(&parts_of(context)->topics.vetting, topic, id, request);
}

static void on_providers(void *context, const char *service)
{
    router_providers(&parts_of(context)->router, service);
}

static bool on_service_message(void *context, const struct core_letter *letter)
{
    return router_message(&parts_of(context)->router, letter);
}

static void on_service_sent(void *context, uint64_t ticket, const struct alder_error *cause)
{
    router_sent(&parts_of(context)->router, ticket, cause);
}

static bool on_block_job(void *context, const struct block_job *job, struct slice bytes)
{
    return disk_submit(parts_of(context)->engine->disk, job, bytes, NULL) == ALDER_OK;
}

static void on_file_progress(void *context, const struct cid *topic, uint64_t ticket,
                             const struct file_progress *progress)
{
    (void)topic;
    wants_progress(&parts_of(context)->wants, ticket, progress);
}

static void on_worker_news(void *context, const struct cid *topic, uint64_t ticket, const struct worker_news *news)
{
    (void)topic;
    shifts_tell(parts_of(context)->engine, ticket, news);
}

static const struct core_port port = {
    .dial = on_dial,
    .close = network_close_link,
    .send = network_send,
    .has_room = network_has_room,
    .pause = on_pause,
    .commit = on_commit,
    .punch_open = on_punch_open,
    .punch_dial = network_punch_dial,
    .result = on_result,
    .block_job = on_block_job,
    .file_progress = on_file_progress,
    .worker_news = on_worker_news,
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

_Static_assert(ALDER_RELAY_UNLIMITED == CORE_RELAY_UNLIMITED, "a rate is passed on as it is");

/* A serving node may be a hub. Its links stay within the descriptors that the gateways' clients leave, so that when it
 * is full it lets its idlest link go, and need not turn callers away. */
static size_t callers_extra(const struct host_options *options)
{
    enum { EXTRA_MAX = 2048 - 256, SPARED = 128 };
    uint64_t share = min_u64(process_files_max() / 4, EXTRA_MAX + SPARED);
    return options->serve && share > SPARED ? share - SPARED : 0;
}

enum alder_status ports_open_core(struct parts *parts, struct alder_error *err)
{
    struct core_options options = {
        .port = &port,
        .context = parts,
        .store = database_store(parts->engine->database),
        .random = &parts->engine->random,
        .verifier = verifier_pool_verifier(parts->engine->verifiers),
        .keyring = &parts->engine->identities.keyring,
        .keeper = parts->engine->options.keep_bytes > 0 ? &parts->network.keeper : NULL,
        .closed = parts->network.is_closed,
        .epoch = 1 + randombytes_uniform(UINT32_MAX),
        .arrivals_used = group_furthest_arrival(database_store(parts->engine->database)),
        .keys = &parts->network.keys,
        .self = parts->network.self,
        .listen = parts->network.bound,
        .offline = parts->engine->options.offline,
        .lan = parts->engine->options.lan && !parts->engine->options.offline,
        .transient = !parts->engine->options.serve,
        .keep_bytes = parts->engine->options.keep_bytes,
        .relay_off = parts->engine->options.relay_rate == ALDER_RELAY_OFF,
        .relay_rate = parts->engine->options.relay_rate,
        .callers_extra = callers_extra(&parts->engine->options),
        .keep_for = parts->engine->options.keep_for,
        .keep_for_count = parts->engine->options.keep_for_count,
        .topic_bytes_max = parts->engine->options.topic_quota_bytes,
    };
    return core_open(&parts->engine->core, &options, engine_now(parts->engine), err);
}

static enum alder_status join_for_extension(void *context, const struct topic_ref *topic, struct alder_error *err)
{
    struct replica *replica;
    return joined_enter(&parts_of(context)->topics, topic, &replica, err);
}

static void read_keys_for_extension(void *context)
{
    engine_read_keys(parts_of(context)->engine);
}

static void report_for_extension(void *context, const struct cid *topic, const struct alder_error *failure)
{
    engine_report(parts_of(context)->engine, topic, failure);
}

void ports_start_extension(struct parts *parts)
{
    struct extension_host lent = {
        .folder = parts->engine->folder,
        .core = parts->engine->core,
        .committed = database_store(parts->engine->database),
        .keyring = &parts->engine->identities.keyring,
        .random = &parts->engine->random,
        .now = &parts->engine->now,
        .fanout_on_write_limit = host_fanout_limit(&parts->engine->options),
        .context = parts,
        .join = join_for_extension,
        .read_keys = read_keys_for_extension,
        .report = report_for_extension,
    };
    parts->engine->extension->start(parts->engine->extension_state, &lent);
    ports_take_stirred_topics(parts);
}

void ports_take_stirred_topics(struct parts *parts)
{
    for (struct cid id; core_take_stirred_topic(parts->engine->core, &id);) {
        vetting_apply(&parts->topics.vetting, &id);
        feeds_topic_stirred(&parts->feeds, &id);
        parts->engine->extension->topic_stirred(parts->engine->extension_state, &id);
    }
}
