#include "node/files/file_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "node/files/segment.h"
#include "node/files/shelf.h"
#include "platform/file.h"

enum { WRITEBACK_LEAVES = 32, DESCRIPTION_SIZE_MAX = FILE_NAME_MAX + FILE_TYPE_MAX + 256 };

/* The inner block of one level that is being filled. */
struct open_inner {
    uint32_t index, count;
    uint64_t span;
    struct cid children[FILE_FANOUT];
};

struct file_writer {
    const struct folder *folder;
    struct file_writer_options options;
    struct file_id_text name; /* Of the directory, as it is now. */
    int directory;            /* Locked. */
    int segment;              /* The file that takes the next leaf, or -1. */
    bool is_finished;
    uint8_t key[FILE_KEY_SIZE];
    uint64_t size;
    uint32_t leaves;
    struct cid digest; /* Of the plain leaves so far, each chained to those before it. */
    struct buffer encoded;
    struct open_inner inners[FILE_LEVEL_MAX]; /* From level 1. */
    size_t waiting;                           /* Bytes of plain text in `leaf`. */
    uint8_t leaf[FILE_BLOCK_SIZE_MAX];
};

enum alder_status file_writer_open(struct file_writer **out, const struct folder *folder,
                                   struct file_writer_options options, struct alder_error *err)
{
    TRY(shelf_check_room(folder, 0, err));
    struct file_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return error_no_memory(err);
    writer->folder = folder;
    writer->options = options;
    writer->segment = -1;
    snprintf(writer->name.text, sizeof writer->name.text, SHELF_NEW_PREFIX "%08x%08x", randombytes_random(),
             randombytes_random());
    writer->directory = shelf_make(folder, writer->name.text, true);
    if (writer->directory < 0) {
        enum alder_status status = shelf_error(folder, errno, "write", err);
        free(writer);
        return status;
    }
    randombytes_buf(writer->key, sizeof writer->key);
    *out = writer;
    return ALDER_OK;
}

void file_writer_close(struct file_writer *writer)
{
    if (!writer)
        return;
    scope_close_fd(&writer->segment);
    if (!writer->is_finished)
        shelf_delete(writer->folder, writer->name.text); /* Or else a sweep does. */
    close(writer->directory);
    buffer_wipe_and_free(&writer->encoded);
    sodium_memzero(writer, sizeof *writer);
    free(writer);
}

void file_writer_discard(struct file_writer *writer)
{
    if (writer)
        writer->is_finished = false;
    file_writer_close(writer);
}

/* The functions from here to finish_tree return 0 or an errno value. Marks are written with their blocks, since the
 * directory has no id until all of it is synced. */
static int write_inner(struct file_writer *writer, uint32_t level, struct cid *digest)
{
    struct open_inner *inner = &writer->inners[level - 1];
    SCOPED_FD int fd = writer->segment;
    writer->segment = -1;
    if (fd < 0)
        fd = segment_open(writer->folder, writer->directory, (struct file_block){level, inner->index},
                          O_WRONLY | O_CREAT);
    if (fd < 0)
        return errno;
    buffer_clear(&writer->encoded);
    for (size_t i = 0; i < SEGMENT_MARKS; i++)
        buffer_append_byte(&writer->encoded, i == SEGMENT_INNER_MARK || (level == 1 && i < inner->count));
    file_inner_write(&writer->encoded, level, inner->span, inner->children, inner->count);
    if (writer->encoded.failed)
        return ENOMEM;
    *digest = cid_of((struct slice){writer->encoded.data + SEGMENT_MARKS, writer->encoded.len - SEGMENT_MARKS});
    int code = segment_write(fd, 0, buffer_view(&writer->encoded));
    return code == 0 && fdatasync(fd) != 0 ? errno : code;
}

/* Writes the level's open block, and links it from the level above, which is first given room. */
static int close_inner(struct file_writer *writer, uint32_t level)
{
    struct open_inner *inner = &writer->inners[level - 1], *above = inner + 1;
    struct cid digest;
    int code = write_inner(writer, level, &digest);
    if (code == 0 && above->count == FILE_FANOUT)
        code = close_inner(writer, level + 1);
    if (code != 0)
        return code;
    above->children[above->count++] = digest;
    above->span += inner->span;
    inner->index++;
    inner->count = 0;
    inner->span = 0;
    return 0;
}

static int write_leaf(struct file_writer *writer, struct slice bytes)
{
    struct open_inner *inner = &writer->inners[0];
    struct file_block block = {0, writer->leaves};
    int code = inner->count == FILE_FANOUT ? close_inner(writer, 1) : 0;
    if (code != 0)
        return code;
    if (writer->segment < 0)
        writer->segment = segment_open(writer->folder, writer->directory, segment_home(block), O_WRONLY | O_CREAT);
    if (writer->segment < 0)
        return errno;
    inner->span += bytes.len;
    if (writer->options.digests) {
        const struct cid pair[] = {writer->digest, cid_of(bytes)};
        writer->digest = cid_of((struct slice){(const uint8_t *)pair, sizeof pair});
    }
    if (writer->options.encrypts) {
        file_leaf_encrypt(writer->leaf, bytes, block.index, writer->key);
        bytes = (struct slice){writer->leaf, bytes.len + FILE_LEAF_TAG_SIZE};
    }
    inner->children[inner->count++] = cid_of(bytes);
    code = segment_write(writer->segment, segment_offset(block, writer->options.encrypts), bytes);
    if (++writer->leaves % WRITEBACK_LEAVES == 0)
        file_start_writeback(writer->segment);
    return code;
}

static int finish_tree(struct file_writer *writer, struct cid *root)
{
    uint32_t top = file_root_block(writer->size).level;
    int code = writer->waiting > 0 ? write_leaf(writer, (struct slice){writer->leaf, writer->waiting}) : 0;
    for (uint32_t level = 1; code == 0 && level < top; level++)
        code = close_inner(writer, level);
    return code == 0 ? write_inner(writer, top, root) : code;
}

enum alder_status file_writer_add(struct file_writer *writer, struct slice bytes, struct alder_error *err)
{
    if (bytes.len > FILE_SIZE_MAX - writer->size)
        return error_set(err, ALDER_LIMIT, "the file is over the limit of 64 TiB");
    writer->size += bytes.len;
    while (bytes.len > 0) {
        struct slice part = {bytes.data, min_size(bytes.len, FILE_LEAF_SIZE - writer->waiting)};
        bytes = (struct slice){bytes.data + part.len, bytes.len - part.len};
        if (part.len < FILE_LEAF_SIZE) {
            memcpy(writer->leaf + writer->waiting, part.data, part.len);
            writer->waiting += part.len;
            if (writer->waiting < FILE_LEAF_SIZE)
                break;
            part = (struct slice){writer->leaf, FILE_LEAF_SIZE};
            writer->waiting = 0;
        }
        TRY(shelf_check_room(writer->folder, part.len, err));
        int code = write_leaf(writer, part);
        if (code != 0)
            return shelf_error(writer->folder, code, "write", err);
    }
    return ALDER_OK;
}

static int take_id(struct file_writer *writer, const struct file_id *id)
{
    struct file_id_text name = file_id_format(id);
    int code = folder_sync_directory(writer->directory);
    if (code == 0)
        code = shelf_rename(writer->folder, writer->name.text, name.text);
    if (code != 0)
        return code;
    writer->name = name;
    return shelf_sync(writer->folder, writer->directory);
}

enum alder_status file_writer_finish(struct file_writer *writer, const struct cid *topic, const struct peer_id *author,
                                     struct slice name, struct slice type, struct written_file *out,
                                     struct alder_error *err)
{
    struct file_description file = {.size = writer->size,
                                    .name = name,
                                    .type = type,
                                    .key = {writer->key, writer->options.encrypts ? FILE_KEY_SIZE : 0}};
    TRY(file_description_check(&file, err));
    randombytes_buf(file.salt, sizeof file.salt);
    int code = finish_tree(writer, &file.root);
    struct file_ref ref = file_ref_make(&file, topic, author);
    if (code == 0)
        code = take_id(writer, &ref.id);
    if (code != 0)
        return shelf_error(writer->folder, code, "write", err);
    buffer_clear(&writer->encoded);
    buffer_reserve(&writer->encoded, DESCRIPTION_SIZE_MAX); /* So that growing leaves no copy of the key. */
    file_description_write(&writer->encoded, &file);
    TRY(buffer_status(&writer->encoded, err));
    writer->is_finished = true;
    *out = (struct written_file){ref, buffer_view(&writer->encoded), writer->digest};
    return ALDER_OK;
}
