#include "node/host/mending.h"

#include "node/repair/inspection.h"
#include "node/repair/rebuild.h"
#include "node/verifier_pool.h"
#include "store/database.h"

enum { PAUSE_MIN_MS = 200, PAUSE_AFTER_FAILURE_MS = 60 * 1000, PAUSE_FACTOR = 10 };

uint64_t mending_deadline_ms(const struct mending *mending)
{
    return mending->engine->suspects_damage && !atomic_load(&mending->engine->stopping) ? mending->not_before_ms
                                                                                        : MOMENT_NEVER;
}

static enum alder_status check_not_stopping(void *context, struct alder_error *err)
{
    const struct engine *engine = context;
    return atomic_load(&engine->stopping) ? error_set(err, ALDER_INTERRUPTED, "the node is stopping") : ALDER_OK;
}

static void rest(struct mending *mending, uint64_t pause_ms)
{
    mending->engine->suspects_damage = false;
    mending->not_before_ms = engine_now(mending->engine).steady_ms + pause_ms;
}

/* The host's own connection remembers pages, the header and the schema as they were before any damage, so a new one
 * does the looking if it can be had. */
static enum alder_status check_file(struct engine *engine, struct inspection *inspection, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *fresh = NULL;
    struct alder_error cause;
    database_forget_pages(engine->database);
    enum alder_status status =
        folder_open_database(&fresh, engine->folder, (struct database_options){.mode = DATABASE_READ}, &cause);
    if (status == ALDER_CORRUPT)
        return inspection_note_outcome(inspection, status, &cause, err);
    inspection->database = fresh ? fresh : engine->database;
    return inspection_check_all(inspection, err);
}

/* True if only a rebuild will do; then *cause says why. */
static bool inspect(struct mending *mending, struct alder_error *cause)
{
    uint64_t started_ms = engine_now(mending->engine).steady_ms;
    struct alder_error *outcome = &mending->outcome;
    struct inspection inspection = {.verifier = verifier_pool_verifier(mending->engine->verifiers),
                                    .depth = mending->thorough ? VERIFY_EVERYTHING : VERIFY_HASHES,
                                    .may_go_on = check_not_stopping,
                                    .context = mending->engine};
    enum alder_status status = check_file(mending->engine, &inspection, outcome);
    *cause = inspection.needs_rebuild;
    bool needs_rebuild = status == ALDER_OK && cause->status != ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && !needs_rebuild && i < inspection.damaged.count; i++) {
        const struct damaged_seal *seal = &inspection.damaged.items[i];
        status = end_is_ok(
            core_repair(mending->engine->core, &seal->topic, &seal->key, false, mending->engine->now, outcome));
    }
    inspection_free(&inspection);
    outcome->status = status;
    mending->has_answer = true;
    mending->thorough = false;
    rest(mending, PAUSE_MIN_MS + PAUSE_FACTOR * (engine_now(mending->engine).steady_ms - started_ms));
    return needs_rebuild;
}

static enum alder_status rebuild(struct mending *mending, const struct alder_error *cause, struct alder_error *err)
{
    struct text_list notes = {0};
    writer_close(&mending->engine->writer);
    engine_notice(mending->engine, CORE_NOTICE_STORE, NULL, cause->message);
    enum alder_status status =
        rebuild_folder(&notes, mending->engine->folder, verifier_pool_verifier(mending->engine->verifiers),
                       engine_now(mending->engine), err);
    for (size_t i = 0; i < notes.count; i++)
        engine_notice(mending->engine, CORE_NOTICE_STORE, NULL, notes.items[i]);
    text_list_free(&notes);
    if (status != ALDER_OK) {
        engine_notice(mending->engine, CORE_NOTICE_STORE, NULL, err->message);
        rest(mending, PAUSE_AFTER_FAILURE_MS);
    }
    return status;
}

bool mending_run(struct mending *mending)
{
    struct alder_error cause;
    if (!inspect(mending, &cause))
        return true;
    mending->outcome.status = rebuild(mending, &cause, &mending->outcome);
    mending->has_rebuilt = mending->outcome.status == ALDER_OK;
    return !mending->has_rebuilt && engine_open_writer(mending->engine, NULL) == ALDER_OK;
}

enum alder_status mending_reopen(struct mending *mending, struct alder_error *err)
{
    struct alder_error cause = *err;
    database_close(mending->engine->database);
    mending->engine->database = NULL;
    TRY(rebuild(mending, &cause, err));
    return engine_open_store(mending->engine, err);
}

/* The call stalls until the inspection is over. */
static enum alder_status inspect_for(struct mending *mending, struct caller *caller, bool insists,
                                     struct alder_error *err)
{
    bool failed_lately = mending->outcome.status != ALDER_OK && mending->engine->now.steady_ms < mending->not_before_ms;
    if (!(caller->stalled && mending->has_answer) && (insists || !failed_lately)) {
        mending->engine->suspects_damage = true;
        mending->has_answer = false;
        mending->thorough |= insists;
        mending->not_before_ms = insists ? 0 : mending->not_before_ms;
        return ALDER_END;
    }
    *err = mending->outcome;
    return err->status;
}

enum alder_status mending_repair(struct mending *mending, struct caller *caller, const struct control_message *message,
                                 struct alder_error *err)
{
    if (message->bytes.len != SEAL_KEY_SIZE || caller->stalled)
        return inspect_for(mending, caller, message->insists && message->bytes.len == 0, err);
    struct seal_key key = seal_key_from_bytes(message->bytes.data);
    enum alder_status status =
        core_repair(mending->engine->core, &message->topic, &key, message->insists, mending->engine->now, err);
    return status == ALDER_END || status == ALDER_CORRUPT ? inspect_for(mending, caller, false, err) : status;
}
