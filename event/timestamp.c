#include "event/timestamp.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "event/text.h"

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

static bool is_digit(int character)
{
    return character >= '0' && character <= '9';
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

/* Each of these readers returns what is left of the text, or NULL. */
static const char *read_date(const char *at, struct tm *parts)
{
    /* With the year anywhere else, day and month could be either way round. */
    if (strspn(at, "0123456789") != 4)
        return NULL;
    return strptime(at, at[4] == '/' ? "%Y/%m/%d" : "%Y-%m-%d", parts);
}

static const char *read_time(const char *at, struct tm *parts, uint64_t *fraction_us)
{
    if ((*at != 'T' && *at != 't' && *at != ' ') || !is_digit(at[1]))
        return at;
    at = strptime(at + 1, "%H:%M", parts);
    if (at == NULL || *at != ':')
        return at;
    at = strptime(at + 1, "%S", parts);
    if (at == NULL || (*at != '.' && *at != ',') || !is_digit(at[1]))
        return at;
    at++;
    for (uint64_t weight = 100000; is_digit(*at); weight /= 10)
        *fraction_us += weight * (uint64_t)(*at++ - '0');
    return at;
}

static const char *read_zone(const char *at, long *offset_seconds)
{
    at += strspn(at, " ");
    if (*at == '\0' || strcasecmp(at, "Z") == 0 || strcasecmp(at, "UTC") == 0 || strcasecmp(at, "GMT") == 0)
        return "";
    struct tm zone = {0};
    at = strptime(at, "%z", &zone);
    *offset_seconds = zone.tm_gmtoff;
    return at;
}

enum alder_status timestamp_parse(uint64_t *wall_us, struct slice text, struct alder_error *err)
{
    text = text_trim(text);
    char copy[64] = "";
    if (text.len > 0 && text.len < sizeof copy && !text_has_nul(text))
        memcpy(copy, text.data, text.len);

    struct tm parts = {0};
    uint64_t fraction_us = 0;
    long offset_seconds = 0;
    const char *at = read_date(copy, &parts);
    at = at ? read_time(at, &parts, &fraction_us) : NULL;
    at = at ? read_zone(at, &offset_seconds) : NULL;
    if (at == NULL || *at != '\0')
        return error_set(err, ALDER_INVALID, "\"%.*s\" is not a time such as 2026-12-25 or 2026-12-25T08:00:00Z",
                         TEXT_QUOTE(text));

    struct tm day = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon, .tm_mday = parts.tm_mday};
    int64_t seconds = timegm(&day);
    if (day.tm_mon != parts.tm_mon)
        return error_set(err, ALDER_INVALID, "\"%s\" names a day that its month does not have", copy);
    seconds += parts.tm_hour * 3600 + parts.tm_min * 60 + parts.tm_sec - offset_seconds;
    *wall_us = seconds < 0 ? 0 : (uint64_t)seconds * 1000000 + fraction_us;
    return ALDER_OK;
}
