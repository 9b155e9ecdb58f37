/* News for subscriptions. A process hears each item once, on its conduit 0, however many of its handles follow the
 * topic. One that does not read holds at most one mark for each topic that it follows, and loses only ephemeral events.
 */
#ifndef ALDER_NODE_HOST_FEEDS_H
#define ALDER_NODE_HOST_FEEDS_H

#include "node/host/joined.h"

struct feeds {
    struct joined *topics;
    ARRAY_OF(struct audience *) audiences; /* One for each process that has followed anything. */
    struct map awaited;               /* A topic's id to the callers that have yet to hear that it has caught up. */
    ARRAY_OF(struct cid) stirred;     /* Those of its topics that may have by now. */
    ARRAY_OF(struct cid) unannounced; /* Topics that were opened or closed, until that is on disk. */
    ARRAY_OF(struct watch) watches;
    bool watches_have_work; /* One of them is searching or behind. */
    bool has_lost_news;     /* For want of memory. */
};

void feeds_init(struct feeds *feeds, struct joined *topics);
/* After every caller has been forgotten. */
void feeds_free(struct feeds *feeds);

/* Starts the news of a topic, with a STORED that covers whatever was committed before. */
enum alder_status feeds_add(struct feeds *feeds, struct caller *caller, const struct cid *topic,
                            struct alder_error *err);
/* For FOLLOW and OBSERVE. */
enum alder_status feeds_follow(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                               struct alder_error *err);
enum alder_status feeds_watch(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                              struct alder_error *err);
void feeds_forget(struct feeds *feeds, struct caller *caller);

/* For the core's port. */
void feeds_stored(struct feeds *feeds, const struct cid *topic);
void feeds_progress(struct feeds *feeds, const struct cid *topic);
void feeds_ephemeral(struct feeds *feeds, const struct cid *topic, struct slice packed);

/* For each topic that has been opened or closed, and then once after a commit that changed the set of topics. */
void feeds_topic_stirred(struct feeds *feeds, const struct cid *topic);
void feeds_topics_changed(struct feeds *feeds);
void feeds_send_news(struct feeds *feeds);

#endif
