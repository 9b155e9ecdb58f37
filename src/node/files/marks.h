/* Blocks that have been written and are not yet durable, and the step that makes them held. */
#ifndef ALDER_NODE_FILES_MARKS_H
#define ALDER_NODE_FILES_MARKS_H

#include "event/file_tree.h"
#include "node/folder/folder.h"

/* Some leaves of one segment, by their index modulo FILE_FANOUT. Zeroed is empty. */
struct leaf_set {
    uint64_t words[FILE_FANOUT / 64];
};

static inline bool leaf_set_has(const struct leaf_set *set, uint32_t leaf)
{
    return set->words[leaf % FILE_FANOUT / 64] >> leaf % 64 & 1;
}

static inline void leaf_set_add(struct leaf_set *set, uint32_t leaf)
{
    set->words[leaf % FILE_FANOUT / 64] |= 1ULL << leaf % 64;
}

enum { MARKS_SEGMENTS_MAX = 32 };

/* Zeroed is empty. */
struct marks {
    size_t count;
    struct segment_marks {
        struct file_block home;
        struct leaf_set leaves;
    } segments[MARKS_SEGMENTS_MAX];
};

/* False if the block would be in one segment too many. */
bool marks_add(struct marks *marks, struct file_block block);
bool marks_have(const struct marks *marks, struct file_block leaf);
/* An inner block takes the leaves in its file with it. */
void marks_remove(struct marks *marks, struct file_block block);
/* Takes out what was in an earlier copy. */
void marks_subtract(struct marks *marks, const struct marks *copy);
/* Syncs the blocks, marks them as held, and syncs that. ALDER_NOT_FOUND if the file has been removed. */
enum alder_status marks_settle(const struct marks *marks, const struct folder *folder, const struct file_id *id,
                               struct alder_error *err);

#endif
