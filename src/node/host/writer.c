#include "node/host/writer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "platform/thread.h"
#include "platform/wait.h"
#include "store/database.h"

enum {
    GIVE_BACK_AFTER_MS = 500,
    WATCH_ROOM_MS = 500,
    WATCH_ROOM_BELOW = 64 << 20,
    IDLE_RECORD_MS = 10 * 60 * 1000,
};

struct writer {
    const struct folder *folder;
    const struct folder_clock *clock;
    struct database *database;
    uv_async_t *done;
    pthread_t thread;
    atomic_uint woken;

    /* The thread's own. */
    uint64_t recorded_until_ms;
    bool may_give_back; /* Once after each commit, or a reader in the way would have it try without end. */
    bool warned;

    _Atomic uint64_t room;

    pthread_mutex_t mutex;
    const struct store_batch *batch;
    bool gives_back;
    struct alder_error outcome, warning;
    bool has_outcome;
    bool closing;
};

/* Failing to record the time must not stop a commit, which may be the one that frees space. */
static void keep_clock_recorded(struct writer *writer)
{
    if (folder_clock_now(writer->clock).steady_ms >= writer->recorded_until_ms)
        folder_clock_record(writer->clock, writer->folder, &writer->recorded_until_ms, NULL);
}

static void give_back(struct writer *writer)
{
    if (writer->may_give_back && database_has_space_to_give(writer->database))
        database_give_back(writer->database);
    writer->may_give_back = false;
}

/* Warns once, until the log has been emptied. */
static void checkpoint(struct writer *writer)
{
    struct alder_error trouble;
    bool failed = database_checkpoint(writer->database, &trouble) != ALDER_OK;
    if (failed && !writer->warned) {
        pthread_mutex_lock(&writer->mutex);
        writer->warning = trouble;
        pthread_mutex_unlock(&writer->mutex);
        uv_async_send(writer->done);
    }
    writer->warned = failed;
}

static void commit(struct writer *writer, const struct store_batch *batch, bool gives_back)
{
    keep_clock_recorded(writer);

    struct alder_error outcome;
    outcome.status = database_commit(writer->database, batch, &outcome);
    writer->may_give_back = true;
    if (gives_back)
        give_back(writer);
    writer->room = database_measure_room(writer->database);

    pthread_mutex_lock(&writer->mutex);
    writer->batch = NULL;
    writer->outcome = outcome;
    writer->has_outcome = true;
    pthread_mutex_unlock(&writer->mutex);
    uv_async_send(writer->done);
    checkpoint(writer);
}

static uint64_t idle_step_ms(const struct writer *writer)
{
    if (writer->may_give_back && database_has_space_to_give(writer->database))
        return GIVE_BACK_AFTER_MS;
    return writer->room < WATCH_ROOM_BELOW ? WATCH_ROOM_MS : IDLE_RECORD_MS;
}

static void use_idle_time(struct writer *writer)
{
    if (folder_clock_now(writer->clock).steady_ms >= writer->recorded_until_ms + IDLE_RECORD_MS / 2)
        keep_clock_recorded(writer);
    give_back(writer);
    uint64_t room = database_measure_room(writer->database);
    if (atomic_exchange(&writer->room, room) != room)
        uv_async_send(writer->done);
}

static void *run(void *argument)
{
    struct writer *writer = argument;
    for (bool closing = false; !closing;) {
        word_sleep(&writer->woken, idle_step_ms(writer));
        bool idle = !atomic_exchange(&writer->woken, 0);
        pthread_mutex_lock(&writer->mutex);
        const struct store_batch *batch = writer->batch;
        bool gives_back = writer->gives_back;
        closing = writer->closing;
        pthread_mutex_unlock(&writer->mutex);
        if (batch)
            commit(writer, batch, gives_back);
        else if (idle)
            use_idle_time(writer);
    }
    give_back(writer);
    return NULL;
}

static void wake(struct writer *writer)
{
    writer->woken = 1;
    word_wake(&writer->woken);
}

static void writer_free(struct writer *writer)
{
    database_close(writer->database);
    pthread_mutex_destroy(&writer->mutex);
    free(writer);
}

enum alder_status writer_open(struct writer **out, const struct folder *folder, const struct folder_clock *clock,
                              uv_async_t *done, struct alder_error *err)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(err);
    *writer = (struct writer){.folder = folder, .clock = clock, .done = done, .may_give_back = true};
    pthread_mutex_init(&writer->mutex, NULL);
    enum alder_status status =
        database_open(&writer->database, folder->database_path, (struct database_options){.mode = DATABASE_WRITE}, err);
    if (status == ALDER_OK) {
        writer->room = database_measure_room(writer->database);
        status = thread_start(&writer->thread, "alder-writer", run, writer, err);
    }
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
    wake(writer);
    pthread_join(writer->thread, NULL);
    writer_free(writer);
}

void writer_commit(struct writer *writer, const struct store_batch *batch, bool gives_back)
{
    pthread_mutex_lock(&writer->mutex);
    writer->batch = batch;
    writer->gives_back = gives_back;
    pthread_mutex_unlock(&writer->mutex);
    wake(writer);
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

bool writer_take_warning(struct writer *writer, struct alder_error *warning)
{
    pthread_mutex_lock(&writer->mutex);
    bool warns = writer->warning.status != ALDER_OK;
    if (warns)
        *warning = writer->warning;
    writer->warning.status = ALDER_OK;
    pthread_mutex_unlock(&writer->mutex);
    return warns;
}

uint64_t writer_room(const struct writer *writer)
{
    return writer->room;
}
