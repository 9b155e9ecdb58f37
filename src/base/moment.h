/* The time, as an input: the layers without I/O are told it and never read a clock. */
#ifndef ALDER_BASE_MOMENT_H
#define ALDER_BASE_MOMENT_H

#include "base/number.h"

#define MOMENT_NEVER UINT64_MAX

struct moment {
    /* The data folder's own clock. It never goes back, not across restarts either, and ignores the wall clock.
     * Every deadline, expiry and age is counted on it. */
    uint64_t steady_ms;
    /* Since 1970, and possibly far off. It dates seals and events, and decides nothing. */
    uint64_t wall_us;
};

#endif
