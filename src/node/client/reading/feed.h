/* The host's news for one subscription. Stored events never travel here: a feed only says where to read again.
 * What it follows outlasts a change of host. One thread uses a feed at a time. */
#ifndef ALDER_NODE_CLIENT_READING_FEED_H
#define ALDER_NODE_CLIENT_READING_FEED_H

#include "node/client/node.h"

struct feed;

enum feed_kind {
    FEED_STORED,    /* The topic has more to read, or new rules. Several commits may share one. */
    FEED_TOPICS,    /* Any number of topics may have come or gone. Only if asked for. */
    FEED_CAUGHT_UP, /* Once a follow: the store has what the members had, or none was found. With a NULL topic, once a
                       watch: the first look for its topics has ended, and their news is here, if yet to be taken. */
    FEED_EPHEMERAL, /* A checked ephemeral seal with its events. Dropped while the reader is over 1 MiB behind. */
};

/* Lent until the next feed_take. */
struct feed_item {
    enum feed_kind kind;
    const struct cid *topic;
    struct slice packed; /* FEED_EPHEMERAL. */
};

/* Starts the node. The handle is woken whenever the feed may have more, and must outlive it. */
enum alder_status feed_open(struct feed **out, struct alder_node *node, struct alder_handle *handle,
                            struct alder_error *err);
/* Accepts NULL. */
void feed_close(struct feed *feed);

/* Every later commit to the topic gives a FEED_STORED. CONTROL_FOLLOW joins it and waits until that is on disk, and
 * CONTROL_OBSERVE does not. After ALDER_TIMEOUT, the handle is woken when it is worth making the call again. */
enum alder_status feed_follow(struct feed *feed, enum control_type how, const struct topic_ref *topic,
                              uint64_t deadline_ms, struct alder_error *err);
/* Has the host join the open topics that match the pattern (placeholders expanded), while the feed is open.
 * A matching topic that the node comes to hold gives one FEED_STORED, or else a FEED_TOPICS. */
enum alder_status feed_watch(struct feed *feed, const char *pattern, struct alder_error *err);
/* Asks for FEED_TOPICS, and for one more whenever a topic that the extension marks has news. */
enum alder_status feed_hear_marked(struct feed *feed, struct alder_error *err);

/* Never waits: the deadline is as for channel_enter. ALDER_END if there is no news; any other failure means that no
 * host could be started. */
enum alder_status feed_take(struct feed *feed, struct feed_item *item, uint64_t deadline_ms, struct alder_error *err);

#endif
