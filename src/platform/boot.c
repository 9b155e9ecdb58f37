#include "platform/boot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LINE_SIZE = 128 };

int64_t boot_clock_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    return (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static enum alder_status read_line(char line[LINE_SIZE], const char *path, struct alder_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_system(err, errno, "cannot read %s", path);
    const char *read = fgets(line, LINE_SIZE, file);
    fclose(file);
    return read ? ALDER_OK : error_set(err, ALDER_IO, "cannot read %s", path);
}

enum alder_status boot_read(char id[BOOT_ID_LEN + 1], int64_t *uptime_ms, struct alder_error *err)
{
    char line[LINE_SIZE], *end;
    TRY(read_line(line, "/proc/sys/kernel/random/boot_id", err));
    snprintf(id, BOOT_ID_LEN + 1, "%.*s", BOOT_ID_LEN, line);
    TRY(read_line(line, "/proc/uptime", err));
    int64_t seconds = strtoll(line, &end, 10);
    int64_t ticks = end != line && *end == '.' ? strtoll(end + 1, &end, 10) : -1;
    if (seconds < 0 || seconds > INT64_C(1) << 40 || ticks < 0 || ticks >= 1000 / BOOT_UPTIME_TICK_MS || *end != ' ')
        return error_set(err, ALDER_IO, "cannot understand /proc/uptime");
    *uptime_ms = seconds * 1000 + ticks * BOOT_UPTIME_TICK_MS;
    return ALDER_OK;
}
