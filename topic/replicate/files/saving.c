#include "topic/replicate/files/saving.h"

#include "topic/history/write/files.h"

/* About so much has to be fetched again after a power cut. */
enum { UNSYNCED_BLOCKS = 512, UNSYNCED_MS = 1000 };

void saving_note_gain(struct saving *saving, uint64_t now_ms)
{
    if (saving->unsynced++ == 0)
        saving->due_ms = now_ms + UNSYNCED_MS;
}

bool saving_is_busy(const struct saving *saving)
{
    return saving->phase == SAVING_SYNCING || saving->phase == SAVING_COUNTED;
}

void saving_start(struct saving *saving, struct parts *parts, const struct file_ref *file, bool is_ending)
{
    if (saving->phase != SAVING_IDLE)
        return;
    bool is_due = is_ending || saving->unsynced >= UNSYNCED_BLOCKS ||
                  (saving->unsynced > 0 && env_due(parts->env, saving->due_ms));
    if (!is_due || !parts_may_try_disk(parts))
        return;
    saving->tag = parts_start_job(parts, BLOCK_SYNC, file, file_root_block(file->size), (struct slice){0});
    if (saving->tag == 0)
        return;
    saving->phase = SAVING_SYNCING;
    saving->is_last = is_ending;
    saving->unsynced = 0;
}

bool saving_on_sync(struct saving *saving, const struct block_job *job, const struct block_outcome *outcome)
{
    if (saving->phase != SAVING_SYNCING || saving->tag != job->tag)
        return false;
    saving->phase = outcome->cause == NULL ? SAVING_COUNTED : SAVING_IDLE;
    saving->held_bytes = outcome->held_bytes;
    saving->whole = outcome->whole;
    return true;
}

bool saving_tick(struct saving *saving, struct env *env, const struct file_id *file)
{
    if (saving->phase == SAVING_COUNTED && env_may_write(env)) {
        struct alder_error err;
        enum alder_status status =
            history_note_file_held(env->history, file, saving->held_bytes, saving->whole, env->now.steady_ms, &err);
        env_wrote(env);
        saving->batch = env->written_batch;
        if (env_check(env, end_is_ok(status), &err))
            saving->phase = saving->is_last ? SAVING_NOTED : SAVING_IDLE;
    }
    return saving->phase == SAVING_NOTED && env_is_durable(env, saving->batch);
}

void saving_commit_failed(struct saving *saving)
{
    if (saving->phase == SAVING_NOTED)
        saving->phase = SAVING_COUNTED;
}
