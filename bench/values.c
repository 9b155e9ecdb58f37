/* Reads the values of random subjects among item/0 to item/COUNT-1, checks each, and prints the times as JSON.
 * Usage: values FOLDER TOPIC COUNT */
#include <alder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { READS = 50000 };

static struct alder_error err;

static void must(enum alder_status status)
{
    if (status == ALDER_OK)
        return;
    (void)fprintf(stderr, "values: %s\n", err.message);
    exit(1);
}

static double now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int by_size(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    static double times_us[READS];
    long count = strtol(argv[3], NULL, 10);
    struct alder_node *node;
    struct alder_state *state;
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = argv[1]);
    must(alder_open(&node, &options, &err));
    must(alder_state_open(&state, node, argv[2], NULL, &err));
    double cpu_before_us = now_us(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < READS; i++) {
        char subject[32];
        const struct alder_event *value;
        (void)snprintf(subject, sizeof subject, "item/%ld", random() % count);
        double start_us = now_us(CLOCK_MONOTONIC);
        must(alder_state_get(state, subject, &value, &err));
        times_us[i] = now_us(CLOCK_MONOTONIC) - start_us;
        if (strcmp(value->subject, subject) != 0)
            return 1;
    }
    double cpu_us = (now_us(CLOCK_THREAD_CPUTIME_ID) - cpu_before_us) / READS;
    qsort(times_us, READS, sizeof *times_us, by_size);
    printf("{\"p50\":%.1f,\"cpu\":%.1f}\n", times_us[READS / 2], cpu_us);
    alder_state_close(state);
    alder_close(node);
    return 0;
}
