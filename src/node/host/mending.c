#include "node/host/mending.h"

#include "core/core.h"
#include "node/host/notices.h"
#include "node/host/state.h"
#include "node/repair/inspection.h"
#include "node/repair/rebuild.h"
#include "node/verifier_pool.h"

enum { PAUSE_MIN_MS = 200, PAUSE_AFTER_FAILURE_MS = 60 * 1000, PAUSE_FACTOR = 10 };

void mending_note_failure(struct host *host, enum alder_status status)
{
    host->mending.suspected |= status == ALDER_CORRUPT;
}

uint64_t mending_deadline_ms(const struct host *host)
{
    return host->mending.suspected && !atomic_load(&host->stopping) ? host->mending.not_before_ms : MOMENT_NEVER;
}

static enum alder_status check_not_stopping(void *context, struct alder_error *err)
{
    const struct host *host = context;
    return atomic_load(&host->stopping) ? error_set(err, ALDER_INTERRUPTED, "the node is stopping") : ALDER_OK;
}

static void rest(struct host *host, uint64_t pause_ms)
{
    host->mending.suspected = false;
    host->mending.not_before_ms = host_now(host).steady_ms + pause_ms;
}

bool mending_inspect(struct host *host, struct alder_error *cause)
{
    uint64_t started_ms = host_now(host).steady_ms;
    struct alder_error *outcome = &host->mending.outcome;
    struct inspection inspection = {.database = host->database,
                                    .verifier = verifier_pool_verifier(host->verifiers),
                                    .depth = host->mending.thorough ? VERIFY_EVERYTHING : VERIFY_HASHES,
                                    .may_go_on = check_not_stopping,
                                    .context = host};
    enum alder_status status = inspection_check_all(&inspection, outcome);
    *cause = inspection.needs_rebuild;
    bool needs_rebuild = status == ALDER_OK && cause->status != ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && !needs_rebuild && i < inspection.damaged.count; i++) {
        const struct damaged_seal *seal = &inspection.damaged.items[i];
        status = end_is_ok(core_repair(host->core, &seal->topic, &seal->key, false, host->now, outcome));
    }
    inspection_free(&inspection);
    outcome->status = status;
    host->mending.has_answer = true;
    host->mending.thorough = false;
    rest(host, PAUSE_MIN_MS + PAUSE_FACTOR * (host_now(host).steady_ms - started_ms));
    return needs_rebuild;
}

enum alder_status mending_rebuild(struct host *host, const struct alder_error *cause, struct alder_error *err)
{
    struct text_list notes = {0};
    notices_add(host, CORE_NOTICE_STORE, NULL, cause->message);
    enum alder_status status =
        rebuild_folder(&notes, host->folder, verifier_pool_verifier(host->verifiers), host_now(host), err);
    for (size_t i = 0; i < notes.count; i++)
        notices_add(host, CORE_NOTICE_STORE, NULL, notes.items[i]);
    text_list_free(&notes);
    if (status != ALDER_OK) {
        notices_add(host, CORE_NOTICE_STORE, NULL, err->message);
        rest(host, PAUSE_AFTER_FAILURE_MS);
    }
    return status;
}

void mending_send_notices(struct host *host)
{
    notices_send(host);
    for (size_t i = 0; i < host->connections.all.count; i++)
        if (host->connections.all.items[i]->hears_notices)
            stream_flush(&host->connections.all.items[i]->stream, NULL);
}

/* The call stalls until the inspection is over. */
static enum alder_status inspect_for(struct connection *connection, bool insists, struct alder_error *err)
{
    struct mending *mending = &connection->host->mending;
    bool failed_lately =
        mending->outcome.status != ALDER_OK && connection->host->now.steady_ms < mending->not_before_ms;
    if (!(connection->stalled && mending->has_answer) && (insists || !failed_lately)) {
        mending->suspected = true;
        mending->has_answer = false;
        mending->thorough |= insists;
        mending->not_before_ms = insists ? 0 : mending->not_before_ms;
        return ALDER_END;
    }
    if (mending->outcome.status != ALDER_OK)
        return error_set(err, mending->outcome.status, "%s", mending->outcome.message);
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

enum alder_status mending_repair(struct connection *connection, const struct control_message *message,
                                 struct alder_error *err)
{
    struct host *host = connection->host;
    if (message->bytes.len != SEAL_KEY_SIZE || connection->stalled)
        return inspect_for(connection, message->insists && message->bytes.len == 0, err);
    struct seal_key key = seal_key_from_bytes(message->bytes.data);
    enum alder_status status = core_repair(host->core, &message->topic, &key, message->insists, host->now, err);
    if (status == ALDER_END || status == ALDER_CORRUPT)
        return inspect_for(connection, false, err);
    connection_answer_when_durable(connection);
    return status;
}
