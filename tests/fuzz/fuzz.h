/* What a fuzz target defines, and what it can use. A target fails by assertion, or by a sanitizer's report.
 *
 * In these programs every signature holds unless its first two bytes are 0, so that a changed object still reaches the
 * code behind the check. */
#ifndef ALDER_TESTS_FUZZ_FUZZ_H
#define ALDER_TESTS_FUZZ_FUZZ_H

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "event/dag.h"

enum { FUZZ_INPUT_MAX = 16 << 10 };

struct fuzz_target {
    /* Calls fuzz_add_seed with valid inputs. */
    void (*seed)(void);
    /* Returns whether the input was taken as valid, as every seed must be. */
    bool (*run)(struct slice input);
    unsigned short_run; /* How many changed inputs the ordinary test tries. */
};

extern const struct fuzz_target fuzz_target;

/* Copies it. */
void fuzz_add_seed(struct slice seed);
/* The same, and frees the buffer. */
void fuzz_take_seed(struct buffer *seed);

/* For the set-up of a target, which cannot fail. */
#define MUST(call) fuzz_must((call), #call)
void fuzz_must(enum alder_status status, const char *call);

/* A copy in an allocation of exactly that size, so that a sanitizer sees any read past its end. The caller frees it. */
uint8_t *fuzz_copy(struct slice bytes);
/* Takes the next line off the input, as a string that the caller frees. */
char *fuzz_next_line(struct slice *input);

/* Changes a run of bytes within a capacity, and gives its new length. */
typedef size_t byte_mutator(uint8_t *data, size_t len, size_t capacity);
/* Does the same. If the input is DAG-CBOR it mostly changes one item, however deeply that is packed in byte strings,
 * and keeps the lengths around it right. */
size_t fuzz_mutate(uint8_t *data, size_t len, size_t capacity, struct random *random, byte_mutator *mutate_bytes);

#endif
