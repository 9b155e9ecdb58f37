/* The `values` of a seal that is being made: each write's slots, its stamp, and the writes that it replaces. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_STAMPING_H
#define ALDER_TOPIC_HISTORY_WRITE_STAMPING_H

#include "event/value_entry.h"
#include "topic/history/graph/writer.h"

/* Zeroed is empty. */
struct stamping {
    ARRAY_OF(struct stamped_entry) entries;
    size_t size;            /* Of the list's items. */
    uint64_t stamp_to_beat; /* The greatest among the holders that are replaced. */
    struct buffer list;
};

void stamping_free(struct stamping *stamping);

/* Lists an event, which is as it will be published, if it is a write. It takes the place of an earlier one to its
 * subject. ALDER_END if it has to go into the next seal, as it does where the list would pass `room` bytes.
 * ALDER_NOT_FOUND for a request whose key has not come. After those the list is as it was. */
enum alder_status stamping_add(struct stamping *stamping, struct history *h, struct event event, size_t index,
                               size_t room, struct alder_error *err);
/* Gives the list, for a seal on top of that clock. It can put now->wall_us forward, so that the seal's clock leaves
 * room for every stamp. */
enum alder_status stamping_finish(struct stamping *stamping, const struct history *h, uint64_t after_clock,
                                  struct moment *now, struct dag_list *out, struct alder_error *err);

#endif
