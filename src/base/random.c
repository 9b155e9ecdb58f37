#include "base/random.h"

#include <assert.h>
#include <sodium.h>
#include <string.h>

#include "base/bytes.h"

void random_init(struct random *random, const uint8_t seed[RANDOM_SEED_SIZE])
{
    *random = (struct random){0};
    memcpy(random->seed, seed, RANDOM_SEED_SIZE);
}

void random_init_number(struct random *random, uint64_t seed)
{
    *random = (struct random){0};
    bytes_put_uint(random->seed, sizeof seed, seed);
}

/* Each refill replaces the seed, so the state does not reveal what was drawn before it. */
static void refill(struct random *random)
{
    uint8_t stream[RANDOM_SEED_SIZE + sizeof random->unread];
    randombytes_buf_deterministic(stream, sizeof stream, random->seed);
    memcpy(random->seed, stream, RANDOM_SEED_SIZE);
    memcpy(random->unread, stream + RANDOM_SEED_SIZE, sizeof random->unread);
    random->unread_len = sizeof random->unread;
    sodium_memzero(stream, sizeof stream);
}

void random_fill(struct random *random, void *out, size_t len)
{
    for (uint8_t *next = out; len > 0;) {
        if (random->unread_len == 0)
            refill(random);
        size_t taken = len < random->unread_len ? len : random->unread_len;
        random->unread_len -= taken;
        memcpy(next, random->unread + random->unread_len, taken);
        memset(random->unread + random->unread_len, 0, taken);
        next += taken;
        len -= taken;
    }
}

uint64_t random_below(struct random *random, uint64_t bound)
{
    assert(bound > 0);
    uint8_t bytes[8];
    random_fill(random, bytes, sizeof bytes);
    return bytes_get_uint(bytes, sizeof bytes) % bound;
}
