/* The core's stated limits, at their defaults and on both sides. */
#include "tests/core/scene.h"

#include <stdio.h>

static struct alder_error err;

static void a_node_has_256_links_and_one_gives_way_to_a_further_caller(void **state)
{
    (void)state;
    enum { LINKS = 256 };
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    for (int i = 0; i < LINKS; i++)
        scene_node(hub, BEHIND_NAT);
    assert_within(MINUTE_MS, scene_status(hub).links == LINKS);
    scene_run(10 * SECOND_MS);
    uint64_t opened = scene_status(hub).counters.links_opened;
    scene_run(MINUTE_MS);
    assert_int_equal(scene_status(hub).links, LINKS);
    assert_int_equal(scene_status(hub).counters.links_opened, opened);

    struct cluster_node *further = scene_node(hub, BEHIND_NAT);
    assert_within(SECOND_MS, scene_status(further).links == 1);
    for (int i = 0; i < 6000; i++) {
        assert_in_range(scene_status(hub).links, 1, LINKS);
        scene_run(10);
    }
}

static size_t stored_peers(struct cluster_node *node)
{
    char text[CORE_HOST_SIZE + 8];
    size_t count = 0;
    while (core_stored_peer(cluster_store(node), count, text, &err) == ALDER_OK)
        count++;
    return count;
}

static void a_node_remembers_12_learned_peers(void **state)
{
    (void)state;
    enum { LEARNED = 12 };
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    for (size_t others = 1; others <= LEARNED + 1; others++) {
        scene_node(hub, PLAIN);
        scene_run(MINUTE_MS);
        struct cluster_node *newcomer = scene_node(hub, BEHIND_NAT);
        assert_within(MINUTE_MS, scene_status(newcomer).links == 1 + others);
        scene_run(SECOND_MS);
        size_t learned = stored_peers(newcomer) - 1; /* The hub is configured. */
        assert_int_equal(learned, others <= LEARNED ? others : LEARNED);
    }
}

static void hear_beacon(struct cluster_node *node, const struct cluster_node *sender)
{
    struct contact contact = sender->contact;
    core_peer_sighted(cluster_core(node), &contact, cluster_moment(node));
    scene_run(SECOND_MS);
}

static void beacons_bring_32_peers_and_another_only_when_one_has_gone(void **state)
{
    (void)state;
    enum { SIGHTED = 32 };
    struct cluster_node *node = scene_node(NULL, (struct cluster_traits){.core.lan = true});
    /* These stay out of routing tables, so only a beacon can lead to one. */
    struct cluster_node *peers[SIGHTED + 1];
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        peers[i] = scene_node(NULL, ONE_SHOT);
        hear_beacon(node, peers[i]);
        assert_int_equal(scene_status(peers[i]).links, i < SIGHTED);
    }
    assert_int_equal(scene_status(node).links, SIGHTED);

    cluster_stop(peers[0], CLUSTER_QUIT);
    scene_run(SECOND_MS);
    hear_beacon(node, peers[SIGHTED]);
    assert_int_equal(scene_status(peers[SIGHTED]).links, 1);
}

static void a_pattern_joins_topics_until_the_node_has_4096(void **state)
{
    (void)state;
    enum { TOPICS = 4096 };
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *watcher = scene_node(hub, BEHIND_NAT);
    for (int i = 0; i < TOPICS - 1; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%d", i);
        scene_join(watcher, name);
    }
    assert_ok(core_watch(cluster_core(watcher), "sensors.*", cluster_moment(watcher), &err));
    const struct scene_log *log = scene_log(watcher);

    struct cid last = scene_join(hub, "sensors.last");
    assert_within(MINUTE_MS, core_is_joined(cluster_core(watcher), &last));
    assert_int_equal(log->notices[CORE_NOTICE_NO_ROOM], 0);

    struct cid over = scene_join(hub, "sensors.over");
    assert_within(MINUTE_MS, log->notices[CORE_NOTICE_NO_ROOM] == 1);
    assert_string_equal(log->last_notice[CORE_NOTICE_NO_ROOM],
                        "patterns join no more topics, since this node has 4096");
    assert_false(core_is_joined(cluster_core(watcher), &over));
    assert_int_equal(scene_status(watcher).topics, TOPICS);

    scene_join(watcher, "sensors.over");
    assert_int_equal(scene_status(watcher).topics, TOPICS + 1);
}

int main(void)
{
    test_cap_resources(256, 60);
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_node_has_256_links_and_one_gives_way_to_a_further_caller),
        SCENE_TEST(a_node_remembers_12_learned_peers),
        SCENE_TEST(beacons_bring_32_peers_and_another_only_when_one_has_gone),
        SCENE_TEST(a_pattern_joins_topics_until_the_node_has_4096),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
