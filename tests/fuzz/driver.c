/* Runs a target without libFuzzer, and so without guidance by coverage: its seeds, then seeded changes to them.
 * ALDER_SEED picks other changes. Given files, such as what scripts/fuzz has found, it runs just those. */
#include <sodium.h>
#include <stdio.h>

#include "base/array.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/test.h"

static ARRAY_OF(struct slice) seeds;
static struct random choices;

void fuzz_add_seed(struct slice seed)
{
    assert(seed.len <= FUZZ_INPUT_MAX);
    *ARRAY_PUSH(&seeds) = (struct slice){fuzz_copy(seed), seed.len};
}

static size_t mutate_bytes(uint8_t *data, size_t len, size_t capacity)
{
    static const uint8_t marks[] = "\0\xff\x80\xc3\n %*#{}$/.:@,-09";
    size_t at = random_below(&choices, len + 1);
    size_t run = random_below(&choices, len - at + 1);
    switch (random_below(&choices, 5)) {
    case 0:
        memmove(data + at, data + at + run, len - at - run);
        return len - run;
    case 1:
        run = len + run <= capacity ? run : 0;
        memmove(data + at + run, data + at, len - at);
        return len + run;
    case 2:
        if (len == capacity)
            return len;
        memmove(data + at + 1, data + at, len - at);
        data[at] = marks[random_below(&choices, sizeof marks - 1)];
        return len + 1;
    default:
        if (at < len)
            data[at] ^= (uint8_t)(1 << random_below(&choices, 8));
        return len;
    }
}

static bool run_copy(struct slice input)
{
    uint8_t *copy = fuzz_copy(input);
    bool valid = fuzz_target.run((struct slice){copy, input.len});
    free(copy);
    return valid;
}

static bool run_changed(struct slice seed)
{
    static uint8_t input[FUZZ_INPUT_MAX];
    size_t len = seed.len;
    memcpy(input, seed.data, len);
    do
        len = fuzz_mutate(input, len, sizeof input, &choices, mutate_bytes);
    while (random_below(&choices, 3) == 0);
    return run_copy((struct slice){input, len});
}

static int run_seeded(void)
{
    const char *seed = getenv("ALDER_SEED");
    random_init_number(&choices, seed ? strtoull(seed, NULL, 10) : 1);
    fuzz_target.seed();
    for (size_t i = 0; i < seeds.count; i++) {
        if (!run_copy(seeds.items[i])) {
            fprintf(stderr, "seed %zu is not taken as valid\n", i);
            return 1;
        }
    }
    unsigned valid = 0;
    for (unsigned i = 0; i < fuzz_target.short_run; i++)
        valid += run_changed(seeds.items[random_below(&choices, seeds.count)]);
    printf("%zu seeds and %u changed inputs, of which %u were valid\n", seeds.count, fuzz_target.short_run, valid);
    /* A run that never gets past the checks, or never meets one, has tested little. */
    return valid == 0 || valid == fuzz_target.short_run;
}

int main(int argc, char **argv)
{
    if (sodium_init() < 0)
        return 1;
    for (int i = 1; i < argc; i++) {
        struct buffer file = test_read_file(argv[i]);
        printf("%s: %s\n", argv[i], run_copy(buffer_view(&file)) ? "valid" : "refused");
        buffer_free(&file);
    }
    return argc > 1 ? 0 : run_seeded();
}
