/* What passes between the core and its driver about the blocks of files, which the driver stores. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_BLOCKS_H
#define ALDER_TOPIC_REPLICATE_COMMON_BLOCKS_H

#include "event/file_tree.h"

/* Of the jobs that a node has under way at once. Surveys count as reads. */
enum { BLOCK_READS_MAX = 64, BLOCK_WRITES_MAX = 256 };

/* A set of the blocks that one segment needs. Slot n is its nth leaf, and slot FILE_FANOUT - 1 + n the inner block of
 * level n above them. Slot n is bit n % 8 of byte n / 8. */
enum { SLOT_COUNT = FILE_FANOUT + FILE_LEVEL_MAX };

struct slots {
    uint8_t bits[(SLOT_COUNT + 7) / 8];
};

static inline bool slots_has(const struct slots *slots, size_t slot)
{
    return (slots->bits[slot / 8] >> slot % 8 & 1) != 0;
}

static inline void slots_set(struct slots *slots, size_t slot, bool present)
{
    slots->bits[slot / 8] = (uint8_t)((slots->bits[slot / 8] & ~(1U << slot % 8)) | (unsigned)present << slot % 8);
}

static inline size_t slot_of_block(struct file_block block)
{
    return block.level == 0 ? block.index % FILE_FANOUT : FILE_FANOUT - 1 + block.level;
}

static inline struct file_block slot_block(uint32_t segment, size_t slot)
{
    if (slot < FILE_FANOUT)
        return (struct file_block){0, segment * FILE_FANOUT + (uint32_t)slot};
    struct file_block block = {1, segment};
    while (slot_of_block(block) < slot)
        block = file_block_parent(block);
    return block;
}

/* The driver copies a job, and hands it back unchanged with its outcome. Jobs may end in any order. Each sees what the
 * writes that have ended have stored, synced or not. */
struct block_job {
    enum block_job_kind {
        BLOCK_SURVEY, /* Find which slots of a segment are here. `block` is the segment's own, of level 1. */
        BLOCK_READ,   /* Read the block and check its hash. */
        BLOCK_WRITE,  /* Check the block, then store it. Its parent is here, and it may be too. */
        BLOCK_SYNC,   /* Make all of the file that has been written durable, and count it. */
    } kind;
    struct cid topic;
    struct file_ref file;
    struct file_block block; /* One that the file has. */
    uint64_t tag;            /* The core's. */
};

struct block_outcome {
    /* NULL on success. Otherwise its status is one of these, or any other if the disk fails or is full:
     * ALDER_NOT_FOUND  READ, WRITE: the block, or one above it, is not here.
     * ALDER_CORRUPT    READ, WRITE: one of them was damaged, and is no longer marked as here.
     * ALDER_MALFORMED  WRITE: the bytes are not that block. */
    const struct alder_error *cause;
    struct slots held;   /* SURVEY. What is missing or damaged is no failure. */
    struct slice bytes;  /* READ. */
    uint64_t held_bytes; /* SYNC: of plain text. */
    bool whole;          /* SYNC. */
};

/* What the topics of a node share: see files/traffic.h. Zeroed is idle. */
struct block_traffic {
    size_t reads, writes; /* Jobs under way. */
    size_t asks;          /* Blocks that other nodes have been asked for. */
    uint64_t last_tag;
    struct flow *flows;
    struct traffic *waiting;
};

/* A part of a file that the application waits for. */
struct file_want {
    uint64_t ticket; /* The driver's own, and not 0. */
    struct file_id file;
    uint32_t first_leaf, end_leaf; /* The end is not included, and may lie past the file's. */
};

struct file_progress {
    enum file_stage {
        FILE_SEEKING, /* Members are being asked. */
        FILE_FETCHING,
        FILE_NOBODY,  /* None that can be reached has what is missing. They are asked again, and newcomers too. */
        FILE_NO_ROOM, /* The disk is full or fails; `cause` says how. It is tried again every second. */
        FILE_DONE,    /* This ends the want: its leaves are here and durable. */
        FILE_FAILED,  /* So does this: `cause` says why. ALDER_NOT_FOUND if no event names the file any more. */
    } stage;
    uint32_t leaves;     /* Of those wanted, how many are known to be here. */
    uint32_t ready_leaf; /* All that are wanted below this one can be read. */
    size_t sources;
    const struct alder_error *cause;
};

#endif
