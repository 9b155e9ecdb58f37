/* Importing an archive: it is read and indexed here, and then its seals go to the host in batches, ancestors first, to
 * be judged as a peer's are. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "node/client/archive/archive.h"
#include "node/client/archive/import_files.h"
#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/client/topics/held.h"
#include "node/client/topics/settling.h"
#include "node/folder/folder.h"
#include "platform/file.h"
#include "platform/retry.h"
#include "topic/history/read/ranges.h"
#include "topic/history/tables/seal_records.h"
#include "topic/history/write/admit.h"

enum { READ_SIZE = 256 << 10, BATCH_BYTES = 1 << 20, BATCH_RECORDS = 512 };

struct import {
    struct alder_node *node;
    int copy_fd; /* Of an input that can be read only once; otherwise -1. */
    struct car_reader car;
    struct archive archive;
    struct alder_import_report report;
    bool has_stored;
    bool has_incomplete;
    bool owes_records;           /* The topic has not taken them all, and may once it has more seals. */
    struct indexed_seal doubted; /* The first incomplete one since a seal was last taken; zeroed if there is none. */
    struct alder_error fault;    /* The first in the archive. What is whole is still imported. */
    uint8_t chunk[READ_SIZE];
};

/* Keeps a fault of the archive's for the end, and passes on any other failure. */
static enum alder_status note_fault(struct import *import, enum alder_status status, const struct alder_error *cause,
                                    struct alder_error *err)
{
    if (status != ALDER_MALFORMED && status != ALDER_REJECTED && status != ALDER_LIMIT)
        return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause->message);
    if (import->fault.status == ALDER_OK)
        error_set(&import->fault, status, "%s", cause->message);
    return ALDER_OK;
}

/* ---- Reading ---- */

static enum alder_status open_index(struct import *import, int fd, struct alder_error *err)
{
    struct stat info;
    off_t start = lseek(fd, 0, SEEK_CUR);
    if (start >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode))
        return archive_index_open(&import->archive.index, fd, (uint64_t)start, err);
    /* In the data folder, since the usual place for temporary files is often memory. */
    char path[PATH_MAX + sizeof "/import.XXXXXX"];
    (void)snprintf(path, sizeof path, "%s/import.XXXXXX", node_folder(import->node)->path);
    import->copy_fd = mkostemp(path, O_CLOEXEC);
    if (import->copy_fd < 0 || unlink(path) != 0)
        return error_system(err, errno, "cannot make %s", path);
    return archive_index_open(&import->archive.index, import->copy_fd, 0, err);
}

static enum alder_status take_bytes(struct import *import, struct slice bytes, struct alder_error *err)
{
    int code = import->copy_fd >= 0 ? file_write_all(import->copy_fd, bytes) : 0;
    if (code != 0)
        return error_system(err, code, "cannot keep a copy of the piped archive in the data folder");
    TRY(car_feed(&import->car, bytes, err));
    struct car_block block;
    enum alder_status status;
    while ((status = car_next(&import->car, &block, err)) == ALDER_OK)
        TRY(archive_index_add(&import->archive.index, &block, err));
    return end_is_ok(status);
}

static enum alder_status await_input(struct alder_node *node, int fd, struct alder_error *err)
{
    struct pollfd both[] = {{.fd = fd, .events = POLLIN}, {.fd = -1, .events = POLLIN}};
    if (poll(both, 1, 0) == 1)
        return node_check_interrupt(node, err);
    struct alder_handle *handle;
    TRY(handle_open(&handle, node_handles(node), err));
    both[1].fd = handle_fd(handle);
    int code = both[1].fd < 0 ? errno : 0;
    while (code == 0 && both[0].revents == 0 && handle_wait(handle, 0, NULL) != ALDER_INTERRUPTED)
        code = RETRIED(poll(both, 2, -1)) < 0 ? errno : 0;
    handle_close(handle);
    return code != 0 ? error_system(err, code, "cannot wait for the archive") : node_check_interrupt(node, err);
}

static enum alder_status read_to_end(struct import *import, int fd, struct alder_error *err)
{
    for (;;) {
        TRY(await_input(import->node, fd, err));
        ssize_t len = read(fd, import->chunk, sizeof import->chunk);
        if (len == 0)
            return car_finish(&import->car, err);
        if (len < 0 && errno != EINTR && errno != EAGAIN)
            return error_system(err, errno, "cannot read the archive");
        TRY(take_bytes(import, (struct slice){import->chunk, len > 0 ? (size_t)len : 0}, err));
    }
}

static enum alder_status read_archive(struct import *import, int fd, struct alder_error *err)
{
    struct archive *archive = &import->archive;
    struct alder_error cause;
    TRY(open_index(import, fd, err));
    TRY(note_fault(import, read_to_end(import, fd, &cause), &cause, err));
    TRY(archive_index_end(&archive->index, err));
    TRY(note_fault(import, archive_check_roots(archive, buffer_view(&import->car.roots), &cause), &cause, err));
    archive->is_partial = import->fault.status != ALDER_OK;
    return note_fault(import, archive_read_topic(archive, &cause), &cause, err);
}

/* ---- Sending ---- */

static enum alder_status explain(const struct indexed_seal *seal, struct slice cause, struct alder_error *err)
{
    enum admit_verdict verdict = seal->verdict;
    enum alder_status status = verdict == ADMIT_OVER_QUOTA ? ALDER_LIMIT
                               : verdict == ADMIT_REFUSED  ? ALDER_REJECTED
                                                           : ALDER_MALFORMED;
    if (verdict == ADMIT_MISSING_ANCESTORS)
        cause = slice_from_text("a seal that it builds on is missing");
    else if (verdict == ADMIT_MISSING_BODIES)
        cause = slice_from_text("its events are missing");
    return error_set(err, status, "seal %s at byte %" PRIu64 ": %.*s", cid_format(&seal->key.cid).text,
                     seal->place.offset, (int)cause.len, cause.len > 0 ? (const char *)cause.data : "");
}

/* False if the verdict shows a fault. */
static bool take_verdict(struct import *import, struct archived_seal *seal, const struct control_verdict *verdict)
{
    uint32_t events = seal->events;
    uint32_t invalid = verdict->invalid < events ? verdict->invalid : events;
    bool taken =
        verdict->verdict == ADMIT_NEW || verdict->verdict == ADMIT_KNOWN || verdict->verdict == ADMIT_BELOW_FLOOR;
    bool lacking = verdict->verdict == ADMIT_MISSING_ANCESTORS || verdict->verdict == ADMIT_MISSING_BODIES;
    seal->indexed.verdict = verdict->verdict;
    seal->indexed.is_incomplete = lacking && seal->may_be_witness;
    seal->indexed.valid_events = taken ? events - invalid : 0;
    import->report.refused += events - seal->indexed.valid_events;
    import->has_incomplete |= seal->indexed.is_incomplete;
    if (taken)
        import->doubted = (struct indexed_seal){0};
    else if (seal->indexed.is_incomplete && !import->doubted.is_incomplete)
        import->doubted = seal->indexed;
    return taken || seal->indexed.is_incomplete;
}

static enum alder_status read_verdicts(struct import *import, const struct control_message *answer,
                                       struct alder_error *err)
{
    struct dag_reader reader = dag_reader_of(answer->items.items, err);
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; i < import->archive.seals.count; i++) {
        struct archived_seal *seal = &import->archive.seals.items[i];
        struct control_verdict verdict = {0};
        schema_read(&reader, &control_verdict_schema, &verdict);
        TRY(reader.status);
        if (!take_verdict(import, seal, &verdict) && status == ALDER_OK) {
            bool follows_doubt = verdict.verdict == ADMIT_MISSING_ANCESTORS && import->doubted.is_incomplete;
            status = explain(follows_doubt ? &import->doubted : &seal->indexed, answer->text, err);
        }
        TRY(archive_index_save_seal(&import->archive.index, &seal->indexed, err));
    }
    return status;
}

static enum alder_status send_batch(struct import *import, struct alder_error *err)
{
    struct archive *archive = &import->archive;
    SCOPED(buffer_free) struct buffer storage = {0};
    struct call call = {.message = message_about(CONTROL_IMPORT, &archive->topic), .storage = &storage};
    call.message.items = (struct dag_list){archive->seals.count, buffer_view(&archive->parcels)};
    enum alder_status status = call_host(import->node, &call, err);
    if (status == ALDER_OK)
        status = read_verdicts(import, &call.answer, err);
    import->has_stored |= status == ALDER_OK;
    archive->seals.count = 0;
    buffer_clear(&archive->parcels);
    return status;
}

/* A record that the rules refuse is no fault: whose records a topic takes depends on the seals that a node has held. */
static enum alder_status send_record_batch(struct import *import, struct buffer *records, bool is_last,
                                           struct alder_error *err)
{
    struct call call = {.message = message_about(CONTROL_IMPORT, &import->archive.topic)};
    struct alder_error cause;
    TRY(buffer_status(records, err));
    call.message.bytes = buffer_view(records);
    call.message.stops = is_last;
    enum alder_status status = call_host(import->node, &call, &cause);
    import->owes_records |= status != ALDER_OK || call.answer.count > 0;
    buffer_clear(records);
    return note_fault(import, status, &cause, err);
}

static enum alder_status send_records(struct import *import, struct alder_error *err)
{
    if (!import->owes_records)
        return ALDER_OK;
    import->owes_records = false;
    struct archive_index *index = &import->archive.index;
    SCOPED(buffer_free) struct buffer records = {0}, storage = {0};
    struct block_place place = {0};
    enum alder_status status;
    for (size_t count = 1; (status = archive_index_next_record(index, &place, err)) == ALDER_OK; count++) {
        struct slice record;
        TRY(archive_index_read(index, place, &storage, &record, err));
        dag_write_bytes(&records, record);
        if (records.len >= BATCH_BYTES || count % BATCH_RECORDS == 0)
            TRY(send_record_batch(import, &records, false, err));
    }
    TRY(end_is_ok(status));
    return records.len > 0 || records.failed ? send_record_batch(import, &records, false, err) : ALDER_OK;
}

/* It stops at the first fault. The seals before one in the file are still sent, and a fault in those comes first. */
static enum alder_status send_seals(struct import *import, struct alder_error *err)
{
    struct archive *archive = &import->archive;
    struct alder_error cause;
    enum alder_status status;
    for (size_t batches = 0; (status = archive_pack_next(archive, &cause)) == ALDER_OK;) {
        if (archive->parcels.len < BATCH_BYTES && archive->seals.count < IMPORT_PARCELS_MAX)
            continue;
        TRY(send_batch(import, err));
        if (++batches == 1) /* That has brought the rules. */
            TRY(send_records(import, err));
    }
    if (status == ALDER_END || status == ALDER_MALFORMED)
        TRY(send_batch(import, err));
    return status == ALDER_END ? ALDER_OK : error_set(err, status, "%s", cause.message);
}

/* A seal that was not admitted is no fault if it has served as a witness for one that was. */
static enum alder_status check_witnesses(struct archive_index *index, struct alder_error *err)
{
    struct indexed_seal seal = {0};
    enum alder_status status;
    while ((status = archive_index_next_seal(index, &seal, err)) == ALDER_OK) {
        struct block_place place;
        if (!seal.is_incomplete)
            continue;
        TRY(archive_index_find(index, &seal.key.cid, &place, err));
        if (place.use != BLOCK_WITNESS_USED)
            return explain(&seal, (struct slice){0}, err);
    }
    return end_is_ok(status);
}

/* Writes that the rules refuse are no fault, as such records are none. */
static enum alder_status send_kept(struct import *import, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    for (;;) {
        struct call call = {.message = message_about(CONTROL_IMPORT_KEPT, &import->archive.topic), .storage = &storage};
        struct control_verdict verdict = {0};
        TRY(archive_pack_kept(&import->archive, &call.message.items, err));
        TRY(call_host(import->node, &call, err));
        struct dag_reader reader = dag_reader_of(call.answer.items.items, err);
        schema_read(&reader, &control_verdict_schema, &verdict);
        TRY(reader.status);
        import->has_stored = true;
        import->report.added += verdict.events;
        import->report.refused += verdict.invalid;
        if (verdict.verdict == ADMIT_OVER_QUOTA)
            return error_set(err, ALDER_LIMIT, "the topic's quota has no room for the archive's kept values");
    }
}

/* Kept writes come after the seals, which bring the rules, and after the records that vouch for them. */
static enum alder_status admit_archive(struct import *import, struct alder_error *err)
{
    TRY(send_seals(import, err));
    if (import->has_incomplete)
        TRY(check_witnesses(&import->archive.index, err));
    TRY(send_records(import, err));
    TRY(end_is_ok(send_kept(import, err)));
    return archive_index_check_all_used(&import->archive.index, err);
}

/* ---- Counting. Seals count as they stand at the end, since later ones and new rules can move them. ---- */

/* So that a long count does not pin the write-ahead log. */
enum { READS_PER_TRANSACTION = 1024 };

/* The topic's last arrival, or 0 if it is not held. */
static enum alder_status find_last_arrival(struct alder_node *node, const struct topic_ref *topic, uint64_t *arrival,
                                           struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    enum alder_status status = held_open_topic(&database, &view, node, &topic->id, err);
    *arrival = status == ALDER_OK ? view.state.last_arrival : 0;
    return status == ALDER_NOT_FOUND ? ALDER_OK : status;
}

static enum alder_status count_archived(struct alder_import_report *report, struct database *database,
                                        const struct history_view *view, struct archive_index *index,
                                        struct alder_error *err)
{
    struct indexed_seal seal = {0};
    for (uint64_t reads = 1;; reads++) {
        TRY(archive_index_next_seal(index, &seal, err));
        if (reads % READS_PER_TRANSACTION == 0)
            database_end_read(database);
        uint64_t arrival;
        enum shelf shelf = SHELF_STANDING;
        if (seal.valid_events > 0 && view->state.shelved[SHELF_WITHDRAWN] > 0)
            TRY(end_is_ok(shelves_find(view, &seal.key, &arrival, &shelf, err)));
        if (shelf == SHELF_WITHDRAWN)
            report->withdrawn += seal.valid_events;
        else
            *(seal.verdict == ADMIT_NEW ? &report->added : &report->known) += seal.valid_events;
    }
}

static enum alder_status count_others(struct alder_import_report *report, struct database *database,
                                      const struct history_view *view, struct archive_index *index, uint64_t start,
                                      struct alder_error *err)
{
    struct history_change change = {.position = start};
    for (uint64_t reads = 1; change.position < view->state.last_arrival; reads++) {
        if (reads % READS_PER_TRANSACTION == 0)
            database_end_read(database);
        TRY(history_next_change(view, change.position, &change, err));
        if (change.kind != CHANGE_WITHDRAWN)
            continue;
        struct indexed_seal archived = {0};
        TRY(end_is_ok(archive_index_find_seal(index, &change.seal.key, &archived, err)));
        report->withdrawn += archived.valid_events > 0 ? 0 : change.valid_events;
    }
    return ALDER_OK;
}

/* Adds the events of the seals that were taken, and those outside the archive that were withdrawn after `start`. */
static enum alder_status tally(struct alder_import_report *report, struct alder_node *node, struct archive *archive,
                               uint64_t start, struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    enum alder_status status = held_open_topic(&database, &view, node, &archive->topic.id, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    TRY(end_is_ok(count_archived(report, database, &view, &archive->index, err)));
    bool any_withdrawn = view.state.shelved[SHELF_WITHDRAWN] > 0;
    return any_withdrawn ? end_is_ok(count_others(report, database, &view, &archive->index, start, err)) : ALDER_OK;
}

static enum alder_status run(struct import *import, int fd, struct alder_error *err)
{
    struct archive *archive = &import->archive;
    struct alder_error cause;
    uint64_t start;
    TRY(read_archive(import, fd, err));
    if (archive->has_topic && (archive->index.has_seals || !archive->is_partial)) {
        TRY(find_last_arrival(import->node, &archive->topic, &start, err));
        import->owes_records = true;
        TRY(send_records(import, err));
        TRY(note_fault(import, admit_archive(import, &cause), &cause, err));
        TRY(send_records(import, err));
        if (import->fault.status == ALDER_OK)
            TRY(send_record_batch(import, &(struct buffer){0}, true, err));
        TRY(settling_finish(import->node, &archive->topic.id, err));
        TRY(tally(&import->report, import->node, archive, start, err));
    }
    if (archive->has_topic && archive->index.has_files)
        TRY(note_fault(import, import_files(import->node, archive, &import->report.files, &cause), &cause, err));
    return import->fault.status == ALDER_OK ? ALDER_OK
                                            : error_set(err, import->fault.status, "%s", import->fault.message);
}

static enum alder_status give_report(struct alder_import_report **out, const struct import *import,
                                     struct alder_error *err)
{
    const struct topic_ref *topic = &import->archive.topic;
    struct alder_import_report report = import->report;
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result))
        if (import->archive.has_topic)
            report.topic = result_string(&result, topic_format(&topic->owner, topic->name.text).text);
    return RESULT_GIVE(out, &result, report, err);
}

enum alder_status alder_import(struct alder_node *node, int fd, struct alder_import_report **out,
                               struct alder_error *err)
{
    if (fd < 0)
        return error_set(err, ALDER_INVALID, "%d is not a file descriptor", fd);
    struct import *import = calloc(1, sizeof *import);
    if (!import)
        return error_no_memory(err);
    import->node = node;
    import->copy_fd = -1;
    enum alder_status status = run(import, fd, err);
    if ((status == ALDER_IO || status == ALDER_UNKNOWN) && import->has_stored)
        error_wrap(err, status, "only part was stored, and the same import again adds the rest");
    bool reports = status == ALDER_OK || status == ALDER_MALFORMED || status == ALDER_REJECTED;
    if (reports && give_report(out, import, err) != ALDER_OK)
        status = ALDER_NO_MEMORY;
    archive_free(&import->archive);
    car_reader_free(&import->car);
    if (import->copy_fd >= 0)
        close(import->copy_fd);
    free(import);
    return status;
}
