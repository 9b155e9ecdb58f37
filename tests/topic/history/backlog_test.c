/* What retention by size does with seals that come late. */
#include "tests/topic/history/party.h"

#include "topic/history/retention/sharing.h"

enum { WINDOW_BYTES = 8000, SEALS_PER_WINDOW = 12, SEALS_MAX = 5 * SEALS_PER_WINDOW };

static struct alder_error err;
static struct party *owner, *box;

static int open_parties(void **state)
{
    (void)state;
    owner =
        party_create((struct rules_change){.anyone_publishes = true, .set_retain = true, .retain = {WINDOW_BYTES, 0}});
    box = party_join(owner, ALICE);
    return 0;
}

static int close_parties(void **state)
{
    (void)state;
    party_free(owner);
    party_free(box);
    return 0;
}

static void say_many(struct party *party, enum person who, size_t count)
{
    for (size_t i = 0; i < count; i++)
        party_say(party, who, "filler");
}

/* Has the owner admit all that the box has made, and then do its upkeep, in one commit. Gives the first seal's key. */
static struct seal_key bring_all(bool pushed)
{
    struct history_view view = party_view(box);
    struct history_change change = {0};
    struct seal_key first = {0};
    while (history_next_change(&view, change.position, &change, &err) == ALDER_OK) {
        SCOPED(buffer_free) struct buffer storage = {0};
        struct admission admission = {.way = pushed ? PARCEL_PUSHED : PARCEL_FETCHED};
        if (!change.own)
            continue;
        assert_ok(history_read_parcel(&view, change.seal.arrival, NULL, box->now.steady_ms, &storage, &admission.parcel,
                                      &err));
        assert_ok(history_admit(owner->history, &admission, 1, owner->now, NULL, &err));
        assert_int_equal(admission.verdict, ADMIT_NEW);
        first = seal_key_is_zero(&first) ? admission.key : first;
    }
    assert_ok(history_mark_shared(owner->history, party_state(owner)->last_arrival, &err));
    party_settle(owner);
    return first;
}

static bool is_covered(const struct seal_key *key)
{
    struct history_view view = party_view(owner);
    struct seal_key latest = party_last_seal(box).key, from;
    assert_ok(history_covers_from(&view, &latest, &from, &err));
    return seal_key_compare(key, &from) >= 0;
}

static void assert_dropped_only_after(uint64_t wait_ms, const struct seal_key *first)
{
    assert_non_null(strstr(party_log(owner), "late "));
    owner->now.steady_ms += wait_ms;
    party_settle(owner);
    assert_null(strstr(party_log(owner), "late "));
    assert_true(is_covered(first));
}

static void a_seal_that_comes_behind_a_full_window_stays_for_some_seconds(void **state)
{
    (void)state;
    party_say(box, ALICE, "late");
    owner->now.wall_us += 1000000;
    say_many(owner, OWNER, SEALS_PER_WINDOW * 5 / 4);
    struct seal_key first = bring_all(false);
    assert_dropped_only_after(5000, &first);
}

static void so_does_more_than_a_full_window_from_the_other_side_of_a_split(void **state)
{
    (void)state;
    party_say(box, ALICE, "late");
    while (party_state(box)->bytes < WINDOW_BYTES * 3 / 2)
        say_many(box, ALICE, 1);
    owner->now.wall_us += 1000000;
    while (party_state(owner)->bytes < WINDOW_BYTES)
        say_many(owner, OWNER, 1);
    struct seal_key first = bring_all(false);
    assert_dropped_only_after(5000, &first);
}

static void no_receipt_covers_a_backlog_that_never_reached_the_disk(void **state)
{
    (void)state;
    party_say(box, ALICE, "late");
    say_many(box, ALICE, SEALS_MAX);
    struct seal_key first = bring_all(false), last = party_last_seal(box).key;
    assert_null(strstr(party_log(owner), "late "));
    assert_false(is_covered(&first));
    assert_true(is_covered(&last));
}

static void a_burst_larger_than_the_window_reaches_the_disk(void **state)
{
    (void)state;
    party_say(box, ALICE, "late");
    say_many(box, ALICE, SEALS_MAX);
    struct seal_key first = bring_all(true);
    assert_dropped_only_after(100, &first);
}

static void a_head_that_stays_behind_the_floor_for_its_rules_loses_its_events(void **state)
{
    (void)state;
    party_update(owner, (struct rules_change){.set_linking = true, .linking = LINKING_CUSTOM});
    struct cid event = party_say(owner, OWNER, "behind");
    box->now.wall_us += 1000000;
    say_many(box, ALICE, SEALS_MAX);
    bring_all(false);
    SCOPED(buffer_free) struct buffer storage = {0};
    struct found_object found;
    assert_int_equal(history_get(party_view(owner).store, &event, 0, &storage, &found, &err), ALDER_NOT_FOUND);
    assert_int_equal(party_verify(owner, false).faults, 0);
}

static void events_on_a_branch_that_the_last_seal_is_not_built_on_are_dropped_too(void **state)
{
    (void)state;
    party_say(owner, OWNER, "shared");
    party_send(owner, box);
    party_say(box, ALICE, "late");
    say_many(box, ALICE, SEALS_MAX);
    owner->now.wall_us += 1000000;
    party_update(owner, (struct rules_change){.set_linking = true, .linking = LINKING_CUSTOM});
    bring_all(false);
    owner->now.steady_ms += 5000;
    party_settle(owner);
    assert_null(strstr(party_log(owner), "late "));
    assert_in_range(party_state(owner)->bytes, 0, WINDOW_BYTES);
}

static void an_old_backlog_stays_for_some_seconds_also_where_nothing_is_newer(void **state)
{
    (void)state;
    party_say(box, ALICE, "late");
    say_many(box, ALICE, SEALS_PER_WINDOW * 5 / 4);
    box->now.steady_ms += 60000;
    struct seal_key first = bring_all(false);
    assert_dropped_only_after(5000, &first);
}

static void a_parent_that_is_held_below_the_senders_floor_goes_as_a_witness(void **state)
{
    (void)state;
    party_update(owner, (struct rules_change){.set_linking = true, .linking = LINKING_CUSTOM});
    struct seal_key behind = party_last_seal(owner).key;
    box->now.wall_us += 1000000;
    say_many(box, ALICE, SEALS_MAX);
    bring_all(false);
    assert_true(seal_key_compare(&behind, &party_state(owner)->floor) < 0);

    SCOPED(buffer_free) struct buffer storage = {0};
    struct parcel parcel;
    /* The owner has restated its version, in a seal that builds on the one behind the floor. */
    struct history_view view = party_view(owner);
    assert_ok(history_read_parcel(&view, party_last_seal(owner).arrival, &(struct seal_key){.clock = 1},
                                  owner->now.steady_ms, &storage, &parcel, &err));
    assert_int_equal(party_offer(box, parcel).verdict, ADMIT_NEW);
    assert_int_equal(history_descriptor(box->history)->linking, LINKING_CUSTOM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(events_on_a_branch_that_the_last_seal_is_not_built_on_are_dropped_too,
                                        open_parties, close_parties),
        cmocka_unit_test_setup_teardown(an_old_backlog_stays_for_some_seconds_also_where_nothing_is_newer, open_parties,
                                        close_parties),
        cmocka_unit_test_setup_teardown(a_seal_that_comes_behind_a_full_window_stays_for_some_seconds, open_parties,
                                        close_parties),
        cmocka_unit_test_setup_teardown(so_does_more_than_a_full_window_from_the_other_side_of_a_split, open_parties,
                                        close_parties),
        cmocka_unit_test_setup_teardown(no_receipt_covers_a_backlog_that_never_reached_the_disk, open_parties,
                                        close_parties),
        cmocka_unit_test_setup_teardown(a_parent_that_is_held_below_the_senders_floor_goes_as_a_witness, open_parties,
                                        close_parties),
        cmocka_unit_test_setup_teardown(a_burst_larger_than_the_window_reaches_the_disk, open_parties, close_parties),
        cmocka_unit_test_setup_teardown(a_head_that_stays_behind_the_floor_for_its_rules_loses_its_events, open_parties,
                                        close_parties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
