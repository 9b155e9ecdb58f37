#include "node/folder/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RECORD_AHEAD_MS = 10000, LINE_SIZE = DATABASE_CLOCK_MAX };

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
static struct record parse_record(struct slice line)
{
    char copy[LINE_SIZE + 1], *text = copy;
    struct record record;
    (void)snprintf(copy, sizeof copy, "%.*s", (int)min_size(line.len, LINE_SIZE),
                   line.len > 0 ? (const char *)line.data : "");
    (void)snprintf(record.boot_id, sizeof record.boot_id, "%s", strsep(&text, " "));
    bool sound = text && read_number(&text, ' ', &record.uptime_offset_ms) &&
                 read_number(&text, '\n', &record.until_ms) && record.until_ms >= 0;
    return sound ? record : (struct record){0};
}

static enum alder_status read_file_record(struct record *record, const struct folder *folder, struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer file = {0};
    struct alder_error cause;
    enum alder_status status = folder_read(folder, FOLDER_CLOCK, LINE_SIZE, &file, &cause);
    *record = parse_record(status == ALDER_OK ? buffer_view(&file) : (struct slice){0});
    return status == ALDER_IO || status == ALDER_NO_MEMORY ? error_set(err, status, "%s", cause.message) : ALDER_OK;
}

/* Whoever goes on to use a store that cannot be read is told why then. */
static struct record read_stored_record(const struct folder *folder, bool waits)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct slice line;
    bool is_read =
        folder_open_database(&database, folder, (struct database_options){DATABASE_READ, .limits_wait = !waits},
                             NULL) == ALDER_OK &&
        database_read_clock(database, &line, NULL) == ALDER_OK;
    return parse_record(is_read ? line : (struct slice){0});
}

/* A restarted container keeps the machine's boot id but can begin its uptime again. */
static bool is_of_this_boot(const struct record *record, const char *boot_id, int64_t uptime_ms)
{
    return strcmp(record->boot_id, boot_id) == 0 &&
           uptime_ms + record->uptime_offset_ms >= record->until_ms - 2 * RECORD_AHEAD_MS;
}

static int64_t offset_by(const struct record *record, const char *boot_id, int64_t uptime_ms)
{
    return is_of_this_boot(record, boot_id, uptime_ms) ? record->uptime_offset_ms : record->until_ms + 1 - uptime_ms;
}

enum alder_status folder_clock_load(struct folder_clock *clock, const struct folder *folder, struct alder_error *err)
{
    int64_t uptime_ms = 0;
    struct record file;
    TRY(read_file_record(&file, folder, err));
    struct record stored = read_stored_record(folder, file.until_ms == 0);
    int64_t before_ms = boot_clock_ms();
    TRY(boot_read(clock->boot_id, &uptime_ms, err));
    int64_t after_ms = boot_clock_ms();
    int64_t by_file_ms = offset_by(&file, clock->boot_id, uptime_ms);
    int64_t by_store_ms = stored.until_ms > 0 ? offset_by(&stored, clock->boot_id, uptime_ms) : by_file_ms;
    clock->shared = is_of_this_boot(&file, clock->boot_id, uptime_ms) && by_file_ms >= by_store_ms;
    clock->uptime_offset_ms = by_file_ms >= by_store_ms ? by_file_ms : by_store_ms;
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

enum alder_status folder_clock_record(const struct folder_clock *clock, const struct folder *folder,
                                      struct database *database, uint64_t *until_ms, struct alder_error *err)
{
    char line[LINE_SIZE];
    uint64_t until = folder_clock_now(clock).steady_ms + RECORD_AHEAD_MS;
    snprintf(line, sizeof line, "%s %" PRId64 " %" PRIu64 "\n", clock->boot_id, clock->uptime_offset_ms, until);
    if (database)
        database_note_clock(database, slice_from_text(line));
    TRY(folder_replace(folder, FOLDER_CLOCK, slice_from_text(line), err));
    *until_ms = until;
    return ALDER_OK;
}
