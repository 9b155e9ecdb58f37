/* Patterns, templates, buckets and partitions, through the calls that applications use. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "alder.h"
#include "base/random.h"
#include "tests/support/test.h"
#include "topic/select/bucket.h"
#include "topic/select/pattern.h"

static struct alder_error err;

static bool matches_as(const struct alder_principal *principal, const char *pattern, char separator, const char *name)
{
    bool result;
    assert_ok(alder_pattern_match(pattern, separator, principal, name, &result, &err));
    return result;
}

static void patterns_match_by_segment(void **state)
{
    (void)state;
    static const struct {
        const char *pattern;
        char separator;
        const char *yes[4], *no[4];
    } cases[] = {
        {"chat.inbox.alice", '.', {"chat.inbox.alice"}, {"chat.inbox.alice2", "chat.inbox", "chat.inbox.alice.x"}},
        {"chat.inbox.*", '.', {"chat.inbox.alice"}, {"chat.inbox.alice.archive", "chat.inbox"}},
        {"chat.inbox.#",
         '.',
         {"chat.inbox", "chat.inbox.alice", "chat.inbox.alice.archive"},
         {"chat.group.g1", "chat.inboxes"}},
        {"chat.group.*.#", '.', {"chat.group.g1", "chat.group.g1.meta"}, {"chat.direct.d1", "chat.group"}},
        {"#", '.', {"a", "a.b.c", ""}, {0}},
        {"*", '/', {"a", "a.b"}, {"a/b", "", "a/"}},
        {"Stores/*/42/#", '/', {"Stores/CA/42", "Stores//42/x/y"}, {"Stores/CA/421", "stores/CA/42"}},
        {"a/ord-*-*x/b", '/', {"a/ord--x/b", "a/ord-1-2-3x/b"}, {"a/ord-x/b", "a/ord-1/2-x/b", "a/ord-1-2/b"}},
        {"ab*ba", '/', {"abba", "abxba"}, {"aba"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        for (size_t j = 0; j < 4; j++) {
            if (cases[i].yes[j] && !matches_as(NULL, cases[i].pattern, cases[i].separator, cases[i].yes[j]))
                fail_msg("%s should match %s", cases[i].pattern, cases[i].yes[j]);
            if (cases[i].no[j] && matches_as(NULL, cases[i].pattern, cases[i].separator, cases[i].no[j]))
                fail_msg("%s should not match %s", cases[i].pattern, cases[i].no[j]);
        }
    }
}

static void a_placeholder_is_never_a_wildcard_or_a_separator(void **state)
{
    (void)state;
    struct alder_principal plain = {"alice", "phone", "acme"}, crafty = {"*", "#", "a.b"};
    assert_true(matches_as(&plain, "${tenant}.${user}-${device}.#", '.', "acme.alice-phone.x"));
    assert_false(matches_as(&plain, "chat.inbox.${user}", '.', "chat.inbox.bob"));
    assert_false(matches_as(&crafty, "chat.inbox.${user}", '.', "chat.inbox.bob"));
    assert_false(matches_as(&crafty, "chat.${device}", '.', "chat.inbox.bob"));
    assert_false(matches_as(&crafty, "audit.${tenant}", '.', "audit.a.b"));
    assert_true(matches_as(&crafty, "audit.${tenant}.${user}", '.', "audit.a%2Eb.%2A"));
    assert_true(matches_as(&crafty, "audit/${tenant}", '/', "audit/a.b"));
}

static void a_bad_pattern_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"a.#.b", "last segment"},       {"#.a", "last segment"},
        {"a.b#", "on its own"},          {"", "empty"},
        {"a.${user}", "no value"},       {"${device}*", "no value"},
        {"${who}", "only placeholders"}, {"${user", "only placeholders"},
    };
    bool result;
    struct alder_principal principal = {.device = ""};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_fails(alder_pattern_match(cases[i][0], '.', &principal, "a", &result, &err), ALDER_INVALID, cases[i][1]);
    char longest[PATTERN_SIZE_MAX + 2] = {0};
    assert_true(matches_as(NULL, memset(longest, '*', PATTERN_SIZE_MAX), '.', "a"));
    longest[PATTERN_SIZE_MAX] = '*';
    assert_fails(alder_pattern_match(longest, '.', NULL, "a", &result, &err), ALDER_LIMIT, "limit of 4096");
    assert_true(alder_is_pattern("sensors.*") && alder_is_pattern("a.#.b") && alder_is_pattern("notify.${user}"));
    assert_true(alder_is_pattern("sensors.at*"));
    assert_false(alder_is_pattern("c#") || alder_is_pattern("@open/a.*") || alder_is_pattern("news"));
}

struct template_case {
    const char *text, *expected;
    struct alder_field fields[6];
};

static enum alder_status apply(char **out, const struct template_case *with, bool filtering)
{
    size_t count = 0;
    while (with->fields[count].name)
        count++;
    struct alder_strategy *strategy;
    assert_ok(alder_template(&strategy, with->text, strstr(with->text, "{hash}") ? "orderId" : NULL, 1001, &err));
    enum alder_status status =
        (filtering ? strategy->filter : strategy->subject)(strategy->context, with->fields, count, out, &err);
    free(strategy);
    return status;
}

static void check_cases(const struct template_case *cases, size_t count, bool filtering)
{
    for (size_t i = 0; i < count; i++) {
        char *made;
        assert_ok(apply(&made, &cases[i], filtering));
        assert_string_equal(made, cases[i].expected);
        free(made);
    }
}

#define FIELD(name, value)                                                                                             \
    {                                                                                                                  \
        name, value, false                                                                                             \
    }

static void templates_build_subjects(void **state)
{
    (void)state;
    static const struct template_case cases[] = {
        {"OMS/{instance}/orders/{venue}/{symbol}/{orderID}/{orderState}",
         "OMS/1/orders/NYSE/BRK.B/77/filled",
         {FIELD("instance", "1"), FIELD("venue", "NYSE"), FIELD("symbol", "BRK.B"), FIELD("orderId", "77"),
          FIELD("ORDERSTATE", "filled")}},
        {"Stores/{state}/{storeNumber}/Order/{orderId}/{action}",
         "Stores/CA/_/Order/7/_",
         {FIELD("state", "CA"), FIELD("orderId", "7"), FIELD("action", NULL), FIELD("spare", "x")}},
        {"Location/{latitude}/{longitude}/{vid}",
         "Location/45.38/-75.7/cam 9",
         {FIELD("latitude", "45.38"), FIELD("longitude", "-75.7"), FIELD("vid", "cam 9")}},
        {"Stores/{state}/{storeNumber}/Order/{hash}/{orderId}/{action}",
         "Stores/CA/42/Order/2300/32/created",
         {FIELD("state", "CA"), FIELD("storeNumber", "42"), {"orderId", "32", true}, FIELD("action", "created")}},
        {"{hash}", "_", {FIELD("other", "1")}},
        {"{a}", "_", {FIELD("a", "")}},
        {"v/{a}", "v/a%2Fb%2A%23%25$%7Buser}", {FIELD("a", "a/b*#%${user}")}},
        {"day-{a}.x/{b}-{c}", "day-1-2.3.x/p%2Dq-r", {FIELD("a", "1-2.3"), FIELD("b", "p-q"), FIELD("c", "r")}},
        {"{id}", "exact", {FIELD("ID", "other"), FIELD("Id", "other"), FIELD("id", "exact")}},
    };
    check_cases(cases, COUNT_OF(cases), false);
}

static void templates_build_filters(void **state)
{
    (void)state;
    static const struct template_case cases[] = {
        {"Stores/{state}/{storeNumber}/Order/{orderId}/{action}", "Stores/*/*/Order/10/*", {FIELD("ORDERID", "10")}},
        {"Order/{hash}/{orderId}", "Order/2300/*", {FIELD("hash", "2300")}},
        {"{a}-{b}/{c}", "%2A-*/_", {FIELD("a", "*"), FIELD("c", NULL)}},
        {"{a}", "_", {FIELD("a", "")}},
    };
    check_cases(cases, COUNT_OF(cases), true);
}

static void a_bad_template_or_key_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const texts[][2] = {
        {"a/{b", "not closed"},
        {"{a/b}", "not closed"},
        {"{a{b}}", "not closed"},
        {"a}", "closes no slot"},
        {"a/{}", "no name"},
        {"a/*", "in filters"},
        {"", "empty"},
    };
    struct alder_strategy *strategy;
    char *made;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_fails(alder_template(&strategy, texts[i][0], NULL, 0, &err), ALDER_INVALID, texts[i][1]);
    assert_fails(alder_template(&strategy, "{a}", "a", 4, &err), ALDER_INVALID, "no {hash} slot");
    assert_fails(alder_template(&strategy, "{hash}", "a", 0, &err), ALDER_INVALID, "at least one bucket");
    struct template_case twice = {"{state}", NULL, {FIELD("State", "a"), FIELD("STATE", "b")}};
    assert_fails(apply(&made, &twice, true), ALDER_INVALID, "given twice");
    assert_fails(apply(&made, &twice, false), ALDER_INVALID, "both 'State' and 'STATE'");
    twice.text = "{states}";
    assert_fails(apply(&made, &twice, true), ALDER_INVALID, "'State' is no slot");
}

static void a_subject_matches_the_filter_of_any_subset_of_its_fields_and_no_other(void **state)
{
    (void)state;
    static const char *const texts[] = {"S/{a}/{b}/x/{c}/{d}", "{a}-{b}/p{c}q/{d}", "{A}-{b}.{C}-{d}",
                                        "${a}/{b}/{c}/{d}"};
    static const char *const names[] = {"a", "b", "c", "d"}, alphabet[] = "x/*#%{}$-.";
    struct random random;
    random_init_number(&random, 7);
    for (int round = 0; round < 2000; round++) {
        char values[4][6] = {{0}}, *subject, *filter;
        struct template_case all = {.text = texts[random_below(&random, COUNT_OF(texts))]};
        for (size_t i = 0; i < 4; i++) {
            for (size_t len = random_below(&random, 5); len > 0; len--)
                values[i][len - 1] = alphabet[random_below(&random, strlen(alphabet))];
            all.fields[i] = (struct alder_field)FIELD(names[i], random_below(&random, 8) ? values[i] : NULL);
        }
        assert_ok(apply(&subject, &all, false));
        for (unsigned subset = 0; subset < 32; subset++) {
            struct template_case some = {.text = all.text};
            for (size_t i = 0, count = 0; i < 4; i++)
                if (subset >> i & 1)
                    some.fields[count++] = all.fields[i];
            bool changed = subset > 16 && some.fields[0].value && *some.fields[0].value;
            if (changed)
                some.fields[0].value++;
            assert_ok(apply(&filter, &some, true));
            if (matches_as(NULL, filter, '/', subject) == changed)
                fail_msg("round %d: filter %s, subject %s", round, filter, subject);
            free(filter);
        }
        free(subject);
    }
}

static void buckets_are_padded_and_reversed_remainders(void **state)
{
    (void)state;
    static const struct {
        uint32_t count;
        int64_t key;
        const char *bucket;
    } cases[] = {
        {1001, 32, "2300"},
        {80, 5, "50"},
        {101, 9, "900"},
        {101, 102, "100"},
        {101, 90, "090"},
        {1, 5, "0"},
        {10, 19, "9"},
        {80, -1, "97"},
        {80, -80, "00"},
        {10, INT64_MIN, "2"},
        {UINT32_MAX, -1, "4927694924"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[32];
        struct bucket bucket;
        alder_bucket_of_integer(text, cases[i].key, cases[i].count);
        assert_string_equal(text, cases[i].bucket);
        snprintf(text, sizeof text, "%lld", (long long)cases[i].key);
        assert_true(bucket_of_decimal(&bucket, text, cases[i].count));
        assert_string_equal(bucket.text, cases[i].bucket);
    }
}

static void text_keys_go_through_fnv1a(void **state)
{
    (void)state;
    /* From the test suite of the FNV hash's authors. */
    assert_int_equal(fnv1a_64(slice_from_text("")), 0xcbf29ce484222325);
    assert_int_equal(fnv1a_64(slice_from_text("a")), 0xaf63dc4c8601ec8c);
    assert_int_equal(fnv1a_64(slice_from_text("foobar")), 0x85944171f73967e8);
    char text[ALDER_BUCKET_TEXT_SIZE];
    alder_bucket_of_text(text, (struct alder_bytes){"foobar", 6}, 1000);
    assert_string_equal(text, "869");
    assert_int_equal(alder_partition((struct alder_bytes){"foobar", 6}, 1000), 968);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_by_segment),
        cmocka_unit_test(a_placeholder_is_never_a_wildcard_or_a_separator),
        cmocka_unit_test(a_bad_pattern_is_refused_with_its_cause),
        cmocka_unit_test(templates_build_subjects),
        cmocka_unit_test(templates_build_filters),
        cmocka_unit_test(a_bad_template_or_key_is_refused_with_its_cause),
        cmocka_unit_test(a_subject_matches_the_filter_of_any_subset_of_its_fields_and_no_other),
        cmocka_unit_test(buckets_are_padded_and_reversed_remainders),
        cmocka_unit_test(text_keys_go_through_fnv1a),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
