/* Joining the open topics that are announced under a pattern's first segment. */
#ifndef ALDER_CORE_WATCH_H
#define ALDER_CORE_WATCH_H

#include "base/array.h"
#include "core/core.h"

struct watch;

struct watches {
    ARRAY_OF(struct watch *) all;
    ARRAY_OF(struct topic_name) found; /* To join at the next tick. */
    bool warned_of_limit;
};

void watches_tick(struct core *core);
void watches_free(struct watches *watches);

#endif
