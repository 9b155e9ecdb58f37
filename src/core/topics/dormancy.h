/* A kept topic is open only while it is in use. In between it is dormant: only the keeper's books know of it. */
#ifndef ALDER_CORE_TOPICS_DORMANCY_H
#define ALDER_CORE_TOPICS_DORMANCY_H

#include "core/topics/topics.h"

enum { DORMANCY_FIRST_VISIT_MS = 10 * 60 * 1000 };

struct dormancy {
    struct topics *topics;
    uint64_t review_ms; /* When to look for idle topics. */
    /* Requests are passed on, and lapse, only in an open topic. So each that holds some is visited once a day. */
    uint64_t requests_ms;
    size_t unvisited; /* The kept topics below this index. */
};

/* Opens a topic that is dormant or new. ALDER_BUSY if too many are in use. */
enum alder_status dormancy_wake(struct topic **out, struct dormancy *dormancy, const struct peer_id *owner,
                                const char *name);
/* Does nothing unless the topic is dormant. */
void dormancy_wake_id(struct dormancy *dormancy, const struct cid *id);
void dormancy_tick(struct dormancy *dormancy);
uint64_t dormancy_deadline_ms(const struct dormancy *dormancy);

#endif
