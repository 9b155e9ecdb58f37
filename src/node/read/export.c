/* A topic as a CARv1 archive, with the seals that stood at one moment.
 *
 * Its roots are the heads, or the topic id if there is no seal, and then the signed records, so that a walk from them
 * finds every block, and an archive cut between two blocks is noticed. The first block is the topic id's object, and
 * the second an unowned topic's descriptor. Then come the kept writes, the records, and in replay order each seal: its
 * witnesses, the descriptor that it brings in, the seal itself, and its events. An archive that has kept writes or
 * files, or that leaves out what an inventory lists, closes with an end mark, which is its last root. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "event/bundle.h"
#include "event/car.h"
#include "node/client/archive/inventory.h"
#include "node/client/archive/kept_block.h"
#include "node/client/result.h"
#include "node/client/topics/granting.h"
#include "node/client/topics/report.h"
#include "node/client/topics/resolve.h"
#include "node/files/walk.h"
#include "node/options.h"
#include "topic/history/read/holdings.h"
#include "topic/history/read/kept_parcel.h"
#include "topic/history/read/ranges.h"
#include "topic/history/repair/repair.h"
#include "topic/history/tables/deletions.h"
#include "topic/history/tables/files.h"
#include "topic/history/tables/topic_records.h"

enum { WRITE_SIZE = 256 << 10 };

struct archive {
    struct alder_node *node;
    struct database *database;
    int fd;
    bool can_stall; /* The output is no regular file. */
    struct buffer unwritten;
    struct buffer storage;
    uint64_t last_arrival; /* Later seals are left out. */
    bool takes_files;
    bool is_selective; /* It leaves out what `other` holds. */
    struct inventory other;
    struct buffer end_mark; /* Empty if it needs none. */
    struct alder_export_report report;
};

static enum alder_status flush(struct archive *archive, struct alder_error *err)
{
    TRY(buffer_status(&archive->unwritten, err));
    for (size_t done = 0; done < archive->unwritten.len;) {
        TRY(node_check_interrupt(archive->node, err));
        ssize_t written = write(archive->fd, archive->unwritten.data + done, archive->unwritten.len - done);
        if (written < 0 && errno != EINTR)
            return error_system(err, errno, "cannot write the archive");
        done += written > 0 ? (size_t)written : 0;
    }
    buffer_clear(&archive->unwritten);
    return ALDER_OK;
}

/* A tombstone needs a block of its own only if no seal of the archive lists a deletion of its event. */
static enum alder_status add_tombstone(struct archive *archive, const struct history_view *view,
                                       struct listed_event event, struct slice tombstone, struct alder_error *err)
{
    struct standing_deletion listed;
    enum alder_status status = deletions_find(view, &event, &listed, err);
    TRY(end_is_ok(status));
    if (status == ALDER_END || listed.seal.arrival > archive->last_arrival ||
        !inventory_lacks_seal(&archive->other, &listed.seal.key)) {
        struct cid cid = cid_of(tombstone);
        car_write_block(&archive->unwritten, &cid, tombstone);
    }
    return ALDER_OK;
}

static enum alder_status add_bundle(struct archive *archive, const struct history_view *view, struct slice encoded,
                                    struct alder_error *err)
{
    struct bundle bundle;
    TRY(bundle_decode(&bundle, encoded, err));
    if (bundle.descriptor.len > 0)
        car_write_block(&archive->unwritten, &bundle.seal.descriptor, bundle.descriptor);
    struct cid cid = cid_of(bundle.seal.encoded);
    car_write_block(&archive->unwritten, &cid, bundle.seal.encoded);
    struct slice body, tombstone;
    for (size_t i = 0; bundle_next_entry(&bundle.bodies, &body, &tombstone); i++) {
        cid = dag_link_at(bundle.seal.events, i);
        if (tombstone.len > 0)
            TRY(add_tombstone(archive, view, seal_listed_event(&bundle.seal, i), tombstone, err));
        else
            car_write_block(&archive->unwritten, &cid, body);
        archive->report.events += tombstone.len == 0;
    }
    return buffer_status(&archive->unwritten, err);
}

static enum alder_status add_seal(struct archive *archive, const struct history_view *view,
                                  const struct held_seal *seal, struct alder_error *err)
{
    if (!inventory_lacks_seal(&archive->other, &seal->key) || history_is_stub(view, seal->arrival))
        return ALDER_OK;
    archive->report.is_empty = false;
    struct parcel parcel;
    enum alder_status status = history_read_parcel(view, seal->arrival, &archive->other.floor,
                                                   node_now(archive->node).steady_ms, &archive->storage, &parcel, err);
    if (status == ALDER_END)
        return error_set(err, ALDER_CORRUPT, "the seal %s is damaged here; sync the topic first",
                         cid_format(&seal->key.cid).text);
    TRY(status);
    struct dag_reader witnesses = dag_reader_of(parcel.witnesses.items, err);
    for (size_t i = 0; i < parcel.witnesses.count; i++)
        TRY(add_bundle(archive, view, dag_skip(&witnesses), err));
    return add_bundle(archive, view, parcel.bundle, err);
}

static enum alder_status list_roots(struct buffer *roots, const struct history_view *view, struct alder_error *err)
{
    if (max_u64(view->state.heads.count, 1) + view->state.records.count >= CAR_ROOTS_MAX)
        return error_set(err, ALDER_LIMIT,
                         "the topic has over %d heads and records; publishing an event joins the heads", CAR_ROOTS_MAX);
    TRY(history_list_heads(view, roots, err));
    if (roots->len == 0)
        buffer_append(roots, &view->state.id, CID_SIZE);
    enum alder_status status;
    for (struct held_record held = {0}; (status = records_next(view, held.serial, &held, err)) == ALDER_OK;)
        buffer_append(roots, &held.cid, CID_SIZE);
    return end_is_ok(status);
}

static enum alder_status add_header(struct archive *archive, const struct history_view *view, struct alder_error *err)
{
    struct buffer *roots = &archive->storage;
    if (!archive->is_selective)
        TRY(list_roots(roots, view, err));
    enum alder_status any_file = archive->takes_files ? files_next(view, &(struct file_entry){0}, err) : ALDER_END;
    TRY(end_is_ok(any_file));
    archive->takes_files = any_file == ALDER_OK;
    if (archive->is_selective || archive->takes_files || view->state.values.kept > 0) {
        car_write_end_mark(&archive->end_mark, &view->state.id);
        TRY(buffer_status(&archive->end_mark, err));
        buffer_append(roots, cid_of(buffer_view(&archive->end_mark)).bytes, CID_SIZE);
    }
    TRY(buffer_status(roots, err));
    car_write_header(&archive->unwritten, (const struct cid *)roots->data, roots->len / CID_SIZE);
    return ALDER_OK;
}

static enum alder_status add_topic(struct archive *archive, const struct topic_state *state, struct alder_error *err)
{
    buffer_clear(&archive->storage);
    topic_id_write(&archive->storage, &state->owner, state->name.text);
    TRY(buffer_status(&archive->storage, err));
    car_write_block(&archive->unwritten, &state->id, buffer_view(&archive->storage));
    if (!peer_id_is_none(&state->owner) || state->seals == 0 || archive->is_selective)
        return ALDER_OK;
    /* No seal brings it in, but all link to it. */
    struct descriptor *derived;
    TRY(descriptor_derive(&derived, state->name.text, err));
    car_write_block(&archive->unwritten, &derived->cid, derived->encoded);
    descriptor_release(derived);
    return ALDER_OK;
}

/* ---- Kept writes. They come from the first snapshot, since a later one may lack a value that a later seal has beaten.
 */

struct kept_export {
    struct holder_set holders;
    carried_descriptors carried;
};

static void kept_export_free(struct kept_export *kept)
{
    holder_set_free(&kept->holders);
    free(kept->carried.items);
}

static bool other_lacks(const void *inventory, const struct slot_row *row)
{
    return !inventory_has(inventory, value_slots_digest(row).bytes);
}

static enum alder_status add_holders(struct archive *archive, const struct history_view *view, struct kept_export *kept,
                                     uint64_t arrival, bool is_kept, struct alder_error *err)
{
    SCOPED_DESCRIPTOR struct descriptor *named = NULL;
    struct holder_set *holders = &kept->holders;
    enum alder_status status = holder_set_read(holders, view, arrival, is_kept, node_now(archive->node).steady_ms, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    TRY(kept_parcel_carry(&kept->carried, view, &holders->seal, &named, err));
    if (named)
        car_write_block(&archive->unwritten, &named->cid, named->encoded);
    buffer_clear(&archive->storage);
    kept_block_write(&archive->storage, &(struct kept_block){holders->seal.encoded, holders->writes});
    TRY(buffer_status(&archive->storage, err));
    struct cid cid = cid_of(buffer_view(&archive->storage));
    car_write_block(&archive->unwritten, &cid, buffer_view(&archive->storage));
    archive->report.is_empty = false;
    archive->report.events += holders->writes.count;
    return archive->unwritten.len >= WRITE_SIZE ? flush(archive, err) : ALDER_OK;
}

/* What lies below the other folder's floor can reach it only this way too. */
static enum alder_status add_kept_writes(struct archive *archive, const struct history_view *view,
                                         struct alder_error *err)
{
    SCOPED(kept_export_free)
    struct kept_export kept = {.holders = {.is_wanted = other_lacks, .context = &archive->other}};
    struct kept_write write = {0};
    enum alder_status status = view->state.values.kept > 0 ? kept_writes_next(view, &write, err) : ALDER_END;
    for (; status == ALDER_OK; status = kept_writes_next(view, &write, err)) {
        TRY(add_holders(archive, view, &kept, write.arrival, true, err));
        write = (struct kept_write){.arrival = write.arrival + 1, .index = SIZE_MAX};
    }
    TRY(end_is_ok(status));
    for (struct held_seal seal = {0}; view->state.values.changes > 0;) {
        TRY(history_seek_seal(view, STORE_AFTER, &seal.key, &seal, err));
        if (seal_key_compare(&seal.key, &archive->other.floor) >= 0)
            break;
        TRY(add_holders(archive, view, &kept, seal.arrival, false, err));
    }
    return ALDER_OK;
}

/* ---- The rest ---- */

/* A snapshot keeps the write-ahead log from being emptied, so none is held while the output's reader takes its time. */
static enum alder_status flush_midway(struct archive *archive, struct history_view *view, struct alder_error *err)
{
    if (!archive->can_stall)
        return flush(archive, err);
    database_end_read(archive->database);
    TRY(flush(archive, err));
    struct cid topic = view->state.id;
    return history_view_open(view, database_store(archive->database), &topic, err);
}

static enum alder_status add_records(struct archive *archive, struct history_view *view, uint64_t last,
                                     struct alder_error *err)
{
    for (struct held_record held = {0};;) {
        TRY(records_next(view, held.serial, &held, err));
        if (held.serial > last)
            return ALDER_END;
        if (inventory_has(&archive->other, held.cid.bytes))
            continue;
        archive->report.is_empty = false;
        car_write_block(&archive->unwritten, &held.cid, held.record.encoded);
        if (archive->unwritten.len >= WRITE_SIZE)
            TRY(flush_midway(archive, view, err));
    }
}

static enum alder_status add_records_and_seals(struct archive *archive, struct history_view *view,
                                               struct alder_error *err)
{
    const struct topic_state start = view->state;
    TRY(end_is_ok(add_records(archive, view, start.last_record, err)));
    archive->last_arrival = start.last_arrival;
    struct held_seal seal = {0};
    uint64_t added = 0;
    enum alder_status status;
    while ((status = history_seek_seal(view, STORE_AFTER, &seal.key, &seal, err)) == ALDER_OK &&
           seal_key_compare(&seal.key, &start.highest) <= 0) {
        if (seal.arrival > start.last_arrival)
            continue;
        TRY(add_seal(archive, view, &seal, err));
        added++;
        if (archive->unwritten.len >= WRITE_SIZE)
            TRY(flush_midway(archive, view, err));
    }
    TRY(end_is_ok(status));
    if (archive->can_stall && added != start.seals)
        return error_set(err, ALDER_BUSY,
                         "events were dropped or withdrawn before the archive's reader came to them; export to a file");
    return ALDER_OK;
}

static enum alder_status add_file_block(void *context, struct file_block block, const struct cid *digest,
                                        struct slice bytes, struct alder_error *err)
{
    struct archive *archive = context;
    uint8_t cid[CID_BINARY_SIZE];
    file_block_cid(cid, block.level, digest);
    car_write_any_block(&archive->unwritten, cid, bytes);
    return archive->unwritten.len >= WRITE_SIZE ? flush(archive, err) : ALDER_OK;
}

/* Files take long, so no snapshot is held meanwhile. One that is removed by then counts as absent. */
static enum alder_status add_files(struct archive *archive, const struct history_view *view, struct alder_error *err)
{
    for (struct file_entry file = {0};;) {
        TRY(files_next(view, &file, err));
        if (!file_entry_stands(&file) || file.arrival > archive->last_arrival ||
            inventory_has(&archive->other, file.ref.id.bytes))
            continue;
        struct file_walk walk = {.visit = add_file_block, .context = archive};
        database_end_read(archive->database);
        if (file.is_whole)
            TRY(file_walk_run(&walk, node_folder(archive->node), &file.ref, err));
        if (walk.damaged > 0)
            return error_set(err, ALDER_IO, "the file %s is damaged here; run 'alder verify --repair' first",
                             file_id_format(&file.ref.id).text);
        ++*(walk.is_whole ? &archive->report.files : &archive->report.files_absent);
        archive->report.is_empty &= !walk.is_whole;
    }
}

static enum alder_status write_archive(struct archive *archive, struct history_view *view, struct alder_error *err)
{
    TRY(add_header(archive, view, err));
    TRY(add_topic(archive, &view->state, err));
    TRY(end_is_ok(add_kept_writes(archive, view, err)));
    TRY(add_records_and_seals(archive, view, err));
    if (archive->takes_files)
        TRY(end_is_ok(add_files(archive, view, err)));
    database_end_read(archive->database);
    if (archive->end_mark.len > 0) {
        struct cid cid = cid_of(buffer_view(&archive->end_mark));
        car_write_block(&archive->unwritten, &cid, buffer_view(&archive->end_mark));
    }
    return flush(archive, err);
}

/* No node could import what follows a damaged seal. What is stranded is no part of the history that members share. */
static enum alder_status check_whole(struct alder_node *node, const struct history_view *view, struct alder_error *err)
{
    struct seal_key key;
    bool is_stranded;
    enum alder_status status = repair_find_missing(view, &key, &is_stranded, err);
    if (status != ALDER_OK)
        return end_is_ok(status);
    if (!is_stranded)
        return error_set(err, ALDER_IO, "the seal %s is damaged here; sync the topic first", cid_format(&key.cid).text);
    node_notice(node, "store", "the archive lacks a damaged seal and what was sealed on it; see 'alder verify'");
    return ALDER_OK;
}

/* A folder that cannot be written is exported as it is. */
static enum alder_status grant_keys(struct archive *archive, struct history_view *view, struct alder_error *err)
{
    struct alder_error cause;
    struct cid topic = view->state.id;
    enum alder_status status = node_grant_owed(archive->node, view, &cause);
    if (status == ALDER_END)
        return ALDER_OK;
    if (status == ALDER_INTERRUPTED)
        return error_set(err, status, "%s", cause.message);
    if (status != ALDER_OK) {
        error_wrap(&cause, status, "the archive may lack keys that other readers need");
        node_notice(archive->node, "store", cause.message);
    }
    database_end_read(archive->database);
    return history_view_open(view, database_store(archive->database), &topic, err);
}

static enum alder_status export_topic(struct archive *archive, const char *topic,
                                      const struct alder_export_options *options, struct alder_error *err)
{
    struct history_view view;
    struct slice inventory = {options->inventory.data, options->inventory.len};
    TRY(node_open_topic(&archive->database, &view, archive->node, topic, err));
    archive->takes_files = !options->no_files;
    archive->is_selective = inventory.len > 0;
    if (archive->is_selective)
        TRY(inventory_find(&archive->other, inventory, &view.state.id, err));
    TRY(grant_keys(archive, &view, err));
    TRY(check_whole(archive->node, &view, err));
    return write_archive(archive, &view, err);
}

enum alder_status alder_export_with(struct alder_node *node, const char *topic, int fd,
                                    const struct alder_export_options *options, struct alder_export_report **out,
                                    struct alder_error *err)
{
    struct alder_export_options chosen;
    TRY(OPTIONS_READ(&chosen, options, err));
    struct stat output;
    struct archive archive = {.node = node,
                              .fd = fd,
                              .can_stall = fstat(fd, &output) != 0 || !S_ISREG(output.st_mode),
                              .report.is_empty = true};
    enum alder_status status = export_topic(&archive, topic, &chosen, err);
    buffer_free(&archive.unwritten);
    buffer_free(&archive.storage);
    buffer_free(&archive.end_mark);
    database_close(archive.database);
    TRY(damage_report_if_met(node, status, NULL, err));
    struct result result = RESULT_FOR(out);
    while (result_next_pass(&result))
        continue;
    return RESULT_GIVE(out, &result, archive.report, err);
}

enum alder_status alder_export(struct alder_node *node, const char *topic, int fd, uint64_t *events,
                               struct alder_error *err)
{
    SCOPED_MEMORY struct alder_export_report *report = NULL;
    TRY(alder_export_with(node, topic, fd, NULL, &report, err));
    if (events)
        *events = report->events;
    return ALDER_OK;
}
