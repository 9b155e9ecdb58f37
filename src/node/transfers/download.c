/* Reading a file on the caller's thread. The host hears of it only when a leaf is missing. */
#include <inttypes.h>
#include <stdlib.h>

#include "node/files/shelf.h"
#include "node/transfers/demand.h"
#include "node/transfers/saving.h"
#include "node/transfers/source.h"

enum {
    NO_ROOM_GRACE_MS = 2500, /* The host tries again every second, so what it first says may be stale. */
    SETTLING_MS = 10000,
    RECHECK_MS = 10,
    REFETCHES_MAX = 3,
};

struct alder_download {
    struct alder_node *node;
    struct file_source source;
    struct demand demand;
    uint64_t start, offset, end;
    struct alder_download_progress progress;
    unsigned refetches;     /* Of the present leaf, which the host had said was here. */
    uint64_t grace_ends_ms; /* 0 unless one is running. */
    uint64_t recheck_ms;
    struct saving *saving;
    uint64_t saved_from;
};

struct alder_handle *alder_download_handle(const struct alder_download *download)
{
    return download->demand.conduit.outlet.handle;
}

int alder_download_fd(const struct alder_download *download)
{
    return handle_fd(alder_download_handle(download));
}

const struct alder_file *alder_download_file(const struct alder_download *download)
{
    return &download->source.shown;
}

const struct alder_download_progress *alder_download_progress(const struct alder_download *download)
{
    return &download->progress;
}

enum alder_status alder_download_open(struct alder_download **out, struct alder_node *node, const struct alder_cid *cid,
                                      const char *as, int timeout_ms, struct alder_error *err)
{
    struct alder_download *download = calloc(1, sizeof *download);
    if (!download)
        return error_no_memory(err);
    download->node = node;
    enum alder_status status = demand_open(&download->demand, node, err);
    if (status == ALDER_OK)
        status = file_source_find(&download->source, node, alder_download_handle(download), cid, as,
                                  node_deadline_ms(node, timeout_ms), err);
    download->progress.total = download->end = download->source.ref.size;
    if (status == ALDER_OK)
        *out = download;
    else
        alder_download_close(download);
    return status;
}

void alder_download_close(struct alder_download *download)
{
    if (!download)
        return;
    saving_finish(download->saving, ALDER_INTERRUPTED, NULL);
    demand_close(&download->demand);
    file_source_free(&download->source);
    free(download);
}

enum alder_status alder_download_seek(struct alder_download *download, uint64_t offset, uint64_t length,
                                      struct alder_error *err)
{
    uint64_t size = download->source.ref.size;
    if (offset > 0 && offset >= size)
        return error_set(err, ALDER_INVALID, "the range starts at byte %" PRIu64 ", and the file has only %" PRIu64,
                         offset, size);
    saving_finish(download->saving, ALDER_INTERRUPTED, NULL);
    download->saving = NULL;
    demand_withdraw(&download->demand);
    download->start = download->offset = offset;
    download->end = length == 0 ? size : offset + min_u64(length, size - offset);
    download->progress = (struct alder_download_progress){.total = download->end - offset};
    download->grace_ends_ms = download->refetches = 0;
    return ALDER_OK;
}

static void update_progress(struct alder_download *download)
{
    static const enum alder_download_state states[] = {[FILE_SEEKING] = ALDER_DOWNLOAD_SEEKING,
                                                       [FILE_FETCHING] = ALDER_DOWNLOAD_FETCHING,
                                                       [FILE_NOBODY] = ALDER_DOWNLOAD_UNAVAILABLE,
                                                       [FILE_NO_ROOM] = ALDER_DOWNLOAD_NO_ROOM};
    const struct control_progress *heard = &download->demand.progress;
    struct alder_download_progress *progress = &download->progress;
    bool is_active = download->demand.is_made && heard->stage <= FILE_NO_ROOM;
    uint64_t fetched = download->demand.is_made ? (uint64_t)heard->leaves * FILE_LEAF_SIZE : 0;
    progress->state = is_active ? states[heard->stage] : ALDER_DOWNLOAD_HERE;
    progress->sources = is_active ? heard->sources : 0;
    progress->given = download->offset - download->start;
    progress->here = max_u64(progress->given, min_u64(fetched, progress->total));
}

/* Starts one if none is running, and has the handle woken at its end. */
static bool grace_has_ended(struct alder_download *download, uint64_t grace_ms)
{
    uint64_t now_ms = node_now(download->node).steady_ms;
    if (download->grace_ends_ms == 0) {
        download->grace_ends_ms = now_ms + grace_ms;
        handle_wake_at(alder_download_handle(download), download->grace_ends_ms);
    }
    return now_ms >= download->grace_ends_ms;
}

/* The host is left to make the last blocks durable and enter them in its books, since it may stop with this process.
 * A range does not wait for another process's host: those syncs take longer than fetching it. The caller has all its
 * bytes, so nothing that goes wrong now is a failure. */
static enum alder_status settle(struct alder_download *download)
{
    if (download->end - download->start < download->source.ref.size && !alder_is_host(download->node))
        return ALDER_END;
    uint8_t stage = download->demand.progress.stage;
    bool is_under_way = download->demand.is_made && (stage == FILE_FETCHING || stage == FILE_SEEKING);
    return is_under_way && !grace_has_ended(download, SETTLING_MS) ? ALDER_TIMEOUT : ALDER_END;
}

static enum alder_status ask_for_range(struct alder_download *download, uint64_t deadline_ms, struct alder_error *err)
{
    if (download->demand.is_made && ++download->refetches > REFETCHES_MAX) {
        download->refetches = 0;
        return error_set(err, ALDER_CORRUPT, "the block at byte %" PRIu64 " cannot be read back from the disk",
                         download->offset);
    }
    struct control_want want = {download->source.ref.id, (uint32_t)(download->start / FILE_LEAF_SIZE),
                                (uint32_t)((download->end - 1) / FILE_LEAF_SIZE + 1)};
    TRY(demand_make(&download->demand, &download->source.topic, want, deadline_ms, err));
    return ALDER_TIMEOUT;
}

/* For a leaf that the host has yet to get. */
static enum alder_status judge_wait(struct alder_download *download, struct alder_error *err)
{
    struct demand *demand = &download->demand;
    if (demand->progress.stage == FILE_FAILED) {
        demand_withdraw(demand);
        return error_set(err, demand->cause.status, "%s", demand->cause.message);
    }
    if (demand->progress.stage != FILE_NO_ROOM) {
        download->grace_ends_ms = 0;
    } else if (grace_has_ended(download, NO_ROOM_GRACE_MS)) {
        download->grace_ends_ms = 0;
        return error_set(err, ALDER_IO, "%s; what has arrived is kept", demand->cause.message);
    }
    return ALDER_TIMEOUT;
}

/* An open file can be read on after its removal, which would outlast its event's deletion. */
static enum alder_status read_leaf(struct alder_download *download, struct slice *out, struct alder_error *err)
{
    uint64_t now_ms = node_now(download->node).steady_ms;
    if (now_ms >= download->recheck_ms) {
        if (!shelf_has(node_folder(download->node), &download->source.ref.id))
            return ALDER_NOT_FOUND;
        download->recheck_ms = now_ms + RECHECK_MS;
    }
    return file_reader_at(download->source.reader, download->offset, out, err);
}

/* Lends the bytes at the offset without moving past them. ALDER_TIMEOUT, with no message, in place of waiting. */
static enum alder_status peek(struct alder_download *download, struct slice *out, uint64_t deadline_ms,
                              struct alder_error *err)
{
    struct demand *demand = &download->demand;
    TRY(handle_check_interrupt(alder_download_handle(download), err));
    TRY(demand_hear(demand, deadline_ms, err));
    if (download->offset == download->end)
        return settle(download);
    if (demand->is_made && demand->progress.stage != FILE_DONE &&
        download->offset / FILE_LEAF_SIZE >= demand->progress.ready_leaf)
        return judge_wait(download, err);
    struct alder_error cause;
    enum alder_status status = read_leaf(download, out, &cause);
    if (status == ALDER_NOT_FOUND || status == ALDER_CORRUPT)
        return ask_for_range(download, deadline_ms, err);
    if (status != ALDER_OK)
        return error_set(err, status, "%s", cause.message);
    download->grace_ends_ms = download->refetches = 0;
    out->len = (size_t)min_u64(out->len, download->end - download->offset);
    return ALDER_OK;
}

static enum alder_status explain_timeout(const struct alder_download *download, struct alder_error *err)
{
    static const char *const causes[] = {[ALDER_DOWNLOAD_HERE] = "the file is not all written yet",
                                         [ALDER_DOWNLOAD_SEEKING] = "no member that has the file has been found yet",
                                         [ALDER_DOWNLOAD_FETCHING] = "the file is still coming",
                                         [ALDER_DOWNLOAD_UNAVAILABLE] = "no member that can be reached has the file"};
    const struct alder_download_progress *progress = &download->progress;
    return error_set(err, ALDER_TIMEOUT, "%s (%" PRIu64 " of %" PRIu64 " bytes are here)",
                     progress->state == ALDER_DOWNLOAD_NO_ROOM ? download->demand.cause.message
                                                               : causes[progress->state],
                     progress->here, progress->total);
}

static enum alder_status await_bytes(struct alder_download *download, struct slice *out, uint64_t deadline_ms,
                                     struct alder_error *err)
{
    for (;;) {
        enum alder_status status = peek(download, out, deadline_ms, err);
        update_progress(download);
        if (status != ALDER_TIMEOUT)
            return status;
        status = handle_wait(alder_download_handle(download), deadline_ms, err);
        if (status != ALDER_OK)
            return status == ALDER_TIMEOUT ? explain_timeout(download, err) : status;
    }
}

static void pass(struct alder_download *download, size_t len)
{
    download->offset += len;
    update_progress(download);
}

enum alder_status alder_download_next(struct alder_download *download, struct alder_bytes *out, int timeout_ms,
                                      struct alder_error *err)
{
    if (download->saving)
        return error_set(err, ALDER_INVALID, "the download is being saved");
    struct slice bytes = {0};
    TRY(await_bytes(download, &bytes, node_deadline_ms(download->node, timeout_ms), err));
    *out = (struct alder_bytes){bytes.data, bytes.len};
    pass(download, bytes.len);
    return ALDER_OK;
}

static enum alder_status write_rest(struct alder_download *download, uint64_t deadline_ms, struct alder_error *err)
{
    for (;;) {
        struct slice bytes = {0};
        size_t taken = 0;
        TRY(await_bytes(download, &bytes, deadline_ms, err));
        TRY(saving_write(download->saving, bytes, &taken, alder_download_handle(download), deadline_ms, err));
        pass(download, taken);
        if (download->offset < download->end && deadline_ms > 0 && node_now(download->node).steady_ms >= deadline_ms) {
            handle_wake(alder_download_handle(download));
            return explain_timeout(download, err);
        }
    }
}

enum alder_status alder_download_save(struct alder_download *download, const char *path, int timeout_ms,
                                      struct alder_error *err)
{
    if (!path || (download->saving && !saving_is_to(download->saving, path)))
        return error_set(err, ALDER_INVALID, path ? "the download is being saved elsewhere" : "no path was named");
    if (!download->saving) {
        TRY(saving_open(&download->saving, download->node, path, err));
        download->saved_from = download->offset;
    }
    enum alder_status status = write_rest(download, node_deadline_ms(download->node, timeout_ms), err);
    if (status == ALDER_TIMEOUT)
        return status;
    bool is_atomic = saving_is_atomic(download->saving);
    status = saving_finish(download->saving, end_is_ok(status), err);
    download->saving = NULL;
    if (status != ALDER_OK && is_atomic)
        download->offset = download->saved_from;
    update_progress(download);
    return status;
}

enum alder_status alder_fetch(struct alder_node *node, const struct alder_cid *cid, const char *path, int timeout_ms,
                              struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(node, timeout_ms);
    struct alder_download *download;
    TRY(alder_download_open(&download, node, cid, NULL, timeout_ms, err));
    uint64_t now_ms = node_now(node).steady_ms;
    if (timeout_ms > 0)
        timeout_ms = deadline_ms > now_ms ? (int)(deadline_ms - now_ms) : 1;
    enum alder_status status = alder_download_save(download, path, timeout_ms, err);
    alder_download_close(download);
    return status;
}
