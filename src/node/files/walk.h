/* Going through all that is held of a file, to check it or to copy it. */
#ifndef ALDER_NODE_FILES_WALK_H
#define ALDER_NODE_FILES_WALK_H

#include "node/files/blocks.h"

/* Set the first two members, and zero the rest. */
struct file_walk {
    /* Is given each sound block, parents first. The bytes are borrowed. A failure ends the walk. */
    enum alder_status (*visit)(void *context, struct file_block block, const struct cid *digest, struct slice bytes,
                               struct alder_error *err);
    void *context;

    uint64_t held_bytes; /* Of plain text, in the sound leaves. */
    uint64_t damaged;    /* Blocks that were held, and are no longer. What lies under one is not counted. */
    bool is_whole;
};

enum alder_status file_walk_run(struct file_walk *walk, const struct folder *folder, const struct file_ref *file,
                                struct alder_error *err);

#endif
