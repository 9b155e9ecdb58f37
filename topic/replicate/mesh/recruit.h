/* When to look for members, and whom to ask to be a neighbour: enough of them, and now and then another, so that
 * islands merge. */
#ifndef ALDER_TOPIC_REPLICATE_RECRUIT_H
#define ALDER_TOPIC_REPLICATE_RECRUIT_H

#include "topic/replicate/replica.h"

struct recruit {
    bool search_running;
    bool searched;        /* The first search has ended. */
    bool settled;         /* So have the attempts that it led to. */
    unsigned turned_away; /* Since it last had a neighbour. */
    uint64_t searched_ms, search_ms, search_pause_ms;
    uint64_t visit_ms, visit_pause_ms;
    uint64_t strangers_ms; /* Each stranger met moves it on; none is met while it is far ahead. */
};

void recruit_open(struct replica *replica);
void recruit_tick(struct replica *replica);
/* A neighbour was lost. The search only takes place if the candidates at hand leave the node short. */
void recruit_hasten_search(struct replica *replica);
/* Searches, and asks the candidates whose last try failed, at once. `settled` is false until that is over. */
void recruit_start_over(struct replica *replica);
/* The topic has new seals, so islands would now differ. */
void recruit_note_activity(struct replica *replica);

#endif
