#include "base/timestamp.h"

#include <stdio.h>
#include <time.h>

#define LAST_MS 253402300799999ULL /* Of the year 9999. */

struct timestamp timestamp_format(uint64_t wall_us)
{
    uint64_t ms = wall_us / 1000 < LAST_MS ? wall_us / 1000 : LAST_MS;
    time_t seconds = (time_t)(ms / 1000);
    struct tm parts;
    gmtime_r(&seconds, &parts);
    struct timestamp out;
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + len, sizeof out.text - len, ".%03uZ", (unsigned)(ms % 1000));
    return out;
}

static int digits_at(struct slice text, size_t at, size_t count)
{
    int number = 0;
    for (size_t i = at; i < at + count; i++)
        number = 10 * number + (text.data[i] - '0');
    return number;
}

uint64_t timestamp_parse(struct slice text)
{
    if (!timestamp_is_canonical(text))
        return 0;
    struct tm parts = {.tm_year = digits_at(text, 0, 4) - 1900,
                       .tm_mon = digits_at(text, 5, 2) - 1,
                       .tm_mday = digits_at(text, 8, 2),
                       .tm_hour = digits_at(text, 11, 2),
                       .tm_min = digits_at(text, 14, 2),
                       .tm_sec = digits_at(text, 17, 2)};
    time_t seconds = timegm(&parts);
    return seconds < 0 ? 0 : ((uint64_t)seconds * 1000 + (uint64_t)digits_at(text, 20, 3)) * 1000;
}

bool timestamp_is_canonical(struct slice text)
{
    /* No branch depends on a character, so the compiler checks many at once. */
    static const uint8_t lowest[] = "0000-00-00T00:00:00.000Z";
    static const uint8_t highest[] = "9999-99-99T99:99:99.999Z";
    if (text.len != TIMESTAMP_LEN)
        return false;
    uint8_t strays = 0;
    for (size_t i = 0; i < TIMESTAMP_LEN; i++)
        strays |= (uint8_t)((text.data[i] < lowest[i]) | (text.data[i] > highest[i]));
    return strays == 0;
}
