/* The blocks of one file in the data folder. Any process may read and put them, with or without a host. blocks_read and
 * blocks_put check the block against the root, so a block can be read as soon as it is put. It is *held* only once it
 * has been synced. Memory and descriptors are bounded, whatever the size. One thread at a time may use a handle. */
#ifndef ALDER_NODE_FILES_BLOCKS_H
#define ALDER_NODE_FILES_BLOCKS_H

#include "node/files/marks.h"

struct blocks;

/* Touches no file, and works whether or not any of this one is here. The folder must outlive the handle. */
enum alder_status blocks_open(struct blocks **out, const struct folder *folder, const struct file_ref *file,
                              struct alder_error *err);
/* Does not sync. Accepts NULL. */
void blocks_close(struct blocks *blocks);
/* Gives up its descriptors and buffers until it is next used. A lock stays. */
void blocks_rest(struct blocks *blocks);

static inline void scope_close_blocks(struct blocks **blocks)
{
    blocks_close(*blocks);
}

/* Appends the block as it travels. ALDER_NOT_FOUND if it, or a block above it, is not here. ALDER_CORRUPT if one of
 * those was held and is damaged: that one is then no longer held, and blocks_lacking names it. */
enum alder_status blocks_read(struct blocks *blocks, struct file_block block, struct buffer *out,
                              struct alder_error *err);
/* Appends whatever lies in a leaf's place, for a caller that has a check of its own. If that fails, blocks_read tells
 * why. Only blocks that match their hash are ever put, so the check need only find damage. */
enum alder_status blocks_read_unchecked(struct blocks *blocks, uint32_t leaf, struct buffer *out,
                                        struct alder_error *err);
/* The highest block that the last ALDER_NOT_FOUND or ALDER_CORRUPT was about. */
struct file_block blocks_lacking(const struct blocks *blocks);

/* Parents come before their children: ALDER_NOT_FOUND or ALDER_CORRUPT as above. ALDER_MALFORMED if the bytes are not
 * that block. ALDER_IO if the disk fails, or has only the room left that is kept for the database. Syncs by itself only
 * when the blocks that wait for that lie in too many segments. */
enum alder_status blocks_put(struct blocks *blocks, struct file_block block, struct slice bytes,
                             struct alder_error *err);
/* Makes all that was put durable and held. */
enum alder_status blocks_sync(struct blocks *blocks, struct alder_error *err);
/* What waits for that. To sync on another thread, give marks_settle a copy, and then subtract the copy from these. */
struct marks *blocks_unsynced(struct blocks *blocks);

/* Which leaves of a segment are held. Fails as a read of the segment's inner block does, and *out is then empty. */
enum alder_status blocks_held(struct blocks *blocks, uint32_t segment, struct leaf_set *out, struct alder_error *err);
/* After that has failed for want of a block, the first segment that is not under it. */
uint32_t blocks_next_segment(const struct blocks *blocks);

struct blocks_total {
    uint64_t bytes; /* Of plain text, in the held leaves. */
    bool whole;
};

/* Adds that up. It reads the inner blocks that are here, and no leaf. */
enum alder_status blocks_count(struct blocks *blocks, struct blocks_total *out, struct alder_error *err);

/* Keeps shelf_sweep off the file until the handle is closed: for putting blocks that no stored event names yet. */
enum alder_status blocks_lock(struct blocks *blocks, struct alder_error *err);

#endif
