/* Relayed links between real cores, when the relay is slow or far away. */
#include "tests/core/scene.h"

#include "topic/history/write/publish.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

static struct cluster_node *hub, *a, *b;
static struct cid bulky, chat;

static void meet_through_relay(uint64_t rate, uint64_t latency_ms)
{
    hub = scene_node(NULL, (struct cluster_traits){.core.relay_rate = rate});
    hub->machine.world->options.latency_ms = latency_ms;
    a = scene_node(hub, BEHIND_NAT);
    b = scene_node(hub, BEHIND_NAT);
    for (int i = 0; i < 2; i++) {
        bulky = scene_join(i ? a : b, "bulky");
        chat = scene_join(i ? a : b, "chat");
    }
    scene_run(30 * SECOND_MS);
    assert_int_equal(scene_status(hub).relay_circuits, 1);
}

static void publish_large(size_t size)
{
    static uint8_t payload[8 * MIB];
    struct alder_error err;
    struct draft draft = {.payload = {payload, size}};
    struct replica_publish publish = {.author = &a->identity, .draft = &draft};
    assert_ok(replica_publish(core_replica(cluster_core(a), &bulky), &publish, cluster_moment(a), &err));
}

static void the_default_rate_carries_the_largest_event_once(void **state)
{
    (void)state;
    meet_through_relay(0, 20);
    publish_large(8 * MIB);
    assert_within(18 * SECOND_MS, scene_events(b, &bulky) == 1);
    scene_run(MINUTE_MS);
    assert_in_range(scene_status(hub).counters.relayed_bytes, 8 * MIB, 8 * MIB + 64 * KIB);
    assert_int_equal(scene_events(hub, &bulky), 0);
}

static void a_link_outlasts_a_message_that_takes_minutes(void **state)
{
    (void)state;
    meet_through_relay(4 * KIB, 20);
    uint64_t opened = scene_status(b).counters.links_opened;
    publish_large(400 * KIB);
    scene_run(10 * SECOND_MS);
    scene_publish(b, &chat, 100);
    assert_within(SECOND_MS, scene_events(a, &chat) == 1);
    assert_within(4 * MINUTE_MS, scene_events(b, &bulky) == 1);
    scene_run(MINUTE_MS);
    assert_int_equal(scene_status(b).counters.links_opened, opened);
    assert_in_range(scene_status(hub).counters.relayed_bytes, 400 * KIB, 450 * KIB);
}

/* Credit that never grew would carry 128 KiB in each round trip, and take over 6 s. */
static void credit_grows_to_fill_a_long_path(void **state)
{
    (void)state;
    meet_through_relay(CORE_RELAY_UNLIMITED, 50);
    publish_large(8 * MIB);
    assert_within(2 * SECOND_MS, scene_events(b, &bulky) == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(the_default_rate_carries_the_largest_event_once),
        SCENE_TEST(a_link_outlasts_a_message_that_takes_minutes),
        SCENE_TEST(credit_grows_to_fill_a_long_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
