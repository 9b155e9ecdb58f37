/* Links and peers: one link a pair, liveness, retrying, remembering, and what a bad peer can cost. */
#include "tests/core/scene.h"

#include <stdio.h>

static void introduce(struct cluster_node *node, struct cluster_node *peer)
{
    struct alder_error err;
    assert_ok(cluster_introduce(node, peer, &err));
}

static void crossed_dials_and_self_dials_leave_one_link(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++) {
        struct cluster_node *a = scene_node(NULL, PLAIN);
        struct cluster_node *b = scene_node(a, PLAIN);
        introduce(a, b);
        introduce(a, a);
        scene_run(MINUTE_MS);
        assert_true(scene_status(a).links == 1 && scene_status(b).links == 1);
        assert_true(scene_status(a).counters.links_opened == 1 && scene_status(b).counters.links_opened == 1);
        assert_int_equal(scene_log(a)->notices[CORE_NOTICE_PEER], 0);
    }
}

static void only_nodes_that_stay_and_can_be_dialled_enter_routing_tables(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *hidden = scene_node(hub, BEHIND_NAT);
    struct cluster_node *plain = scene_node(hub, PLAIN);
    scene_node(hub, ONE_SHOT);
    scene_run(MINUTE_MS);
    struct contact contact;
    struct contact expected = plain->contact;
    assert_true(scene_status(hub).links == 3 && scene_status(hub).contacts == 1);
    assert_true(core_contact_at(cluster_core(hub), 0, &contact));
    assert_memory_equal(&contact, &expected, sizeof contact);
    assert_true(scene_status(plain).dialable && !scene_status(hidden).dialable);
}

static void a_dead_link_is_noticed_and_a_configured_peer_retried_for_ever(void **state)
{
    (void)state;
    struct cluster_node *a = scene_node(NULL, PLAIN);
    struct cluster_node *b = scene_node(a, BEHIND_NAT);
    scene_run(MINUTE_MS);
    cluster_stop(a, CLUSTER_VANISH);
    assert_within(15 * SECOND_MS, scene_status(b).links == 0);
    scene_run(600 * MINUTE_MS);
    struct core_peer_status peer;
    assert_true(core_peer_at(cluster_core(b), 0, &peer) && peer.configured && !peer.linked && peer.failure[0]);
    assert_int_equal(scene_log(b)->notices[CORE_NOTICE_PEER], 1);
    scene_start(a);
    assert_within(15 * SECOND_MS, scene_status(b).links == 1);
}

static void learned_addresses_outlive_a_restart_and_can_be_forgotten(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *a = scene_node(hub, PLAIN);
    struct cluster_node *b = scene_node(hub, PLAIN);
    scene_run(MINUTE_MS);
    cluster_stop(hub, CLUSTER_QUIT);
    cluster_stop(a, CLUSTER_QUIT);
    cluster_stop(b, CLUSTER_QUIT);
    scene_start(a);
    scene_start(b);
    assert_within(SECOND_MS, scene_status(a).links == 1);

    struct alder_error err;
    char text[CORE_HOST_SIZE + 8];
    assert_ok(core_stored_peer(cluster_store(a), 1, text, &err));
    assert_fails(core_forget_peer(cluster_core(a), "::1", 1, &err), ALDER_NOT_FOUND, "[::1]:1");
    assert_ok(core_forget_peer(cluster_core(a), NULL, 0, &err));
    scene_run(SECOND_MS);
    assert_int_equal(core_stored_peer(cluster_store(a), 0, text, &err), ALDER_END);
}

static void beacon(struct cluster_node *from, struct cluster_node *to, int seconds)
{
    struct contact contact = from->contact;
    for (int i = 0; i < seconds; i++) {
        core_peer_sighted(cluster_core(to), &contact, cluster_moment(to));
        scene_run(SECOND_MS);
    }
}

static void beacons_open_a_link_and_replace_it_soon_after_a_move(void **state)
{
    (void)state;
    struct cluster_traits traits = {.core.lan = true};
    struct cluster_node *a = scene_node(NULL, traits);
    struct cluster_node *b = scene_node(NULL, traits);
    beacon(b, a, 60);
    assert_true(scene_status(a).links == 1 && scene_status(a).counters.links_opened == 1);
    cluster_move(b, false);
    beacon(b, a, 7);
    struct core_link_status link;
    struct contact moved = b->contact;
    assert_true(core_link_at(cluster_core(a), 0, &link) && address_equal(&link.peer.address, &moved.address));
}

static void a_far_off_clock_earns_one_warning(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    scene_node(hub, (struct cluster_traits){.clock_offset_us = 60 * INT64_C(1000000)});
    scene_run(SECOND_MS);
    assert_int_equal(scene_log(hub)->notices[CORE_NOTICE_CLOCK], 0);
    for (int i = 0; i < 3; i++)
        scene_node(hub, (struct cluster_traits){.clock_offset_us = -3600 * INT64_C(1000000)});
    scene_run(MINUTE_MS);
    assert_int_equal(scene_log(hub)->notices[CORE_NOTICE_CLOCK], 1);
    assert_non_null(strstr(scene_log(hub)->last_notice[CORE_NOTICE_CLOCK], "60 minutes behind"));

    struct cluster_node *wrong =
        scene_node(hub, (struct cluster_traits){.clock_offset_us = 4000 * INT64_C(86400000000)});
    scene_run(MINUTE_MS);
    assert_non_null(strstr(scene_log(wrong)->last_notice[CORE_NOTICE_CLOCK], "11 years behind"));
}

static void short_lived_peers_leave_nothing_behind(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cid topic = scene_join(hub, "news");
    for (int i = 0; i < 300; i++) {
        struct cluster_node *visitor = scene_node(hub, ONE_SHOT);
        scene_join(visitor, "news");
        scene_run(10 * (uint64_t)(i % 20));
        cluster_stop(visitor, (enum cluster_ending)(i % 3));
    }
    scene_run(MINUTE_MS);
    struct core_status status = scene_status(hub);
    struct core_peer_status peer;
    assert_true(status.counters.links_opened > 200 && status.links == 0 && status.contacts == 0);
    assert_int_equal(status.records, 1); /* The topic's name. */
    assert_false(core_peer_at(cluster_core(hub), 0, &peer));
    assert_int_equal(scene_replica(hub, &topic).neighbours, 0);
}

static void links_are_bounded_and_topics_take_turns(void **state)
{
    (void)state;
    enum { TOPICS = 24, LINKS = 16 };
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *busy = scene_node(hub, (struct cluster_traits){.undiallable = true, .core.links_max = LINKS});
    struct cid topics[TOPICS];
    for (int i = 0; i < TOPICS; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%d", i);
        struct cluster_node *member = scene_node(hub, PLAIN);
        topics[i] = scene_join(member, name);
        scene_publish(member, &topics[i], 1);
        scene_join(busy, name);
    }
    for (int i = 0; i < TOPICS; i++)
        assert_within(10 * MINUTE_MS,
                      (assert_in_range(scene_status(busy).links, 0, LINKS), scene_events(busy, &topics[i])));
}

static void inject(struct cluster_node *from, struct cluster_node *to, struct slice message)
{
    assert_within(10 * SECOND_MS, scene_status(from).links == 1 && scene_status(to).links == 1);
    assert_true(cluster_inject(from, to, REPLICA_CONTROL, message));
    scene_run(20);
}

#define ID "5820 0101010101010101010101010101010101010101010101010101010101010101"

static struct buffer from_spaced_hex(const char *spaced)
{
    char hex[512] = {0};
    for (char *end = hex; *spaced; spaced++)
        if (*spaced != ' ')
            *end++ = *spaced;
    return test_from_hex(hex);
}

static const struct {
    const char *name;
    const char *hex;
    bool malformed;
} messages[] = {
    {"unknown type", "83 1863 f6 f6", false},
    {"unknown DHT type", "82 03 a2 616b" ID "6174 09", false},
    {"unknown channel kind", "82 06 84 1863 00 40 40", false},
    {"unasked FOUND", "82 03 a3 6163 81 82" ID "46 0a0000630001 616b" ID "6174 01", false},
    {"forged name", "82 03 a3 616b" ID "6172 81 86 03 82" ID "40 f4 0a 00 41 61 6174 02", false},
    {"forged descriptor", "82 03 a3 616b" ID "6172 81 86 04 82" ID "40 f4 0a 01 41 a0 6174 02", false},
    {"keep, to no keeper", "83 04" ID "a1 646e616d65 61 61", false},
    {"data for no service", "82 06 84 00 01 41 61 41 61", false},
    {"hello again", "82 00 a1 6776657273696f6e 02", false},
    {"no array", "00", true},
    {"empty array", "80", true},
    {"short topic id", "83 02 41 00 80", true},
    {"keep-alive with more", "82 01 f5 00", true},
    {"hello without a version", "82 00 a0", true},
    {"address of 5 bytes", "82 03 a3 6163 81 82" ID "45 0a00000100 616b" ID "6174 01", true},
    {"keep with an empty name", "83 04" ID "a1 646e616d65 60", true},
    {"question with a body", "82 06 84 04 00 40 41 00", true},
};

static void unknown_messages_are_ignored_and_malformed_ones_end_the_link(void **state)
{
    (void)state;
    struct cluster_node *node = scene_node(NULL, PLAIN);
    struct cluster_node *peer = scene_node(node, BEHIND_NAT);
    scene_run(SECOND_MS);
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        struct buffer message = from_spaced_hex(messages[i].hex);
        uint64_t before = scene_status(node).counters.messages_malformed;
        inject(peer, node, buffer_view(&message));
        struct core_status status = scene_status(node);
        if (status.counters.messages_malformed - before != messages[i].malformed ||
            status.links == messages[i].malformed || status.records + status.contacts + status.topics != 0)
            fail_msg("%s", messages[i].name);
        buffer_free(&message);
    }
    assert_int_equal(scene_status(node).counters.messages_unknown, 1);
}

static void mutated_messages_do_not_stop_honest_traffic(void **state)
{
    (void)state;
    struct cluster_node *node = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = 1 << 20});
    struct cluster_node *peer = scene_node(node, BEHIND_NAT);
    struct cid topic = scene_join(node, "news");
    struct random *random = &cluster_of(node)->caller_random;
    for (int i = 0; i < 1000; i++) {
        struct buffer message = from_spaced_hex(messages[random_below(random, COUNT_OF(messages))].hex);
        message.data[random_below(random, message.len)] ^= (uint8_t)(1 << random_below(random, 8));
        inject(peer, node, buffer_view(&message));
        buffer_free(&message);
    }
    struct cluster_node *member = scene_node(node, PLAIN);
    scene_join(member, "news");
    scene_publish(member, &topic, 1);
    assert_within(5 * SECOND_MS, scene_events(node, &topic) == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(crossed_dials_and_self_dials_leave_one_link),
        SCENE_TEST(only_nodes_that_stay_and_can_be_dialled_enter_routing_tables),
        SCENE_TEST(a_dead_link_is_noticed_and_a_configured_peer_retried_for_ever),
        SCENE_TEST(learned_addresses_outlive_a_restart_and_can_be_forgotten),
        SCENE_TEST(beacons_open_a_link_and_replace_it_soon_after_a_move),
        SCENE_TEST(a_far_off_clock_earns_one_warning),
        SCENE_TEST(short_lived_peers_leave_nothing_behind),
        SCENE_TEST(links_are_bounded_and_topics_take_turns),
        SCENE_TEST(unknown_messages_are_ignored_and_malformed_ones_end_the_link),
        SCENE_TEST(mutated_messages_do_not_stop_honest_traffic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
