#include "cli/text/values.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "cli/text/calendar.h"

/* Leaves room to add two values. */
static const uint64_t QUANTITY_MAX = UINT64_C(1) << 62;

struct unit {
    const char *names; /* Separated by spaces. */
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"b byte bytes", 1},
    {"k ki kib", UINT64_C(1) << 10},
    {"m mi mib", UINT64_C(1) << 20},
    {"g gi gib", UINT64_C(1) << 30},
    {"t ti tib", UINT64_C(1) << 40},
    {"kb", 1000},
    {"mb", 1000000},
    {"gb", 1000000000},
    {"tb", 1000000000000},
    {NULL, 0},
};

static const struct unit time_units[] = {
    {"ms msec millisecond milliseconds", 1},
    {"s sec secs second seconds", 1000},
    {"m min mins minute minutes", 60000},
    {"h hr hrs hour hours", 3600000},
    {"d day days", 86400000},
    {"w wk week weeks", 604800000},
    {"y yr year years", 31536000000},
    {NULL, 0},
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

static size_t count_letters(const char *text)
{
    size_t len = 0;
    while (isalpha((unsigned char)text[len]))
        len++;
    return len;
}

/* Whether the word is all that is left of the text. */
static bool is_word(const char *text, const char *word)
{
    text = skip_spaces(text);
    return strncasecmp(text, word, strlen(word)) == 0 && !*skip_spaces(text + strlen(word));
}

/* Stops growing past QUANTITY_MAX. */
static uint64_t scan_whole(const char **at)
{
    uint64_t value = 0;
    for (const char *start = *at;; (*at)++) {
        bool groups_thousands =
            (**at == '_' || **at == ',') && *at > start && *start != '0' && count_digits(*at + 1) == 3;
        if (groups_thousands)
            continue;
        if (!isdigit((unsigned char)**at))
            return value;
        value = value > QUANTITY_MAX / 10 ? QUANTITY_MAX + 1 : value * 10 + (uint64_t)(**at - '0');
    }
}

static double scan_fraction(const char **at)
{
    double fraction = 0;
    if (**at != '.')
        return 0;
    double place = 1;
    for ((*at)++; isdigit((unsigned char)**at); (*at)++)
        fraction += (**at - '0') * (place /= 10);
    return fraction;
}

/* 0 for a word that is no unit. */
static uint64_t scan_unit(const char **at, const struct unit *units, uint64_t bare_scale)
{
    const char *word = skip_spaces(*at);
    size_t len = count_letters(word);
    *at = skip_spaces(word + len);
    if (len == 0)
        return bare_scale;
    for (; units->names; units++)
        for (const char *name = units->names; *name; name = skip_spaces(name + count_letters(name)))
            if (count_letters(name) == len && strncasecmp(name, word, len) == 0)
                return units->scale;
    return 0;
}

/* A number and its unit. Too large a one comes out as more than QUANTITY_MAX. */
static bool scan_quantity(uint64_t *out, const char **at, const struct unit *units, uint64_t bare_scale)
{
    *at = skip_spaces(*at);
    if (count_digits(*at + (**at == '.')) == 0)
        return false;
    uint64_t whole = scan_whole(at);
    double fraction = scan_fraction(at);
    uint64_t scale = scan_unit(at, units, bare_scale);
    if (scale == 0)
        return false;
    *out = whole > QUANTITY_MAX / scale ? QUANTITY_MAX + 1 : whole * scale + (uint64_t)(fraction * (double)scale + 0.5);
    return true;
}

static enum alder_status accept(uint64_t *out, uint64_t value, const char *text, struct alder_error *err)
{
    if (value > QUANTITY_MAX)
        return error_set(err, ALDER_INVALID, "'%.60s' is too large", text);
    *out = value;
    return ALDER_OK;
}

enum alder_status value_number(uint64_t *out, const char *text, struct alder_error *err)
{
    const char *at = skip_spaces(text);
    bool has_digits = count_digits(at) > 0;
    uint64_t value = scan_whole(&at);
    if (!has_digits || *skip_spaces(at))
        return error_set(err, ALDER_INVALID, "'%.60s' is not a whole number, 0 or more", text);
    return accept(out, value, text, err);
}

enum alder_status value_percent(uint64_t *out, const char *text, struct alder_error *err)
{
    const char *at = skip_spaces(text);
    bool has_digits = count_digits(at) > 0;
    uint64_t value = scan_whole(&at);
    if (!has_digits || !(is_word(at, "") || is_word(at, "%")))
        return error_set(err, ALDER_INVALID, "'%.60s' is not a whole percentage, such as 10 or 10%%", text);
    return accept(out, value, text, err);
}

enum alder_status value_size(uint64_t *bytes, const char *text, struct alder_error *err)
{
    const char *at = text;
    uint64_t value;
    if (!scan_quantity(&value, &at, size_units, 1) || *at)
        return error_set(err, ALDER_INVALID, "'%.60s' is not a size such as 500K, 20M or 1.5G", text);
    return accept(bytes, value, text, err);
}

enum alder_status value_relay_rate(uint64_t *out, const char *text, struct alder_error *err)
{
    const char *at = text;
    uint64_t rate = 0;
    if (strcasecmp(text, "unlimited") == 0) {
        *out = ALDER_RELAY_UNLIMITED;
        return ALDER_OK;
    }
    if (strcasecmp(text, "off") != 0 && (!scan_quantity(&rate, &at, size_units, 1) || (*at && strcmp(at, "/s") != 0)))
        return error_set(err, ALDER_INVALID, "'%.60s' is not a rate such as 500K or 20M, nor off or unlimited", text);
    if (rate != 0 && rate < ALDER_RELAY_RATE_MIN)
        return error_set(err, ALDER_INVALID, "'%.60s' is too little: a rate is in bytes a second, and at least %d",
                         text, ALDER_RELAY_RATE_MIN);
    TRY(accept(out, rate, text, err));
    *out = rate == 0 ? ALDER_RELAY_OFF : rate;
    return ALDER_OK;
}

/* The unit "m" is minutes, but in "3M" and "1y6m" it is likelier to be meant as months. */
static bool could_mean_months(const char *text)
{
    const char *first = text + strspn(text, "0123456789.,_ "), *m = strpbrk(text, "mM");
    return m && count_letters(m) == 1 &&
           (*first == 'M' || (tolower((unsigned char)*first) == 'y' && !strpbrk(text, "hH")));
}

/* One quantity or several, as in "1h 30m". Only a lone one may leave its unit out. */
static bool scan_duration(uint64_t *ms, const char **at, uint64_t bare_unit_ms)
{
    const char *start = *at;
    if (could_mean_months(start))
        return false;
    if (scan_quantity(ms, at, time_units, bare_unit_ms) && !**at)
        return true;
    *at = start;
    *ms = 0;
    do {
        uint64_t part;
        if (!scan_quantity(&part, at, time_units, 0))
            return false;
        *ms = *ms > QUANTITY_MAX ? *ms : *ms + part;
    } while (isdigit((unsigned char)**at));
    return true;
}

enum alder_status value_duration(uint64_t *ms, const char *text, uint64_t bare_unit_ms, struct alder_error *err)
{
    const char *at = text;
    uint64_t value;
    if (!scan_duration(&value, &at, bare_unit_ms) || *at)
        return error_set(err, ALDER_INVALID, "'%.60s' is not a duration such as 500ms, 30s, 5min, 1h30m or 7d", text);
    return accept(ms, value, text, err);
}

enum alder_status value_file_policy(uint64_t *out, const char *text, struct alder_error *err)
{
    uint64_t bytes = is_word(text, "all") ? ALDER_FILES_ALL : 0;
    if (bytes == 0 && !is_word(text, "none") && value_size(&bytes, text, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "expected all, none or a size such as 10M, not '%.40s'", text);
    *out = bytes > 0 ? bytes : ALDER_FILES_NONE;
    return ALDER_OK;
}

enum alder_status value_range(uint64_t *offset, uint64_t *length, const char *text, struct alder_error *err)
{
    char first[32] = "";
    const char *dash = strchr(text, '-');
    if (dash && (size_t)(dash - text) < sizeof first)
        memcpy(first, text, (size_t)(dash - text));
    uint64_t from, to = 0;
    bool has_end = dash && *skip_spaces(dash + 1);
    if (value_size(&from, first, NULL) != ALDER_OK || (has_end && value_size(&to, dash + 1, NULL) != ALDER_OK))
        return error_set(err, ALDER_INVALID, "expected FROM-TO, such as 0-1023 or 1M-, not '%.40s'", text);
    if (has_end && to < from)
        return error_set(err, ALDER_INVALID, "'%.40s' ends before it starts", text);
    *offset = from;
    *length = has_end ? to - from + 1 : 0;
    return ALDER_OK;
}

enum alder_status value_retention(struct alder_retention *out, const char *text, struct alder_error *err)
{
    struct alder_retention retain = {0};
    uint64_t ms = 0;
    const char *number = skip_spaces(text);
    int digits = (int)strspn(number, "0123456789.,_");
    const char *unit = skip_spaces(number + digits);
    if (digits > 0 && (!*unit || (*unit == 'm' && is_word(unit, "m"))))
        return error_set(err, ALDER_INVALID, "'%.60s' could be a size or an age; write %.*sM or %.*smin", text, digits,
                         number, digits, number);
    if (is_word(text, "all") || is_word(text, "forever"))
        retain.bytes = ALDER_RETAIN_ALL;
    else if (value_size(&retain.bytes, text, NULL) != ALDER_OK && value_duration(&ms, text, 0, NULL) != ALDER_OK)
        return error_set(err, ALDER_INVALID, "'%.60s' is not a size such as 20M, an age such as 7d, or 'all'", text);
    retain.seconds = ms / 1000;
    if (retain.bytes == 0 && retain.seconds == 0)
        return error_set(err, ALDER_INVALID, "'%.60s' would keep nothing; 'all' keeps everything", text);
    *out = retain;
    return ALDER_OK;
}

/* Seconds, milli-, micro- or nanoseconds, which this era's digits tell apart; after '@', always seconds. */
static bool parse_unix_time(uint64_t *time_us, const char *at)
{
    bool marked = *at == '@';
    at += marked;
    size_t digits = count_digits(at);
    if (!marked && digits == 19) {
        *time_us = strtoull(at, NULL, 10) / 1000;
        return !*skip_spaces(at + digits);
    }
    uint64_t scale = digits == 16 ? 1 : digits == 13 ? 1000 : 1000000;
    if (marked ? digits == 0 || digits > 11 : digits != 10 && scale == 1000000)
        return false;
    uint64_t whole = scan_whole(&at);
    *time_us = whole * scale + (uint64_t)(scan_fraction(&at) * (double)scale + 0.5);
    return !*skip_spaces(at);
}

static bool parse_age(uint64_t *time_us, const char *at, uint64_t now_us)
{
    uint64_t ms = 0;
    at += *at == '-';
    if (!is_word(at, "now") && (!scan_duration(&ms, &at, 0) || (*at && !is_word(at, "ago"))))
        return false;
    *time_us = ms > now_us / 1000 ? 0 : now_us - ms * 1000;
    return true;
}

enum alder_status value_time(uint64_t *time_us, const char *text, uint64_t now_us, struct alder_error *err)
{
    const char *at = skip_spaces(text);
    size_t digits = count_digits(at);
    uint64_t value;
    enum calendar_verdict verdict = parse_unix_time(&value, at) || parse_age(&value, at, now_us)
                                        ? CALENDAR_READ
                                        : calendar_parse(&value, at, now_us);
    if (verdict == CALENDAR_READ)
        return accept(time_us, value, text, err);
    if (verdict == CALENDAR_FOREIGN_ZONE)
        return error_set(
            err, ALDER_INVALID,
            "'%.60s' is not a time in this machine's zone or UTC; write the zone as an offset, such as -08:00", text);
    if (digits >= 1 && digits <= 2 && at[digits] && strchr("/.-", at[digits]) && count_digits(at + digits + 1) > 0)
        return error_set(err, ALDER_INVALID, "'%.60s' could have the day or the month first; write YYYY-MM-DD", text);
    return error_set(err, ALDER_INVALID,
                     "'%.60s' is not a time such as 2026-12-25, '2026-12-25 08:00', 2026-12-25T08:00:00Z, '2h ago' or "
                     "what 'date -Is' prints",
                     text);
}

struct value_text value_size_text(uint64_t bytes)
{
    struct value_text out;
    const char *prefix = "KMGTPE";
    double scaled = (double)bytes / 1024;
    for (; scaled >= 1024; prefix++)
        scaled /= 1024;
    if (bytes < 1024)
        (void)snprintf(out.text, sizeof out.text, "%" PRIu64 " B", bytes);
    else
        (void)snprintf(out.text, sizeof out.text, "%.1f %ciB", scaled, *prefix);
    return out;
}

static const struct unit shown_durations[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}};

struct value_text value_duration_text(uint64_t ms)
{
    const struct unit *unit = shown_durations;
    while (unit->scale > 1 && ms < unit->scale)
        unit++;
    struct value_text out;
    (void)snprintf(out.text, sizeof out.text, "%.*f %s", ms % unit->scale ? 1 : 0, (double)ms / (double)unit->scale,
                   unit->names);
    return out;
}

struct value_text value_time_left_text(uint64_t ms)
{
    const struct unit *unit = shown_durations;
    while (unit->scale > 1000 && ms < 2 * unit->scale)
        unit++;
    struct value_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", (ms + unit->scale - 1) / unit->scale, unit->names);
    return out;
}

struct value_text value_cid_text(const struct alder_cid *cid)
{
    struct value_text out;
    alder_cid_text(out.text, cid);
    return out;
}

struct value_text value_peer_text(const struct alder_peer *peer)
{
    struct value_text out;
    alder_peer_text(out.text, peer);
    return out;
}

struct value_text value_count_text(uint64_t count, const char *noun)
{
    struct value_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
    return out;
}
