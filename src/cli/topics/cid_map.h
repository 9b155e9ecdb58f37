/* Maps whose keys are CIDs. */
#ifndef ALDER_CLI_TOPICS_CID_MAP_H
#define ALDER_CLI_TOPICS_CID_MAP_H

#include <sodium.h>

#include "alder.h"
#include "base/map.h"

/* An empty one, with a secret of its own. */
static inline struct map cid_map(size_t value_size)
{
    uint8_t seed[RANDOM_SEED_SIZE];
    struct random random;
    struct map map;
    randombytes_buf(seed, sizeof seed);
    random_init(&random, seed);
    map_init(&map, sizeof(struct alder_cid), value_size, &random);
    return map;
}

#endif
