/* News for subscriptions. A process hears each item once, on its channel 0, however many of its handles follow the
 * topic. One that does not read holds at most one mark for each topic that it follows, and loses only ephemeral events.
 */
#ifndef ALDER_NODE_HOST_FEEDS_H
#define ALDER_NODE_HOST_FEEDS_H

#include "node/host/joined.h"

struct feeds {
    struct joined *topics;
    ARRAY_OF(struct audience *) audiences; /* One for each process that has followed anything. */
    struct map followers;                  /* A caller's number to its struct follower. */
    struct map awaited;               /* A topic's id to the callers that have yet to hear that it has caught up. */
    ARRAY_OF(struct cid) stirred;     /* Those of its topics that may have by now. */
    ARRAY_OF(struct search) searches; /* Watches whose first look is not over. */
    ARRAY_OF(struct cid) unannounced; /* Topics that were opened or closed, until that is on disk. */
    ARRAY_OF(uint32_t) behind;        /* The numbers of the watchers that have missed news of such topics. */
};

void feeds_init(struct feeds *feeds, struct joined *topics);
/* After every caller has been forgotten. */
void feeds_free(struct feeds *feeds);

/* For FOLLOW and OBSERVE. */
enum alder_status feeds_follow(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                               struct alder_error *err);
enum alder_status feeds_watch(struct feeds *feeds, struct caller *caller, const struct control_message *message,
                              struct alder_error *err);
enum alder_status feeds_hear_marked(struct feeds *feeds, struct caller *caller, struct alder_error *err);
void feeds_forget(struct feeds *feeds, const struct caller *caller);

/* For the core's port. */
void feeds_stored(struct feeds *feeds, const struct cid *topic);
void feeds_progress(struct feeds *feeds, const struct cid *topic);
void feeds_ephemeral(struct feeds *feeds, const struct cid *topic, struct slice packed);

/* For each topic that has been opened or closed, and then once after a commit that changed the set of topics. */
void feeds_topic_stirred(struct feeds *feeds, const struct cid *topic);
void feeds_topics_changed(struct feeds *feeds);
void feeds_send_news(struct feeds *feeds);

#endif
