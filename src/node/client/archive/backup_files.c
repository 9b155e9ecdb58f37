#include "node/client/archive/backup_files.h"

#include "node/files/shelf.h"
#include "node/files/walk.h"
#include "topic/history/tables/files.h"

struct copying {
    struct alder_node *node;
    struct blocks *to;
};

static enum alder_status copy_block(void *context, struct file_block block, const struct cid *digest,
                                    struct slice bytes, struct alder_error *err)
{
    struct copying *copying = context;
    (void)digest;
    TRY(node_check_interrupt(copying->node, err));
    return blocks_put(copying->to, block, bytes, err);
}

static enum alder_status copy_file(struct alder_node *node, const struct file_entry *file, const struct folder *draft,
                                   struct alder_error *err)
{
    SCOPED(scope_close_blocks) struct blocks *to = NULL;
    struct blocks_total copied;
    TRY(blocks_open(&to, draft, &file->ref, err));
    TRY(blocks_count(to, &copied, err));
    if (file->is_whole ? copied.whole : copied.bytes >= file->held_bytes)
        return ALDER_OK;
    struct file_walk walk = {.visit = copy_block, .context = &(struct copying){node, to}};
    TRY(file_walk_run(&walk, node_folder(node), &file->ref, err));
    if (walk.damaged > 0)
        return error_set(err, ALDER_IO, "the file %s is damaged here; run 'alder verify --repair' first",
                         file_id_format(&file->ref.id).text);
    return blocks_sync(to, err);
}

enum alder_status backup_files_copy(struct alder_node *node, struct database *books, const struct folder *draft,
                                    struct alder_error *err)
{
    struct history_view view = {.store = database_store(books)};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        for (struct file_entry file = {0}; (status = files_next(&view, &file, err)) == ALDER_OK;) {
            database_end_read(books);
            TRY(copy_file(node, &file, draft, err));
        }
        TRY(end_is_ok(status));
    }
    database_end_read(books);
    return end_is_ok(status);
}

static bool is_named(void *store, const struct file_id *id)
{
    return files_find_anywhere(store, id, NULL) != ALDER_END;
}

enum alder_status backup_files_prune(struct database *books, const struct folder *draft, struct alder_error *err)
{
    return shelf_sweep(draft, is_named, database_store(books), err);
}
