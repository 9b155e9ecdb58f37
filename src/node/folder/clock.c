#include "node/folder/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RECORD_AHEAD_MS = 10000, LINE_SIZE = 128 };

static const int64_t READING_MAX_MS = INT64_C(1) << 52;

/* Moves *at past a number and the character that has to follow it. */
static bool read_number(char **at, char follower, int64_t *number)
{
    char *start = *at;
    *number = strtoll(start, at, 10);
    return *at != start && *(*at)++ == follower && *number > -READING_MAX_MS && *number < READING_MAX_MS;
}

struct record {
    char boot_id[BOOT_ID_LEN + 1];
    int64_t uptime_offset_ms;
    int64_t until_ms;
};

/* A record that is missing or damaged reads as zeros. */
static enum alder_status read_record(struct record *record, const struct folder *folder, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer file = {0};
    struct alder_error cause;
    enum alder_status status = folder_read(folder, FOLDER_CLOCK, LINE_SIZE, &file, &cause);
    buffer_append_byte(&file, '\0');
    char *text = status == ALDER_OK ? (char *)file.data : NULL;
    if (text)
        snprintf(record->boot_id, sizeof record->boot_id, "%s", strsep(&text, " "));
    if (!text || !read_number(&text, ' ', &record->uptime_offset_ms) || !read_number(&text, '\n', &record->until_ms) ||
        record->until_ms < 0)
        *record = (struct record){0};
    return status == ALDER_IO || status == ALDER_NO_MEMORY ? error_set(err, status, "%s", cause.message) : ALDER_OK;
}

enum alder_status folder_clock_load(struct folder_clock *clock, const struct folder *folder, struct alder_error *err)
{
    int64_t uptime_ms = 0;
    struct record record;
    TRY(read_record(&record, folder, err));
    int64_t before_ms = boot_clock_ms();
    TRY(boot_read(clock->boot_id, &uptime_ms, err));
    int64_t after_ms = boot_clock_ms();
    /* A restarted container keeps the machine's boot id but can begin its uptime again. */
    bool went_back = uptime_ms + record.uptime_offset_ms < record.until_ms - 2 * RECORD_AHEAD_MS;
    clock->shared = strcmp(record.boot_id, clock->boot_id) == 0 && !went_back;
    clock->uptime_offset_ms = clock->shared ? record.uptime_offset_ms : record.until_ms + 1 - uptime_ms;
    int64_t reading_ms = uptime_ms + clock->uptime_offset_ms;
    /* Outside some containers the two are one clock. Measuring their difference would add the error of a tick, and
     * an event published just after a subscription from "now" could seem older than that. */
    bool one_clock = uptime_ms > before_ms - BOOT_UPTIME_TICK_MS && uptime_ms <= after_ms;
    clock->process_offset_ms = (reading_ms > 0 ? reading_ms : 1) - (one_clock ? uptime_ms : after_ms);
    return ALDER_OK;
}

struct moment folder_clock_now(const struct folder_clock *clock)
{
    int64_t steady_ms = boot_clock_ms() + clock->process_offset_ms;
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    uint64_t wall_us = wall.tv_sec < 0 ? 0 : (uint64_t)wall.tv_sec * 1000000 + (uint64_t)wall.tv_nsec / 1000;
    return (struct moment){.steady_ms = (uint64_t)steady_ms, .wall_us = wall_us};
}

enum alder_status folder_clock_record(const struct folder_clock *clock, const struct folder *folder, uint64_t *until_ms,
                                      struct alder_error *err)
{
    char line[LINE_SIZE];
    uint64_t until = folder_clock_now(clock).steady_ms + RECORD_AHEAD_MS;
    snprintf(line, sizeof line, "%s %" PRId64 " %" PRIu64 "\n", clock->boot_id, clock->uptime_offset_ms, until);
    TRY(folder_replace(folder, FOLDER_CLOCK, slice_from_text(line), err));
    *until_ms = until;
    return ALDER_OK;
}
