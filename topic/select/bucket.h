/* Spreading keys over buckets and partitions. Every client must get the same answers, so none of this may change.
 * A count is at least 1. */
#ifndef ALDER_TOPIC_SELECT_BUCKET_H
#define ALDER_TOPIC_SELECT_BUCKET_H

#include "base/bytes.h"

/* The remainder in decimal, padded to the width of count - 1, then reversed, so that a prefix takes an even share. */
struct bucket {
    char text[sizeof "4294967295"];
};

uint64_t fnv1a_64(struct slice key);
uint32_t partition_of(struct slice key, uint32_t count);

struct bucket bucket_of_integer(int64_t key, uint32_t count);
struct bucket bucket_of_text(struct slice key, uint32_t count);
/* An integer of any length, in decimal. False if the text is none. */
bool bucket_of_decimal(struct bucket *out, const char *key, uint32_t count);

#endif
