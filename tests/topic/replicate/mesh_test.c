/* Neighbours and the broadcast tree: cheap when all is well, and complete when it is not. */
#include "tests/topic/replicate/club.h"
#include "topic/replicate/mesh/neighbours.h"

static void gather(size_t count, struct cluster_traits (*traits)(size_t index))
{
    club_host(NULL);
    for (size_t i = 1; i < count; i++) {
        club_add(club_guest(0), traits != NULL ? traits(i) : ORDINARY);
        club_run(20);
    }
    club_run(10000);
}

/* Events from members in turn, `spread` of them. */
static void chat(size_t events, size_t spread, uint64_t pause_ms)
{
    for (size_t i = 0; i < events; i++) {
        guest_say(club_guest(i * 7 % spread), "hello");
        club_run(pause_ms);
    }
}

static void assert_copies_at_most_1_1(size_t publishers, uint64_t pause_ms)
{
    gather(60, NULL);
    chat(100, publishers, pause_ms);
    assert_soon(10000, club_agrees(100));
    struct replica_counters before = club_counters();
    chat(100, publishers, pause_ms);
    assert_soon(1000, club_agrees(200));
    assert_in_range(club_counters().seals_received - before.seals_received, 59 * 100, 59 * 110);
    assert_int_equal(club_counters().grafts, before.grafts);
    for (size_t i = 0; i < club_size(); i++)
        assert_in_range(guest_status(club_guest(i)).neighbours, 1, NEIGHBOURS_FULL + NEIGHBOURS_WANTED);
}

static void a_settled_tree_carries_one_copy_for_one_publisher(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1, .latency_ms = 50, .jitter_ms = 20});
    assert_copies_at_most_1_1(1, 100);
}

static void a_settled_tree_carries_one_copy_for_many_at_once(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 2, .latency_ms = 50, .jitter_ms = 20});
    assert_copies_at_most_1_1(60, 100);
}

static void a_survey_under_load_does_not_cut_the_tree(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 9, .latency_ms = 50, .jitter_ms = 30});
    gather(50, NULL);
    chat(1, 1, 3000);
    chat(110, 1, 100);
    club_run(120000);
    struct replica_counters before = club_counters();
    size_t surveys = club_guest(0)->sent[MESSAGE_SURVEY];
    for (size_t i = 0; i < 49; i++) {
        guest_say(club_guest(49), "from the far end");
        club_run(100);
    }
    assert_true(club_guest(0)->sent[MESSAGE_SURVEY] > surveys);
    assert_soon(1000, club_agrees(160));
    assert_int_equal(club_counters().prunes, before.prunes);
    assert_int_equal(club_counters().grafts, before.grafts);
}

static struct cluster_traits flooding(size_t index)
{
    (void)index;
    return (struct cluster_traits){.core.flood = true};
}

static void plain_flooding_sends_on_every_link(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 3});
    gather(20, flooding);
    chat(20, 1, 100);
    assert_true(club_agrees(20));
    assert_true(club_counters().seals_received > 3 * 19 * 20);
}

static struct cluster_traits every_fifth_ignores_prunes(size_t index)
{
    return (struct cluster_traits){.conduct = index % 5 == 1 ? CLUSTER_FLOODING : CLUSTER_HONEST};
}

static void a_member_fed_only_by_those_it_pruned_is_still_heard_at_once(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 1, .latency_ms = 50, .jitter_ms = 5});
    gather(30, every_fifth_ignores_prunes);
    chat(10, 1, 1500);
    uint64_t events = 10;
    for (size_t i = 0; i < club_size(); i++) {
        if (every_fifth_ignores_prunes(i).conduct != CLUSTER_HONEST)
            continue;
        guest_say(club_guest(i), "hello");
        events++;
        assert_soon(3000, club_agrees(events));
        club_run(1000);
    }
}

static void a_seal_that_was_not_announced_before_a_graft_is_announced_after_it(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 10});
    gather(2, NULL);
    struct guest *publisher = club_guest(0), *other = club_guest(1);
    guest_inject(other, publisher, &(struct message){.type = MESSAGE_PRUNE});
    club_run(20);
    guest_say(publisher, "announced");
    assert_soon(5000, club_agrees(1));
    club_run(100);
    guest_inject(other, publisher, &(struct message){.type = MESSAGE_PRUNE});
    club_run(20);
    size_t announcements = publisher->sent[MESSAGE_HAVE];
    guest_say(publisher, "waits for its turn");
    club_run(20);
    assert_int_equal(publisher->sent[MESSAGE_HAVE], announcements);
    guest_inject(other, publisher, &(struct message){.type = MESSAGE_GRAFT});
    assert_soon(5000, club_agrees(2));
}

static struct cluster_traits behind_nat(size_t index)
{
    (void)index;
    return UNDIALLABLE;
}

static void one_dialable_member_takes_all_who_have_nobody_else(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 4});
    club_forbid_relays();
    gather(40, behind_nat);
    assert_int_equal(guest_status(club_guest(0)).neighbours, 39);
    chat(40, 40, 10);
    assert_soon(1000, club_agrees(40));
}

static struct cluster_traits motley(size_t index)
{
    return (struct cluster_traits){.undiallable = index % 10 >= 3,
                                   .conduct = index % 11 == 5   ? CLUSTER_SILENT
                                              : index % 11 == 7 ? CLUSTER_WITHHOLDING
                                                                : CLUSTER_HONEST};
}

static void delivery_is_complete_despite_droppers_nat_and_losing_half(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 5, .latency_ms = 30, .jitter_ms = 10});
    gather(60, motley);
    chat(20, 4, 500);
    assert_soon(60000, club_agrees(20));
    for (size_t i = 5; i < 60; i += 2)
        cluster_stop(club_guest(i)->node, CLUSTER_VANISH);
    chat(20, 4, 500);
    assert_soon(120000, club_agrees(40));
}

static void islands_that_never_knew_each_other_merge(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 6});
    gather(8, NULL);
    struct guest *other = club_add(NULL, ORDINARY);
    for (size_t i = 0; i < 7; i++)
        club_add(other, ORDINARY);
    guest_say(club_guest(3), "east");
    guest_say(other, "west");
    club_run(60000);
    /* The only bridge is a node that is no member. */
    struct guest *bridge = club_add_outsider(club_guest(0), ORDINARY);
    assert_int_equal(cluster_introduce(bridge->node, other->node, NULL), ALDER_OK);
    assert_soon(1800000, club_agrees(2));
    assert_int_equal(guest_state(bridge).events, 0);
}

static void a_slow_member_holds_nobody_up_and_gets_everything(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 7});
    gather(3, NULL);
    guest_say(club_guest(0), "shape the tree");
    club_run(1000);
    cluster_set_side(club_guest(2)->node, 1);
    uint64_t before = club_guest(0)->sent_bytes[MESSAGE_SEALS];
    guest_flood(club_guest(0), 200, 50000);
    assert_soon(3000, guest_state(club_guest(1)).events == 201);
    assert_in_range(club_guest(0)->sent_bytes[MESSAGE_SEALS] - before, 10000000, 13000000);
    cluster_set_side(club_guest(2)->node, 0);
    assert_soon(5000, club_agrees(201));
}

static void an_idle_topic_costs_under_20_bytes_a_second(void **state)
{
    (void)state;
    club_begin((struct cluster_options){.seed = 8});
    gather(20, NULL);
    chat(5, 5, 100);
    club_run(300000);
    for (size_t i = 0; i < 20; i++)
        memset(club_guest(i)->sent_bytes, 0, sizeof club_guest(i)->sent_bytes);
    club_run(600000);
    for (size_t i = 0; i < 20; i++) {
        uint64_t bytes = 0;
        for (size_t type = 0; type < MESSAGE_UNKNOWN; type++)
            bytes += club_guest(i)->sent_bytes[type];
        assert_in_range(bytes, 1, 20 * 600);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLUB_TEST(a_settled_tree_carries_one_copy_for_one_publisher),
        CLUB_TEST(a_settled_tree_carries_one_copy_for_many_at_once),
        CLUB_TEST(a_survey_under_load_does_not_cut_the_tree),
        CLUB_TEST(plain_flooding_sends_on_every_link),
        CLUB_TEST(a_seal_that_was_not_announced_before_a_graft_is_announced_after_it),
        CLUB_TEST(a_member_fed_only_by_those_it_pruned_is_still_heard_at_once),
        CLUB_TEST(one_dialable_member_takes_all_who_have_nobody_else),
        CLUB_TEST(delivery_is_complete_despite_droppers_nat_and_losing_half),
        CLUB_TEST(islands_that_never_knew_each_other_merge),
        CLUB_TEST(a_slow_member_holds_nobody_up_and_gets_everything),
        CLUB_TEST(an_idle_topic_costs_under_20_bytes_a_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
