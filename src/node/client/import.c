/* Importing an archive: it is read here, and its seals go to the host in batches, to be judged as a peer's are. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/client/archive.h"
#include "node/client/calls.h"
#include "node/client/node.h"
#include "node/client/result.h"
#include "topic/history/admit.h"

enum { READ_SIZE = 256 << 10, BATCH_BYTES = 1 << 20 };

struct import {
    struct alder_node *node;
    struct car_reader car;
    struct archive archive;
    struct alder_import_report report;
    /* Why a seal without events was not admitted. That is no fault if it turns out to be a witness for the next. */
    struct alder_error doubt;
    uint8_t chunk[READ_SIZE];
};

static enum alder_status explain(const struct archived_seal *seal, enum admit_verdict verdict, struct slice cause,
                                 struct alder_error *err)
{
    enum alder_status status = verdict == ADMIT_OVER_QUOTA ? ALDER_LIMIT
                               : verdict == ADMIT_REFUSED  ? ALDER_REJECTED
                                                           : ALDER_MALFORMED;
    if (verdict == ADMIT_MISSING_ANCESTORS)
        cause = slice_from_text("a seal that it builds on is missing");
    else if (verdict == ADMIT_MISSING_BODIES)
        cause = slice_from_text("its events are missing");
    return error_set(err, status, "seal %s at byte %" PRIu64 ": %.*s", cid_format(&seal->cid).text, seal->offset,
                     (int)cause.len, cause.len > 0 ? (const char *)cause.data : "");
}

/* False if the seal was not taken. */
static bool count(struct alder_import_report *report, const struct archived_seal *seal,
                  const struct control_verdict *verdict)
{
    uint64_t events = seal->bodiless ? 0 : verdict->events;
    if (verdict->verdict == ADMIT_NEW) {
        uint64_t invalid = verdict->invalid < events ? verdict->invalid : events;
        report->refused += invalid;
        *(verdict->stands ? &report->added : &report->withdrawn) += events - invalid;
    } else if (verdict->verdict == ADMIT_KNOWN) {
        *(verdict->stands ? &report->known : &report->withdrawn) += events;
    } else if (verdict->verdict == ADMIT_BELOW_FLOOR) {
        report->known += events;
    } else {
        report->refused += events;
        return false;
    }
    return true;
}

static enum alder_status read_verdicts(void *context, const struct control_message *answer, struct alder_error *err)
{
    struct import *import = context;
    struct dag_reader reader = dag_reader_of(answer->items.items, err);
    bool faulty = false;
    for (size_t i = 0; i < import->archive.seals.count; i++) {
        const struct archived_seal *seal = &import->archive.seals.items[i];
        struct control_verdict verdict = {0};
        schema_read(&reader, &control_verdict_schema, &verdict);
        TRY(reader.status);
        if (count(&import->report, seal, &verdict)) {
            if (seal->has_witnesses && !faulty)
                import->doubt.status = ALDER_OK;
            continue;
        }
        bool may_be_witness = seal->bodiless && verdict.verdict != ADMIT_REFUSED && verdict.verdict != ADMIT_OVER_QUOTA;
        if (import->doubt.status == ALDER_OK)
            explain(seal, verdict.verdict, answer->text, &import->doubt);
        faulty |= !may_be_witness;
    }
    return faulty ? error_set(err, import->doubt.status, "%s", import->doubt.message) : ALDER_OK;
}

static enum alder_status send_batch(struct import *import, struct alder_error *err)
{
    struct archive *archive = &import->archive;
    struct call call = {
        .message = message_about(CONTROL_IMPORT, &archive->topic), .read = read_verdicts, .context = import};
    call.message.items = (struct dag_list){archive->seals.count, buffer_view(&archive->parcels)};
    enum alder_status status = call_host(import->node, &call, err);
    archive->seals.count = 0;
    buffer_clear(&archive->parcels);
    return status;
}

static enum alder_status take_blocks(struct import *import, struct alder_error *err)
{
    struct archive *archive = &import->archive;
    struct car_block block;
    enum alder_status status;
    while ((status = car_next(&import->car, &block, err)) == ALDER_OK) {
        TRY(archive_add(archive, &block, err));
        if (archive->parcels.len >= BATCH_BYTES || archive->seals.count == IMPORT_PARCELS_MAX - 1)
            TRY(send_batch(import, err));
    }
    return end_is_ok(status);
}

static enum alder_status read_archive(struct import *import, int fd, struct alder_error *err)
{
    for (;;) {
        TRY(node_wait(import->node, fd, MOMENT_NEVER, err));
        ssize_t len = read(fd, import->chunk, sizeof import->chunk);
        if (len == 0)
            break;
        if (len < 0 && errno != EINTR && errno != EAGAIN)
            return error_system(err, errno, "cannot read the archive");
        TRY(car_feed(&import->car, (struct slice){import->chunk, len > 0 ? (size_t)len : 0}, err));
        TRY(take_blocks(import, err));
    }
    TRY(car_finish(&import->car, err));
    return archive_finish(&import->archive, &import->car.root, err);
}

static enum alder_status run(struct import *import, int fd, struct alder_error *err)
{
    struct alder_error cause;
    enum alder_status status = read_archive(import, fd, &cause);
    /* What was whole before a fault in the file is still offered, and a fault in that comes first. */
    if (status == ALDER_OK || (import->archive.seals.count > 0 && !import->archive.parcels.failed))
        TRY(send_batch(import, err));
    if (status != ALDER_OK)
        return error_set(err, status, "%s", cause.message);
    if (import->doubt.status != ALDER_OK)
        return error_set(err, import->doubt.status, "%s", import->doubt.message);
    return ALDER_OK;
}

static struct alder_import_report *describe(struct result *result, const struct import *import)
{
    struct alder_import_report *place = result_place(result, sizeof *place);
    struct alder_import_report report = import->report;
    const struct topic_ref *topic = &import->archive.topic;
    if (import->archive.has_topic)
        report.topic = result_text(result, slice_from_text(topic_format(&topic->owner, topic->name.text).text));
    if (place)
        *place = report;
    return place;
}

static enum alder_status give_report(struct alder_import_report **out, const struct import *import,
                                     struct alder_error *err)
{
    struct result result = {0};
    describe(&result, import);
    TRY(result_allocate(&result, err));
    *out = describe(&result, import);
    return ALDER_OK;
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
    enum alder_status status = run(import, fd, err);
    bool reports = status == ALDER_OK || status == ALDER_MALFORMED || status == ALDER_REJECTED;
    if (reports && give_report(out, import, err) != ALDER_OK)
        status = ALDER_NO_MEMORY;
    archive_free(&import->archive);
    car_reader_free(&import->car);
    free(import);
    return status;
}
