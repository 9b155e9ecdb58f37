/* The blocks of a file. Its size alone fixes the shape of their tree, so a block is named by its place in that, and
 * no sender can make a tree cyclic, deep or wider than it says. */
#ifndef ALDER_EVENT_FILE_TREE_H
#define ALDER_EVENT_FILE_TREE_H

#include "event/dag.h"
#include "event/file.h"

enum {
    FILE_LEAF_SIZE = 64 << 10, /* Of plain text, in every leaf but the last. */
    FILE_LEAF_TAG_SIZE = 16,   /* What encryption adds. */
    FILE_FANOUT = 1024,
    FILE_LEVEL_MAX = 3,
    FILE_INNER_SIZE_MAX = 13 + FILE_FANOUT * DAG_LINK_SIZE,
    FILE_BLOCK_SIZE_MAX = FILE_LEAF_SIZE + FILE_LEAF_TAG_SIZE,
};

/* Leaves are level 0. The block (level, index) links to those of the level below from index * FILE_FANOUT on. A block
 * of level 1 and its leaves are a *segment*, of 64 MiB. */
struct file_block {
    uint32_t level, index;
};

/* Each takes a size of at most FILE_SIZE_MAX. */

/* The root is of level 1 or more, also in an empty file, which has no leaf. */
struct file_block file_root_block(uint64_t size);
/* How many blocks that level has: 0 above the root. */
uint32_t file_level_width(uint64_t size, uint32_t level);

static inline uint32_t file_leaf_count(uint64_t size)
{
    return file_level_width(size, 0);
}

static inline bool file_has_block(uint64_t size, struct file_block block)
{
    return block.index < file_level_width(size, block.level);
}

static inline struct file_block file_block_parent(struct file_block block)
{
    return (struct file_block){block.level + 1, block.index / FILE_FANOUT};
}

static inline bool file_block_equal(struct file_block a, struct file_block b)
{
    return a.level == b.level && a.index == b.index;
}

/* These take a block that the file has. */

/* The bytes of plain text in or under it. */
uint64_t file_block_span(uint64_t size, struct file_block block);
/* How many links an inner block has. */
uint32_t file_block_children(uint64_t size, struct file_block block);
/* Its exact length, as it is stored and sent. */
size_t file_block_len(const struct file_ref *file, struct file_block block);

/* ALDER_MALFORMED unless the file has that block, and the bytes have its length, form and digest. The digest is
 * file->root for the root, and otherwise file_inner_link of the parent. */
enum alder_status file_block_check(const struct file_ref *file, struct file_block block, const struct cid *digest,
                                   struct slice bytes, struct alder_error *err);
/* The digest of `child` in its parent, which has passed file_block_check. */
struct cid file_inner_link(uint64_t size, struct slice parent, struct file_block child);
/* The binary CID of a block with that digest. A leaf's has the codec `raw`. */
void file_block_cid(uint8_t out[CID_BINARY_SIZE], uint32_t level, const struct cid *digest);

/* Appends an inner block of that level, over `span` bytes of plain text. */
void file_inner_write(struct buffer *out, uint32_t level, uint64_t span, const struct cid *children, size_t count);

/* `out` has room for FILE_LEAF_TAG_SIZE more than the text, and may be where that is. A key serves one file only. */
void file_leaf_encrypt(uint8_t *out, struct slice plain, uint32_t index, const uint8_t key[FILE_KEY_SIZE]);
/* In place. The text is the first len - FILE_LEAF_TAG_SIZE bytes. Fails with ALDER_MALFORMED. */
enum alder_status file_leaf_decrypt(uint8_t *leaf, size_t len, uint32_t index, const uint8_t key[FILE_KEY_SIZE],
                                    struct alder_error *err);

#endif
