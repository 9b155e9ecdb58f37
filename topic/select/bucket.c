#include "topic/select/bucket.h"

#include <assert.h>

uint64_t fnv1a_64(struct slice key)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < key.len; i++)
        hash = (hash ^ key.data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint32_t partition_of(struct slice key, uint32_t count)
{
    assert(count > 0);
    return (uint32_t)(fnv1a_64(key) % count);
}

struct bucket bucket_of_integer(int64_t key, uint32_t count)
{
    assert(count > 0);
    int64_t remainder = (key % count + count) % count;
    struct bucket bucket = {{0}};
    size_t len = 0;
    for (uint32_t width = count - 1; len == 0 || width > 0; width /= 10, remainder /= 10)
        bucket.text[len++] = (char)('0' + remainder % 10);
    return bucket;
}

struct bucket bucket_of_text(struct slice key, uint32_t count)
{
    return bucket_of_integer(partition_of(key, count), count);
}

bool bucket_of_decimal(struct bucket *out, const char *key, uint32_t count)
{
    assert(count > 0);
    bool negative = *key == '-';
    const char *digit = key + negative;
    int64_t remainder = 0;
    for (; *digit >= '0' && *digit <= '9'; digit++)
        remainder = (remainder * 10 + (*digit - '0')) % count;
    *out = bucket_of_integer(negative ? -remainder : remainder, count);
    return *digit == '\0' && digit > key + negative;
}
