/* Telling a retry from other content under the same publish key. Content is the payload, subject, headers and chosen
 * parent. Each author has keys of its own, and a ttl belongs to the seal, so neither is compared. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_RETRY_H
#define ALDER_TOPIC_HISTORY_WRITE_RETRY_H

#include "topic/history/graph/node.h"
#include "topic/history/tables/layout.h"
#include "topic/history/write/publication.h"

/* What was first published under a key. A key that was stored without a tag is compared with the event itself. */
struct first_try {
    struct content_tag tag;
    struct cid cid;       /* Of the event, or of the request while that waits. */
    uint64_t arrival;     /* Of the event's seal. */
    struct slice request; /* Borrowed: the request that waits. */
};

struct content_tag retry_tag(const struct identity *author, const struct publication *publication);
/* The name under which an author's key is stored. */
struct cid retry_key_hash(const struct peer_id *author, struct slice key);

/* The event that the author sealed here under the key; ALDER_END if there is none. */
enum alder_status retry_find(struct history *history, const struct peer_id *author, struct slice key,
                             struct first_try *out, struct alder_error *err);
/* ALDER_CONFLICT unless the publication has the content of the first try. */
enum alder_status retry_check(struct history *history, const struct identity *author,
                              const struct publication *publication, const struct first_try *first, uint64_t now_ms,
                              struct alder_error *err);

#endif
