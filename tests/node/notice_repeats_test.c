/* When a warning that keeps repeating is summed up. */
#include <stdlib.h>

#include "node/client/uplink/notice_repeats.h"
#include "tests/support/test.h"

static bool warn(struct notice_repeats *repeats, uint64_t now_ms)
{
    struct alder_notice *notice = calloc(1, sizeof *notice);
    assert_non_null(notice);
    notice->kind = "peer";
    notice->message = "cannot reach the peer";
    bool held = repeats_hold(repeats, notice, now_ms);
    if (!held)
        free(notice);
    return held;
}

static void repeats_are_counted_after_2_seconds_and_then_at_intervals_that_double_up_to_10_minutes(void **state)
{
    (void)state;
    static const uint64_t intervals_s[] = {2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600};
    struct notice_repeats repeats = {0};
    uint64_t now_ms = 0, count = 0;
    assert_false(warn(&repeats, now_ms));
    for (size_t i = 0; i < COUNT_OF(intervals_s); i++) {
        assert_true(warn(&repeats, now_ms));
        now_ms += 1000 * intervals_s[i];
        assert_true(warn(&repeats, now_ms - 1));
        assert_null(repeats_take_due(&repeats, now_ms - 1, &count));
        struct alder_notice *latest = repeats_take_due(&repeats, now_ms, &count);
        assert_non_null(latest);
        assert_int_equal(count, 2);
        free(latest);
    }
    repeats_free(&repeats);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_are_counted_after_2_seconds_and_then_at_intervals_that_double_up_to_10_minutes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
