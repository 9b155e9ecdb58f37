/* While the disk or the quota is full, a replica takes nothing in: for longer after each failure, or until the disk has
 * more room. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_BACKOFF_H
#define ALDER_TOPIC_REPLICATE_SYNC_BACKOFF_H

#include "topic/replicate/common/env.h"

struct backoff {
    struct env *env;
    uint64_t resume_ms;
    uint64_t pause_ms;
    bool lacked_room;      /* The latest commit failed with little room on the disk, */
    uint64_t refused_room; /* and this was how much. */
};

static inline bool backoff_is_on(const struct backoff *backoff)
{
    return backoff->env->now.steady_ms < backoff->resume_ms;
}

/* Each starts a pause, unless one is on already. The second says whether it did. */
void backoff_begin(struct backoff *backoff, const char *cause);
bool backoff_commit_failed(struct backoff *backoff, const char *cause);
void backoff_tick(struct backoff *backoff);

#endif
