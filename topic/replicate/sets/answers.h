/* The answerer's side of reconciling a set. */
#ifndef ALDER_TOPIC_REPLICATE_SETS_ANSWERS_H
#define ALDER_TOPIC_REPLICATE_SETS_ANSWERS_H

#include "topic/replicate/mesh/neighbours.h"
#include "topic/replicate/sets/set.h"

/* A neighbour's open question. Zeroed is none. */
struct set_question {
    uint64_t round; /* 0 for none. */
    bool fetches;
    struct seal_key through;
    struct message_list branches;
};

/* Replaces the open question with the message's round, list and summary.latest. Fails the reader for a fault. */
void answers_note(struct set_question *question, const struct message *message, bool fetches, struct dag_reader *items);
void answers_forget(struct set_question *question);
/* Call it in each tick. Answers an open question, with a message of one of those types, once the asker's allowance and
 * its lane permit. */
void answers_give(struct set_question *question, const struct set *set, struct env *env, struct neighbour *asker,
                  enum message_type sums, enum message_type members);

#endif
