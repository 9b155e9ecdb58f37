/* The broadcast tree (Plumtree). Seals are pushed on eager links and announced on lazy ones. A duplicate shows a cycle
 * and prunes a link; an announcement of what never came shows a break and grafts one.
 *
 * Each neighbour has a position in the committed history, so one that is slow costs no memory. */
#ifndef ALDER_TOPIC_REPLICATE_BROADCAST_TREE_H
#define ALDER_TOPIC_REPLICATE_BROADCAST_TREE_H

#include "topic/history/write/admit.h"
#include "topic/replicate/broadcast/survey.h"
#include "topic/replicate/common/mend.h"

enum { ANNOUNCE_MAX_MS = 12000 }; /* New seals are announced on every lazy link within about this long. */

struct tree_link {
    bool eager;
    bool fetching;
    bool skipped;        /* Some changes were skipped since our last HAVE. */
    bool unannounced;    /* Some had not been announced when the neighbour grafted the link, so a HAVE is still owed. */
    uint64_t position;   /* Changes up to here were pushed, announced or skipped. */
    uint64_t value_news; /* As of our last HAVE. */
    uint64_t told_ms;
    uint64_t pruned_ms;
};

struct tree {
    struct env *env;
    struct neighbours *neighbours;
    const struct changes *changes;
    struct mend *mend;
    size_t annex;
    struct survey survey;
    uint64_t source; /* The neighbour that last pushed something new. */
    /* The least publisher seen in this period and in the one before. Only duplicates of its seals prune: seals from
     * several origins would each cut the same cycle in a different place, and so cut the tree apart. */
    uint64_t guides[2];
    uint64_t period_ms;
    /* Pushes that show the tree to be busy rather than broken. */
    size_t pushed_bytes;
    uint64_t busy_ms;
};

void tree_tick(struct tree *tree);
void tree_meet(struct tree *tree, struct neighbour *neighbour);
void tree_part(struct tree *tree, const struct neighbour *neighbour);
void tree_on_graft(struct tree *tree, struct neighbour *from);
void tree_on_prune(struct tree *tree, struct neighbour *from);
void tree_on_survey(struct tree *tree, struct neighbour *from, const struct message *message);

/* The tree failed to bring a seal that this neighbour has: grafts the link to it. */
void tree_repair(struct tree *tree, struct neighbour *neighbour);
void tree_prune(struct tree *tree, struct neighbour *neighbour);
/* While a neighbour fetches from us it lacks the ancestors of new seals, so those are neither pushed nor announced. */
void tree_set_fetching(struct tree *tree, const struct neighbour *neighbour, bool fetching);
/* A neighbour pushed a seal that was new or known. */
void tree_note_push(struct tree *tree, struct neighbour *from, const struct admission *admission);
/* A seal was made here. */
void tree_note_publisher(struct tree *tree, const struct peer_id *publisher);

bool tree_is_eager(const struct tree *tree, const struct neighbour *neighbour);
/* When pushes last came in such bulk that a missing seal may only be queued behind them; otherwise 0. */
uint64_t tree_busy_ms(const struct tree *tree);
/* The position up to which every eager link has been served. */
uint64_t tree_slowest_position(const struct tree *tree);

#endif
