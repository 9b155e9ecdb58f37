/* Members finding each other, and what topics cost. */
#include "tests/core/scene.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct cluster_node *pick(struct cluster_node **nodes, size_t count)
{
    return nodes[random_below(&cluster_of(nodes[0])->caller_random, count)];
}

static void start_network(struct cluster_node **nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nodes[i] = scene_node(i > 0 ? pick(nodes, i) : NULL, PLAIN);
}

static void members_meet_through_a_chain_of_others_that_store_nothing(void **state)
{
    (void)state;
    struct cluster_node *chain[30];
    for (size_t i = 0; i < COUNT_OF(chain); i++)
        chain[i] = scene_node(i > 0 ? chain[i - 1] : NULL, PLAIN);
    struct cid topic = scene_join(chain[0], "news");
    scene_join(chain[29], "news");
    scene_publish(chain[0], &topic, 1);
    assert_within(5 * SECOND_MS, scene_events(chain[29], &topic) == 1);
    for (size_t i = 1; i < 29; i++)
        assert_true(scene_status(chain[i]).topics == 0 && scene_events(chain[i], &topic) == 0);
}

static void commands_meet_at_once_in_either_order_if_one_can_be_dialled(void **state)
{
    (void)state;
    static const uint64_t gaps_ms[] = {0, 30, 10 * MINUTE_MS};
    for (unsigned i = 0; i < 3 * COUNT_OF(gaps_ms); i++) {
        struct cluster_node *hub = scene_node(NULL, PLAIN);
        struct cluster_node *first = scene_node(hub, (struct cluster_traits){i % 3 == 1, .core.transient = true});
        struct cid topic = scene_join(first, "news");
        scene_publish(first, &topic, 1);
        scene_run(gaps_ms[i / 3]);
        struct cluster_node *second = scene_node(hub, (struct cluster_traits){i % 3 == 2, .core.transient = true});
        scene_join(second, "news");
        assert_within(300, scene_events(second, &topic) == 1);
    }
}

static void a_command_is_a_peer_like_any_other(void **state)
{
    (void)state;
    struct cluster_node *first = scene_node(NULL, ONE_SHOT);
    struct cluster_node *second = scene_node(first, ONE_SHOT);
    struct cid topic = scene_join(second, "news");
    scene_publish(second, &topic, 1);
    scene_run(MINUTE_MS);
    scene_join(first, "news");
    assert_within(200, scene_events(first, &topic) == 1);
}

static void a_lone_member_knows_it_promptly_and_says_so_once(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *node = scene_node(hub, ONE_SHOT);
    struct cid topic = scene_join(node, "news");
    scene_publish(node, &topic, 1);
    scene_run(10);
    assert_true(scene_replica(node, &topic).searching);
    assert_within(100, scene_log(node)->published == 1 && !scene_replica(node, &topic).searching);
    scene_run(30 * MINUTE_MS);
    assert_int_equal(scene_log(node)->notices[CORE_NOTICE_ALONE], 1);
    assert_non_null(strstr(scene_log(node)->last_notice[CORE_NOTICE_ALONE], "keeper"));
}

static void halves_meet_again_after_a_split_and_after_a_move(void **state)
{
    (void)state;
    struct cluster_node *nodes[8];
    start_network(nodes, COUNT_OF(nodes));
    struct cluster_node *a = nodes[6], *b = nodes[7];
    struct cid topic = scene_join(a, "news");
    scene_join(b, "news");
    scene_run(MINUTE_MS);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        cluster_set_side(nodes[i], i % 2);
    scene_publish(a, &topic, 1);
    scene_publish(b, &topic, 1);
    scene_run(30 * MINUTE_MS);
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        cluster_set_side(nodes[i], 0);
    assert_within(15 * SECOND_MS, scene_events(a, &topic) == 2 && scene_events(b, &topic) == 2);
    cluster_move(b, false);
    scene_publish(a, &topic, 1);
    scene_publish(b, &topic, 1);
    assert_within(20 * SECOND_MS, scene_events(a, &topic) == 4 && scene_events(b, &topic) == 4);
}

static void settled_islands_merge_when_a_stranger_joins_their_networks(void **state)
{
    (void)state;
    enum { NODES_MAX = 60 };
    static const struct {
        size_t nodes[2], members;
    } cases[] = {{{5, 5}, 5}, {{2, 2}, 1}, {{NODES_MAX, 6}, 6}, {{NODES_MAX, NODES_MAX}, 6}, {{30, 30}, 30}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster_node *sides[2][NODES_MAX];
        struct cid topic;
        for (size_t side = 0; side < 2; side++) {
            start_network(sides[side], cases[i].nodes[side]);
            for (size_t member = 0; member < cases[i].members; member++)
                topic = scene_join(sides[side][member], "news");
        }
        scene_run(2 * MINUTE_MS);
        struct alder_error err;
        struct cluster_node *bridge = scene_node(sides[0][cases[i].nodes[0] - 1], PLAIN);
        scene_run(i % 2 * 5 * SECOND_MS);
        assert_ok(cluster_introduce(bridge, sides[1][cases[i].nodes[1] - 1], &err));
        /* The islands agree while they merge, so no difference of digests can be what keeps them together. */
        scene_run(5 * SECOND_MS);
        scene_publish(sides[0][0], &topic, 1);
        scene_publish(sides[1][0], &topic, 1);
        assert_within(SECOND_MS, scene_events(sides[0][0], &topic) == 2 && scene_events(sides[1][0], &topic) == 2);
        for (size_t node = 0; node < cluster_of(bridge)->network.nodes.count; node++)
            cluster_stop(cluster_of(bridge)->network.nodes.items[node], CLUSTER_VANISH);
    }
}

static void members_that_stay_get_everything_under_churn(void **state)
{
    (void)state;
    enum { STAYING = 12, NODES = 48, ROUNDS = 40 };
    struct cluster_node *nodes[NODES];
    start_network(nodes, 4);
    struct cid topic;
    for (size_t i = 0; i < NODES; i++) {
        if (i >= 4)
            nodes[i] = scene_node(pick(nodes, 4), i % 3 ? BEHIND_NAT : PLAIN);
        topic = scene_join(nodes[i], "news");
    }
    for (int round = 0; round < ROUNDS; round++) {
        struct cluster_node *leaver = pick(nodes + STAYING, NODES - STAYING);
        cluster_stop(leaver, (enum cluster_ending)(round % 3));
        scene_publish(pick(nodes, STAYING), &topic, 1);
        scene_run(3 * SECOND_MS);
        scene_start(leaver);
    }
    for (size_t i = 0; i < NODES; i++)
        assert_within(MINUTE_MS, scene_events(nodes[i], &topic) == ROUNDS);
}

static void membership_outlives_restarts_and_failed_commits(void **state)
{
    (void)state;
    struct alder_error err;
    struct cluster_node *node = scene_node(NULL, (struct cluster_traits){.disk_full = true});
    struct cid topic = scene_join(node, "news");
    scene_publish(node, &topic, 1);
    scene_run(MINUTE_MS);
    assert_true(scene_log(node)->publishes_failed == 1 && scene_log(node)->notices[CORE_NOTICE_STORE] == 1);
    assert_in_range(scene_status(node).counters.commits_failed, 2, 40);
    node->machine.traits.disk_full = false;
    scene_run(10 * SECOND_MS);
    cluster_stop(node, CLUSTER_KILL);
    scene_start(node);
    scene_publish(node, &topic, 1);
    assert_within(SECOND_MS, scene_events(node, &topic) == 1);

    assert_ok(core_leave(cluster_core(node), &topic, false, cluster_moment(node), &err));
    cluster_stop(node, CLUSTER_QUIT);
    scene_start(node);
    assert_true(!core_is_joined(cluster_core(node), &topic) && scene_events(node, &topic) == 1);
    assert_ok(core_leave(cluster_core(node), &topic, true, cluster_moment(node), &err));
    struct store_row row;
    assert_within(SECOND_MS, store_first(cluster_store(node), STORE_SEALS, (struct slice){0}, &row, &err) == ALDER_END);
    assert_int_equal(core_leave(cluster_core(node), &topic, false, cluster_moment(node), &err), ALDER_NOT_FOUND);
}

static void a_full_overlay_slows_a_catch_up_and_loses_nothing(void **state)
{
    (void)state;
    struct cluster_traits tight = {.core.overlay_bytes_max = 16 << 10};
    struct cluster_node *a = scene_node(NULL, tight);
    struct cid topic = scene_join(a, "news");
    for (int i = 0; i < 200; i++) {
        scene_publish(a, &topic, 10000);
        scene_run(i % 2);
    }
    assert_within(10 * SECOND_MS, scene_log(a)->published == 200);
    struct cluster_node *b = scene_node(a, tight);
    scene_join(b, "news");
    assert_within(10 * SECOND_MS, scene_events(b, &topic) == 200);
}

static void the_rules_can_be_read_while_no_member_is_there(void **state)
{
    (void)state;
    struct alder_error err;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *owner = scene_node(hub, ONE_SHOT);
    struct cid topic = scene_join_owned(owner, owner, "news");
    scene_run(SECOND_MS);
    struct replica *replica = core_replica(cluster_core(owner), &topic);
    assert_ok(history_create(replica_history(replica), &(struct rules_change){0}, cluster_moment(owner), &err));
    replica_history_written(replica, cluster_moment(owner));
    scene_run(SECOND_MS);
    cluster_stop(owner, CLUSTER_QUIT);
    struct cluster_node *reader = scene_node(hub, ONE_SHOT);
    scene_join_owned(reader, owner, "news");
    assert_within(SECOND_MS, core_announced_descriptor(cluster_core(reader), &topic));
    assert_int_equal(core_announced_descriptor(cluster_core(reader), &topic)->version, 1);
}

static void a_pattern_joins_open_topics_from_before_and_after(void **state)
{
    (void)state;
    struct alder_error err;
    struct cluster_node *nodes[30];
    start_network(nodes, COUNT_OF(nodes));
    struct cid before = scene_join(nodes[1], "sensors.old");
    scene_join(nodes[1], "sensors.too.deep");
    scene_join_owned(nodes[1], nodes[1], "sensors.owned");
    scene_join(nodes[1], name_for_users(NAME_PRESENCE, &nodes[1]->identity.id, NULL).text);
    scene_publish(nodes[1], &before, 1);
    scene_run(MINUTE_MS);
    struct cluster_node *watcher = scene_node(nodes[2], ONE_SHOT);
    assert_ok(core_watch(cluster_core(watcher), "sensors.*", cluster_moment(watcher), &err));
    assert_ok(core_watch(cluster_core(watcher), "presence.*", cluster_moment(watcher), &err));
    assert_within(SECOND_MS, !core_watch_searching(cluster_core(watcher), "sensors.*"));
    assert_within(SECOND_MS, scene_events(watcher, &before) == 1);
    scene_run(10 * MINUTE_MS);

    struct cluster_node *inventor = scene_node(nodes[3], ONE_SHOT);
    struct cid after = scene_join(inventor, "sensors.new");
    scene_publish(inventor, &after, 1);
    assert_within(SECOND_MS, !scene_replica(inventor, &after).searching);
    assert_int_equal(scene_replica(inventor, &after).neighbours, 1);
    assert_within(SECOND_MS, scene_events(watcher, &after) == 1);

    core_unwatch(cluster_core(watcher), "sensors.*");
    scene_join(nodes[1], "sensors.late");
    scene_run(MINUTE_MS);
    assert_int_equal(scene_status(watcher).topics, 2);
}

static void join_numbered(struct cluster_node *node, size_t number, struct cid *id)
{
    char name[32];
    snprintf(name, sizeof name, "t%zu", number);
    *id = scene_join(node, name);
}

static void an_idle_node_on_twenty_topics_sends_under_a_kibibyte_a_second(void **state)
{
    (void)state;
    static struct cluster_node *nodes[500];
    size_t count = getenv("ALDER_SOAK") ? COUNT_OF(nodes) : 40;
    struct cid id;
    start_network(nodes, count);
    struct cluster_node *idle = scene_node(nodes[0], PLAIN);
    for (size_t i = 0; i < 20; i++) {
        join_numbered(idle, i, &id);
        for (size_t member = 0; member < count / 10; member++)
            join_numbered(pick(nodes, count), i, &id);
    }
    scene_run(5 * MINUTE_MS);
    uint64_t before = idle->traffic.bytes;
    scene_run(60 * MINUTE_MS);
    uint64_t rate = (idle->traffic.bytes - before) / 3600;
    print_message("idle: %" PRIu64 " bytes a second on %zu links\n", rate, scene_status(idle).links);
    assert_in_range(rate, 1, 1023);
}

static void one_link_carries_a_thousand_topics(void **state)
{
    (void)state;
    static struct cid topics[1000];
    struct cluster_node *a = scene_node(NULL, PLAIN);
    struct cluster_node *b = scene_node(a, PLAIN);
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        join_numbered(a, i, &topics[i]);
        join_numbered(b, i, &topics[i]);
        scene_publish(a, &topics[i], 1);
    }
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        assert_within(10 * SECOND_MS, scene_events(b, &topics[i]) == 1);
    assert_int_equal(scene_status(b).counters.links_opened, 1);
}

/* The turns that two nodes give their topics while a burst on one topic fills the link again and again. */
static uint64_t turns_for_a_burst(size_t topic_count)
{
    enum { EVENTS = 200, PAYLOAD_SIZE = 64 << 10 };
    struct cluster_node *a = scene_node(NULL, PLAIN);
    struct cluster_node *b = scene_node(a, PLAIN);
    struct cid id;
    for (size_t i = 0; i < topic_count; i++) {
        join_numbered(a, i, &id);
        join_numbered(b, i, &id);
    }
    scene_run(5 * MINUTE_MS);
    uint64_t before = scene_status(a).counters.topic_turns + scene_status(b).counters.topic_turns;
    for (size_t sent = 1; sent <= EVENTS; sent++) {
        scene_publish(a, &id, PAYLOAD_SIZE);
        if (sent % 50 == 0)
            assert_within(10 * SECOND_MS, scene_events(b, &id) == sent);
    }
    return scene_status(a).counters.topic_turns + scene_status(b).counters.topic_turns - before;
}

static void a_burst_gives_no_turns_to_the_other_topics_on_its_link(void **state)
{
    (void)state;
    uint64_t few = turns_for_a_burst(2), many = turns_for_a_burst(500);
    print_message("turns: %" PRIu64 " with 2 topics, %" PRIu64 " with 500\n", few, many);
    assert_in_range(many, 1, few + few / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(members_meet_through_a_chain_of_others_that_store_nothing),
        SCENE_TEST(commands_meet_at_once_in_either_order_if_one_can_be_dialled),
        SCENE_TEST(a_command_is_a_peer_like_any_other),
        SCENE_TEST(a_lone_member_knows_it_promptly_and_says_so_once),
        SCENE_TEST(halves_meet_again_after_a_split_and_after_a_move),
        SCENE_TEST(settled_islands_merge_when_a_stranger_joins_their_networks),
        SCENE_TEST(members_that_stay_get_everything_under_churn),
        SCENE_TEST(membership_outlives_restarts_and_failed_commits),
        SCENE_TEST(a_full_overlay_slows_a_catch_up_and_loses_nothing),
        SCENE_TEST(the_rules_can_be_read_while_no_member_is_there),
        SCENE_TEST(a_pattern_joins_open_topics_from_before_and_after),
        SCENE_TEST(an_idle_node_on_twenty_topics_sends_under_a_kibibyte_a_second),
        SCENE_TEST(one_link_carries_a_thousand_topics),
        SCENE_TEST(a_burst_gives_no_turns_to_the_other_topics_on_its_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
