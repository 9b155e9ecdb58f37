/* The topics that want a look, and those that hold up clients' waits to keep a short-lived node for chat's work. */
#ifndef ALDER_CHAT_POST_CHORES_H
#define ALDER_CHAT_POST_CHORES_H

#include "base/map.h"
#include "base/moment.h"
#include "event/cid.h"

struct post_chore {
    uint64_t due_ms;
    uint64_t hold_ends_ms; /* 0 unless it holds waits up. */
    bool expects_member;   /* A conversation: the hold lasts even though no member has been found. */
};

struct chores {
    struct map by_topic;
    const struct moment *now;
};

/* Without memory for a chore, the topic waits for its next change. */
void chores_schedule(struct chores *chores, const struct cid *topic, uint64_t due_ms);
/* Schedules a look at once, and holds waits up until chores_release, or for a few seconds. NULL without memory. */
struct post_chore *chores_hold(struct chores *chores, const struct cid *topic);
void chores_release(struct chores *chores, const struct cid *topic);
/* Whether the topic is due at once, or any topic holds waits up. */
bool chores_hold_up(const struct chores *chores, const struct cid *topic);
uint64_t chores_deadline_ms(const struct chores *chores);

#endif
