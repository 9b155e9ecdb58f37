#include "node/host/file_upkeep.h"

#include "node/files/blocks.h"
#include "node/files/shelf.h"
#include "platform/thread.h"
#include "topic/history/tables/files.h"

enum {
    RETRY_MS = 10000,
    SWEEP_PAUSE_MS = 60000,
    SWEEP_PAUSE_FACTOR = 200, /* Times as long as a sweep took, if that is more. */
    ORPHAN_AGE_US = 30 * 1000 * 1000,
};

static void *run(void *argument)
{
    struct file_upkeep *upkeep = argument;
    const struct folder *folder = upkeep->engine->folder;
    upkeep->outcome.status = upkeep->job == FILE_JOB_REMOVE
                                 ? shelf_remove(folder, upkeep->doomed.ids, upkeep->doomed.count, &upkeep->outcome)
                                 : orphans_sweep(folder, upkeep->sweeps_before_us, &upkeep->hurries, &upkeep->outcome);
    upkeep->is_done = true;
    uv_async_send(&upkeep->engine->wake);
    return NULL;
}

/* Warns once, until a removal has succeeded. */
static void fail(struct file_upkeep *upkeep, struct alder_error *cause)
{
    upkeep->retry_ms = upkeep->engine->now.steady_ms + RETRY_MS;
    error_wrap(cause, cause->status, "a file that was erased is still in the folder");
    if (!upkeep->has_warned)
        engine_report(upkeep->engine, NULL, cause);
    upkeep->has_warned = true;
}

static void start(struct file_upkeep *upkeep, enum file_job job)
{
    struct alder_error err;
    upkeep->job = job;
    upkeep->began_ms = upkeep->engine->now.steady_ms;
    upkeep->is_done = upkeep->hurries = false;
    if (thread_start(&upkeep->thread, "alder-unlink", run, upkeep, &err) == ALDER_OK)
        return;
    upkeep->job = FILE_JOB_NONE;
    if (job == FILE_JOB_REMOVE)
        fail(upkeep, &err);
}

static void finish(struct file_upkeep *upkeep)
{
    struct engine *engine = upkeep->engine;
    uint64_t now_ms = engine->now.steady_ms;
    pthread_join(upkeep->thread, NULL);
    if (upkeep->job == FILE_JOB_SWEEP) {
        upkeep->sweep_ms = now_ms + max_u64(SWEEP_PAUSE_MS, (now_ms - upkeep->began_ms) * SWEEP_PAUSE_FACTOR);
    } else {
        for (size_t i = 0; i < upkeep->doomed.count; i++)
            disk_forget(engine->disk, &upkeep->doomed.ids[i]);
        doomed_files_strike(&upkeep->doomed, engine->folder, core_overlay(engine->core));
        if (upkeep->outcome.status != ALDER_OK)
            fail(upkeep, &upkeep->outcome);
        else
            upkeep->has_warned = false;
    }
    upkeep->job = FILE_JOB_NONE;
}

static bool lists_any(struct store *store)
{
    return files_next_doomed(store, &(struct file_id){{0}}, NULL) != ALDER_END;
}

static void remove_doomed(struct file_upkeep *upkeep)
{
    struct engine *engine = upkeep->engine;
    struct alder_error err;
    if (doomed_files_gather(&upkeep->doomed, core_overlay(engine->core), &err) != ALDER_OK)
        fail(upkeep, &err);
    else if (upkeep->doomed.count > 0)
        start(upkeep, FILE_JOB_REMOVE);
}

/* No publish from before the host's start can be on its way to it, so the first sweep spares only what is newer. */
static void sweep(struct file_upkeep *upkeep)
{
    struct engine *engine = upkeep->engine;
    uint64_t running_us = (engine->now.steady_ms - engine->started_ms) * 1000;
    upkeep->sweeps_before_us = engine->now.wall_us - min_u64(min_u64(running_us, ORPHAN_AGE_US), engine->now.wall_us);
    upkeep->sweep_ms = engine->now.steady_ms + SWEEP_PAUSE_MS;
    if (folder_has(engine->folder, FOLDER_FILES))
        start(upkeep, FILE_JOB_SWEEP);
}

uint64_t file_upkeep_turn(struct file_upkeep *upkeep)
{
    struct engine *engine = upkeep->engine;
    struct overlay *overlay = core_overlay(engine->core);
    uint64_t now_ms = engine->now.steady_ms;
    if (upkeep->job != FILE_JOB_NONE && upkeep->is_done)
        finish(upkeep);
    bool has_doomed = false;
    if (!upkeep->is_clear || upkeep->doomed_seen != core_files_doomed(engine->core)) {
        upkeep->doomed_seen = core_files_doomed(engine->core);
        has_doomed = lists_any(overlay_view(overlay));
        upkeep->is_clear = !has_doomed && !lists_any(overlay_base(overlay)); /* A failed commit lists them again. */
    }
    bool is_due = has_doomed && upkeep->retry_ms <= now_ms;
    if (upkeep->job == FILE_JOB_NONE && is_due)
        remove_doomed(upkeep);
    if (upkeep->job == FILE_JOB_NONE && upkeep->sweep_ms <= now_ms)
        sweep(upkeep);
    engine->callers.removes_files = has_doomed && upkeep->retry_ms <= now_ms;
    if (upkeep->job != FILE_JOB_NONE)
        return MOMENT_NEVER;
    return min_u64(upkeep->sweep_ms, has_doomed && upkeep->retry_ms > now_ms ? upkeep->retry_ms : MOMENT_NEVER);
}

void file_upkeep_close(struct file_upkeep *upkeep)
{
    upkeep->hurries = true;
    if (upkeep->job != FILE_JOB_NONE)
        pthread_join(upkeep->thread, NULL);
    upkeep->job = FILE_JOB_NONE;
}

enum alder_status file_upkeep_count(struct engine *engine, const struct control_message *message,
                                    struct alder_error *err)
{
    struct history_view view;
    struct file_entry file;
    struct file_id id;
    if (message->bytes.len != FILE_ID_SIZE)
        return error_set(err, ALDER_MALFORMED, "a file's id is %zu bytes", message->bytes.len);
    memcpy(id.bytes, message->bytes.data, FILE_ID_SIZE);
    TRY(history_view_open(&view, overlay_view(core_overlay(engine->core)), &message->topic, err));
    enum alder_status status = files_find(&view, &id, &file, err);
    TRY(status == ALDER_END ? error_set(err, ALDER_NOT_FOUND, "no event of the topic names the file") : status);

    SCOPED(scope_close_blocks) struct blocks *blocks = NULL;
    struct blocks_total total;
    TRY(blocks_open(&blocks, engine->folder, &file.ref, err));
    TRY(blocks_count(blocks, &total, err));
    file.held_bytes = total.bytes;
    file.is_whole = total.whole;
    return core_recount_file(engine->core, &message->topic, &file, message->insists, engine->now, err);
}
