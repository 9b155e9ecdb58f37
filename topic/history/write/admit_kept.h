/* Taking in kept parcels (read/kept_parcel.h), from a neighbour or an archive. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_ADMIT_KEPT_H
#define ALDER_TOPIC_HISTORY_WRITE_ADMIT_KEPT_H

#include "base/moment.h"
#include "topic/history/read/kept_parcel.h"

struct history;

/* Counts of writes. Those that would change no slot are in neither. */
struct kept_haul {
    size_t taken;
    size_t refused;        /* They may be taken later, when the rules, a vouch or the room that they need is here. */
    uint64_t lacked_bytes; /* Unless 0, some were refused for want of this much room. */
};

/* ALDER_MALFORMED or ALDER_REJECTED, and nothing is taken, for a list that no honest node sends. */
enum alder_status history_admit_kept(struct history *history, struct dag_list parcels, struct moment now,
                                     struct kept_haul *out, struct alder_error *err);

#endif
