/* Who is present and who is typing, as their signals say, and which changes are yet to be reported. */
#ifndef ALDER_CHAT_LIVE_HEARING_H
#define ALDER_CHAT_LIVE_HEARING_H

#include "base/map.h"
#include "chat/blocked.h"
#include "chat/live/signal.h"
#include "node/extension.h"

struct activity {
    const struct heard_topic *topic;
    struct peer_id peer;
    struct signal signal;
    uint64_t lapses_ms;
    bool unreported;
};

struct hearing {
    struct alder_node *node;
    struct peer_id user;
    struct tuner *tuner;
    struct map topics;                    /* The id of each presence or typing topic to its struct heard_topic. */
    ARRAY_OF(struct activity) activities; /* Only of those who are active, or just were. */
    blocked_list blocked;
    uint64_t blocked_read_ms;
    bool conversations_changed;
    bool newcomer; /* Someone has just come, or a topic has found its members. The caller clears it. */
    struct activity reported;
};

/* Joins the user's inbox. Close the hearing whatever this returns. */
enum alder_status hearing_open(struct hearing *hearing, struct alder_node *node, const char *as,
                               struct alder_error *err);
void hearing_close(struct hearing *hearing);
/* Joins a presence topic, or the typing topic of that conversation, and reports its signals from now on. */
enum alder_status hearing_add(struct hearing *hearing, const struct topic_ref *topic, const char *conversation,
                              struct alder_error *err);
/* Never waits. ALDER_END if there is no news; *out borrows from the hearing. */
enum alder_status hearing_next(struct hearing *hearing, struct alder_chat_news *out, uint64_t deadline_ms,
                               struct alder_error *err);
/* When the next signal lapses. */
uint64_t hearing_deadline_ms(const struct hearing *hearing);

#endif
