/* Keeps a notice that repeats for each topic, peer or event from flooding the log. The first of its sort is given at
 * once, and the rest are summed up at intervals that double while they keep coming. It does no I/O. */
#ifndef ALDER_NODE_CLIENT_UPLINK_NOTICE_REPEATS_H
#define ALDER_NODE_CLIENT_UPLINK_NOTICE_REPEATS_H

#include "alder.h"
#include "base/array.h"

struct repeat {
    char sort[ALDER_ERROR_SIZE]; /* The kind, and the words of the message that name nothing. */
    struct alder_notice *latest; /* NULL if none is held back. */
    uint64_t held_count;
    uint64_t interval_ms, due_ms, heard_ms;
};

/* Zeroed is empty. */
struct notice_repeats {
    ARRAY_OF(struct repeat) sorts;
};

/* True if the notice is held back, and then it is taken over. */
bool repeats_hold(struct notice_repeats *repeats, struct alder_notice *notice, uint64_t now_ms);
/* The latest notice of a sort whose interval is over, and how many it stands for; or NULL. The caller frees it. */
struct alder_notice *repeats_take_due(struct notice_repeats *repeats, uint64_t now_ms, uint64_t *count);
/* MOMENT_NEVER if none is held back. */
uint64_t repeats_deadline_ms(const struct notice_repeats *repeats);
void repeats_free(struct notice_repeats *repeats);

#endif
