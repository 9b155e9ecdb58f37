/* Which of this node's seals the receipts cover, and so how far the history's mark of shared seals may move.
 *
 * Each of our seals is built on our earlier ones, so a receipt for one covers those too, from the key that it names.
 * The mark stops at a seal that no receipt covers, and for a while at one that a neighbour's window had passed when we
 * met, whoever else has stored it. Such a seal may be late: see carrying.h. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_COVERAGE_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_COVERAGE_H

#include "topic/history/retention/sharing.h"
#include "topic/replicate/mesh/neighbours.h"
#include "topic/replicate/publish/bookmark.h"

/* An answer to the watch for our seal with this arrival. Zeroed is none. */
struct answer {
    uint64_t arrival;
    struct seal_key from;
};

/* What a neighbour has said of its own store. */
struct coverage_link {
    struct answer held;
    struct answer too_old;
    bool narrow; /* Its window is its own choice, and says nothing of the other members'. */
};

struct coverage {
    struct env *env;
    struct neighbours *neighbours;
    struct bookmark *bookmark;
    size_t annex;
    struct answer stored;         /* What receipts cover beyond the mark: our seals from that key up to that arrival. */
    struct own_seal first;        /* Our first seal past the mark, if its arrival is. */
    uint64_t others_until;        /* Past the mark and up to this arrival, no seal is ours. */
    uint64_t stopped_ms;          /* Since when the mark has stood at a seal that a neighbour has missed, or 0. */
    struct seal_key missed_below; /* Carrying has begun for a neighbour with this floor, and goes on if that leaves. */
    bool caught_up;
};

static inline struct coverage_link *coverage_link(const struct coverage *coverage, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, coverage->annex);
}

/* Call it before that seal becomes the bookmark's latest. */
void coverage_note_own(struct coverage *coverage, uint64_t arrival);
/* Takes in the answer to a watch for a seal, and moves the mark as far as that allows. */
void coverage_take(struct coverage *coverage, const struct neighbour *from, const struct message *receipt);
/* True if the mark has moved. */
bool coverage_advance(struct coverage *coverage);
/* Moves the mark back to this arrival, and forgets what the receipts said. */
void coverage_retreat(struct coverage *coverage, uint64_t arrival);
void coverage_commit_failed(struct coverage *coverage);

/* Our first seal past the mark, lent until the next call; or NULL. */
const struct own_seal *coverage_first(struct coverage *coverage);
/* Whether the neighbour's window, as the topic's rules or a keeper's room made it, had passed that seal when we met,
 * and it has given no receipt that covers the seal. */
bool coverage_is_missed_by(const struct coverage *coverage, const struct own_seal *seal,
                           const struct neighbour *neighbour);
/* Whether the seal is part of a backlog that is being carried for such a neighbour. */
bool coverage_is_backlog(const struct coverage *coverage, const struct own_seal *seal);
/* Whether the neighbours have had time enough to answer, since *since_ms. If that is 0, it is set to now. */
bool coverage_has_waited(const struct coverage *coverage, uint64_t *since_ms);

#endif
