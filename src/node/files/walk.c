#include "node/files/walk.h"

struct walking {
    struct file_walk *walk;
    struct blocks *blocks;
    uint64_t size;
};

/* ALDER_END if the block is not here, or was damaged. */
static enum alder_status take(struct walking *w, struct file_block block, const struct cid *digest,
                              struct buffer *bytes, struct alder_error *err)
{
    struct alder_error cause;
    buffer_clear(bytes);
    enum alder_status status = blocks_read(w->blocks, block, bytes, &cause);
    if (status == ALDER_OK)
        return w->walk->visit(w->walk->context, block, digest, buffer_view(bytes), err);
    if (status != ALDER_NOT_FOUND && status != ALDER_CORRUPT)
        return error_set(err, status, "%s", cause.message);
    w->walk->damaged += status == ALDER_CORRUPT;
    w->walk->is_whole = false;
    return ALDER_END;
}

static enum alder_status take_leaves(struct walking *w, struct file_block segment, struct slice links,
                                     struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer bytes = {0};
    struct leaf_set held;
    enum alder_status status = blocks_held(w->blocks, segment.index, &held, err);
    if (status != ALDER_NOT_FOUND && status != ALDER_CORRUPT)
        TRY(status);
    for (uint32_t i = 0; i < file_block_children(w->size, segment); i++) {
        struct file_block leaf = {0, segment.index * FILE_FANOUT + i};
        struct cid digest = file_inner_link(w->size, links, leaf);
        status = leaf_set_has(&held, i) ? take(w, leaf, &digest, &bytes, err) : ALDER_END;
        TRY(end_is_ok(status));
        w->walk->is_whole &= status == ALDER_OK;
        w->walk->held_bytes += status == ALDER_OK ? file_block_span(w->size, leaf) : 0;
    }
    return ALDER_OK;
}

static enum alder_status descend(struct walking *w, struct file_block block, const struct cid *digest,
                                 struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer links = {0};
    TRY(take(w, block, digest, &links, err));
    if (block.level == 1)
        return take_leaves(w, block, buffer_view(&links), err);
    for (uint32_t i = 0; i < file_block_children(w->size, block); i++) {
        struct file_block child = {block.level - 1, block.index * FILE_FANOUT + i};
        struct cid link = file_inner_link(w->size, buffer_view(&links), child);
        TRY(end_is_ok(descend(w, child, &link, err)));
    }
    return ALDER_OK;
}

enum alder_status file_walk_run(struct file_walk *walk, const struct folder *folder, const struct file_ref *file,
                                struct alder_error *err)
{
    SCOPED(scope_close_blocks) struct blocks *blocks = NULL;
    TRY(blocks_open(&blocks, folder, file, err));
    walk->is_whole = true;
    return end_is_ok(
        descend(&(struct walking){walk, blocks, file->size}, file_root_block(file->size), &file->root, err));
}
