#include "node/files/file_reader.h"

#include <sodium.h>
#include <stdlib.h>

#include "node/files/blocks.h"

struct file_reader {
    struct blocks *blocks;
    struct file_ref file;
    uint8_t key[FILE_KEY_SIZE];
    uint32_t index;
    bool has_leaf;
    struct buffer leaf; /* The text of that leaf. */
};

enum alder_status file_reader_open(struct file_reader **out, const struct folder *folder, const struct file_ref *file,
                                   struct slice key, struct alder_error *err)
{
    if (file->encrypted && key.len != FILE_KEY_SIZE)
        return error_set(err, ALDER_REJECTED, "the file is encrypted, and its key is not here");
    struct file_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return error_no_memory(err);
    reader->file = *file;
    if (file->encrypted)
        memcpy(reader->key, key.data, FILE_KEY_SIZE);
    /* With room for any leaf, no reallocation leaves text behind. */
    enum alder_status status = buffer_reserve(&reader->leaf, FILE_BLOCK_SIZE_MAX)
                                   ? blocks_open(&reader->blocks, folder, file, err)
                                   : error_no_memory(err);
    if (status == ALDER_OK)
        *out = reader;
    else
        file_reader_close(reader);
    return status;
}

void file_reader_close(struct file_reader *reader)
{
    if (!reader)
        return;
    blocks_close(reader->blocks);
    buffer_wipe_and_free(&reader->leaf);
    sodium_memzero(reader, sizeof *reader);
    free(reader);
}

static enum alder_status decrypt(struct file_reader *reader, struct alder_error *err)
{
    TRY(file_leaf_decrypt(reader->leaf.data, reader->leaf.len, reader->index, reader->key, err));
    reader->leaf.len -= FILE_LEAF_TAG_SIZE;
    return ALDER_OK;
}

/* An encrypted leaf's tag finds damage as its hash would, which spares a third of the work. */
static enum alder_status load_leaf(struct file_reader *reader, struct alder_error *err)
{
    buffer_clear(&reader->leaf);
    if (reader->file.encrypted) {
        TRY(blocks_read_unchecked(reader->blocks, reader->index, &reader->leaf, err));
        if (decrypt(reader, NULL) == ALDER_OK)
            return ALDER_OK;
        buffer_clear(&reader->leaf);
    }
    TRY(blocks_read(reader->blocks, (struct file_block){0, reader->index}, &reader->leaf, err));
    return reader->file.encrypted ? decrypt(reader, err) : ALDER_OK;
}

enum alder_status file_reader_at(struct file_reader *reader, uint64_t offset, struct slice *out,
                                 struct alder_error *err)
{
    if (offset >= reader->file.size)
        return ALDER_END;
    uint32_t index = (uint32_t)(offset / FILE_LEAF_SIZE);
    if (!reader->has_leaf || reader->index != index) {
        reader->index = index;
        reader->has_leaf = false;
        TRY(load_leaf(reader, err));
        reader->has_leaf = true;
    }
    size_t skipped = offset % FILE_LEAF_SIZE;
    *out = (struct slice){reader->leaf.data + skipped, reader->leaf.len - skipped};
    return ALDER_OK;
}
