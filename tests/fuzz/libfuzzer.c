/* A target's entry points for libFuzzer. It writes the seeds into the folder that ALDER_FUZZ_CORPUS names. */
#include <sodium.h>
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t len, size_t capacity);

static const char *corpus;

void fuzz_add_seed(struct slice seed)
{
    static unsigned count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%u", corpus, count++);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(seed.data, 1, seed.len, file) != seed.len || fclose(file) != 0) {
        perror(path);
        exit(1);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    if (sodium_init() < 0)
        exit(1);
    corpus = getenv("ALDER_FUZZ_CORPUS");
    if (corpus)
        fuzz_target.seed();
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t len, size_t capacity, unsigned seed)
{
    struct random random;
    random_init_number(&random, seed);
    return fuzz_mutate(data, len, capacity, &random, LLVMFuzzerMutate);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    fuzz_target.run((struct slice){data, len});
    return 0;
}
