/* What an alder_chat hears from its node: signals, and that its conversations have changed. */
#ifndef ALDER_CHAT_LIVE_HEARING_H
#define ALDER_CHAT_LIVE_HEARING_H

#include "chat/blocked.h"
#include "chat/live/board.h"
#include "node/client/feed.h"
#include "node/read/presenter.h"

/* A presence or typing topic. */
struct heard_topic {
    struct topic_ref topic;
    struct topic_access access;
};

struct hearing {
    struct presenter presenter;
    struct alder_handle *handle;
    struct feed *feed;
    struct database *database;
    ARRAY_OF(struct heard_topic) topics;
    struct board board;
    blocked_list blocked;
    uint64_t blocked_read_ms;
    bool conversations_changed;
    bool newcomer; /* Someone has just come, or a topic has found its members. The user clears it. */
    struct board_entry reported;
    struct topic_text reported_topic;
};

/* Joins the user's inbox. Close it whatever this returns. */
enum alder_status hearing_open(struct hearing *hearing, struct alder_node *node, const struct identity *user,
                               struct alder_error *err);
void hearing_close(struct hearing *hearing);
/* Joins a presence or typing topic, and reports its signals from now on. */
enum alder_status hearing_add(struct hearing *hearing, const struct topic_ref *topic, struct alder_error *err);
/* Never waits. ALDER_END if there is no news; *out borrows from the hearing. */
enum alder_status hearing_next(struct hearing *hearing, struct alder_chat_news *out, uint64_t deadline_ms,
                               struct alder_error *err);

#endif
