/* Times the store alone, with rows shaped like a node's: store_speed NEW_FILE EVENTS */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/random.h"
#include "store/database.h"
#include "topic/history/tables/index.h"

enum { SEAL_EVENTS = 256, EVENT_BYTES = 440, LINK_BYTES = 41, LONE_SEALS = 1000, LOOK_UPS = 2000 };

static struct alder_error err;
static struct database *writer, *reader;
static struct overlay *overlay;
static uint8_t filler[SEAL_EVENTS * EVENT_BYTES];
static double indexing_us;

static void must(enum alder_status status)
{
    if (status == ALDER_OK)
        return;
    fprintf(stderr, "store_speed: %s\n", status == ALDER_END ? "a row is missing" : err.message);
    exit(1);
}

static double now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static struct index_hashes hashes_of(uint64_t arrival, size_t events)
{
    static uint8_t bytes[SEAL_EVENTS * INDEX_PREFIX_SIZE];
    struct random random;
    random_init_number(&random, arrival);
    random_fill(&random, bytes, sizeof bytes);
    return (struct index_hashes){bytes, INDEX_PREFIX_SIZE, events};
}

static void add_seal(uint64_t arrival, size_t events)
{
    uint8_t bytes[STORE_NUMBER_SIZE];
    struct slice key = store_number(bytes, arrival);
    must(overlay_put(overlay, STORE_SEALS, key, (struct slice){filler, 400 + events * LINK_BYTES}, &err));
    must(overlay_put(overlay, STORE_BODIES, key, (struct slice){filler, events * EVENT_BYTES}, &err));
    must(overlay_put(overlay, STORE_ORDER, key, (struct slice){filler, 48}, &err));
    must(overlay_put(overlay, STORE_LIVE, key, (struct slice){filler, 8}, &err));
    must(
        overlay_put(overlay, STORE_TOPICS, slice_from_text("topic"), (struct slice){filler + arrival % 99, 500}, &err));
    struct index_hashes hashes = hashes_of(arrival, events);
    double start = now_us(CLOCK_THREAD_CPUTIME_ID);
    must(index_add(overlay, hashes, arrival, &err));
    indexing_us += now_us(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void commit(void)
{
    const struct store_batch *batch;
    must(overlay_take_batch(overlay, &batch, &err));
    database_end_read(reader);
    must(database_commit(writer, batch, &err));
    overlay_committed(overlay);
}

static void time_flood(uint64_t seals)
{
    double start = now_us(CLOCK_MONOTONIC), cpu = now_us(CLOCK_THREAD_CPUTIME_ID), events = (double)seals * SEAL_EVENTS;
    for (uint64_t arrival = 1; arrival <= seals; arrival++) {
        add_seal(arrival, SEAL_EVENTS);
        if (overlay_is_full(overlay) || arrival == seals)
            commit();
    }
    printf("flood: %.0f events/s; CPU %.2f us an event, of which sorting and merging the index %.2f\n",
           1e6 * events / (now_us(CLOCK_MONOTONIC) - start), (now_us(CLOCK_THREAD_CPUTIME_ID) - cpu) / events,
           indexing_us / events);
}

static void time_look_ups(uint64_t seals)
{
    double start = now_us(CLOCK_THREAD_CPUTIME_ID);
    for (uint64_t i = 0; i < LOOK_UPS; i++) {
        uint64_t found;
        must(index_find(database_store(reader), hashes_of(1 + i * seals / LOOK_UPS, 1).first, 0, &found, &err));
        database_end_read(reader);
    }
    printf("look-up: CPU %.0f us\n", (now_us(CLOCK_THREAD_CPUTIME_ID) - start) / LOOK_UPS);
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_lone_seals(uint64_t first)
{
    static double times[LONE_SEALS];
    for (uint64_t i = 0; i < LONE_SEALS; i++) {
        double start = now_us(CLOCK_MONOTONIC);
        add_seal(first + i, 1);
        commit();
        times[i] = now_us(CLOCK_MONOTONIC) - start;
        database_checkpoint(writer, NULL);
    }
    qsort(times, LONE_SEALS, sizeof *times, compare_times);
    printf("lone seal: p50 %.0f us, p99 %.0f us\n", times[LONE_SEALS / 2], times[LONE_SEALS * 99 / 100]);
}

int main(int argc, char **argv)
{
    uint64_t seals = argc == 3 ? strtoull(argv[2], NULL, 10) / SEAL_EVENTS : 0;
    struct stat info;
    if (seals == 0 || stat(argv[1], &info) == 0) {
        fprintf(stderr, "usage: store_speed NEW_FILE EVENTS\n");
        return 2;
    }
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = (uint8_t)i;
    must(database_open(&writer, argv[1], (struct database_options){.mode = DATABASE_WRITE}, &err));
    must(database_open(&reader, argv[1], (struct database_options){.mode = DATABASE_READ}, &err));
    overlay = overlay_new(database_store(reader), 4 << 20);
    must(overlay == NULL ? error_no_memory(&err) : ALDER_OK);
    time_flood(seals);
    time_look_ups(seals);
    time_lone_seals(seals + 1);
    overlay_free(overlay);
    database_close(reader);
    database_close(writer);
    return 0;
}
