/* A seal on its way from one node to another. */
#ifndef ALDER_TOPIC_HISTORY_READ_PARCEL_H
#define ALDER_TOPIC_HISTORY_READ_PARCEL_H

#include "event/dag.h"

/* Borrowed. Only the bundle is signed; the rest is the sender's word, and is usually zero. */
struct parcel {
    struct slice bundle;  /* See event/bundle.h. */
    uint64_t ttl_left_ms; /* Of a seal with a ttl. More than that ttl counts as all of it. */
    uint64_t age_ms;      /* How long it has been held, here and before, for retention by age. */
    /* Where history is retained: the `after` seals that the receiver cannot be sent, as bundles without bodies. The
     * first to name a descriptor carries it. */
    struct dag_list witnesses;
};

#endif
