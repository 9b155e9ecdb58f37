/* Saves positions of cursor groups. Only the holder of the host's lock may write the store, so a saver hands them to
 * the host; where none runs, it holds that lock for the length of one commit. It never starts the node. */
#ifndef ALDER_NODE_CLIENT_SAVER_H
#define ALDER_NODE_CLIENT_SAVER_H

#include "node/client/node.h"
#include "node/control/stream.h"
#include "node/folder/groups.h"

struct saver {
    struct alder_node *node;
    struct stream stream; /* To the host, kept between saves. */
};

static inline struct saver saver_of(struct alder_node *node)
{
    return (struct saver){.node = node, .stream.fd = -1};
}

void saver_close(struct saver *saver);

/* Writes or deletes all of the positions or none, durably on ALDER_OK. After a failure they may still be committed.
 * alder_interrupt shortens the wait without ending it, so that a reader that is being stopped can save its place. */
enum alder_status saver_commit(struct saver *saver, const group_positions *positions, bool deleting,
                               struct alder_error *err);

#endif
