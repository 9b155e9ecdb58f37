/* A seal's place in replay order, and sums over sets of seals. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_SEAL_KEY_H
#define ALDER_TOPIC_HISTORY_TABLES_SEAL_KEY_H

#include "event/cid.h"

enum { SEAL_KEY_SIZE = 8 + CID_SIZE, FINGERPRINT_SIZE = 16 };

/* Zeroed lies before every seal, and one with a clock of UINT64_MAX after every seal. */
struct seal_key {
    uint64_t clock;
    struct cid cid;
};

/* A seal that this store holds, and the arrival number under which its record and bundle are filed. */
struct held_seal {
    struct seal_key key;
    uint64_t arrival;
};

int seal_key_compare(const struct seal_key *a, const struct seal_key *b);
/* The least key that is greater. */
struct seal_key seal_key_successor(const struct seal_key *key);
/* The clock, big-endian, then the digest: these bytes sort as the keys do. */
void seal_key_to_bytes(uint8_t out[SEAL_KEY_SIZE], const struct seal_key *key);
struct seal_key seal_key_from_bytes(const uint8_t bytes[SEAL_KEY_SIZE]);

static inline bool seal_key_is_zero(const struct seal_key *key)
{
    return key->clock == 0 && cid_is_none(&key->cid);
}

/* How many seals, and the sum of their digests as little-endian numbers modulo 2^256. Zeroed is the empty set. */
struct seal_sum {
    uint64_t count;
    uint8_t total[CID_SIZE];
};

struct seal_sum seal_sum_of(const struct cid *seal);
void seal_sum_add(struct seal_sum *sum, const struct seal_sum *more);
void seal_sum_subtract(struct seal_sum *sum, const struct seal_sum *part);
/* The first bytes of SHA-256(total, then count as 8 bytes, big-endian). */
void seal_sum_fingerprint(uint8_t out[FINGERPRINT_SIZE], const struct seal_sum *sum);

#endif
