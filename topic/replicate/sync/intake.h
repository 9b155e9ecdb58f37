/* Seals that neighbours send, pushed or fetched: into the history, or parked until their ancestors are there. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_INTAKE_H
#define ALDER_TOPIC_REPLICATE_SYNC_INTAKE_H

#include "topic/replicate/sync/sync.h"

struct intake {
    struct env *env;
    struct neighbours *neighbours;
    struct changes *changes;
    struct tree *tree;
    struct sync *sync;
    struct orphans *orphans;
    struct backoff *backoff;
    size_t annex; /* A budget for checking seals that turn out to be orphans. */
};

void intake_init(struct intake *intake, struct changes *changes, struct sync *sync, struct orphans *orphans,
                 struct backoff *backoff);
void intake_on_seals(struct intake *intake, struct neighbour *from, const struct message *message);
void intake_tick(struct intake *intake);

#endif
