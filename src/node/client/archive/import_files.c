#include "node/client/archive/import_files.h"

#include <inttypes.h>

#include "node/client/topics/file_count.h"
#include "node/client/topics/held.h"
#include "node/files/blocks.h"
#include "topic/history/tables/files.h"

struct unpacking {
    struct alder_node *node;
    struct archive *archive;
    struct blocks *blocks;
    uint64_t size;
    bool is_whole;
};

static enum alder_status put(struct unpacking *u, struct file_block block, const struct cid *digest,
                             struct buffer *storage, struct slice *bytes, struct alder_error *err)
{
    struct block_place place;
    TRY(node_check_interrupt(u->node, err));
    TRY(archive_index_find_of_file(&u->archive->index, block.level, digest, &place, err));
    TRY(archive_count_copy(u->archive, place.size, "files use the same blocks", err));
    TRY(archive_index_read(&u->archive->index, place, storage, bytes, err));
    enum alder_status status = blocks_put(u->blocks, block, *bytes, err);
    return status == ALDER_MALFORMED ? error_wrap(err, status, "a file's block at byte %" PRIu64, place.offset)
                                     : status;
}

static enum alder_status unpack(struct unpacking *u, struct file_block block, const struct cid *digest,
                                struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer storage = {0};
    struct slice bytes;
    enum alder_status status = put(u, block, digest, &storage, &bytes, err);
    u->is_whole &= status == ALDER_OK;
    for (uint32_t i = 0; status == ALDER_OK && block.level > 0 && i < file_block_children(u->size, block); i++) {
        struct file_block child = {block.level - 1, block.index * FILE_FANOUT + i};
        struct cid link = file_inner_link(u->size, bytes, child);
        status = unpack(u, child, &link, err);
    }
    return end_is_ok(status);
}

/* What was put before a failure is kept, so that a fetch or the next import goes on from there. */
static enum alder_status import_file(struct alder_node *node, struct archive *archive, const struct file_ref *file,
                                     uint64_t *completed, struct alder_error *err)
{
    SCOPED(scope_close_blocks) struct blocks *blocks = NULL;
    TRY(file_make_room(node, &archive->topic.id, &file->id, err));
    TRY(blocks_open(&blocks, node_folder(node), file, err));
    struct unpacking unpacking = {node, archive, blocks, file->size, true};
    enum alder_status unpacked = unpack(&unpacking, file_root_block(file->size), &file->root, err);
    struct alder_error *later = unpacked == ALDER_OK ? err : NULL;
    enum alder_status kept = blocks_sync(blocks, later);
    if (kept == ALDER_OK)
        kept = file_count_afresh(node, &archive->topic.id, &file->id, later);
    TRY(unpacked == ALDER_OK ? kept : unpacked);
    *completed += unpacking.is_whole;
    return ALDER_OK;
}

/* Moves *file to the next that is not whole here, and whose root the archive has. */
static enum alder_status find_next(struct database *database, const struct history_view *view, struct archive *archive,
                                   struct file_entry *file, struct alder_error *err)
{
    enum alder_status status = ALDER_END;
    while (status == ALDER_END) {
        TRY(files_next(view, file, err));
        if (file_entry_stands(file) && !file->is_whole)
            status = archive_index_find_of_file(&archive->index, 1, &file->ref.root, &(struct block_place){0}, err);
    }
    database_end_read(database);
    return status;
}

enum alder_status import_files(struct alder_node *node, struct archive *archive, uint64_t *completed,
                               struct alder_error *err)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct history_view view;
    enum alder_status status = held_open_topic(&database, &view, node, &archive->topic.id, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    struct alder_error fault = {0}, cause;
    for (struct file_entry file = {0}; (status = find_next(database, &view, archive, &file, err)) == ALDER_OK;) {
        status = import_file(node, archive, &file.ref, completed, &cause);
        bool is_fault = status == ALDER_MALFORMED || status == ALDER_LIMIT;
        if (is_fault && fault.status == ALDER_OK)
            error_set(&fault, status, "%s", cause.message);
        if (status != ALDER_OK && status != ALDER_NOT_FOUND && !is_fault) /* Not found: its event has gone meanwhile. */
            return error_set(err, status, "%s", cause.message);
    }
    TRY(end_is_ok(status));
    return fault.status == ALDER_OK ? ALDER_OK : error_set(err, fault.status, "%s", fault.message);
}
