#include "node/host/writer.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "node/thread.h"
#include "store/database.h"

enum { BACK_OFF_MIN_MS = 20, BACK_OFF_MAX_MS = 1000, IDLE_RECORD_MS = 10 * 60 * 1000 };

struct writer {
    const struct folder *folder;
    const struct folder_clock *clock;
    struct database *database;
    uv_async_t *done;
    pthread_t thread;
    int wake_fd;

    /* The thread's own. */
    uint64_t recorded_until_ms;
    uint64_t back_off_ms, retry_at_ms;

    pthread_mutex_t mutex;
    const struct store_batch *batch;
    struct alder_error outcome;
    bool has_outcome;
    bool closing;
};

/* Failing to record the time must not stop a commit, which may be the one that frees space. */
static void keep_clock_recorded(struct writer *writer)
{
    if (folder_clock_now(writer->clock).steady_ms >= writer->recorded_until_ms)
        folder_clock_record(writer->clock, writer->folder, &writer->recorded_until_ms, NULL);
}

static void commit(struct writer *writer, const struct store_batch *batch)
{
    uint64_t now_ms = folder_clock_now(writer->clock).steady_ms;
    if (now_ms < writer->retry_at_ms)
        uv_sleep((unsigned)(writer->retry_at_ms - now_ms));
    keep_clock_recorded(writer);

    struct alder_error outcome;
    outcome.status = database_commit(writer->database, batch, &outcome);
    if (outcome.status == ALDER_OK) {
        writer->back_off_ms = 0;
    } else {
        uint64_t doubled_ms = writer->back_off_ms ? 2 * writer->back_off_ms : BACK_OFF_MIN_MS;
        writer->back_off_ms = doubled_ms < BACK_OFF_MAX_MS ? doubled_ms : BACK_OFF_MAX_MS;
        writer->retry_at_ms = folder_clock_now(writer->clock).steady_ms + writer->back_off_ms;
    }

    pthread_mutex_lock(&writer->mutex);
    writer->batch = NULL;
    writer->outcome = outcome;
    writer->has_outcome = true;
    pthread_mutex_unlock(&writer->mutex);
    uv_async_send(writer->done);
    database_checkpoint(writer->database, NULL);
}

static void *run(void *argument)
{
    struct writer *writer = argument;
    for (bool closing = false; !closing;) {
        eventfd_t wakes;
        bool idle = poll(&(struct pollfd){.fd = writer->wake_fd, .events = POLLIN}, 1, IDLE_RECORD_MS) == 0;
        eventfd_read(writer->wake_fd, &wakes);
        pthread_mutex_lock(&writer->mutex);
        const struct store_batch *batch = writer->batch;
        closing = writer->closing;
        pthread_mutex_unlock(&writer->mutex);
        if (batch)
            commit(writer, batch);
        else if (idle)
            keep_clock_recorded(writer);
    }
    return NULL;
}

static void writer_free(struct writer *writer)
{
    database_close(writer->database);
    if (writer->wake_fd >= 0)
        close(writer->wake_fd);
    pthread_mutex_destroy(&writer->mutex);
    free(writer);
}

enum alder_status writer_open(struct writer **out, const struct folder *folder, const struct folder_clock *clock,
                              uv_async_t *done, struct alder_error *err)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(err);
    *writer = (struct writer){.folder = folder, .clock = clock, .done = done};
    pthread_mutex_init(&writer->mutex, NULL);
    writer->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    enum alder_status status = writer->wake_fd < 0
                                   ? error_system(err, errno, "cannot start the writer")
                                   : database_open(&writer->database, folder->database_path,
                                                   (struct database_options){.mode = DATABASE_WRITE}, err);
    if (status == ALDER_OK)
        status = thread_start(&writer->thread, "alder-writer", run, writer, err);
    if (status != ALDER_OK) {
        writer_free(writer);
        return status;
    }
    *out = writer;
    return ALDER_OK;
}

void writer_close(struct writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_mutex_unlock(&writer->mutex);
    eventfd_write(writer->wake_fd, 1);
    pthread_join(writer->thread, NULL);
    writer_free(writer);
}

void writer_commit(struct writer *writer, const struct store_batch *batch)
{
    pthread_mutex_lock(&writer->mutex);
    writer->batch = batch;
    pthread_mutex_unlock(&writer->mutex);
    eventfd_write(writer->wake_fd, 1);
}

bool writer_take_outcome(struct writer *writer, struct alder_error *outcome)
{
    pthread_mutex_lock(&writer->mutex);
    bool ended = writer->has_outcome;
    if (ended)
        *outcome = writer->outcome;
    writer->has_outcome = false;
    pthread_mutex_unlock(&writer->mutex);
    return ended;
}
