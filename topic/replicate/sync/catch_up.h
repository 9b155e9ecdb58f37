/* How long to wait for other members' seals: after opening, before the first seal is built on what is here, and when
 * the driver asks for all that they have. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_CATCH_UP_H
#define ALDER_TOPIC_REPLICATE_SYNC_CATCH_UP_H

#include "topic/replicate/mesh/recruit.h"
#include "topic/replicate/sync/sync.h"

struct catch_up {
    struct env *env;
    struct recruit *recruit;
    const struct sync *sync;
    bool may_seal;     /* The wait after opening is over. */
    uint64_t until_ms; /* While the driver's catch-up lasts; otherwise 0. */
};

/* As replica_catch_up. */
void catch_up_start(struct catch_up *catch_up);
/* Ends the driver's catch-up if its time has come. */
void catch_up_tick(struct catch_up *catch_up);
/* Sets may_seal if its time has come. */
void catch_up_review_sealing(struct catch_up *catch_up);

#endif
