/* The files in a file's directory. Each inner block has one, named LEVEL.INDEX, and those of level 1 have their leaves
 * in it too, so none is much over 64 MiB:
 *
 *   0       a byte for each leaf, then one for the inner block: 1 if that block is held
 *   1,025   the inner block
 *   45,056  the leaves, each at its place
 *
 * A mark is written only once its block is durable. It is a byte, so that writers need no lock.
 * Calls return 0 or an errno value unless they say otherwise. */
#ifndef ALDER_NODE_FILES_SEGMENT_H
#define ALDER_NODE_FILES_SEGMENT_H

#include "event/file_tree.h"
#include "node/folder/folder.h"

enum { SEGMENT_INNER_MARK = FILE_FANOUT, SEGMENT_MARKS = FILE_FANOUT + 1 };

/* The inner block in whose file a block lies. */
static inline struct file_block segment_home(struct file_block block)
{
    return block.level == 0 ? file_block_parent(block) : block;
}

/* The places in that file of the block, and of its mark. */
off_t segment_offset(struct file_block block, bool encrypted);
off_t segment_mark_offset(struct file_block block);

/* As openat, in the file's directory. */
int segment_open(const struct folder *folder, int directory, struct file_block home, int flags);
/* What lies past the end reads as zeros, as a hole does. */
int segment_read(int fd, off_t offset, uint8_t *out, size_t len);
int segment_write(int fd, off_t offset, struct slice bytes);

#endif
