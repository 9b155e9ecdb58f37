/* Members that can reach each other, directly or in turns, end with the same events, at a cost that follows the
 * difference. */
#include <stdlib.h>

#include "tests/topic/replicate/club.h"

static void split_and_heal(size_t members, uint64_t apart_ms)
{
    club_begin((struct cluster_options){.seed = 1});
    club_host(NULL);
    for (size_t i = 1; i < members; i++)
        club_add(club_guest(i - 1), ORDINARY);
    club_run(5000);
    guest_say(club_guest(0), "before");
    assert_soon(1000, club_agrees(1));
    for (size_t i = 0; i < members; i += 2)
        cluster_set_side(club_guest(i)->node, 1);
    club_run(40000);
    for (size_t i = 0; i < members; i++)
        guest_say(club_guest(i), i % 2 == 0 ? "left" : "right");
    club_run(apart_ms);
    assert_int_equal(guest_state(club_guest(0)).events, 1 + (members + 1) / 2);
    assert_int_equal(guest_state(club_guest(1)).events, 1 + members / 2);

    for (size_t i = 0; i < members; i += 2)
        cluster_set_side(club_guest(i)->node, 0);
    assert_soon(10000, club_agrees(1 + members));
    char *first = strdup(guest_log(club_guest(0)));
    for (size_t i = 1; i < members; i++)
        assert_string_equal(guest_log(club_guest(i)), first);
    free(first);
}

/* Each half is large enough to be content with its own neighbours. */
static void both_halves_of_a_split_publish_and_end_with_one_log(void **state)
{
    (void)state;
    split_and_heal(14, 20000);
}

static void a_split_of_hours_heals_as_quickly(void **state)
{
    split_and_heal(5, 7200000);
    club_end(state);
    split_and_heal(14, 7200000);
}

static void members_that_meet_only_in_pairs_end_with_everything(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2});
    struct guest *a = club_host(NULL);
    struct guest *b = club_add(a, ORDINARY);
    struct guest *c = club_add(b, ORDINARY);
    for (unsigned i = 0; i < 3; i++)
        cluster_set_side(club_guest(i)->node, i);
    guest_say(a, "a");
    guest_say(b, "b");
    guest_say(c, "c");
    club_run(30000);
    cluster_set_side(b->node, 0);
    assert_soon(20000, guest_state(a).events == 2 && guest_state(b).events == 2);
    cluster_set_side(b->node, 2);
    assert_soon(40000, guest_state(c).events == 3 && guest_state(b).events == 3);
    assert_int_equal(guest_state(a).events, 2);
    cluster_set_side(b->node, 0);
    assert_soon(40000, club_agrees(3));
}

static void a_newcomer_downloads_the_history_once_and_reports_progress(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3, .bandwidth = 4 << 20});
    struct guest *host = club_host(NULL);
    for (size_t i = 0; i < 3; i++)
        club_add(host, ORDINARY);
    for (size_t i = 0; i < 60; i++) {
        guest_flood(host, 1, 100000);
        club_run(100);
    }
    assert_soon(20000, club_agrees(60));

    struct guest *late = club_add(host, ORDINARY);
    assert_soon(2000, guest_status(late).fetched_seals > 0);
    assert_int_equal(guest_status(late).expected_seals, 60);
    assert_false(guest_status(late).caught_up);
    assert_int_equal(guest_status(late).caught_up_ms, 0);
    assert_soon(4000, guest_status(late).caught_up);
    assert_int_equal(guest_state(late).events, 60);
    club_run(30000);
    assert_int_equal(guest_status(late).neighbours, 4);
    assert_int_equal(guest_counters(late).seals_received, 60);
    assert_int_equal(guest_status(late).expected_seals, 0);
}

/* Each of the ten is a branch that one side never passed on, scattered through the history. */
static void ten_differences_in_a_long_history_cost_under_64_kib(void **state)
{
    (void)state;
    size_t shared = getenv("ALDER_SOAK") != NULL ? 1000000 : 4000;
    club_begin((struct cluster_options){.seed = 4});
    struct guest *a = club_host(NULL);
    struct guest *b = club_add(a, ORDINARY);
    struct guest *loners[10];
    for (size_t i = 0; i < 10; i++) {
        loners[i] = club_add(NULL, ORDINARY);
        guest_say(loners[i], "scattered");
        guest_seal(a, shared / 10);
        assert_soon(600000, guest_state(b).events == (i + 1) * shared / 10);
    }
    cluster_set_side(b->node, 1);
    for (size_t i = 0; i < 10; i++) {
        struct guest *side = i % 2 == 0 ? a : b;
        loners[i]->mutes = 1 << MESSAGE_COMPARE;
        cluster_set_side(loners[i]->node, i % 2);
        assert_int_equal(cluster_introduce(loners[i]->node, side->node, NULL), ALDER_OK);
        assert_soon(60000, guest_state(side).events == shared + i / 2 + 1);
        cluster_stop(loners[i]->node, CLUSTER_QUIT);
    }
    club_run(30000);
    assert_false(club_agrees(shared + 10));

    uint64_t before = club_counters().sync_bytes;
    uint64_t received = club_counters().seals_received;
    cluster_set_side(b->node, 0);
    assert_soon(60000, club_agrees(shared + 10));
    club_run(60000);
    print_message("%zu seals: %llu bytes\n", shared, (unsigned long long)(club_counters().sync_bytes - before));
    assert_in_range(club_counters().sync_bytes - before, 1, (64 << 10) - 10 * 1024);
    assert_int_equal(club_counters().seals_received - received, 10);
}

static void long_interleaved_histories_merge(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 5});
    struct guest *a = club_host(NULL);
    struct guest *b = club_add(NULL, ORDINARY);
    for (size_t i = 0; i < 700; i++) {
        guest_seal(a, 1);
        guest_seal(b, 1);
        club_run(3);
    }
    assert_int_equal(cluster_introduce(b->node, a->node, NULL), ALDER_OK);
    assert_soon(5000, club_agrees(1400));
    assert_int_equal(club_counters().seals_received, 1400);
}

static void a_full_disk_is_reported_once_and_caught_up_with_later(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 6});
    struct guest *host = club_host(NULL);
    struct guest *full = club_add(host, ORDINARY);
    club_run(5000);
    full->node->machine.traits.disk_full = true;
    for (size_t i = 0; i < 120; i++) {
        guest_say(host, "more");
        club_run(1000);
    }
    assert_int_equal(guest_state(full).events, 0);
    assert_false(guest_status(full).caught_up);
    assert_in_range(full->notices[CORE_NOTICE_NO_ROOM], 1, 2);
    assert_in_range(full->sent[MESSAGE_FETCH], 1, 10);
    guest_say(full, "lost");
    assert_soon(30000, full->failed == 1);
    assert_int_equal(full->published, 0);

    full->node->machine.traits.disk_full = false;
    assert_soon(40000, club_agrees(120));
    guest_say(host, "live again");
    assert_soon(4000, club_agrees(121));
}

static void a_topic_over_its_quota_stops_asking(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    struct guest *host = club_host(NULL);
    struct guest *small = club_add(host, (struct cluster_traits){.core.topic_bytes_max = 100000});
    for (size_t i = 0; i < 20; i++) {
        guest_flood(host, 1, 20000);
        club_run(100);
    }
    club_run(120000);
    assert_in_range(guest_state(small).events, 1, 5);
    assert_int_equal(small->notices[CORE_NOTICE_NO_ROOM], 1);
    assert_in_range(small->sent[MESSAGE_FETCH], 1, 20);
}

static void under_retention_a_newcomer_and_an_absentee_get_the_window(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    struct guest *host =
        club_host(&(struct rules_change){.anyone_publishes = true, .set_retain = true, .retain.size_bytes = 200000});
    struct guest *other = club_add(host, ORDINARY);
    struct guest *absent = club_add(host, ORDINARY);
    guest_say(absent, "early");
    assert_soon(5000, club_agrees(1));
    cluster_stop(absent->node, CLUSTER_QUIT);
    for (size_t i = 0; i < 200; i++) {
        guest_flood(i % 3 == 0 ? other : host, 1, 10000);
        club_run(100);
    }
    club_run(10000);
    assert_in_range(guest_state(host).bytes, 100000, 250000);

    struct guest *late = club_add(other, ORDINARY);
    club_start(absent);
    assert_soon(10000, guest_status(late).caught_up && guest_status(absent).caught_up);
    assert_in_range(guest_state(late).events, 10, 25);
    assert_in_range(guest_counters(late).seals_received, 10, 25);
    guest_say(absent, "back");
    club_run(2000);
    for (size_t i = 0; i < club_size(); i++)
        assert_non_null(strstr(guest_log(club_guest(i)), "x back "));
    club_run(60000);
    uint64_t rounds = club_counters().sync_rounds;
    club_run(600000);
    assert_int_equal(club_counters().sync_rounds, rounds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(both_halves_of_a_split_publish_and_end_with_one_log),
        CLUB_TEST(a_split_of_hours_heals_as_quickly),
        CLUB_TEST(members_that_meet_only_in_pairs_end_with_everything),
        CLUB_TEST(a_newcomer_downloads_the_history_once_and_reports_progress),
        CLUB_TEST(ten_differences_in_a_long_history_cost_under_64_kib),
        CLUB_TEST(long_interleaved_histories_merge),
        CLUB_TEST(a_full_disk_is_reported_once_and_caught_up_with_later),
        CLUB_TEST(a_topic_over_its_quota_stops_asking),
        CLUB_TEST(under_retention_a_newcomer_and_an_absentee_get_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
