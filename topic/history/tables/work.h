/* Who has work in a topic, and what has become of the work of revoked devices. A seal's work by a device is all of it
 * if the device signed it, and otherwise the requests and deletions in it that the device signed. It only reads. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_WORK_H
#define ALDER_TOPIC_HISTORY_TABLES_WORK_H

#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/layout.h"

/* A peer's device, or with none its root. */
struct worker {
    struct peer_id peer;
    struct peer_id device;
};

static inline bool worker_equal(const struct worker *a, const struct worker *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

enum work_state {
    WORK_KEPT,     /* Its device is not revoked, or it precedes a cut. */
    WORK_IN_DOUBT, /* There is no cut yet, or this node lacks what would show. */
    WORK_VOID,
};

/* Of the seal as a whole. */
static inline enum work_state record_work_state(const struct seal_record *record)
{
    return record_has(record, SEAL_VOID) ? WORK_VOID : record_has(record, SEAL_IN_DOUBT) ? WORK_IN_DOUBT : WORK_KEPT;
}

/* Of one worker's share of it. */
enum alder_status work_find_state(const struct history_view *view, const struct seal_record *record,
                                  const struct worker *worker, enum work_state *out, struct alder_error *err);

/* Whether a seal that this node has held has work by that device of the peer; with NULL, by its root or any device.
 * Seals that were stored in format 1 do not count. */
enum alder_status work_is_held(const struct history_view *view, const struct peer_id *peer,
                               const struct peer_id *device, bool *held, struct alder_error *err);

/* For the modules that file it. */
struct key work_key(uint64_t topic_number, enum section section, const struct worker *worker);
struct key work_verdict_key(uint64_t topic_number, uint64_t arrival, const struct worker *worker);

#endif
