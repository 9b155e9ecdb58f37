/* The blocks in which an archive has kept writes. Each holds one seal and its writes, so that an importer never takes
 * those for a part of the history. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_KEPT_BLOCK_H
#define ALDER_NODE_CLIENT_ARCHIVE_KEPT_BLOCK_H

#include "event/dag.h"

/* Borrows from its encoding. */
struct kept_block {
    struct slice seal;
    struct dag_list writes; /* As in a kept parcel. */
};

void kept_block_write(struct buffer *out, const struct kept_block *block);
/* False if the block is no such object. */
bool kept_block_read(struct kept_block *out, struct slice encoded);

#endif
