/* Times a topic's history on SQLite, in CPU time of one thread: history_speed NEW_FOLDER EVENTS EVENTS_PER_SEAL */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "store/database.h"
#include "topic/history/history.h"
#include "topic/history/read/ranges.h"
#include "topic/history/read/replay.h"
#include "topic/history/repair/verify.h"
#include "topic/history/write/admit.h"
#include "topic/history/write/publish.h"

enum { PAYLOAD_BYTES = 200, PARCELS = 16, RANGES = 16 };

struct side {
    struct database *writer, *reader;
    struct history_node node;
    struct history *history;
    double commit_us;
};

static struct alder_error err;
static struct random randomness;
static const struct keyring no_keys;
static const struct moment now = {1, 1};

static void must(enum alder_status status)
{
    if (status == ALDER_OK)
        return;
    fprintf(stderr, "history_speed: %s\n", status == ALDER_END ? "a row is missing" : err.message);
    exit(1);
}

static double cpu_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static void open_side(struct side *side, const char *folder, const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    must(database_open(&side->writer, path, (struct database_options){.mode = DATABASE_WRITE}, &err));
    must(database_open(&side->reader, path, (struct database_options){.mode = DATABASE_READ}, &err));
    side->node =
        (struct history_node){overlay_new(database_store(side->reader), 4 << 20), &randomness, .keyring = &no_keys};
    must(history_open(&side->history, &side->node, NULL, "speed", &err));
}

static void commit(struct side *side)
{
    const struct store_batch *batch;
    double start = cpu_us();
    if (overlay_take_batch(side->node.overlay, &batch, &err) == ALDER_OK) {
        database_end_read(side->reader);
        must(database_commit(side->writer, batch, &err));
        overlay_committed(side->node.overlay);
    }
    side->commit_us += cpu_us() - start;
}

static struct history_view view_of(struct side *side)
{
    struct history_view view;
    must(history_committed(&view, side->history, &err));
    return view;
}

static void publish(struct side *side, size_t events, size_t per_seal)
{
    static struct publication publications[SEAL_EVENTS_MAX];
    static const uint8_t payload[PAYLOAD_BYTES];
    struct identity publisher;
    identity_generate(&publisher, &randomness);
    for (size_t done = 0, taken; done < events; done += taken) {
        for (size_t i = 0; i < per_seal; i++)
            publications[i] = (struct publication){{.payload = {payload, sizeof payload}}, .session = 1, done + i};
        must(history_publish(side->history, &publisher, publications, per_seal, 0, now, &taken, &err));
        if (overlay_is_full(side->node.overlay))
            commit(side);
    }
    commit(side);
}

/* Returns the time spent reading parcels. */
static double copy(struct side *from, struct side *to)
{
    static struct buffer storage[PARCELS];
    struct admission admissions[PARCELS];
    struct history_view view = view_of(from);
    struct held_seal seal = {0};
    double reading_us = 0;
    for (size_t count = PARCELS; count == PARCELS;) {
        double start = cpu_us();
        for (count = 0; count < PARCELS && history_seek_seal(&view, STORE_AFTER, &seal.key, &seal, &err) == ALDER_OK;
             count++)
            must(history_read_parcel(&view, seal.arrival, NULL, 1, &storage[count], &admissions[count].parcel, &err));
        reading_us += cpu_us() - start;
        must(history_admit(to->history, admissions, count, now, NULL, &err));
        if (overlay_is_full(to->node.overlay))
            commit(to);
    }
    commit(to);
    return reading_us;
}

static size_t replay(struct side *side, bool live)
{
    struct history_view view = view_of(side);
    struct replay *replay;
    struct replay_item item;
    size_t events = 0;
    must(replay_open(&replay, view.store, &view.state.id, &(struct replay_options){.live = live}, &err));
    while (replay_next(replay, 1, &item, &err) == ALDER_OK)
        events += item.kind == REPLAY_EVENT;
    replay_close(replay);
    return events;
}

static void print_finding(void *context, enum finding_kind kind, const struct seal_key *seal, const char *finding)
{
    (void)context, (void)kind, (void)seal;
    puts(finding);
}

static void sum_ranges(struct side *side)
{
    struct history_view view = view_of(side);
    struct seal_key bounds[RANGES + 1] = {0};
    struct seal_sum sums[RANGES];
    for (size_t i = 1; i <= RANGES; i++)
        bounds[i].clock = view.state.highest.clock * i / RANGES;
    must(history_sum_ranges(&view, bounds, RANGES, sums, &err));
}

static double lap(void)
{
    static double last;
    double start = last;
    last = cpu_us();
    return last - start;
}

int main(int argc, char **argv)
{
    size_t events = argc == 4 ? strtoul(argv[2], NULL, 10) : 0, per_seal = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
    if (events == 0 || per_seal == 0 || per_seal > SEAL_EVENTS_MAX) {
        fprintf(stderr, "usage: history_speed NEW_FOLDER EVENTS EVENTS_PER_SEAL\n");
        return 2;
    }
    static struct side sender, receiver;
    random_init_number(&randomness, 1);
    open_side(&sender, argv[1], "sender.db");
    open_side(&receiver, argv[1], "receiver.db");
    lap();
    publish(&sender, events, per_seal);
    double n = (double)history_state(sender.history)->events;
    printf("microseconds an event\npublish %8.2f, and commit %.2f\n", (lap() - sender.commit_us) / n,
           sender.commit_us / n);
    double reading_us = copy(&sender, &receiver);
    printf("send    %8.2f\nadmit   %8.2f, and commit %.2f\n", reading_us / n,
           (lap() - reading_us - receiver.commit_us) / n, receiver.commit_us / n);
    for (int live = 0; live < 2; live++) {
        size_t read = replay(&receiver, live);
        printf("%-7s %8.2f\n", live ? "live" : "replay", lap() / (double)read);
    }
    struct history_view view = view_of(&receiver);
    struct verify_run run = {.report = print_finding};
    while (history_verify_step(&view, &run, &err) == ALDER_OK)
        continue;
    printf("verify  %8.2f\n", lap() / (double)run.counts.events);
    sum_ranges(&receiver);
    printf("%d range sums take %.0f microseconds\n", RANGES, lap());
    return run.counts.events == (uint64_t)n && run.counts.faults == 0 ? 0 : 1;
}
