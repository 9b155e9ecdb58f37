#include "net/pace.h"

#include "tests/support/test.h"

enum { NOW_MS = 10 * PACE_PERIOD_MS, BYTES = 1000, SPENT_MS = 20 };

static uint64_t rest_ms(bool wasteful, uint64_t spent_ms, uint64_t most_carried)
{
    struct pace pace = {.wasteful = wasteful};
    pace_note_sent(&pace, 100 * BYTES, NOW_MS);
    assert_true(pace_note_read(&pace, BYTES, spent_ms * 1000, NOW_MS));
    pace_give_way(&pace, most_carried, NOW_MS);
    assert_false(pace.wasteful);
    return pace.rest_until_ms - NOW_MS;
}

static void a_link_waits_one_turn_for_each_slice_that_it_took(void **state)
{
    (void)state;
    struct pace pace = {0};
    assert_false(pace_note_read(&pace, BYTES, PACE_SLICE_US - 1, NOW_MS));
    assert_true(pace_note_read(&pace, BYTES, 2 * PACE_SLICE_US + 1, NOW_MS));
    pace_give_way(&pace, 0, NOW_MS);
    struct pace slow_turns = pace;
    assert_false(pace_pass_turn(&slow_turns, NOW_MS + PACE_WAIT_MAX_MS));
    assert_true(pace_pass_turn(&pace, NOW_MS));
    assert_true(pace_pass_turn(&pace, NOW_MS));
    assert_false(pace_pass_turn(&pace, NOW_MS));
    assert_false(pace_note_read(&pace, BYTES, PACE_SLICE_US - 1, NOW_MS));
}

static void only_a_wasteful_link_that_is_outrun_rests(void **state)
{
    (void)state;
    const uint64_t level = (uint64_t)PACE_OUTRUN_FACTOR * BYTES;
    assert_int_equal(rest_ms(true, SPENT_MS, level + 1), (PACE_RESTING_SHARE - 1) * SPENT_MS);
    assert_int_equal(rest_ms(true, SPENT_MS, level), 0);
    assert_int_equal(rest_ms(false, SPENT_MS, 1000 * level), 0);
    assert_int_equal(rest_ms(true, PACE_WAIT_MAX_MS, level + 1), PACE_WAIT_MAX_MS);
}

static void what_a_link_carried_counts_for_two_periods(void **state)
{
    (void)state;
    struct pace pace = {0};
    pace_note_sent(&pace, 1, NOW_MS);
    pace_note_read(&pace, 2, 0, NOW_MS);
    pace_note_sent(&pace, 4, NOW_MS + PACE_PERIOD_MS);
    assert_int_equal(pace_carried(&pace, NOW_MS + 2 * PACE_PERIOD_MS - 1), 7);
    assert_int_equal(pace_carried(&pace, NOW_MS + 2 * PACE_PERIOD_MS), 4);
    assert_int_equal(pace_carried(&pace, NOW_MS + 3 * PACE_PERIOD_MS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_link_waits_one_turn_for_each_slice_that_it_took),
        cmocka_unit_test(only_a_wasteful_link_that_is_outrun_rests),
        cmocka_unit_test(what_a_link_carried_counts_for_two_periods),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
