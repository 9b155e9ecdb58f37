/* Keeps the broadcast tree shallow. Grafts and prunes keep it whole, but each leaves it a little deeper. So now and
 * then a publisher floods one small message, and the links on which it first reaches each member become the tree.
 *
 * The root and its children hold the message back from all but a few neighbours at first, so that the rest find other
 * parents if they can. Otherwise a topic's one publisher, and the members next to it, would always send every seal on
 * every link. Further down the work moves from one survey to the next, and holding back would only add depth. */
#ifndef ALDER_TOPIC_REPLICATE_BROADCAST_SURVEY_H
#define ALDER_TOPIC_REPLICATE_BROADCAST_SURVEY_H

#include "topic/replicate/mesh/neighbours.h"

/* How long what is under way on the old tree may take to arrive. */
enum { OVERLAP_PATIENCES = 1 };

struct survey_link {
    bool untold;  /* Our message is held back from it. */
    bool child;   /* It is our child on the new tree, or may be about to say so. */
    bool doomed;  /* Not on the new tree. The link stays eager until the overlap is over. */
    bool suspect; /* The tree broke while it was our parent, and it has pushed nothing since. */
};

struct survey {
    struct env *env;
    struct neighbours *neighbours;
    size_t annex;
    uint64_t number; /* Random. Of surveys that meet, the greatest goes on. 0 before the first. */
    uint64_t parent; /* A neighbour's serial. */
    uint64_t narrow; /* The levels, from this node's down, that hold the message back. */
    uint64_t started_ms;
    unsigned changes;   /* Of number, since then. */
    uint64_t launch_ms; /* When this node is to start a survey; 0 for never. */
    uint64_t seals;     /* In the history at the last survey. */
};

static inline struct survey_link *survey_link(const struct survey *survey, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, survey->annex);
}

/* True if the link to the sender is on the new tree. */
bool survey_on_message(struct survey *survey, struct neighbour *from, const struct message *message);
void survey_tick(struct survey *survey);
/* A seal was made here, so this node may start a survey. */
void survey_consider(struct survey *survey);
/* The tree failed to bring a seal. */
void survey_note_break(struct survey *survey);
/* Whether seals may still be crossing both the old tree and the new one, so that duplicates mean nothing. */
bool survey_is_recent(const struct survey *survey);

#endif
