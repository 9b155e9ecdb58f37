/* Making events and seals on this node. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_PUBLISH_H
#define ALDER_TOPIC_HISTORY_WRITE_PUBLISH_H

#include "topic/history/graph/node.h"
#include "topic/history/write/publication.h"

/* Seals as many of the publications, from the first on, as fit one seal, and sets *taken. It can be 0 while standing is
 * worked out or many heads are merged: call again, when the overlay has room.
 *
 * A failure is that of the first publication alone, and sets *taken to 1: ALDER_REJECTED by the rules, ALDER_LIMIT for
 * its size or the quota, ALDER_NOT_FOUND for its parent or while the topic has no descriptor, ALDER_CONFLICT if its key
 * was used for other content. */
enum alder_status history_publish(struct history *history, const struct identity *publisher,
                                  struct publication *publications, size_t count, uint64_t ttl_ms, struct moment now,
                                  size_t *taken, struct alder_error *err);
/* The same for an ephemeral topic: appends the bundle and stores nothing. Keys and sessions are ignored. */
enum alder_status history_publish_ephemeral(struct history *history, const struct identity *publisher,
                                            struct publication *publications, size_t count, struct moment now,
                                            size_t *taken, struct buffer *bundle, struct alder_error *err);

/* Appends the author's signed request, encrypted if the topic is private. Refuses as history_publish does. */
enum alder_status history_make_request(struct history *history, const struct identity *author,
                                       const struct draft *draft, struct moment now, struct buffer *out,
                                       struct alder_error *err);

#endif
