/* Forks, withdrawal and return, and the owner's concurrent updates. */
#include <stdlib.h>

#include "tests/topic/history/party.h"
#include "topic/rules/policy.h"

static struct alder_error err;
static const struct replay_options live = {.live = true}, withdrawn = {.withdrawn = true};

struct trio {
    struct party *owner, *alice, *bob;
};

static int set_up(void **state)
{
    static struct trio trio;
    struct peer_id listed[] = {party_person(ALICE)->id, party_person(BOB)->id};
    trio.owner = party_create((struct rules_change){.add_publishers = {listed, 2}, .anyone_requests = true});
    trio.alice = party_join(trio.owner, ALICE);
    trio.bob = party_join(trio.owner, BOB);
    *state = &trio;
    return 0;
}

static int tear_down(void **state)
{
    struct trio *trio = *state;
    party_free(trio->owner);
    party_free(trio->alice);
    party_free(trio->bob);
    return 0;
}

static void a_removed_publisher_reaches_no_replay_however_it_dates_its_seals(void **state)
{
    struct trio *t = *state;
    party_say(t->bob, BOB, "seen");
    party_send(t->bob, t->owner);
    t->owner->now.wall_us += 3600000000;
    party_update(t->owner, (struct rules_change){.remove = party_only(BOB)});
    struct replay *subscriber = party_follow(t->owner, live);
    t->bob->now.wall_us = 0;
    party_say(t->bob, BOB, "back-dated");
    party_send(t->bob, t->owner);
    assert_string_equal(party_log(t->owner), "seen ");
    assert_string_equal(party_read(t->owner, subscriber), "seen ");
    assert_string_equal(party_replay(t->owner, withdrawn), "back-dated ");
    assert_int_equal(party_state(t->owner)->withdrawn, 1);

    party_send(t->owner, t->alice);
    assert_string_equal(party_replay(t->alice, withdrawn), "");
    party_send(t->owner, t->bob);
    party_assert_agree(t->owner, t->bob);
    replay_close(subscriber);
}

static void subscribers_hear_of_a_withdrawal_and_get_the_events_again_on_return(void **state)
{
    struct trio *t = *state;
    struct replay *subscriber = party_follow(t->alice, live);
    party_say(t->bob, BOB, "one");
    party_say(t->bob, BOB, "two");
    party_send(t->bob, t->alice);
    assert_string_equal(party_read(t->alice, subscriber), "one two ");
    party_update(t->owner, (struct rules_change){.remove = party_only(BOB)});
    party_send(t->owner, t->alice);
    assert_string_equal(party_read(t->alice, subscriber), "-two -one ");
    assert_string_equal(party_replay(t->alice, live), "");

    party_update(t->owner, (struct rules_change){.add_publishers = party_only(BOB)});
    party_send(t->owner, t->alice);
    assert_string_equal(party_read(t->alice, subscriber), "one two ");
    assert_string_equal(party_replay(t->alice, live), "one two ");
    replay_close(subscriber);
}

static void what_another_built_on_before_hearing_of_a_removal_stands(void **state)
{
    struct trio *t = *state;
    party_update(t->owner, (struct rules_change){.remove = party_only(BOB)});
    party_say(t->bob, BOB, "built-on");
    party_send(t->bob, t->alice);
    party_say(t->alice, ALICE, "answer");
    party_say(t->bob, BOB, "alone");
    party_send(t->bob, t->owner);
    party_send(t->alice, t->owner);
    assert_string_equal(party_replay(t->owner, live), "built-on answer ");
    assert_string_equal(party_replay(t->owner, withdrawn), "alone ");
}

static void nothing_is_withdrawn_during_a_sync_round_unless_the_node_seals(void **state)
{
    struct trio *t = *state;
    party_say(t->bob, BOB, "doomed");
    party_send(t->bob, t->alice);
    party_update(t->owner, (struct rules_change){.remove = party_only(BOB)});
    struct history_view view = party_view(t->owner);
    struct buffer storage = {0};
    struct parcel removal;
    assert_ok(history_read_parcel(&view, party_last_seal(t->owner).arrival, NULL, 0, &storage, &removal, &err));
    history_set_syncing(t->alice->history, true);
    party_offer(t->alice, removal);
    party_settle(t->alice);
    assert_string_equal(party_log(t->alice), "doomed ");
    party_say(t->alice, ALICE, "knowing");
    assert_string_equal(party_log(t->alice), "knowing ");
    buffer_free(&storage);
}

static void a_long_withdrawal_takes_many_steps_and_survives_a_restart(void **state)
{
    struct trio *t = *state;
    for (size_t i = 0; i < 1000; i++)
        party_say(t->bob, BOB, "x");
    party_update(t->owner, (struct rules_change){.remove = party_only(BOB)});
    struct history_view view = party_view(t->owner);
    struct buffer storage = {0};
    struct parcel removal;
    assert_ok(history_read_parcel(&view, party_last_seal(t->owner).arrival, NULL, 0, &storage, &removal, &err));
    party_offer(t->bob, removal);
    assert_ok(history_tick(t->bob->history, t->bob->now, &err));
    assert_in_range(party_state(t->bob)->withdrawn, 1, 999);
    party_commit(t->bob);
    party_restart(t->bob);
    party_settle(t->bob);
    party_assert_agree(t->owner, t->bob);

    party_update(t->owner, (struct rules_change){.add_publishers = party_only(BOB)});
    party_send(t->owner, t->bob);
    assert_int_equal(party_state(t->bob)->events, 1000);
    buffer_free(&storage);
}

static void a_request_sealed_twice_is_given_once_and_outlives_either_copy(void **state)
{
    struct trio *t = *state;
    struct buffer request = party_request(t->alice, STRANGER, "ask");
    struct publication by_bob = {.request = buffer_view(&request)}, by_alice = by_bob, again = by_bob;
    assert_ok(party_try_publish(t->bob, BOB, &by_bob, 1, 0, &err));
    t->alice->now.wall_us += 1000000;
    assert_ok(party_try_publish(t->alice, ALICE, &by_alice, 1, 0, &err));
    party_send(t->bob, t->alice);
    party_send(t->alice, t->bob);
    struct replay *subscriber = party_follow(t->bob, live);
    assert_string_equal(party_read(t->bob, subscriber), "ask ");
    assert_string_equal(party_log(t->alice), "ask ");
    party_assert_agree(t->alice, t->bob);
    assert_ok(party_try_publish(t->alice, ALICE, &again, 1, 0, &err));
    assert_memory_equal(&again.cid, &by_bob.cid, CID_SIZE);

    struct buffer storage = {0};
    struct found_object found;
    assert_ok(history_get(memory_store_view(t->bob->memory), &by_alice.cid, 0, &storage, &found, &err));
    party_update(t->owner, (struct rules_change){.remove = party_only(BOB)});
    party_send(t->owner, t->bob);
    assert_string_equal(party_read(t->bob, subscriber), "-ask ask ");
    assert_string_equal(party_replay(t->bob, live), "ask ");
    assert_int_equal(party_state(t->bob)->events, 1);
    replay_close(subscriber);
    buffer_free(&storage);
    buffer_free(&request);
}

static void a_copied_folder_forks_loses_nothing_and_is_joined_by_the_next_event(void **state)
{
    (void)state;
    struct party *original = party_create((struct rules_change){0});
    party_say(original, OWNER, "before");
    struct party *copy = party_clone(original, 2);
    party_say(original, OWNER, "here");
    copy->now.wall_us += 5000;
    party_say(copy, OWNER, "there");
    party_meet(original, copy);
    party_assert_agree(original, copy);
    assert_int_equal(party_state(copy)->forks, 1);
    assert_int_equal(party_state(copy)->heads.count, 2);
    party_say(copy, OWNER, "joined");
    assert_int_equal(party_state(copy)->heads.count, 1);
    assert_string_equal(party_log(copy), "before here there joined ");
    assert_string_equal(party_replay(copy, live), "before there fork here joined ");
    party_free(original);
    party_free(copy);
}

static void a_removal_that_leaves_one_publisher_is_no_fork_to_subscribers(void **state)
{
    (void)state;
    struct party *owner = party_create((struct rules_change){.add_publishers = party_only(BOB)});
    struct party *bob = party_join(owner, BOB);
    party_say(bob, BOB, "late");
    party_update(owner, (struct rules_change){.remove = party_only(BOB)});
    party_send(owner, bob);
    assert_string_equal(party_replay(bob, live), "");
    party_free(owner);
    party_free(bob);
}

static void many_siblings_are_merged_by_empty_seals_in_steps(void **state)
{
    (void)state;
    const uint64_t siblings = getenv("ALDER_SOAK") ? 50000 : 1500;
    struct party *party = party_new(NOBODY, NOBODY, 1);
    for (uint64_t i = 1; i <= siblings; i++)
        party_offer_forgery(party, (struct forgery){STRANGER, .root = true, .clock = i});
    assert_int_equal(party_state(party)->heads.count, siblings);
    size_t taken;
    assert_ok(
        history_publish(party->history, party_person(ALICE), &(struct publication){0}, 1, 0, party->now, &taken, &err));
    assert_int_equal(taken, 0);
    party_say(party, ALICE, "all");
    assert_int_equal(party_state(party)->heads.count, 1);
    assert_int_equal(party_state(party)->seals, siblings + (siblings - 1 + 62) / 63);
    assert_int_equal(party_state(party)->forks, siblings - 1); /* The stranger's; the merging seals add none. */
    assert_string_equal(party_log(party), "all ");
    party_free(party);
}

static bool lists(struct party *party, enum person person)
{
    return policy_may_publish(history_descriptor(party->history), &party_person(person)->id);
}

static void concurrent_updates_are_merged_whichever_wins_and_only_once(void **state)
{
    struct trio *t = *state;
    for (uint64_t seed = 1; seed <= 8; seed++) {
        struct party *one = party_clone(t->owner, seed), *two = party_clone(t->owner, ~seed);
        struct party *three = party_clone(t->owner, seed + 100), *away = party_clone(t->owner, 0);
        one->now.wall_us += seed * 1000;
        party_update(one, (struct rules_change){.remove = party_only(BOB)});
        party_update(two, (struct rules_change){.add_publishers = party_only(STRANGER)});
        party_update(three, (struct rules_change){.remove = party_only(ALICE)});
        party_send(two, one);
        party_send(three, one);
        party_meet(one, two);
        assert_true(lists(two, STRANGER) && !lists(two, BOB) && !lists(two, ALICE));

        party_update(two, (struct rules_change){.add_publishers = party_only(BOB)});
        party_meet(two, away);
        party_assert_agree(two, away);
        assert_true(lists(away, BOB));
        party_free(one);
        party_free(two);
        party_free(three);
        party_free(away);
    }
}

/* The forks counted when a copied folder writes after so many seals by others that the original has not seen. */
static uint64_t forks_behind(size_t seals_by_others)
{
    struct party *original = party_create((struct rules_change){.anyone_publishes = true});
    party_say(original, OWNER, "before");
    struct party *copy = party_clone(original, 2), *other = party_join(original, ALICE);
    party_say(original, OWNER, "here");
    for (size_t i = 0; i < seals_by_others; i++)
        party_say(other, ALICE, "between");
    party_send(other, copy);
    party_say(copy, OWNER, "there");
    party_meet(original, copy);
    party_assert_agree(original, copy);
    uint64_t forks = party_state(copy)->forks;
    party_free(original);
    party_free(copy);
    party_free(other);
    return forks;
}

static void a_fork_is_counted_across_16_seals_by_others_and_no_more(void **state)
{
    (void)state;
    assert_int_equal(forks_behind(16), 1);
    assert_int_equal(forks_behind(17), 0);
}

int main(void)
{
#define TRIO_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TRIO_TEST(a_removed_publisher_reaches_no_replay_however_it_dates_its_seals),
        TRIO_TEST(subscribers_hear_of_a_withdrawal_and_get_the_events_again_on_return),
        TRIO_TEST(what_another_built_on_before_hearing_of_a_removal_stands),
        TRIO_TEST(nothing_is_withdrawn_during_a_sync_round_unless_the_node_seals),
        TRIO_TEST(a_long_withdrawal_takes_many_steps_and_survives_a_restart),
        TRIO_TEST(a_request_sealed_twice_is_given_once_and_outlives_either_copy),
        cmocka_unit_test(a_copied_folder_forks_loses_nothing_and_is_joined_by_the_next_event),
        cmocka_unit_test(a_removal_that_leaves_one_publisher_is_no_fork_to_subscribers),
        cmocka_unit_test(many_siblings_are_merged_by_empty_seals_in_steps),
        TRIO_TEST(concurrent_updates_are_merged_whichever_wins_and_only_once),
        cmocka_unit_test(a_fork_is_counted_across_16_seals_by_others_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
