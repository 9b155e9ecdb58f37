/* The broadcast tree (Plumtree). Seals are pushed on eager links and announced on lazy ones. A duplicate shows a cycle
 * and prunes a link; an announcement of what never came shows a break and grafts one.
 *
 * Each neighbour has a position in the committed history, so one that is slow costs no memory. */
#ifndef ALDER_TOPIC_REPLICATE_TREE_H
#define ALDER_TOPIC_REPLICATE_TREE_H

#include "topic/history/write/admit.h"
#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

struct neighbour;

struct tree_link {
    bool eager;
    uint64_t position; /* Changes up to here were pushed, announced or skipped. */
    bool skipped;      /* Some were skipped since our last HAVE. */
    bool unannounced;  /* Some had not been announced when it grafted the link, so a HAVE is still owed. */
    uint64_t told_ms;
    uint64_t pruned_ms;

    struct summary summary; /* Its latest word. */
    uint64_t summary_ms;
    enum {
        DOUBT_NONE,
        DOUBT_SEAL,   /* It has `awaited`, and we wait for the tree to bring it. */
        DOUBT_DIGEST, /* Its digest differs, and we wait for both sides to come to rest. */
    } doubt;
    struct seal_key awaited;
    uint64_t doubt_ms; /* Since when. */
};

struct tree {
    uint64_t source; /* The neighbour that last pushed something new. */
    /* The least publisher seen in this period and in the one before. Only duplicates of its seals prune: seals from
     * several origins would each cut the same cycle in a different place, and so cut the tree apart. */
    uint64_t guides[2];
    uint64_t period_ms;
    /* Pushes that show the tree to be busy rather than broken. */
    size_t pushed_bytes;
    uint64_t busy_ms;
};

void tree_tick(struct replica *replica);
void tree_meet(struct replica *replica, struct neighbour *neighbour, const struct summary *summary);
void tree_part(struct replica *replica, const struct neighbour *neighbour);
void tree_on_have(struct replica *replica, struct neighbour *from, const struct message *message);
void tree_on_graft(struct replica *replica, struct neighbour *from, const struct message *message);
void tree_on_prune(struct replica *replica, struct neighbour *from, const struct message *message);
/* Looks again at what the neighbour last announced, after a round with it was found needless. */
void tree_review(struct replica *replica, struct neighbour *neighbour);
void tree_graft(struct replica *replica, struct neighbour *neighbour);
void tree_prune(struct replica *replica, struct neighbour *neighbour);
/* A neighbour pushed a seal that was new or known. */
void tree_note_push(struct replica *replica, struct neighbour *from, const struct admission *admission);
/* A seal was made here. */
void tree_note_publisher(struct replica *replica, const struct peer_id *publisher);

#endif
