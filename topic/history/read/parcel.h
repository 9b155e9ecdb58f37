/* A seal on its way from one node to another. */
#ifndef ALDER_TOPIC_HISTORY_READ_PARCEL_H
#define ALDER_TOPIC_HISTORY_READ_PARCEL_H

#include "topic/history/tables/catalogue.h"

/* One for each `after` seal, and one to show that the topic is retained. */
enum { WITNESSES_MAX = SEAL_AFTER_MAX + 1 };

/* How a parcel came, which decides whether its witnesses count in a topic that retains everything. */
enum parcel_way { PARCEL_FETCHED, PARCEL_PUSHED, PARCEL_IMPORTED };

/* Borrowed. Only the bundle is signed; the rest is the sender's word, and is usually zero. */
struct parcel {
    struct slice bundle;  /* See event/bundle.h. */
    uint64_t ttl_left_ms; /* Of a seal with a ttl. More than that ttl counts as all of it. */
    uint64_t age_ms;      /* How long it has been held, here and before, for retention by age. */
    /* Where history is retained: the `after` seals that the receiver cannot be sent, as bundles without bodies. The
     * first to name a descriptor carries it. */
    struct dag_list witnesses;
};

/* Packs a seal for a receiver with that floor (NULL for none), into storage, which it clears first and *out borrows.
 * ALDER_END if the seal has gone or no longer stands. */
enum alder_status history_read_parcel(const struct history_view *view, uint64_t arrival, const struct seal_key *floor,
                                      uint64_t now_ms, struct buffer *storage, struct parcel *out,
                                      struct alder_error *err);

#endif
