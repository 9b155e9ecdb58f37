/* The answering half of reconciling values: telling the digest of this node's holders, and answering a neighbour's walk
 * (see walk.h). */
#ifndef ALDER_TOPIC_REPLICATE_VALUES_SUPPLYING_H
#define ALDER_TOPIC_REPLICATE_VALUES_SUPPLYING_H

#include "topic/replicate/mesh/neighbours.h"

struct supplying_link {
    uint8_t told[FINGERPRINT_SIZE];
    bool told_of_kept;
    /* Its open question, which a new one replaces. */
    uint64_t round; /* 0 for none. */
    bool fetches;
    struct seal_key floor;
    struct message_list ranges;
};

struct supplying {
    struct env *env;
    struct neighbours *neighbours;
    size_t annex;
};

void supplying_tick(struct supplying *supplying);
/* Sends our digest, if it has changed since the neighbour was last told. Call it before a COMPARE is answered. */
void supplying_tell(struct supplying *supplying, const struct neighbour *neighbour);
void supplying_on_question(struct supplying *supplying, const struct neighbour *from, const struct message *message,
                           struct dag_reader *items);
/* Drops the neighbour's open question, and frees what that took. */
void supplying_forget(struct supplying *supplying, const struct neighbour *neighbour);

#endif
