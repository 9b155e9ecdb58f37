#include "node/host/files/open_files.h"

#include <stdlib.h>

enum {
    AWAKE_MAX = 4,
    /* A count reads every segment, so one of a larger file is made only when it may be whole. */
    COUNTED_SEGMENTS_MAX = 16,
};

static struct open_file *find(struct open_files *files, const struct file_id *id)
{
    for (struct open_file *file = files->all; file < files->all + OPEN_FILES_MAX; file++)
        if (file->blocks && file_id_equal(&file->id, id))
            return file;
    return NULL;
}

static void forget(struct open_file *file)
{
    if (!file)
        return;
    blocks_close(file->blocks);
    *file = (struct open_file){0};
}

/* If the sync fails, the blocks are not held, which the next count shows. */
static void sync_and_forget(struct open_file *file)
{
    if (file->blocks)
        blocks_sync(file->blocks, NULL);
    forget(file);
}

/* The one that was used longest ago, of those with nothing to sync if there are any. */
static struct open_file *free_slot(struct open_files *files)
{
    struct open_file *best = NULL;
    bool best_is_synced = false;
    for (struct open_file *file = files->all; file < files->all + OPEN_FILES_MAX; file++) {
        bool is_synced = !file->blocks || blocks_unsynced(file->blocks)->count == 0;
        if (!best || (is_synced == best_is_synced ? file->used < best->used : is_synced)) {
            best = file;
            best_is_synced = is_synced;
        }
    }
    sync_and_forget(best);
    return best;
}

static void rest(struct open_file *file)
{
    if (file->is_awake)
        blocks_rest(file->blocks);
    file->is_awake = false;
}

static void wake(struct open_files *files, struct open_file *woken)
{
    struct open_file *oldest = NULL;
    size_t awake = 0;
    for (struct open_file *file = files->all; file < files->all + OPEN_FILES_MAX; file++) {
        awake += file->is_awake;
        if (file->is_awake && (!oldest || file->used < oldest->used))
            oldest = file;
    }
    if (oldest && awake >= AWAKE_MAX)
        rest(oldest);
    woken->is_awake = true;
}

static enum alder_status use(struct open_files *files, const struct file_ref *ref, struct open_file **out,
                             struct alder_error *err)
{
    struct open_file *file = find(files, &ref->id);
    if (!file) {
        file = free_slot(files);
        TRY(blocks_open(&file->blocks, files->folder, ref, err));
        file->id = ref->id;
        file->opening = ++files->uses;
    }
    if (!file->is_awake)
        wake(files, file);
    file->used = ++files->uses;
    *out = file;
    return ALDER_OK;
}

void open_files_rest(struct open_files *files)
{
    for (size_t i = 0; i < OPEN_FILES_MAX; i++)
        rest(&files->all[i]);
}

void open_files_close(struct open_files *files)
{
    for (size_t i = 0; i < OPEN_FILES_MAX; i++)
        sync_and_forget(&files->all[i]);
}

static bool is_lack(enum alder_status status)
{
    return status == ALDER_NOT_FOUND || status == ALDER_CORRUPT;
}

static enum alder_status survey(struct open_file *file, struct disk_task *task)
{
    struct leaf_set leaves;
    blocks_rest(file->blocks); /* Another process may have found damage in an inner block that is whole in memory. */
    enum alder_status status = blocks_held(file->blocks, task->job.block.index, &leaves, &task->error);
    if (status != ALDER_OK && !is_lack(status))
        return status;
    uint32_t lowest = status == ALDER_OK ? 1 : blocks_lacking(file->blocks).level + 1;
    for (uint32_t level = lowest; level <= file_root_block(task->job.file.size).level; level++)
        slots_set(&task->outcome.held, slot_of_block((struct file_block){level, 0}), true);
    for (uint32_t i = 0; i < FILE_FANOUT; i++) {
        struct file_block leaf = {0, task->job.block.index * FILE_FANOUT + i};
        if (leaf_set_has(&leaves, i) || (status == ALDER_OK && marks_have(blocks_unsynced(file->blocks), leaf)))
            slots_set(&task->outcome.held, i, true);
    }
    file->is_counted &= status != ALDER_CORRUPT;
    return ALDER_OK;
}

static enum alder_status put(struct open_file *file, struct disk_task *task)
{
    struct file_block block = task->job.block;
    enum alder_status status = blocks_put(file->blocks, block, buffer_view(&task->bytes), &task->error);
    if (status == ALDER_OK && block.level == 0)
        file->written_bytes += file_block_span(task->job.file.size, block);
    return status;
}

/* The marks stay with the handle until they are settled, so that a survey in between sees their blocks. */
static enum alder_status begin_sync(struct open_file *file, struct disk_task *task)
{
    if (!(task->marks = malloc(sizeof *task->marks)))
        return error_no_memory(&task->error);
    *task->marks = *blocks_unsynced(file->blocks);
    task->opening = file->opening;
    uint64_t size = task->job.file.size;
    task->outcome.held_bytes = file->held_bytes + file->written_bytes;
    task->is_counted = file->is_counted && file->written_bytes > 0 && task->outcome.held_bytes < size &&
                       file_level_width(size, 1) > COUNTED_SEGMENTS_MAX;
    file->written_bytes = 0;
    return ALDER_OK;
}

static void end_sync(struct open_file *file, const struct disk_task *task)
{
    if (!file || file->opening != task->opening)
        return;
    if (task->outcome.cause) {
        forget(file); /* The disk may have dropped anything that was written. */
        return;
    }
    marks_subtract(blocks_unsynced(file->blocks), task->marks);
    file->held_bytes = task->outcome.held_bytes;
    file->is_counted = true;
}

static enum alder_status run_job(struct open_files *files, struct disk_task *task)
{
    struct open_file *file;
    TRY(use(files, &task->job.file, &file, &task->error));
    enum block_job_kind kind = task->job.kind;
    enum alder_status status = kind == BLOCK_SURVEY  ? survey(file, task)
                               : kind == BLOCK_WRITE ? put(file, task)
                               : kind == BLOCK_SYNC
                                   ? begin_sync(file, task)
                                   : blocks_read(file->blocks, task->job.block, &task->bytes, &task->error);
    if (kind == BLOCK_READ)
        task->outcome.bytes = buffer_view(&task->bytes);
    file->is_counted &= !is_lack(status);
    return status;
}

static void note_outcome(struct disk_task *task, enum alder_status status)
{
    task->error.status = status;
    task->outcome.cause = status == ALDER_OK ? NULL : &task->error;
}

bool open_files_run(struct open_files *files, struct disk_task *task)
{
    if (task->forgets) {
        forget(find(files, &task->job.file.id));
        return true;
    }
    if (task->has_waited) {
        end_sync(find(files, &task->job.file.id), task);
        return true;
    }
    note_outcome(task, run_job(files, task));
    return task->job.kind != BLOCK_SYNC || task->outcome.cause;
}

static enum alder_status sync_and_count(const struct folder *folder, struct disk_task *task)
{
    TRY(marks_settle(task->marks, folder, &task->job.file.id, &task->error));
    if (task->is_counted)
        return ALDER_OK;
    SCOPED(scope_close_blocks) struct blocks *blocks = NULL;
    struct blocks_total total;
    TRY(blocks_open(&blocks, folder, &task->job.file, &task->error));
    TRY(blocks_count(blocks, &total, &task->error));
    task->outcome.held_bytes = total.bytes;
    task->outcome.whole = total.whole;
    return ALDER_OK;
}

void open_files_wait(const struct folder *folder, struct disk_task *task)
{
    note_outcome(task, sync_and_count(folder, task));
    task->has_waited = true;
}
