/* Gives a private topic's ephemeral seals to the driver only once their key is on disk, where readers look for it. The
 * first seal under a key can overtake its grant. */
#ifndef ALDER_TOPIC_REPLICATE_BROADCAST_KEYLESS_H
#define ALDER_TOPIC_REPLICATE_BROADCAST_KEYLESS_H

#include "topic/replicate/common/env.h"

struct keyless_seal {
    struct buffer bundle;
    uint64_t until_ms;
};

/* Zeroed is empty. */
struct keyless {
    ARRAY_OF(struct keyless_seal) seals; /* In order of arrival. */
    size_t bytes;
};

void keyless_close(struct keyless *keyless);
/* Delivers a checked bundle now, or holds it for a few seconds. */
void keyless_deliver(struct keyless *keyless, struct env *env, struct slice bundle);
void keyless_tick(struct keyless *keyless, struct env *env);

#endif
