#include "node/read/saver.h"

#include <stdlib.h>
#include <unistd.h>

#include "node/folder/lock.h"
#include "store/database.h"

enum { PATIENCE_MS = 60 * 1000, INTERRUPTED_PATIENCE_MS = 2000, LOCK_PAUSE_MS = 2 };

void saver_open(struct saver *saver, struct alder_node *node, struct alder_handle *handle)
{
    *saver = (struct saver){.node = node};
    conduit_open(&saver->conduit, node_uplink(node), handle);
    saver->conduit.outlet.reach = REACH_IF_RUNNING;
}

static void drop_batch(struct saver *saver)
{
    free((void *)saver->batch.writes);
    saver->batch = (struct store_batch){0};
}

void saver_close(struct saver *saver)
{
    conduit_close(&saver->conduit);
    drop_batch(saver);
}

/* ALDER_END if another process has the lock, and so is about to host or to let go. */
static enum alder_status commit_without_host(const struct saver *saver, struct alder_error *err)
{
    const struct folder *folder = node_folder(saver->node);
    int lock;
    enum alder_status status = lock_take_host(folder, &lock, err);
    if (status != ALDER_OK)
        return status == ALDER_BUSY ? ALDER_END : status;
    struct database *database = NULL;
    status = folder_open_database(&database, folder, (struct database_options){.mode = DATABASE_WRITE}, err);
    if (status == ALDER_OK && (status = database_commit(database, &saver->batch, err)) == ALDER_OK)
        database_checkpoint(database, NULL);
    database_close(database); /* Closing checkpoints too, so the lock outlasts it. */
    close(lock);
    return status;
}

static enum alder_status ask(struct saver *saver, struct alder_error *err)
{
    const struct store_batch *batch = &saver->batch;
    SCOPED(buffer_free) struct buffer rows = {0};
    for (const struct store_write *write = batch->writes; write < batch->writes + batch->count; write++)
        schema_write(&rows, &control_row_schema, &(struct control_row){write->key, write->value, write->deletes});
    struct control_message call = {.type = CONTROL_SAVE_POSITIONS, .items = {batch->count, buffer_view(&rows)}};
    return rows.failed ? error_no_memory(err) : conduit_ask(&saver->conduit, call, err);
}

/* ALDER_END while the save goes on. */
static enum alder_status advance(struct saver *saver, uint64_t deadline_ms, struct alder_error *err)
{
    struct control_message answer;
    if (!conduit_is_asking(&saver->conduit))
        TRY(ask(saver, err));
    enum alder_status status = conduit_take_answer(&saver->conduit, &answer, 0, err);
    if (status != ALDER_NOT_FOUND)
        return status;
    /* A caller that does not wait is a subscription, whose node is about to start the next host. */
    if (deadline_ms > 0 && (status = commit_without_host(saver, err)) != ALDER_END)
        return status;
    poll(NULL, 0, deadline_ms > 0 ? LOCK_PAUSE_MS : 0);
    TRY(ask(saver, err));
    TRY(conduit_enter(&saver->conduit, 0, err));
    return ALDER_END;
}

enum alder_status saver_begin(struct saver *saver, const group_positions *positions, bool deleting,
                              struct alder_error *err)
{
    if (positions->count == 0)
        return ALDER_OK;
    drop_batch(saver);
    TRY(group_make_batch(&saver->batch, positions, deleting, err));
    return ask(saver, err);
}

enum alder_status saver_await(struct saver *saver, uint64_t deadline_ms, struct alder_error *err)
{
    if (saver->batch.count == 0)
        return ALDER_OK;
    struct alder_handle *handle = saver->conduit.outlet.handle;
    uint64_t patience_end_ms = node_deadline_ms(saver->node, PATIENCE_MS);
    enum alder_status status;
    while ((status = advance(saver, deadline_ms, err)) == ALDER_END) {
        uint64_t now_ms = node_now(saver->node).steady_ms;
        if (handle_check_interrupt(handle, NULL) != ALDER_OK)
            patience_end_ms = min_u64(patience_end_ms, now_ms + INTERRUPTED_PATIENCE_MS);
        if (now_ms < patience_end_ms && handle_sleep(handle, min_u64(deadline_ms, patience_end_ms)))
            continue;
        TRY(handle_check_interrupt(handle, err));
        if (deadline_ms <= patience_end_ms)
            return attachment_not_answered(node_attachment(saver->node), err);
        return error_set(err, ALDER_BUSY, "the process that holds %s has not answered for %d s; is it suspended?",
                         node_folder(saver->node)->path, PATIENCE_MS / 1000);
    }
    drop_batch(saver);
    handle_wake(handle); /* The wait may have taken a wake-up that was for the handle's other work. */
    return status;
}

enum alder_status saver_commit_once(struct alder_node *node, const group_positions *positions, bool deleting,
                                    struct alder_error *err)
{
    SCOPED(saver_close) struct saver saver = {.node = node};
    TRY(conduit_open_alone(&saver.conduit, node_uplink(node), err));
    saver.conduit.outlet.reach = REACH_IF_RUNNING;
    TRY(saver_begin(&saver, positions, deleting, err));
    return saver_await(&saver, MOMENT_NEVER, err);
}
