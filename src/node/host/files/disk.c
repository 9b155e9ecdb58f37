#include "node/host/files/disk.h"

#include <stdlib.h>

#include "node/host/files/open_files.h"
#include "platform/thread.h"
#include "platform/wait.h"

/* After so long without a job, the descriptors are given up. */
enum { REST_AFTER_MS = 1000, RESTING_MS = 60 * 60 * 1000 };

struct worker {
    pthread_t thread;
    bool has_started;
    atomic_uint woken;
    struct disk_tasks tasks;
};

struct disk {
    const struct folder *folder;
    uv_async_t *wake;
    struct open_files files; /* The quick worker's own. */

    pthread_mutex_t mutex; /* Over the queues and what follows them. */
    struct worker quick, slow;
    struct disk_tasks ended;
    size_t unended;
    bool is_closing;
};

static void wake(struct worker *worker)
{
    if (!atomic_exchange(&worker->woken, 1))
        word_wake(&worker->woken);
}

static void hand_to(struct disk *disk, struct worker *worker, struct disk_task *task, bool is_new)
{
    pthread_mutex_lock(&disk->mutex);
    STAILQ_INSERT_TAIL(&worker->tasks, task, in_queue);
    disk->unended += is_new;
    pthread_mutex_unlock(&disk->mutex);
    wake(worker);
}

static void end(struct disk *disk, struct disk_task *task)
{
    pthread_mutex_lock(&disk->mutex);
    STAILQ_INSERT_TAIL(&disk->ended, task, in_queue);
    disk->unended--;
    pthread_mutex_unlock(&disk->mutex);
    uv_async_send(disk->wake);
}

/* NULL if it has none. */
static struct disk_task *take(struct disk *disk, struct worker *worker, bool *is_over)
{
    SCOPED_LOCK(&disk->mutex);
    struct disk_task *task = STAILQ_FIRST(&worker->tasks);
    if (task)
        STAILQ_REMOVE_HEAD(&worker->tasks, in_queue);
    else
        worker->woken = 0;
    *is_over = disk->is_closing && disk->unended == 0;
    return task;
}

static void *run_quick(void *argument)
{
    struct disk *disk = argument;
    for (bool is_over = false, is_resting = true; !is_over;) {
        struct disk_task *task = take(disk, &disk->quick, &is_over);
        is_resting &= !task;
        if (task && open_files_run(&disk->files, task)) {
            end(disk, task);
        } else if (task) {
            hand_to(disk, &disk->slow, task, false);
        } else if (!is_over) {
            word_sleep(&disk->quick.woken, is_resting ? RESTING_MS : REST_AFTER_MS);
            is_resting = !disk->quick.woken;
            if (is_resting)
                open_files_rest(&disk->files);
        }
    }
    open_files_close(&disk->files);
    return NULL;
}

static void *run_slow(void *argument)
{
    struct disk *disk = argument;
    for (bool is_over = false; !is_over;) {
        struct disk_task *task = take(disk, &disk->slow, &is_over);
        if (task) {
            open_files_wait(disk->folder, task);
            hand_to(disk, &disk->quick, task, false);
        } else if (!is_over) {
            word_sleep(&disk->slow.woken, RESTING_MS);
        }
    }
    return NULL;
}

enum alder_status disk_open(struct disk **out, const struct folder *folder, uv_async_t *done, struct alder_error *err)
{
    struct disk *disk = calloc(1, sizeof *disk);
    if (!disk)
        return error_no_memory(err);
    disk->folder = disk->files.folder = folder;
    disk->wake = done;
    pthread_mutex_init(&disk->mutex, NULL);
    STAILQ_INIT(&disk->quick.tasks);
    STAILQ_INIT(&disk->slow.tasks);
    STAILQ_INIT(&disk->ended);
    *out = disk;
    return ALDER_OK;
}

static void task_free(struct disk_task *task)
{
    buffer_free(&task->bytes);
    free(task->marks);
    free(task);
}

static void join(struct worker *worker)
{
    wake(worker);
    if (worker->has_started)
        pthread_join(worker->thread, NULL);
}

void disk_close(struct disk *disk)
{
    if (!disk)
        return;
    pthread_mutex_lock(&disk->mutex);
    disk->is_closing = true;
    pthread_mutex_unlock(&disk->mutex);
    join(&disk->quick); /* Every task ends there, so the other then has none. */
    join(&disk->slow);
    for (struct disk_task *task = STAILQ_FIRST(&disk->ended), *next; task; task = next) {
        next = STAILQ_NEXT(task, in_queue);
        task_free(task);
    }
    pthread_mutex_destroy(&disk->mutex);
    free(disk);
}

static enum alder_status start(struct disk *disk, struct worker *worker, const char *name, void *(*run)(void *),
                               struct alder_error *err)
{
    if (!worker->has_started)
        TRY(thread_start(&worker->thread, name, run, disk, err));
    worker->has_started = true;
    return ALDER_OK;
}

static enum alder_status add(struct disk *disk, const struct disk_task *model, struct slice bytes,
                             struct alder_error *err)
{
    TRY(start(disk, &disk->quick, "alder-blocks", run_quick, err));
    TRY(start(disk, &disk->slow, "alder-sync", run_slow, err));
    struct disk_task *task = malloc(sizeof *task);
    if (!task)
        return error_no_memory(err);
    *task = *model;
    buffer_append(&task->bytes, bytes.data, bytes.len);
    if (task->bytes.failed) {
        task_free(task);
        return error_no_memory(err);
    }
    hand_to(disk, &disk->quick, task, true);
    return ALDER_OK;
}

enum alder_status disk_submit(struct disk *disk, const struct block_job *job, struct slice bytes,
                              struct alder_error *err)
{
    return add(disk, &(struct disk_task){.job = *job}, bytes, err);
}

/* If memory is short, the descriptors go when the disk next rests. */
void disk_forget(struct disk *disk, const struct file_id *id)
{
    if (disk->quick.has_started)
        add(disk, &(struct disk_task){.job.file.id = *id, .forgets = true}, (struct slice){0}, NULL);
}

void disk_deliver(struct disk *disk,
                  void (*done)(void *context, const struct block_job *job, const struct block_outcome *outcome),
                  void *context)
{
    if (!disk->quick.has_started)
        return;
    pthread_mutex_lock(&disk->mutex);
    struct disk_task *task = STAILQ_FIRST(&disk->ended);
    STAILQ_INIT(&disk->ended);
    pthread_mutex_unlock(&disk->mutex);
    for (struct disk_task *next; task; task = next) {
        next = STAILQ_NEXT(task, in_queue);
        if (!task->forgets)
            done(context, &task->job, &task->outcome);
        task_free(task);
    }
}
