#include "node/files/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "node/files/segment.h"
#include "node/files/shelf.h"
#include "platform/file.h"

enum {
    OPEN_INNERS = FILE_LEVEL_MAX + 3,
    WRITEBACK_LEAVES = 32, /* The disk is set to work after so many, so that a sync finds little to wait for. */
};

/* A checked inner block, and the file that it lies in. */
struct inner {
    struct file_block block;
    int fd; /* -1 in a free slot. */
    bool is_writable;
    unsigned fresh_leaves;
    uint64_t used;
    struct buffer bytes;
};

struct blocks {
    const struct folder *folder;
    struct file_ref file;
    int directory; /* -1 until it is first found. */
    bool is_locked;
    struct inner inners[OPEN_INNERS];
    uint64_t uses;
    struct file_block lacking;
    struct marks unsynced;
};

enum alder_status blocks_open(struct blocks **out, const struct folder *folder, const struct file_ref *file,
                              struct alder_error *err)
{
    struct blocks *blocks = calloc(1, sizeof *blocks);
    if (!blocks)
        return error_no_memory(err);
    blocks->folder = folder;
    blocks->file = *file;
    blocks->directory = -1;
    for (size_t i = 0; i < OPEN_INNERS; i++)
        blocks->inners[i].fd = -1;
    *out = blocks;
    return ALDER_OK;
}

static void replace_fd(int *fd, int with)
{
    scope_close_fd(fd);
    *fd = with;
}

static void forget_inners(struct blocks *blocks)
{
    for (size_t i = 0; i < OPEN_INNERS; i++) {
        replace_fd(&blocks->inners[i].fd, -1);
        blocks->inners[i].used = 0;
    }
}

void blocks_rest(struct blocks *blocks)
{
    forget_inners(blocks);
    for (size_t i = 0; i < OPEN_INNERS; i++)
        buffer_free(&blocks->inners[i].bytes);
    if (!blocks->is_locked)
        replace_fd(&blocks->directory, -1);
}

void blocks_close(struct blocks *blocks)
{
    if (!blocks)
        return;
    blocks_rest(blocks);
    scope_close_fd(&blocks->directory);
    free(blocks);
}

static enum alder_status make_directory(struct blocks *blocks, bool locks, struct alder_error *err)
{
    int directory = shelf_make(blocks->folder, file_id_format(&blocks->file.id).text, locks);
    if (directory < 0)
        return shelf_error(blocks->folder, errno, "write", err);
    forget_inners(blocks);
    replace_fd(&blocks->directory, directory);
    blocks->is_locked = locks;
    return ALDER_OK;
}

enum alder_status blocks_lock(struct blocks *blocks, struct alder_error *err)
{
    return make_directory(blocks, true, err);
}

/* ---- Reading ---- */

struct file_block blocks_lacking(const struct blocks *blocks)
{
    return blocks->lacking;
}

/* The file may be removed and fetched again meanwhile, so the next call starts from its name. */
static enum alder_status lack(struct blocks *blocks, struct file_block block, enum alder_status status,
                              struct alder_error *err)
{
    blocks->lacking = block;
    marks_remove(&blocks->unsynced, block);
    forget_inners(blocks);
    if (!blocks->is_locked)
        replace_fd(&blocks->directory, -1);
    return error_set(err, status, "block %" PRIu32 " of level %" PRIu32 " of the file is %s", block.index, block.level,
                     status == ALDER_CORRUPT ? "damaged" : "not here");
}

/* If this fails, the next read finds the damage again. */
static void unmark(const struct blocks *blocks, struct file_block block)
{
    SCOPED_FD int fd = segment_open(blocks->folder, blocks->directory, segment_home(block), O_WRONLY);
    if (fd >= 0)
        segment_write(fd, segment_mark_offset(block), (struct slice){(const uint8_t[]){0}, 1});
}

/* Returns 0 or an errno value, which is EBADMSG if what lies there is not the block. */
static int read_place(const struct blocks *blocks, int fd, struct file_block block, const struct cid *digest,
                      uint8_t *out, size_t len)
{
    int code = segment_read(fd, segment_offset(block, blocks->file.encrypted), out, len);
    if (code == 0 && file_block_check(&blocks->file, block, digest, (struct slice){out, len}, NULL) != ALDER_OK)
        return EBADMSG;
    return code;
}

static enum alder_status read_checked(struct blocks *blocks, int fd, struct file_block block, const struct cid *digest,
                                      struct buffer *out, struct alder_error *err)
{
    size_t len = file_block_len(&blocks->file, block);
    if (!buffer_reserve(out, len))
        return error_no_memory(err);
    uint8_t *place = out->data + out->len, mark = 0;
    int code = read_place(blocks, fd, block, digest, place, len);
    /* A second look, since the block may have been put and marked after the first. */
    if (code != 0 && segment_read(fd, segment_mark_offset(block), &mark, 1) == 0 && mark != 0)
        code = read_place(blocks, fd, block, digest, place, len);
    if (code == 0) {
        out->len += len;
        return ALDER_OK;
    }
    if (code != EBADMSG && code != EIO)
        return shelf_error(blocks->folder, code, "read", err);
    if (mark != 0)
        unmark(blocks, block);
    return lack(blocks, block, mark != 0 ? ALDER_CORRUPT : ALDER_NOT_FOUND, err);
}

static struct inner *find_slot(struct blocks *blocks, struct file_block block)
{
    struct inner *oldest = &blocks->inners[0];
    for (struct inner *inner = oldest; inner < blocks->inners + OPEN_INNERS; inner++) {
        if (inner->fd >= 0 && file_block_equal(inner->block, block))
            return inner;
        if (inner->used < oldest->used)
            oldest = inner;
    }
    return oldest;
}

static enum alder_status find_digest(struct blocks *blocks, struct file_block block, struct cid *digest,
                                     struct inner **parent, struct alder_error *err);

/* *out lasts until the next call. */
static enum alder_status load_inner(struct blocks *blocks, struct file_block block, struct inner **out,
                                    struct alder_error *err)
{
    struct inner *inner = find_slot(blocks, block);
    if (inner->fd < 0 || !file_block_equal(inner->block, block)) {
        struct cid digest;
        TRY(find_digest(blocks, block, &digest, &inner, err));
        if (blocks->directory < 0)
            blocks->directory = shelf_open(blocks->folder, file_id_format(&blocks->file.id).text);
        SCOPED_FD int fd =
            blocks->directory < 0 ? -1 : segment_open(blocks->folder, blocks->directory, block, O_RDONLY);
        if (fd < 0)
            return errno == ENOENT ? lack(blocks, block, ALDER_NOT_FOUND, err)
                                   : shelf_error(blocks->folder, errno, "read", err);
        inner = find_slot(blocks, block);
        replace_fd(&inner->fd, -1);
        buffer_clear(&inner->bytes);
        TRY(read_checked(blocks, fd, block, &digest, &inner->bytes, err));
        *inner = (struct inner){block, fd, .bytes = inner->bytes};
        fd = -1;
    }
    inner->used = ++blocks->uses;
    *out = inner;
    return ALDER_OK;
}

/* Leaves *parent alone for the root. */
static enum alder_status find_digest(struct blocks *blocks, struct file_block block, struct cid *digest,
                                     struct inner **parent, struct alder_error *err)
{
    *digest = blocks->file.root;
    if (block.level == file_root_block(blocks->file.size).level)
        return ALDER_OK;
    TRY(load_inner(blocks, file_block_parent(block), parent, err));
    *digest = file_inner_link(blocks->file.size, buffer_view(&(*parent)->bytes), block);
    return ALDER_OK;
}

static enum alder_status check_place(const struct blocks *blocks, struct file_block block, struct alder_error *err)
{
    if (file_has_block(blocks->file.size, block))
        return ALDER_OK;
    return error_set(err, ALDER_MALFORMED, "the file has no block %" PRIu32 " of level %" PRIu32, block.index,
                     block.level);
}

enum alder_status blocks_read(struct blocks *blocks, struct file_block block, struct buffer *out,
                              struct alder_error *err)
{
    struct inner *home;
    TRY(check_place(blocks, block, err));
    TRY(load_inner(blocks, segment_home(block), &home, err));
    if (block.level > 0) {
        buffer_append(out, home->bytes.data, home->bytes.len);
        return buffer_status(out, err);
    }
    struct cid digest = file_inner_link(blocks->file.size, buffer_view(&home->bytes), block);
    return read_checked(blocks, home->fd, block, &digest, out, err);
}

enum alder_status blocks_read_unchecked(struct blocks *blocks, uint32_t leaf, struct buffer *out,
                                        struct alder_error *err)
{
    struct file_block block = {0, leaf};
    struct inner *home;
    TRY(check_place(blocks, block, err));
    TRY(load_inner(blocks, segment_home(block), &home, err));
    size_t len = file_block_len(&blocks->file, block);
    uint8_t *place = buffer_extend(out, len);
    int code = place ? segment_read(home->fd, segment_offset(block, blocks->file.encrypted), place, len) : ENOMEM;
    if (code == EIO) /* It is damage like any other. */
        memset(place, 0, len);
    return code == 0 || code == EIO ? ALDER_OK : shelf_error(blocks->folder, code, "read", err);
}

/* ---- What is held ---- */

static enum alder_status read_marks(struct blocks *blocks, uint32_t segment, uint8_t marks[SEGMENT_MARKS],
                                    struct alder_error *err)
{
    struct file_block block = {1, segment};
    struct inner *home;
    TRY(check_place(blocks, block, err));
    TRY(load_inner(blocks, block, &home, err));
    int code = segment_read(home->fd, 0, marks, SEGMENT_MARKS);
    return code == 0 ? ALDER_OK : shelf_error(blocks->folder, code, "read", err);
}

enum alder_status blocks_held(struct blocks *blocks, uint32_t segment, struct leaf_set *out, struct alder_error *err)
{
    uint8_t marks[SEGMENT_MARKS];
    *out = (struct leaf_set){{0}};
    TRY(read_marks(blocks, segment, marks, err));
    for (uint32_t i = 0, count = file_block_children(blocks->file.size, (struct file_block){1, segment}); i < count;
         i++)
        if (marks[i] != 0)
            leaf_set_add(out, i);
    return ALDER_OK;
}

uint32_t blocks_next_segment(const struct blocks *blocks)
{
    uint32_t end = blocks->lacking.index + 1;
    for (uint32_t level = blocks->lacking.level; level > 1; level--)
        end *= FILE_FANOUT;
    return end;
}

enum alder_status blocks_count(struct blocks *blocks, struct blocks_total *out, struct alder_error *err)
{
    uint64_t size = blocks->file.size;
    *out = (struct blocks_total){.whole = true};
    for (uint32_t segment = 0; segment < file_level_width(size, 1);) {
        struct leaf_set held;
        struct alder_error cause;
        enum alder_status status = blocks_held(blocks, segment, &held, &cause);
        if (status != ALDER_OK && status != ALDER_NOT_FOUND && status != ALDER_CORRUPT)
            return error_set(err, status, "%s", cause.message);
        for (uint32_t i = 0; i < FILE_FANOUT; i++)
            if (leaf_set_has(&held, i))
                out->bytes += file_block_span(size, (struct file_block){0, segment * FILE_FANOUT + i});
        out->whole &= status == ALDER_OK;
        segment = status == ALDER_OK ? segment + 1 : blocks_next_segment(blocks);
    }
    out->whole &= out->bytes == size;
    return ALDER_OK;
}

/* ---- Writing ---- */

/* These two return 0 or an errno value. */
static int write_inner(const struct blocks *blocks, struct file_block block, struct slice bytes)
{
    SCOPED_FD int fd = segment_open(blocks->folder, blocks->directory, block, O_WRONLY | O_CREAT);
    return fd < 0 ? errno : segment_write(fd, segment_offset(block, blocks->file.encrypted), bytes);
}

static int write_leaf(const struct blocks *blocks, struct inner *home, struct file_block block, struct slice bytes)
{
    if (!home->is_writable) {
        int fd = segment_open(blocks->folder, blocks->directory, home->block, O_RDWR);
        if (fd < 0)
            return errno;
        replace_fd(&home->fd, fd);
        home->is_writable = true;
    }
    int code = segment_write(home->fd, segment_offset(block, blocks->file.encrypted), bytes);
    if (code == 0 && ++home->fresh_leaves % WRITEBACK_LEAVES == 0)
        file_start_writeback(home->fd);
    return code;
}

enum alder_status blocks_put(struct blocks *blocks, struct file_block block, struct slice bytes,
                             struct alder_error *err)
{
    struct cid digest;
    struct inner *parent = NULL;
    TRY(check_place(blocks, block, err));
    TRY(find_digest(blocks, block, &digest, &parent, err));
    TRY(file_block_check(&blocks->file, block, &digest, bytes, err));
    TRY(shelf_check_room(blocks->folder, bytes.len, err));
    /* Only the root makes the directory, so a block that comes after the file's removal does not bring it back. */
    if (!parent && !blocks->is_locked)
        TRY(make_directory(blocks, false, err));
    int code =
        parent && block.level == 0 ? write_leaf(blocks, parent, block, bytes) : write_inner(blocks, block, bytes);
    if (code == ENOENT)
        return lack(blocks, file_root_block(blocks->file.size), ALDER_NOT_FOUND, err);
    if (code != 0)
        return shelf_error(blocks->folder, code, "write", err);
    while (!marks_add(&blocks->unsynced, block))
        TRY(blocks_sync(blocks, err));
    return ALDER_OK;
}

struct marks *blocks_unsynced(struct blocks *blocks)
{
    return &blocks->unsynced;
}

/* The marks are dropped also when it fails: a second sync could succeed although the first has lost the data. */
enum alder_status blocks_sync(struct blocks *blocks, struct alder_error *err)
{
    enum alder_status status = marks_settle(&blocks->unsynced, blocks->folder, &blocks->file.id, err);
    blocks->unsynced.count = 0;
    return status;
}
