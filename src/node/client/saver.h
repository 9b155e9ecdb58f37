/* Saves positions of cursor groups. Only the holder of the host's lock may write the store, so a saver hands them to
 * the host; where none runs, it holds that lock for the length of one commit. It never starts the node. */
#ifndef ALDER_NODE_CLIENT_SAVER_H
#define ALDER_NODE_CLIENT_SAVER_H

#include "node/client/node.h"
#include "node/control/stream.h"
#include "topic/history/store.h"

struct saver {
    struct alder_node *node;
    struct stream stream; /* To the host, kept between saves. */
};

static inline struct saver saver_of(struct alder_node *node)
{
    return (struct saver){.node = node, .stream.fd = -1};
}

void saver_close(struct saver *saver);

/* The batch has rows of STORE_GROUPS only, and is durable on ALDER_OK. After a failure it may still be committed.
 * alder_interrupt shortens the wait without ending it, so that a reader that is being stopped can save its place. */
enum alder_status saver_commit(struct saver *saver, const struct store_batch *batch, struct alder_error *err);

#endif
