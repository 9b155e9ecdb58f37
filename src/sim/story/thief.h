/* What the dishonest nodes of a story do. Each runs the real core, which is kept from hearing the news that would make
 * it give up. So it also passes none of that news on, and leaves the exchanges that carry it unanswered. */
#ifndef ALDER_SIM_STORY_THIEF_H
#define ALDER_SIM_STORY_THIEF_H

#include "sim/story/diary.h"

struct thief {
    struct stage *stage;
    struct troupe *troupe;
    struct diary *diary;
    ARRAY_OF(struct mark) hushed;  /* A message with one of these signatures reaches no dishonest node. */
    struct buffer overheard[2];    /* The latest PROVE and JOIN that an honest node sent to a dishonest one. */
    struct memory_store *old_disk; /* The phone's, from before it was stolen; or NULL. */
    bool spares_events;            /* It deletes nothing. */
    uint64_t versions, deletions, forks, wishes, replays;
};

void thief_free(struct thief *thief);
void thief_hush_revocation(struct thief *thief, enum role device);
/* Of the version that is current on that node. */
void thief_hush_rules(struct thief *thief, enum role writer);
/* For the agenda, with the thief as its context: one misdeed, by the role whose turn it is. */
void thief_act(void *context, uint64_t number);
/* Sees each message, and may rewrite it. False if it is lost. */
bool thief_pass(struct thief *thief, const struct player *from, const struct player *to, struct buffer *message);

#endif
