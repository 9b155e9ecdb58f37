/* The core's stated durations, and the counts that take time to reach: both sides of each. */
#include "tests/core/scene.h"

#include <stdio.h>

static struct alder_error err;

static void say_something(struct cluster_node *from, struct cluster_node *to)
{
    static const uint8_t needed[] = {0x82, 0x01, 0xf5}; /* A keep-alive. */
    assert_true(cluster_inject(from, to, REPLICA_CONTROL, (struct slice){needed, sizeof needed}));
}

static void assert_link_ends_in_13_to_15_seconds(struct cluster_node *node)
{
    scene_run(13 * SECOND_MS - 10);
    assert_int_equal(scene_status(node).links, 1);
    assert_within(2 * SECOND_MS + 20, scene_status(node).links == 0);
}

static void a_silent_link_ends_after_13_to_15_seconds(void **state)
{
    (void)state;
    for (uint64_t phase_ms = 0; phase_ms < 2000; phase_ms += 250) {
        struct cluster_node *peer = scene_node(NULL, PLAIN);
        struct cluster_node *node = scene_node(peer, BEHIND_NAT);
        scene_run(MINUTE_MS + phase_ms);
        say_something(peer, node);
        scene_run(10);
        cluster_stop(peer, CLUSTER_VANISH);
        assert_link_ends_in_13_to_15_seconds(node);
    }
}

static void an_unused_link_closes_after_13_to_15_seconds(void **state)
{
    (void)state;
    for (uint64_t phase_ms = 0; phase_ms < 2000; phase_ms += 250) {
        struct cluster_node *node = scene_node(NULL, ONE_SHOT);
        struct cluster_node *peer = scene_node(node, ONE_SHOT);
        scene_run(MINUTE_MS + phase_ms);
        say_something(node, peer);
        say_something(peer, node);
        scene_run(10);
        assert_ok(core_forget_peer(cluster_core(peer), NULL, 0, &err));
        assert_link_ends_in_13_to_15_seconds(node);
    }
}

static void a_clock_is_reported_if_it_is_over_two_minutes_off(void **state)
{
    (void)state;
    static const struct {
        int64_t offset_s;
        size_t notices;
    } cases[] = {{119, 0}, {-119, 0}, {121, 1}, {-121, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster_node *node = scene_node(NULL, PLAIN);
        scene_node(node, (struct cluster_traits){.clock_offset_us = cases[i].offset_s * 1000000});
        scene_run(MINUTE_MS);
        assert_int_equal(scene_log(node)->notices[CORE_NOTICE_CLOCK], cases[i].notices);
    }
}

static void a_configured_peer_is_dialled_at_least_every_four_seconds(void **state)
{
    (void)state;
    struct cluster_node *peer = scene_node(NULL, PLAIN);
    struct cluster_node *node = scene_node(peer, BEHIND_NAT);
    cluster_stop(peer, CLUSTER_QUIT);
    scene_run(MINUTE_MS);
    uint64_t longest_ms = 0;
    for (int i = 0; i < 100; i++) {
        uint64_t failed = scene_status(node).counters.dials_failed, start_ms = scene_now_ms();
        assert_within(5 * SECOND_MS, scene_status(node).counters.dials_failed > failed);
        longest_ms = scene_now_ms() - start_ms > longest_ms ? scene_now_ms() - start_ms : longest_ms;
    }
    assert_in_range(longest_ms, 3900, 4030); /* A dial takes a round trip to fail. */
}

static size_t count_learned(struct cluster_node *node)
{
    struct core_peer_status peer;
    size_t count = 0;
    for (size_t i = 0; core_peer_at(cluster_core(node), i, &peer); i++)
        count += !peer.configured;
    return count;
}

static void a_learned_peer_is_forgotten_after_30_failures(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *gone = scene_node(hub, PLAIN);
    scene_run(MINUTE_MS);
    struct cluster_node *node = scene_node(hub, BEHIND_NAT);
    assert_within(SECOND_MS, count_learned(node) == 1);
    cluster_stop(gone, CLUSTER_KILL);
    cluster_stop(hub, CLUSTER_QUIT);
    cluster_stop(node, CLUSTER_QUIT);
    scene_start(hub); /* Afresh, so that it sends no look-up to the lost node. */
    scene_run(SECOND_MS);
    scene_start(node);
    assert_within(10 * MINUTE_MS, count_learned(node) == 0);
    assert_int_equal(scene_status(node).counters.dials_failed, 30);
}

static void a_lone_member_says_so_after_four_seconds(void **state)
{
    (void)state;
    struct cluster_node *node = scene_node(scene_node(NULL, PLAIN), ONE_SHOT);
    scene_run(SECOND_MS);
    scene_join(node, "news");
    scene_run(4 * SECOND_MS - 10);
    assert_int_equal(scene_log(node)->notices[CORE_NOTICE_ALONE], 0);
    assert_within(200, scene_log(node)->notices[CORE_NOTICE_ALONE] == 1);
}

static struct cid join_numbered(struct cluster_node *node, const char *prefix, int number)
{
    char name[32];
    snprintf(name, sizeof name, "%s%d", prefix, number);
    return scene_join(node, name);
}

/* How many topics a newcomer's pattern finds. */
static size_t count_matches(struct cluster_node *hub, const char *pattern, struct cluster_node **watcher)
{
    *watcher = scene_node(hub, ONE_SHOT);
    assert_ok(core_watch(cluster_core(*watcher), pattern, cluster_moment(*watcher), &err));
    scene_run(2 * SECOND_MS);
    return scene_status(*watcher).topics;
}

static void a_name_is_forgotten_150_minutes_after_its_last_member(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN), *watcher;
    struct cluster_node *member = scene_node(hub, ONE_SHOT);
    scene_join(member, "early.news");
    scene_join(member, "late.news");
    scene_run(500);
    cluster_stop(member, CLUSTER_QUIT);
    scene_run(150 * MINUTE_MS - 3 * SECOND_MS);
    assert_int_equal(count_matches(hub, "early.*", &watcher), 1);
    scene_run(2 * SECOND_MS);
    assert_int_equal(count_matches(hub, "late.*", &watcher), 0);
}

static void a_segment_holds_the_1024_names_announced_last(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN), *watcher;
    struct cid first = {0};
    for (int count = 1024; count <= 1025; count++) {
        const char *prefix = count == 1024 ? "full." : "over.";
        struct cluster_node *pioneer = scene_node(hub, ONE_SHOT);
        first = join_numbered(pioneer, prefix, 0);
        scene_run(SECOND_MS);
        cluster_stop(pioneer, CLUSTER_QUIT);
        struct cluster_node *member = scene_node(hub, ONE_SHOT);
        for (int i = 1; i < count; i++)
            join_numbered(member, prefix, i);
        scene_run(20 * SECOND_MS);
        cluster_stop(member, CLUSTER_QUIT);
        assert_int_equal(count_matches(hub, count == 1024 ? "full.*" : "over.*", &watcher), 1024);
        assert_int_equal(core_is_joined(cluster_core(watcher), &first), count == 1024);
        cluster_stop(watcher, CLUSTER_QUIT);
    }
}

/* The age of the link that topics hold to a node; 0 if there is none. */
static uint64_t held_for_ms(struct cluster_node *node, const struct cluster_node *other)
{
    struct core_link_status link;
    struct node_id id = other->contact.id;
    for (size_t i = 0; core_link_at(cluster_core(node), i, &link); i++)
        if (node_id_equal(&link.peer.id, &id))
            return link.topics > 0 ? link.age_ms + 1 : 0;
    return 0;
}

static void topics_open_128_links_and_then_take_turns_of_30_seconds(void **state)
{
    (void)state;
    enum { MEMBERS = 128 }; /* One too many, since the link to the hub is needed too. */
    /* Through a relay the last member would call in. */
    struct cluster_node *hub = scene_node(NULL, (struct cluster_traits){.core.relay_off = true});
    struct cluster_node *busy = scene_node(hub, BEHIND_NAT);
    struct cluster_node *members[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        members[i] = scene_node(hub, ONE_SHOT);
        join_numbered(members[i], "t", i);
    }
    scene_run(5 * SECOND_MS);
    for (int i = 0; i < MEMBERS - 1; i++)
        join_numbered(busy, "t", i);
    assert_within(5 * SECOND_MS, scene_status(busy).links == 128);

    join_numbered(busy, "t", MEMBERS - 1);
    scene_run(25 * SECOND_MS);
    assert_int_equal(scene_status(busy).links, 128);
    assert_in_range(held_for_ms(busy, members[0]), 20 * SECOND_MS, 30 * SECOND_MS);
    assert_within(5 * MINUTE_MS,
                  (assert_in_range(scene_status(busy).links, 127, 128), held_for_ms(busy, members[MEMBERS - 1]) > 0));
    assert_int_equal(scene_status(busy).counters.links_opened, 129);
}

static void a_failed_commit_is_retried_after_100_ms_and_then_up_to_32_times_that(void **state)
{
    (void)state;
    static const uint64_t pauses_ms[] = {100, 200, 400, 800, 1600, 3200, 3200};
    struct cluster_node *node = scene_node(NULL, (struct cluster_traits){.disk_full = true});
    scene_join(node, "t");
    for (size_t i = 0; i < COUNT_OF(pauses_ms); i++) {
        assert_within(20, scene_status(node).counters.commits_failed == i + 1);
        scene_run(pauses_ms[i] - 11); /* The failure was up to 10 ms ago. */
        assert_int_equal(scene_status(node).counters.commits_failed, i + 1);
    }
}

int main(void)
{
    test_cap_resources(256, 60);
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_silent_link_ends_after_13_to_15_seconds),
        SCENE_TEST(an_unused_link_closes_after_13_to_15_seconds),
        SCENE_TEST(a_clock_is_reported_if_it_is_over_two_minutes_off),
        SCENE_TEST(a_configured_peer_is_dialled_at_least_every_four_seconds),
        SCENE_TEST(a_learned_peer_is_forgotten_after_30_failures),
        SCENE_TEST(a_lone_member_says_so_after_four_seconds),
        SCENE_TEST(a_name_is_forgotten_150_minutes_after_its_last_member),
        SCENE_TEST(a_segment_holds_the_1024_names_announced_last),
        SCENE_TEST(topics_open_128_links_and_then_take_turns_of_30_seconds),
        SCENE_TEST(a_failed_commit_is_retried_after_100_ms_and_then_up_to_32_times_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
