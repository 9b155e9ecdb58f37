#include "cli/text/values.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tests/support/test.h"

struct value_case {
    const char *text;
    uint64_t value;
    const char *cause; /* NULL if it is good. */
};

typedef enum alder_status value_parser(uint64_t *out, const char *text, struct alder_error *err);

static void check_cases(value_parser *parse, const struct value_case *cases, size_t count)
{
    for (const struct value_case *each = cases; each < cases + count; each++) {
        uint64_t value = 0;
        struct alder_error err = {0};
        enum alder_status status = parse(&value, each->text, &err);
        if (each->cause ? status != ALDER_INVALID || !strstr(err.message, each->cause)
                        : status != ALDER_OK || value != each->value)
            fail_msg("'%s': got %" PRIu64 ", \"%s\"", each->text, value, err.message);
    }
}

static void numbers_are_whole_and_may_group_thousands(void **state)
{
    (void)state;
    static const struct value_case cases[] = {
        {"0", 0, NULL},
        {" 010 ", 10, NULL},
        {"10_000", 10000, NULL},
        {"1,000,000", 1000000, NULL},
        {"4611686018427387904", UINT64_C(1) << 62, NULL},
        {"4611686018427387905", 0, "too large"},
        {"99999999999999999999999", 0, "too large"},
        {"", 0, "not a whole number"},
        {"-1", 0, "not a whole number"},
        {"1.5", 0, "not a whole number"},
        {"1,5", 0, "not a whole number"},
        {"0,500", 0, "not a whole number"},
        {"0x10", 0, "not a whole number"},
    };
    check_cases(value_number, cases, COUNT_OF(cases));
}

static void sizes_take_binary_and_decimal_units(void **state)
{
    (void)state;
    static const struct value_case cases[] = {
        {"4096", 4096, NULL},      {"20M", 20 << 20, NULL},       {"20m", 20 << 20, NULL}, {"20 MiB", 20 << 20, NULL},
        {"20MB", 20000000, NULL},  {"1.5G", 1610612736, NULL},    {".5k", 512, NULL},      {"12 bytes", 12, NULL},
        {"1,5G", 0, "not a size"}, {"20Q", 0, "not a size"},      {"M", 0, "not a size"},  {"-1M", 0, "not a size"},
        {"1G2", 0, "not a size"},  {"99999999T", 0, "too large"},
    };
    check_cases(value_size, cases, COUNT_OF(cases));
}

static enum alder_status parse_seconds(uint64_t *out, const char *text, struct alder_error *err)
{
    return value_duration(out, text, 1000, err);
}

static void durations_add_their_parts(void **state)
{
    (void)state;
    static const struct value_case cases[] = {
        {"2", 2000, NULL},
        {"0.25", 250, NULL},
        {"500ms", 500, NULL},
        {"5m", 300000, NULL},
        {"1h30m", 5400000, NULL},
        {"1 Hour 30 minutes", 5400000, NULL},
        {"2 days", 172800000, NULL},
        {"1H30M", 5400000, NULL},
        {"1y6min", 31536360000, NULL},
        {"3M", 0, "not a duration"},
        {"1y6m", 0, "not a duration"},
        {"1h30", 0, "not a duration"},
        {"1 2", 0, "not a duration"},
        {"soon", 0, "not a duration"},
        {"-3", 0, "not a duration"},
        {"999999999999y 999999999999y 999999999999y 999999999999y 1s", 0, "too large"},
    };
    check_cases(parse_seconds, cases, COUNT_OF(cases));
}

static void retention_is_a_size_or_an_age_and_never_a_guess(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_retention retain;
    assert_ok(value_retention(&retain, "20M", &err));
    assert_true(retain.bytes == 20 << 20 && retain.seconds == 0);
    assert_ok(value_retention(&retain, "20min", &err));
    assert_true(retain.bytes == 0 && retain.seconds == 1200);
    assert_ok(value_retention(&retain, "All", &err));
    assert_true(retain.bytes == ALDER_RETAIN_ALL && retain.seconds == 0);
    assert_fails(value_retention(&retain, "20m", &err), ALDER_INVALID, "write 20M or 20min");
    assert_fails(value_retention(&retain, "20", &err), ALDER_INVALID, "write 20M or 20min");
    assert_fails(value_retention(&retain, "0d", &err), ALDER_INVALID, "would keep nothing");
    assert_fails(value_retention(&retain, "1y 6m", &err), ALDER_INVALID, "not a size");
    assert_fails(value_retention(&retain, "lots", &err), ALDER_INVALID, "not a size");
}

#define SECOND UINT64_C(1000000)
#define HOUR (3600 * SECOND)
#define MIDNIGHT (1798156800 * SECOND) /* 2026-12-25T00:00:00Z */

static enum alder_status parse_at_noon(uint64_t *out, const char *text, struct alder_error *err)
{
    return value_time(out, text, MIDNIGHT + 12 * HOUR, err);
}

static void times_are_local_unless_they_name_a_zone(void **state)
{
    (void)state;
    setenv("TZ", "EAST-2", 1);
    tzset();
    static const struct value_case cases[] = {
        {"2026-12-25T08:00:00.250Z", MIDNIGHT + 8 * HOUR + 250000, NULL},
        {"2026-12-25t08:00z", MIDNIGHT + 8 * HOUR, NULL},
        {"2026-12-25 08:00 UTC", MIDNIGHT + 8 * HOUR, NULL},
        {"2026-12-25T08:00:00-05:00", MIDNIGHT + 13 * HOUR, NULL},
        {"Fri, 25 Dec 2026 08:00:00 +0100", MIDNIGHT + 7 * HOUR, NULL},
        {"2026-12-25 08:00", MIDNIGHT + 6 * HOUR, NULL},
        {"2026-12-25", MIDNIGHT - 2 * HOUR, NULL},
        {"2026/12/25", MIDNIGHT - 2 * HOUR, NULL},
        {"20261225", MIDNIGHT - 2 * HOUR, NULL},
        {"25 december 2026", MIDNIGHT - 2 * HOUR, NULL},
        {"Dec 25, 2026 3:00 PM", MIDNIGHT + 13 * HOUR, NULL},
        {"Fri Dec 25 08:00:00 UTC 2026", MIDNIGHT + 8 * HOUR, NULL},
        {"Fri Dec 25 08:00:00 EAST 2026", MIDNIGHT + 6 * HOUR, NULL},
        {"Fri Dec 25 08:00:00 -03 2026", MIDNIGHT + 11 * HOUR, NULL},
        {"Fri Dec 25 01:00:00 PM EAST 2026", MIDNIGHT + 11 * HOUR, NULL},
        {"Fri 25 Dec 08:00:00 GMT 2026", MIDNIGHT + 8 * HOUR, NULL},
        {"Fri 25 Dec 2026 08:00:00 AM EAST", MIDNIGHT + 6 * HOUR, NULL},
        {"Fri Dec 25 08:00:00 2026 +0100", MIDNIGHT + 7 * HOUR, NULL},
        {"Fri Dec 25 2026 08:00:00 GMT+0100 (Central European Standard Time)", MIDNIGHT + 7 * HOUR, NULL},
        {"Fri 2026-12-25 08:00:00 EAST", MIDNIGHT + 6 * HOUR, NULL},
        {"2026-12-25 08:00:00.5 -0800 PST", MIDNIGHT + 16 * HOUR + 500000, NULL},
        {"2026-12-25T08:00:00,250000000+00:00", MIDNIGHT + 8 * HOUR + 250000, NULL},
        {"25/Dec/2026:08:00:00 +0000", MIDNIGHT + 8 * HOUR, NULL},
        {"Dec 25 08:00:00", MIDNIGHT + 6 * HOUR, NULL},
        {"Dec 26 02:00", MIDNIGHT - 364 * (24 * HOUR), NULL},
        {"1798156800123456789", MIDNIGHT + 123456, NULL},
        {"Fri Dec 25 08:00:00 IST 2026", 0, "write the zone as an offset"},
        {"Fr 25. Dez 08:00:00 CET 2026", 0, "date -Is"},
        {"Friday", 0, "not a time"},
        {"09:00", MIDNIGHT + 7 * HOUR, NULL},
        {"today", MIDNIGHT - 2 * HOUR, NULL},
        {"Yesterday 10:00", MIDNIGHT - 16 * HOUR, NULL},
        {"now", MIDNIGHT + 12 * HOUR, NULL},
        {"2h", MIDNIGHT + 10 * HOUR, NULL},
        {"1 day 2 hours ago", MIDNIGHT - 14 * HOUR, NULL},
        {"900 years ago", 0, NULL},
        {"1969-01-01", 0, NULL},
        {"1798156800", MIDNIGHT, NULL},
        {"1798156800123", MIDNIGHT + 123000, NULL},
        {"@60", 60 * SECOND, NULL},
        {"01/02/2026", 0, "day or the month first"},
        {"01-02-26", 0, "day or the month first"},
        {"2026-02-30", 0, "not a time"},
        {"2026-12-25 25:00", 0, "not a time"},
        {"2026-12-25 08:00 PST", 0, "not a time"},
        {"15", 0, "not a time"},
        {"", 0, "not a time"},
    };
    check_cases(parse_at_noon, cases, COUNT_OF(cases));
}

static void values_are_shown_in_the_largest_unit(void **state)
{
    (void)state;
    assert_string_equal(value_size_text(1023).text, "1023 B");
    assert_string_equal(value_size_text(1536).text, "1.5 KiB");
    assert_string_equal(value_size_text(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(value_duration_text(0).text, "0 ms");
    assert_string_equal(value_duration_text(90000).text, "1.5 min");
    assert_string_equal(value_duration_text(604800000).text, "7 d");
    assert_string_equal(value_count_text(1, "seal").text, "1 seal");
    assert_string_equal(value_count_text(0, "seal").text, "0 seals");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_whole_and_may_group_thousands),
        cmocka_unit_test(sizes_take_binary_and_decimal_units),
        cmocka_unit_test(durations_add_their_parts),
        cmocka_unit_test(retention_is_a_size_or_an_age_and_never_a_guess),
        cmocka_unit_test(times_are_local_unless_they_name_a_zone),
        cmocka_unit_test(values_are_shown_in_the_largest_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
