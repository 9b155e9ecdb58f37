/* How a keeper makes room: it releases the seals whose lease has ended, and while it is over its quota drops loose
 * ones. Both reach dormant topics without waking them. */
#ifndef ALDER_CORE_TOPICS_ROOM_H
#define ALDER_CORE_TOPICS_ROOM_H

#include "core/topics/leases.h"
#include "core/topics/topics.h"

struct room {
    struct topics *topics;
    struct leases leases;
    size_t unreviewed; /* The kept topics below this index may have seals whose lease has ended. */
    size_t hand;       /* Where the search for a topic to drop from goes on. */
};

void room_tick(struct room *room);
uint64_t room_deadline_ms(const struct room *room);
void room_on_commit_failed(struct room *room);

#endif
