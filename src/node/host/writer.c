#include "node/host/writer.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "node/repair/scrub.h"
#include "platform/thread.h"
#include "platform/wait.h"
#include "store/database.h"

enum {
    GIVE_BACK_AFTER_MS = 500,
    /* From one scrub to the next. Each cuts the log, and the commits that make it grow again are slower. */
    SCRUB_IDLE_MS = 3000,
    SCRUB_BUSY_MS = 20000,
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
    uint64_t scrubbed_ms; /* The latest try, or the start. */
    bool has_tried_scrub;
    bool scrub_failed;

    _Atomic uint64_t room;
    atomic_bool closing;

    /* Setting each of these atomics hands the member after it to the other thread. */
    _Atomic(const struct store_batch *) batch;
    bool gives_back;
    atomic_bool has_outcome;
    struct alder_error outcome;
    atomic_bool has_warning;
    struct alder_error warning;
};

/* Failing to record the time must not stop a commit, which may be the one that frees space. */
static void keep_clock_recorded(struct writer *writer)
{
    if (folder_clock_now(writer->clock).steady_ms >= writer->recorded_until_ms)
        folder_clock_record(writer->clock, writer->folder, writer->database, &writer->recorded_until_ms, NULL);
}

static void give_back(struct writer *writer)
{
    if (writer->may_give_back && database_has_space_to_give(writer->database))
        database_give_back(writer->database);
    writer->may_give_back = false;
}

static void warn(struct writer *writer, const struct alder_error *trouble)
{
    if (writer->has_warning)
        return;
    writer->warning = *trouble;
    writer->has_warning = true;
    uv_async_send(writer->done);
}

static bool has_residue(const struct writer *writer)
{
    return database_residue(writer->database) != RESIDUE_NONE;
}

/* Warns once, until a scrub has succeeded. A reader that is in the way is no cause for that. */
static void scrub_after(struct writer *writer, uint64_t pause_ms)
{
    if (!has_residue(writer) || folder_clock_now(writer->clock).steady_ms < writer->scrubbed_ms + pause_ms)
        return;
    struct alder_error trouble;
    enum alder_status status = scrub_folder(writer->folder, writer->database, &trouble);
    bool failed = status != ALDER_OK && status != ALDER_BUSY;
    if (failed && !writer->scrub_failed) {
        error_wrap(&trouble, status, "what was erased is still in the folder's files");
        warn(writer, &trouble);
    }
    writer->scrub_failed = failed;
    writer->has_tried_scrub = true;
    writer->scrubbed_ms = folder_clock_now(writer->clock).steady_ms;
}

/* Warns once, until the log has been emptied. */
static void checkpoint(struct writer *writer)
{
    struct alder_error trouble;
    bool failed = database_checkpoint(writer->database, &trouble) != ALDER_OK;
    if (failed && !writer->warned)
        warn(writer, &trouble);
    writer->warned = failed;
}

static void commit(struct writer *writer, const struct store_batch *batch)
{
    keep_clock_recorded(writer);
    writer->outcome.status = database_commit(writer->database, batch, &writer->outcome);
    writer->may_give_back = !writer->gives_back;
    /* However little is left to give: a commit that needed room may have made the holes, but not shortened the file. */
    if (writer->gives_back) {
        scrub_after(writer, 0);
        database_give_back(writer->database);
    }
    writer->room = database_measure_room(writer->database);
    writer->has_outcome = true;
    uv_async_send(writer->done);
    scrub_after(writer, SCRUB_BUSY_MS);
    checkpoint(writer);
}

static uint64_t idle_step_ms(const struct writer *writer)
{
    if (has_residue(writer) || (writer->may_give_back && database_has_space_to_give(writer->database)))
        return GIVE_BACK_AFTER_MS;
    return writer->room < WATCH_ROOM_BELOW ? WATCH_ROOM_MS : IDLE_RECORD_MS;
}

static void use_idle_time(struct writer *writer)
{
    if (folder_clock_now(writer->clock).steady_ms >= writer->recorded_until_ms + IDLE_RECORD_MS / 2)
        keep_clock_recorded(writer);
    scrub_after(writer, writer->has_tried_scrub ? SCRUB_IDLE_MS : 0);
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
        closing = writer->closing;
        const struct store_batch *batch = atomic_exchange(&writer->batch, NULL);
        if (batch)
            commit(writer, batch);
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

enum alder_status writer_open(struct writer **out, const struct folder *folder, const struct folder_clock *clock,
                              uv_async_t *done, struct alder_error *err)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(err);
    *writer = (struct writer){.folder = folder, .clock = clock, .done = done, .may_give_back = true};
    enum alder_status status =
        database_open(&writer->database, folder->database_path, (struct database_options){.mode = DATABASE_WRITE}, err);
    if (status == ALDER_OK) {
        if (has_residue(writer))
            keep_clock_recorded(writer);
        database_migrate(writer->database);
        writer->scrubbed_ms = folder_clock_now(clock).steady_ms;
        writer->room = database_measure_room(writer->database);
        status = thread_start(&writer->thread, "alder-writer", run, writer, err);
    }
    if (status != ALDER_OK) {
        database_close(writer->database);
        free(writer);
        return status;
    }
    *out = writer;
    return ALDER_OK;
}

void writer_close(struct writer **slot)
{
    struct writer *writer = *slot;
    if (!writer)
        return;
    writer->closing = true;
    wake(writer);
    pthread_join(writer->thread, NULL);
    database_close(writer->database);
    free(writer);
    *slot = NULL;
}

void writer_commit(struct writer *writer, const struct store_batch *batch, bool gives_back)
{
    writer->gives_back = gives_back;
    writer->batch = batch;
    wake(writer);
}

static bool take(atomic_bool *is_ready, const struct alder_error *report, struct alder_error *out)
{
    if (!*is_ready)
        return false;
    *out = *report;
    *is_ready = false;
    return true;
}

bool writer_take_outcome(struct writer *writer, struct alder_error *outcome)
{
    return take(&writer->has_outcome, &writer->outcome, outcome);
}

bool writer_take_warning(struct writer *writer, struct alder_error *warning)
{
    return take(&writer->has_warning, &writer->warning, warning);
}

uint64_t writer_room(const struct writer *writer)
{
    return writer->room;
}
