#include "topic/history/tables/seal_key.h"

#include <sodium.h>

int seal_key_compare(const struct seal_key *a, const struct seal_key *b)
{
    if (a->clock != b->clock)
        return a->clock < b->clock ? -1 : 1;
    return cid_compare(&a->cid, &b->cid);
}

struct seal_key seal_key_successor(const struct seal_key *key)
{
    struct seal_key next = *key;
    for (size_t i = CID_SIZE; i-- > 0;)
        if (++next.cid.bytes[i] != 0)
            return next;
    next.clock++;
    return next;
}

void seal_key_to_bytes(uint8_t out[SEAL_KEY_SIZE], const struct seal_key *key)
{
    bytes_put_uint(out, 8, key->clock);
    memcpy(out + 8, key->cid.bytes, CID_SIZE);
}

struct seal_key seal_key_from_bytes(const uint8_t bytes[SEAL_KEY_SIZE])
{
    struct seal_key key = {.clock = bytes_get_uint(bytes, 8)};
    memcpy(key.cid.bytes, bytes + 8, CID_SIZE);
    return key;
}

struct seal_sum seal_sum_of(const struct cid *seal)
{
    struct seal_sum sum = {.count = 1};
    memcpy(sum.total, seal->bytes, CID_SIZE);
    return sum;
}

void seal_sum_add(struct seal_sum *sum, const struct seal_sum *more)
{
    sum->count += more->count;
    sodium_add(sum->total, more->total, CID_SIZE);
}

void seal_sum_subtract(struct seal_sum *sum, const struct seal_sum *part)
{
    sum->count -= part->count;
    sodium_sub(sum->total, part->total, CID_SIZE);
}

void seal_sum_fingerprint(uint8_t out[FINGERPRINT_SIZE], const struct seal_sum *sum)
{
    uint8_t input[CID_SIZE + 8];
    memcpy(input, sum->total, CID_SIZE);
    bytes_put_uint(input + CID_SIZE, 8, sum->count);
    memcpy(out, cid_of((struct slice){input, sizeof input}).bytes, FINGERPRINT_SIZE);
}
