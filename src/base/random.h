/* Randomness as an input: a ChaCha20 stream from a seed. The node seeds it from the system and the simulator from
 * --seed, so the same code gives secret keys in one and repeatable runs in the other. */
#ifndef ALDER_BASE_RANDOM_H
#define ALDER_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

enum { RANDOM_SEED_SIZE = 32 };

struct random {
    uint8_t seed[RANDOM_SEED_SIZE];
    uint8_t unread[480];
    size_t unread_len;
};

void random_init(struct random *random, const uint8_t seed[RANDOM_SEED_SIZE]);
/* For simulations and tests: guessable. */
void random_init_number(struct random *random, uint64_t seed);
void random_fill(struct random *random, void *out, size_t len);
/* From 0 to bound - 1; bound is not 0. */
uint64_t random_below(struct random *random, uint64_t bound);

#endif
