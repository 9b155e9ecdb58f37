/* Shared groups among honest members: each event is done, and only once while the workers can reach each other. */
#include "tests/topic/replicate/hiring.h"

static void assert_done_once(size_t count, uint64_t within_ms)
{
    assert_soon(within_ms, work_done.finished == count);
    club_run(3000);
    assert_int_equal(work_done.repeats, 0);
    assert_int_equal(work_done.disorder, 0);
}

static void hire_all(uint64_t handling_ms)
{
    for (size_t i = 0; i < club_size(); i++)
        hire(club_guest(i), handling_ms);
}

static void four_workers_share_evenly(void **state)
{
    (void)state;
    gather_guests(4, 1);
    hire_all(10);
    order(club_guest(0), 1, 0);
    assert_done_once(1, 3000);
    order(club_guest(0), 6000, 0); /* More than a reader offers at once. */
    assert_done_once(6001, 6000 * 10 * 10 / 37);
}

static void a_key_stays_in_order_as_workers_come_and_go(void **state)
{
    for (uint64_t seed = 1; seed <= test_seed_count(3, 100); seed++) {
        gather_guests(4, seed);
        order(club_guest(0), 600, 1 + seed % 3 * 5);
        struct random *random = &cluster_of(club_guest(0)->node)->caller_random;
        hire(club_guest(0), 80);
        for (size_t turn = 0; turn < 20; turn++) {
            struct guest *guest = club_guest(1 + random_below(random, 3));
            if (guest->workers[0].runs)
                sim_worker_stop(&guest->workers[0], false);
            else
                hire(guest, 10 + random_below(random, 300));
            club_run(200 + random_below(random, 3000));
        }
        assert_done_once(600, 200000);
        hiring_end(state);
    }
}

static void workers_that_start_together_on_a_backlog_repeat_nothing(void **state)
{
    (void)state;
    gather_guests(2, 1);
    order(club_guest(0), 90, 0);
    club_run(1000);
    hire_all(20);
    hire(club_guest(0), 20);
    assert_done_once(90, 3000);
    assert_int_equal(club_guest(0)->workers[1].news.workers, 3);
    assert_int_equal(club_guest(1)->workers[0].news.settled, 90);
}

static void a_later_worker_on_a_new_node_learns_from_a_plain_member(void **state)
{
    (void)state;
    gather_guests(2, 1);
    struct sim_worker *first = hire(club_guest(0), 250);
    order(club_guest(0), 100, 0);
    assert_soon(30000, work_done.finished == 100);
    sim_worker_stop(first, false);
    assert_soon(500, !first->runs);
    cluster_stop(club_guest(0)->node, CLUSTER_VANISH);
    order(club_guest(1), 5, 0);
    hire(club_add(club_guest(1), ORDINARY), 1);
    assert_done_once(105, 35000);
}

static void the_events_of_a_worker_that_ends_move_on(void **state)
{
    enum { STOPS, IS_KILLED, IS_FROZEN, VANISHES };
    static const uint64_t within_ms[] = {[STOPS] = 500, [IS_KILLED] = 3000, [IS_FROZEN] = 12000, [VANISHES] = 12000};
    for (int ending = STOPS; ending <= VANISHES; ending++) {
        gather_guests(3, 1);
        hire(club_guest(0), 1);
        struct sim_worker *slow = hire(club_guest(2), 1000000);
        order(club_guest(0), 40, 0);
        assert_soon(2500, slow->has_chore);
        if (ending != STOPS) {
            club_run(30000); /* A long handler keeps its one event, and no other. */
            assert_int_equal(work_done.finished, 39);
            assert_int_equal(work_done.repeats, 0);
        }
        slow->is_frozen = ending == IS_FROZEN;
        if (ending == VANISHES)
            cluster_stop(slow->node, CLUSTER_VANISH);
        else if (ending != IS_FROZEN)
            sim_worker_stop(slow, ending == IS_KILLED);
        club_run(ending == STOPS ? 0 : 1000);
        assert_int_equal(work_done.repeats, 0);
        assert_soon(within_ms[ending], work_done.finished == 40);
        assert_int_equal(work_done.repeats, ending != STOPS);
        hiring_end(state);
    }
}

static void a_handler_keeps_its_event_while_its_host_restarts(void **state)
{
    (void)state;
    gather_guests(2, 1);
    hire(club_guest(0), 1);
    struct guest *guest = club_guest(1);
    struct sim_worker *slow = hire(guest, 25000);
    order(club_guest(0), 20, 0);
    assert_soon(10000, work_done.finished == 19);
    cluster_stop(guest->node, CLUSTER_KILL);
    club_run(1000);
    club_start(guest);
    assert_int_equal(cluster_introduce(guest->node, club_guest(0)->node, NULL), ALDER_OK);
    club_join(guest);
    sim_worker_resume(slow);
    assert_done_once(20, 30000);
}

static bool selects_two_thirds(const struct sim_worker *worker, const struct chore *chore)
{
    return chore->id.bytes[0] % 3 != worker->node->machine.index;
}

static void workers_with_different_filters_leave_nothing_undone(void **state)
{
    for (uint64_t seed = 1; seed <= test_seed_count(3, 100); seed++) {
        gather_guests(3, seed);
        for (size_t i = 0; i < 3; i++)
            hire(club_guest(i), 5)->selects = selects_two_thirds;
        order(club_guest(0), 600, 0);
        assert_done_once(600, 15000);
        hiring_end(state);
    }
}

static void a_worker_that_was_cut_off_does_not_repeat_what_it_missed(void **state)
{
    for (uint64_t seed = 1; seed <= test_seed_count(3, 100); seed++) {
        gather_guests(5, seed);
        hire(club_guest(0), 250);
        struct sim_worker *away = hire(club_guest(4), 1);
        order(club_guest(0), 1, 0);
        assert_done_once(1, 5000);
        cluster_set_side(club_guest(3)->node, 1);
        cluster_set_side(club_guest(4)->node, 1);
        club_run(60000);
        order(club_guest(0), 100, 0);
        assert_done_once(101, 30000);
        cluster_set_side(club_guest(3)->node, 0);
        cluster_set_side(club_guest(4)->node, 0);
        assert_soon(200000, away->news.settled == 101 && away->news.workers == 2);
        assert_int_equal(work_done.repeats, 0);
        hiring_end(state);
    }
}

static void a_worker_pauses_for_what_a_new_neighbour_may_know(void **state)
{
    (void)state;
    gather_guests(1, 1);
    order(club_guest(0), 1000, 0);
    hire(club_guest(0), 10);
    assert_soon(5000, work_done.finished > 0);
    club_add(club_guest(0), ORDINARY);
    assert_soon(2000, guest_status(club_guest(0)).neighbours == 1);
    size_t starts = work_done.starts_on[0];
    club_run(300);
    assert_int_equal(work_done.starts_on[0], starts);
    assert_done_once(1000, 12000);
}

static void another_group_does_every_event_itself(void **state)
{
    (void)state;
    gather_guests(2, 1);
    hire(club_guest(0), 1);
    struct sim_worker *other = hire(club_guest(1), 1);
    sim_worker_stop(other, true);
    other->group = "shipping";
    sim_worker_start(other);
    order(club_guest(0), 30, 0);
    club_run(3000);
    assert_int_equal(work_done.starts_on[0], 30);
    assert_int_equal(work_done.starts_on[1], 30);
}

static void tallies_go_with_their_events(void **state)
{
    (void)state;
    club_begin((struct cluster_options){0});
    struct guest *owner = club_host(&(struct rules_change){.set_retain = true, .retain = {20000, 0}});
    struct guest *member = club_add(owner, ORDINARY);
    hire(owner, 1);
    for (size_t i = 0; i < 100; i++) {
        guest_flood(owner, 1, 1000);
        club_run(5000);
    }
    assert_done_once(100, 1000);
    assert_in_range(guest_tallies(member), guest_state(member).events, guest_state(member).events + 2);
    assert_in_range(guest_tallies(owner), 1, 30);
}

static void workers_share_a_backlog_through_a_member_that_has_dropped_it(void **state)
{
    (void)state;
    club_begin((struct cluster_options){0});
    club_forbid_relays();
    struct guest *hub = club_host(NULL), *left = club_add(hub, UNDIALLABLE), *right = club_add(hub, UNDIALLABLE);
    for (size_t i = 0; i < 40; i++) {
        guest_flood(left, 1, 1000);
        club_run(5000);
    }
    assert_int_equal(history_set_retention(replica_history(guest_replica(hub)), (struct retention){5000, 0}, NULL),
                     ALDER_OK);
    replica_history_written(guest_replica(hub), cluster_moment(hub->node));
    assert_soon(60000, guest_state(hub).events < 5);
    hire(left, 300);
    hire(right, 1000);
    assert_done_once(40, 20000);
    assert_soon(11000, guest_tallies(hub) < 5);
}

static void a_keeper_passes_tallies_on_and_does_not_fill_up_with_them(void **state)
{
    (void)state;
    club_begin((struct cluster_options){0});
    club_forbid_relays();
    struct guest *keeper = club_add_outsider(NULL, (struct cluster_traits){.core.keep_bytes = 256 << 10});
    struct guest *owner = club_host_at(keeper, UNDIALLABLE, &(struct rules_change){.make_private = true});
    struct guest *reader = club_add_outsider(keeper, UNDIALLABLE);
    club_update(owner, &(struct rules_change){.add_readers = {guest_id(reader), 1}});
    club_run(1000);
    club_join(reader);
    struct sim_worker *first = hire(owner, 1);
    for (size_t i = 0; i < 800; i++) {
        guest_flood(owner, 1, 1000);
        club_run(500);
    }
    assert_int_equal(guest_state(reader).events, 800);
    assert_in_range(guest_tallies(keeper), 1, 200);
    cluster_stop(reader->node, CLUSTER_QUIT);
    order(owner, 10, 0);
    assert_soon(1000, work_done.finished == 810);
    sim_worker_stop(first, false);
    assert_soon(500, !first->runs);
    cluster_stop(owner->node, CLUSTER_VANISH);
    club_start(reader);
    struct sim_worker *second = hire(reader, 1);
    assert_soon(60000, second->news.settled == 810);
    assert_int_equal(work_done.repeats, 0);
}

static void finished_events_outlast_a_full_disk(void **state)
{
    (void)state;
    gather_guests(1, 1);
    struct guest *guest = club_guest(0);
    order(guest, 30, 0);
    club_run(100);
    guest->node->machine.traits.disk_full = true;
    struct sim_worker *worker = hire(guest, 1);
    assert_soon(60000, work_done.finished == 30);
    club_run(5000);
    assert_int_equal(worker->news.saved, 0);
    guest->node->machine.traits.disk_full = false;
    assert_soon(120000, worker->news.saved == 30);
    sim_worker_stop(worker, true);
    hire(guest, 1);
    club_run(3000);
    assert_int_equal(worker->news.settled, 30);
    assert_int_equal(work_done.repeats, 0);
}

static void a_topic_without_groups_sends_nothing_for_them(void **state)
{
    (void)state;
    gather_guests(3, 1);
    order(club_guest(0), 5, 0);
    club_run(30000);
    for (size_t type = MESSAGE_BEAT; type <= MESSAGE_LEVEL; type++)
        assert_int_equal(club_guest(0)->sent[type] + club_guest(1)->sent[type], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORK_TEST(four_workers_share_evenly),
        WORK_TEST(a_key_stays_in_order_as_workers_come_and_go),
        WORK_TEST(workers_that_start_together_on_a_backlog_repeat_nothing),
        WORK_TEST(a_later_worker_on_a_new_node_learns_from_a_plain_member),
        WORK_TEST(the_events_of_a_worker_that_ends_move_on),
        WORK_TEST(a_handler_keeps_its_event_while_its_host_restarts),
        WORK_TEST(workers_with_different_filters_leave_nothing_undone),
        WORK_TEST(a_worker_that_was_cut_off_does_not_repeat_what_it_missed),
        WORK_TEST(a_worker_pauses_for_what_a_new_neighbour_may_know),
        WORK_TEST(another_group_does_every_event_itself),
        WORK_TEST(tallies_go_with_their_events),
        WORK_TEST(workers_share_a_backlog_through_a_member_that_has_dropped_it),
        WORK_TEST(a_keeper_passes_tallies_on_and_does_not_fill_up_with_them),
        WORK_TEST(finished_events_outlast_a_full_disk),
        WORK_TEST(a_topic_without_groups_sends_nothing_for_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
