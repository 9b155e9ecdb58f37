/* The answering half of sync: describes ranges of the history, and streams the ones that a neighbour asks for. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_SERVE_H
#define ALDER_TOPIC_REPLICATE_SYNC_SERVE_H

#include "topic/replicate/broadcast/tree.h"

struct serve {
    struct env *env;
    struct neighbours *neighbours;
    struct tree *tree;
    struct mend *mend;
    size_t annex;
};

void serve_init(struct serve *serve, struct neighbours *neighbours, struct tree *tree, struct mend *mend);
void serve_on_compare(struct serve *serve, struct neighbour *from, const struct message *message);
void serve_on_fetch(struct serve *serve, struct neighbour *from, const struct message *message);
void serve_tick(struct serve *serve);
/* Drops the neighbour's open question, and frees what that took. */
void serve_forget(struct serve *serve, const struct neighbour *neighbour);

#endif
