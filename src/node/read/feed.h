/* The host's news for one subscription. Stored events never travel here: a feed only says where to read again.
 * What it follows outlasts a change of host. One thread uses a feed at a time. */
#ifndef ALDER_NODE_READ_FEED_H
#define ALDER_NODE_READ_FEED_H

#include "node/client/node.h"

struct feed;

/* Starts the node. The handle is woken whenever the feed may have more, and must outlive it. */
enum alder_status feed_open(struct feed **out, struct alder_node *node, struct alder_handle *handle,
                            struct alder_error *err);
/* Accepts NULL. */
void feed_close(struct feed *feed);

/* CONTROL_FOLLOW joins the topic and waits until that is on disk, and CONTROL_OBSERVE does not. After ALDER_TIMEOUT,
 * the handle is woken when it is worth making the call again. */
enum alder_status feed_follow(struct feed *feed, enum control_type how, const struct topic_ref *topic,
                              uint64_t deadline_ms, struct alder_error *err);
/* Once a feed. Has the host join the open topics that match the pattern (placeholders expanded), while the feed is
 * open. A matching topic that the node comes to hold gives one CONTROL_STORED. */
enum alder_status feed_watch(struct feed *feed, const char *pattern, struct alder_error *err);
/* Asks for a CONTROL_STORED with no topic whenever topics come or go, or one that the extension marks has news. */
enum alder_status feed_hear_marked(struct feed *feed, struct alder_error *err);

/* Lends the next item until the next call:
 *   CONTROL_STORED     The topic has more to read, or new rules; several commits may share one. With no topic, any
 *                      number of topics may have come or gone.
 *   CONTROL_CAUGHT_UP  Once a follow: the store has what the members had, or none was found. With no topic: the first
 *                      look for the watched topics has ended, and their news is here, if yet to be taken.
 *   CONTROL_EPHEMERAL  `bytes` is a checked seal with its events. Dropped while the reader is over 1 MiB behind.
 * It never waits: the deadline is as for conduit_enter. ALDER_END if there is no news; any other failure means that no
 * host could be started. */
enum alder_status feed_take(struct feed *feed, struct control_message *item, uint64_t deadline_ms,
                            struct alder_error *err);

#endif
