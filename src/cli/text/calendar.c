#include "cli/text/calendar.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>
#include <time.h>

struct reading {
    const char *at;
    struct tm fields;
    double fraction;
    bool lacks_year;
    bool has_offset;
    long offset;
    const char *zone; /* An abbreviation other than UTC's. */
    size_t zone_len;
};

static void skip_spaces(struct reading *reading)
{
    reading->at += strspn(reading->at, " \t\r\n");
}

/* The first format that matches; the fields that it does not name stay. */
static bool take(struct reading *reading, const char *const *formats)
{
    for (; *formats; formats++) {
        struct tm tried = reading->fields;
        const char *end = strptime(reading->at, *formats, &tried);
        if (end && tried.tm_year >= 0) {
            reading->fields = tried;
            reading->at = end;
            return true;
        }
    }
    return false;
}

static bool take_date(struct reading *reading)
{
    static const char *const weekdays[] = {"%a, ", "%a ", NULL};
    static const char *const dates[] = {"%Y-%m-%d", "%Y/%m/%d",  "%Y.%m.%d",  "%Y%m%d",   "%d %b %Y", "%d-%b-%Y",
                                        "%b %d %Y", "%b %d, %Y", "%d/%b/%Y:", "%d/%b/%Y", NULL};
    static const char *const without_year[] = {"%b %d", "%d %b", NULL};
    struct reading dated = *reading;
    take(&dated, weekdays);
    if (!take(&dated, dates) && !(dated.lacks_year = take(&dated, without_year)))
        return false;
    *reading = dated;
    reading->at += *reading->at != '\0' && strchr("Tt,", *reading->at);
    return true;
}

static bool take_clock(struct reading *reading)
{
    static const char *const clocks[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", NULL};
    if (!take(reading, clocks))
        return false;
    if (*reading->at == '.' || *reading->at == ',') {
        double place = 1;
        for (reading->at++; isdigit((unsigned char)*reading->at); reading->at++)
            reading->fraction += (*reading->at - '0') * (place /= 10);
    }
    return true;
}

static bool is_utc(const char *word, size_t len)
{
    return (len == 1 && tolower((unsigned char)*word) == 'z') ||
           (len == 3 && (strncasecmp(word, "utc", 3) == 0 || strncasecmp(word, "gmt", 3) == 0));
}

/* One of what follows the time of day, in whatever order: an offset, a zone's name, the year, a remark in brackets. */
static bool take_trailer(struct reading *reading)
{
    const char *at = reading->at;
    size_t letters = 0;
    while (isalpha((unsigned char)at[letters]))
        letters++;
    reading->at += letters;
    if (is_utc(at, letters)) {
        reading->has_offset = true;
        return true;
    }
    if (letters > 0) {
        bool first = !reading->zone;
        reading->zone = at;
        reading->zone_len = letters;
        return first && letters > 2 && letters < 6;
    }
    if (*at == '+' || *at == '-') {
        struct tm zone = {0};
        reading->at = strptime(at, "%z", &zone);
        reading->has_offset = true;
        reading->offset = zone.tm_gmtoff;
        return reading->at != NULL;
    }
    if (*at == '(' && reading->has_offset && strchr(at, ')')) {
        reading->at = strchr(at, ')') + 1;
        return true;
    }
    bool lacked_year = reading->lacks_year;
    reading->lacks_year = false;
    return lacked_year && take(reading, (const char *const[]){"%Y", NULL});
}

static bool is_real_day(struct tm fields)
{
    struct tm noon = {.tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday, .tm_hour = 12};
    (void)timegm(&noon);
    return noon.tm_mday == fields.tm_mday;
}

/* An abbreviation has to be this machine's own at that time, and tells apart the hour that comes twice in autumn. */
static bool to_seconds(int64_t *out, const struct reading *reading)
{
    struct tm fields = reading->fields;
    if (reading->has_offset || !reading->zone) {
        *out = reading->has_offset ? timegm(&fields) - reading->offset : mktime(&fields);
        return true;
    }
    for (int summer = 0; summer <= 1; summer++) {
        fields = reading->fields;
        fields.tm_isdst = summer;
        *out = mktime(&fields);
        if (fields.tm_isdst == summer && strlen(fields.tm_zone) == reading->zone_len &&
            strncasecmp(fields.tm_zone, reading->zone, reading->zone_len) == 0)
            return true;
    }
    return false;
}

enum calendar_verdict calendar_parse(uint64_t *time_us, const char *text, uint64_t now_us)
{
    struct tm today;
    localtime_r(&(time_t){(time_t)(now_us / 1000000)}, &today);
    struct reading reading = {
        .at = text,
        .fields = {.tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = today.tm_mday, .tm_isdst = -1}};
    struct tm *fields = &reading.fields;
    bool yesterday = strncasecmp(text, "yesterday", strlen("yesterday")) == 0;
    bool by_word = yesterday || strncasecmp(text, "today", strlen("today")) == 0;
    reading.at += yesterday ? strlen("yesterday") : by_word ? strlen("today") : 0;
    bool has_day = by_word || take_date(&reading);
    if (!take_clock(&reading) && !has_day)
        return CALENDAR_NO_TIME;
    for (skip_spaces(&reading); *reading.at; skip_spaces(&reading))
        if (!take_trailer(&reading))
            return CALENDAR_NO_TIME;
    if (reading.lacks_year)
        fields->tm_year -= fields->tm_mon * 32 + fields->tm_mday > today.tm_mon * 32 + today.tm_mday;
    if (!is_real_day(*fields))
        return CALENDAR_NO_TIME;
    fields->tm_mday -= yesterday;
    int64_t seconds;
    if (!to_seconds(&seconds, &reading))
        return CALENDAR_FOREIGN_ZONE;
    *time_us = seconds < 0 ? 0 : (uint64_t)seconds * 1000000 + (uint64_t)(reading.fraction * 1e6 + 0.5);
    return CALENDAR_READ;
}
