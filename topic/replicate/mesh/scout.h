/* When to have the driver search for members: seldom, and sooner once a neighbour is lost. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_SCOUT_H
#define ALDER_TOPIC_REPLICATE_MESH_SCOUT_H

#include "topic/replicate/common/env.h"

struct scout {
    struct env *env;
    bool running;
    bool searched; /* The first search has ended. */
    uint64_t searched_ms, due_ms, pause_ms;
};

/* The driver starts the first search unasked. */
void scout_init(struct scout *scout, struct env *env);
/* Starts a search, unless one is running or it is too soon. */
void scout_search(struct scout *scout);
void scout_done(struct scout *scout);
/* Allows the next search soon. It only takes place if the candidates at hand leave the node short of neighbours. */
void scout_hasten(struct scout *scout);

#endif
