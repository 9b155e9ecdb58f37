#include "topic/history/retention/releasing.h"

#include <string.h>

#include "tests/topic/history/party.h"

enum { LARGE = 32 << 10 };

static const char *large_text(char letter)
{
    static char text[LARGE + 1];
    return memset(text, letter, LARGE);
}

static void release_through(struct party *keeper, uint64_t arrival)
{
    struct alder_error err;
    assert_ok(history_release(keeper->history, arrival, &err));
    party_commit(keeper);
}

static enum alder_status shed(struct party *keeper, uint64_t bytes)
{
    enum alder_status status = history_shed(keeper->history, bytes, keeper->now, NULL);
    party_commit(keeper);
    return status;
}

static void shed_all(struct party *keeper)
{
    while (shed(keeper, UINT64_MAX) == ALDER_OK) {
    }
}

static void only_released_seals_are_dropped_and_the_oldest_first(void **state)
{
    (void)state;
    struct party *keeper = party_new(NOBODY, NOBODY, 1);
    party_say(keeper, ALICE, large_text('a'));
    party_say(keeper, ALICE, large_text('b'));
    uint64_t through = party_state(keeper)->last_arrival, loose = party_state(keeper)->bytes;
    party_say(keeper, ALICE, "pinned");
    party_say(keeper, ALICE, "too");
    assert_int_equal(shed(keeper, 1), ALDER_END);

    release_through(keeper, through);
    assert_int_equal(party_state(keeper)->loose_bytes, loose);
    uint64_t pinned = party_state(keeper)->bytes - loose;
    assert_int_equal(shed(keeper, 1), ALDER_OK);
    assert_int_equal(party_state(keeper)->events, 3);
    assert_true(party_state(keeper)->stubs == 1 && seal_key_is_zero(&party_state(keeper)->floor));
    shed_all(keeper);
    party_restart(keeper);
    assert_int_equal(party_state(keeper)->events, 2);
    assert_int_equal(party_state(keeper)->stubs, 0);
    assert_int_equal(party_state(keeper)->bytes - party_state(keeper)->loose_bytes, pinned);
    assert_int_equal(party_verify(keeper, false).faults, 0);
    party_free(keeper);
}

static void a_stub_goes_only_as_a_witness_also_after_a_rebuild(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *keeper = party_new(NOBODY, NOBODY, 1), *reader = party_new(NOBODY, NOBODY, 2);
    party_say(keeper, ALICE, large_text('a'));
    struct held_seal stub = party_last_seal(keeper);
    party_say(keeper, ALICE, "kept");
    release_through(keeper, stub.arrival);
    assert_int_equal(shed(keeper, 1), ALDER_OK);
    party_rebuild(keeper);

    struct history_view view = party_view(keeper);
    struct buffer storage = {0};
    struct parcel parcel;
    assert_int_equal(history_read_parcel(&view, stub.arrival, NULL, 0, &storage, &parcel, &err), ALDER_END);
    assert_ok(history_read_parcel(&view, party_last_seal(keeper).arrival, NULL, 0, &storage, &parcel, &err));
    assert_int_equal(party_offer(reader, parcel).verdict, ADMIT_NEW);
    assert_true(history_has_gaps(party_state(reader)));
    buffer_free(&storage);
    party_free(keeper);
    party_free(reader);
}

static void the_last_seal_loses_its_events_only_if_it_is_large(void **state)
{
    (void)state;
    for (int large = 0; large <= 1; large++) {
        struct party *keeper = party_new(NOBODY, NOBODY, 1);
        party_say(keeper, ALICE, "first");
        party_say(keeper, ALICE, large ? large_text('a') : "last");
        release_through(keeper, UINT64_MAX);
        shed_all(keeper);
        assert_int_equal(party_state(keeper)->seals, 1);
        assert_int_equal(party_state(keeper)->events, !large);
        party_free(keeper);
    }
}

static void a_floor_in_the_future_comes_down_once_nothing_is_left_to_build_on(void **state)
{
    (void)state;
    struct party *keeper = party_new(NOBODY, NOBODY, 1), *sender = party_new(NOBODY, NOBODY, 2);
    struct moment present = keeper->now;
    keeper->now.wall_us *= 2;
    party_say(keeper, BOB, "from the future");
    party_say(keeper, BOB, large_text('b'));
    keeper->now = present;
    release_through(keeper, UINT64_MAX);
    shed_all(keeper);
    sender->now.wall_us = present.wall_us + 1;
    party_say(sender, ALICE, "from today");
    assert_int_equal(party_send(sender, keeper), 1);
    party_free(keeper);
    party_free(sender);
}

static void only_an_empty_history_starts_late_and_never_in_the_future(void **state)
{
    (void)state;
    struct alder_error err;
    struct party *keeper = party_new(NOBODY, NOBODY, 1);
    uint64_t now_us = keeper->now.wall_us;
    const struct {
        uint64_t asked, floor;
    } cases[] = {{now_us + 1, 0}, {now_us, now_us}, {now_us - 2, now_us - 2}, {now_us - 1, now_us - 2}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(history_start_at(keeper->history, cases[i].asked, keeper->now, &err));
        assert_int_equal(party_state(keeper)->floor.clock, cases[i].floor);
    }
    party_say(keeper, ALICE, "held");
    assert_ok(history_start_at(keeper->history, 1, keeper->now, &err));
    assert_int_equal(party_state(keeper)->floor.clock, now_us - 2);
    party_free(keeper);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_released_seals_are_dropped_and_the_oldest_first),
        cmocka_unit_test(a_stub_goes_only_as_a_witness_also_after_a_rebuild),
        cmocka_unit_test(the_last_seal_loses_its_events_only_if_it_is_large),
        cmocka_unit_test(a_floor_in_the_future_comes_down_once_nothing_is_left_to_build_on),
        cmocka_unit_test(only_an_empty_history_starts_late_and_never_in_the_future),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
