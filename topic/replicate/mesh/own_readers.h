/* The readers of a private topic for whom this node holds a key. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_OWN_READERS_H
#define ALDER_TOPIC_REPLICATE_MESH_OWN_READERS_H

#include "topic/history/graph/node.h"

struct own_readers {
    size_t count;        /* Those that it can prove. */
    size_t revoked;      /* Those whose device here is revoked. */
    struct peer_id keys; /* A sum that changes when one turns from root to device, or back. */
};

/* With NULL for rules, every identity counts. */
struct own_readers own_readers_under(const struct history_node *node, const struct descriptor *rules);
/* Whether neighbours that were shown `before` need new proofs. */
bool own_readers_are_news(const struct own_readers *now, const struct own_readers *before);

#endif
