#include "node/client/saver.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/folder/lock.h"
#include "store/database.h"

enum { PATIENCE_MS = 60 * 1000, INTERRUPTED_PATIENCE_MS = 2000, ANSWER_STEP_MS = 100, LOCK_STEP_MS = 2 };

/* One call of saver_commit. Its steps give ALDER_END for "try again": the folder is between two hosts. */
struct save {
    struct saver *saver;
    const struct store_batch *batch;
    struct control_message call;
    uint64_t deadline_ms;
};

void saver_close(struct saver *saver)
{
    stream_close(&saver->stream);
}

/* Waits until the socket, if it is open, has something to do, but for at most step_ms. */
static enum alder_status wait_a_step(struct save *save, int step_ms, struct alder_error *err)
{
    struct alder_node *node = save->saver->node;
    const struct stream *stream = &save->saver->stream;
    uint64_t now_ms = node_now(node).steady_ms;
    if (node_check_interrupt(node, NULL) != ALDER_OK)
        save->deadline_ms = min_u64(save->deadline_ms, now_ms + INTERRUPTED_PATIENCE_MS);
    if (now_ms >= save->deadline_ms) {
        TRY(node_check_interrupt(node, err));
        return error_set(err, ALDER_BUSY, "the process that holds %s has not answered for %d s; is it suspended?",
                         node_folder(node)->path, PATIENCE_MS / 1000);
    }
    poll(&(struct pollfd){.fd = stream->fd, .events = stream_unsent(stream) > 0 ? POLLIN | POLLOUT : POLLIN}, 1,
         step_ms);
    return ALDER_OK;
}

static enum alder_status call_and_wait(struct save *save, const struct control_message *call, struct alder_error *err)
{
    struct stream *stream = &save->saver->stream;
    struct control_message answer;
    enum alder_status status;
    stream_queue(stream, call);
    while ((status = stream_peek(stream, &answer, err)) == ALDER_END && !stream->ended) {
        TRY(stream_flush(stream, err));
        TRY(wait_a_step(save, ANSWER_STEP_MS, err));
        TRY(end_is_ok(stream_read(stream, err)));
    }
    TRY(status);
    if (answer.type == CONTROL_FAILED)
        return control_failure(&answer, err);
    stream_pop(stream);
    return ALDER_OK;
}

static enum alder_status commit_without_host(const struct save *save, struct alder_error *err)
{
    const struct folder *folder = node_folder(save->saver->node);
    int lock;
    enum alder_status status = lock_take_host(folder, &lock, err);
    if (status != ALDER_OK)
        return status == ALDER_BUSY ? ALDER_END : status;
    struct database *database = NULL;
    status = folder_open_database(&database, folder, (struct database_options){.mode = DATABASE_WRITE}, err);
    if (status == ALDER_OK && (status = database_commit(database, save->batch, err)) == ALDER_OK)
        database_checkpoint(database, NULL);
    database_close(database); /* Closing checkpoints too, so the lock outlasts it. */
    close(lock);
    return status;
}

static enum alder_status attempt(struct save *save, struct alder_error *err)
{
    struct saver *saver = save->saver;
    if (saver->stream.fd < 0) {
        enum alder_status status = lock_connect(node_folder(saver->node), &saver->stream.fd, err);
        if (status == ALDER_NOT_FOUND)
            return commit_without_host(save, err);
        TRY(status);
        struct control_message hello = {.type = CONTROL_HELLO, .call = true, .version = CONTROL_VERSION};
        TRY(call_and_wait(save, &hello, err));
    }
    return call_and_wait(save, &save->call, err);
}

static enum alder_status commit_batch(struct saver *saver, const struct store_batch *batch, struct alder_error *err)
{
    struct buffer rows = {0};
    for (const struct store_write *write = batch->writes; write < batch->writes + batch->count; write++)
        schema_write(&rows, &control_row_schema, &(struct control_row){write->key, write->value, write->deletes});
    struct save save = {
        .saver = saver,
        .batch = batch,
        .call = {.type = CONTROL_SAVE_POSITIONS, .call = true, .items = {batch->count, buffer_view(&rows)}},
        .deadline_ms = node_deadline_ms(saver->node, PATIENCE_MS),
    };
    struct alder_error cause;
    enum alder_status status = buffer_status(&rows, &cause);
    while (status == ALDER_OK && (status = attempt(&save, &cause)) == ALDER_END) {
        saver_close(saver);
        status = wait_a_step(&save, LOCK_STEP_MS, &cause);
    }
    buffer_free(&rows);
    if (status == ALDER_OK)
        return ALDER_OK;
    saver_close(saver); /* Or a late answer would pass for that of the next save. */
    return error_set(err, status, "%s", cause.message);
}

enum alder_status saver_commit(struct saver *saver, const group_positions *positions, bool deleting,
                               struct alder_error *err)
{
    if (positions->count == 0)
        return ALDER_OK;
    struct store_batch batch;
    TRY(group_make_batch(&batch, positions, deleting, err));
    enum alder_status status = commit_batch(saver, &batch, err);
    free((void *)batch.writes);
    return status;
}
