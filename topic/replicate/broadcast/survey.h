/* Keeps the broadcast tree shallow. Grafts and prunes keep it whole, but each leaves it a little deeper. So now and
 * then a publisher floods one small message, and the links on which it first reaches each member become the tree.
 *
 * The root and its children hold the message back from all but a few neighbours at first, so that the rest find other
 * parents if they can. Otherwise a topic's one publisher, and the members next to it, would always send every seal on
 * every link. Further down the work moves from one survey to the next, and holding back would only add depth. */
#ifndef ALDER_TOPIC_REPLICATE_BROADCAST_SURVEY_H
#define ALDER_TOPIC_REPLICATE_BROADCAST_SURVEY_H

#include "topic/replicate/mesh/neighbours.h"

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

void survey_init(struct survey *survey, struct neighbours *neighbours);
void survey_meet(struct survey *survey, const struct neighbour *neighbour);
/* True if the link to the sender is on the new tree. */
bool survey_on_message(struct survey *survey, struct neighbour *from, const struct message *message);
void survey_tick(struct survey *survey);
/* A seal was made here, so this node may start a survey. */
void survey_consider(struct survey *survey);
/* The tree failed to bring a seal. */
void survey_note_break(struct survey *survey);
/* The neighbour pushed a new seal. */
void survey_note_push(struct survey *survey, const struct neighbour *from);
/* Whether seals may still be crossing both the old tree and the new one, so that duplicates mean nothing. */
bool survey_is_recent(const struct survey *survey);

/* A link that is not on the new tree is doomed. It stays eager until what is under way on the old tree has arrived. */
bool survey_is_doomed(const struct survey *survey, const struct neighbour *neighbour);
void survey_reprieve(struct survey *survey, const struct neighbour *neighbour);
/* True once for a doomed link, when it is time to make it lazy. */
bool survey_drops(struct survey *survey, const struct neighbour *neighbour);

#endif
