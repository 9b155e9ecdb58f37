/* One look at a topic: it does what can be done there, and schedules the next. A look may be repeated at any time. */
#ifndef ALDER_CHAT_POST_LOOK_H
#define ALDER_CHAT_POST_LOOK_H

#include "chat/post/chores.h"
#include "node/extension.h"

/* What is remembered of a topic between looks. */
struct look_memory {
    enum name_kind kind;
    bool prepared;          /* An inbox: its replica has been given the limits and the blocked peers. */
    uint64_t asks_again_ms; /* A group that is being left: when next to seek a member that has heard. */
    uint64_t pause_ends_ms; /* A conversation: until then it sends no pointers. */
    uint64_t quiet_ms;      /* An inbox of ours: if nothing arrives until then, a wait on it can end. */
};

struct look {
    const struct extension_host *host;
    struct chores *chores;
    struct topic_ref topic;
    struct descriptor *rules; /* Held for the look. NULL until an owned topic's are here. */
    struct replica_status status;
    struct look_memory memory; /* A copy, since joining a topic can move the original. */
    bool awaits_records;       /* An inbox of ours: pointers may be about to arrive. */
};

static inline bool look_is_alone(const struct look *look)
{
    return !look->status.searching && look->status.neighbours + look->status.depositing == 0;
}

#endif
