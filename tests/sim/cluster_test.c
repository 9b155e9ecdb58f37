/* The virtual network must be as unkind as it claims, or the tests that stand on it prove nothing. */
#include "tests/support/test.h"

#include "tests/sim/meddling.h"

enum { LATENCY_MS = 100, BANDWIDTH = 100000 };

static struct cluster *cluster;
static struct cluster_node *listener, *dialler;
static struct alder_error err;

static int set_up(void **state)
{
    (void)state;
    cluster =
        cluster_new(&(struct cluster_options){.latency_ms = LATENCY_MS, .bandwidth = BANDWIDTH, .commit_ms = 100});
    listener = cluster_add(cluster, (struct cluster_traits){0});
    dialler = cluster_add(cluster, (struct cluster_traits){0});
    assert_ok(cluster_start(listener, &err));
    assert_ok(cluster_start(dialler, &err));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cluster_free(cluster);
    return 0;
}

static void pass(uint64_t ms)
{
    assert_ok(world_run(&cluster->world, ms, &err));
}

static struct core_status status_of(struct cluster_node *node)
{
    return core_status(cluster_core(node));
}

static void link_and_rest(void)
{
    assert_ok(cluster_introduce(dialler, listener, &err));
    pass(3000);
    assert_true(status_of(dialler).links > 0);
}

/* A message that a core counts and ignores: an array whose first item is a type that nobody knows. */
static void inject_unknown(size_t len)
{
    static uint8_t message[BANDWIDTH] = {0x82, 0x18, 0xff, 0x5a};
    bytes_put_uint(message + 4, 4, len - 8);
    assert_true(cluster_inject(dialler, listener, REPLICA_BULK, (struct slice){message, len}));
}

static void a_link_takes_three_round_trips(void **state)
{
    (void)state;
    assert_ok(cluster_introduce(dialler, listener, &err));
    pass(6 * LATENCY_MS - 1);
    assert_int_equal(status_of(dialler).counters.messages_sent, 0);
    pass(20);
    assert_true(status_of(dialler).counters.messages_sent > 0);
}

static void no_dial_reaches_an_undiallable_node(void **state)
{
    (void)state;
    listener->machine.traits.undiallable = true;
    assert_ok(cluster_introduce(dialler, listener, &err));
    pass(15000);
    assert_int_equal(status_of(listener).counters.messages_received, 0);
    assert_true(status_of(dialler).counters.dials_failed > 0);
}

static void a_message_takes_its_bytes_and_its_time(void **state)
{
    (void)state;
    link_and_rest();
    uint64_t before = dialler->traffic.bytes;
    inject_unknown(BANDWIDTH);
    assert_int_equal(dialler->traffic.bytes - before, 4 + BANDWIDTH + 2 * (2 + 1 + 16));
    pass(1000 + LATENCY_MS);
    assert_int_equal(status_of(listener).counters.messages_unknown, 0);
    pass(50);
    assert_int_equal(status_of(listener).counters.messages_unknown, 1);
}

static void a_split_holds_messages_and_a_reset_loses_them(void **state)
{
    (void)state;
    link_and_rest();
    cluster_set_side(listener, 1);
    inject_unknown(100);
    pass(1000);
    assert_int_equal(status_of(listener).counters.messages_unknown, 0);
    cluster_set_side(listener, 0);
    pass(1);
    assert_int_equal(status_of(listener).counters.messages_unknown, 1);
    inject_unknown(100);
    assert_true(cluster_cut(dialler, listener));
    pass(1000);
    assert_int_equal(status_of(listener).counters.messages_unknown, 1);
}

static void peers_hear_of_a_kill_and_not_of_a_power_cut(void **state)
{
    (void)state;
    link_and_rest();
    cluster_stop(listener, CLUSTER_KILL);
    pass(2 * LATENCY_MS);
    assert_int_equal(status_of(dialler).links, 0);
    assert_ok(cluster_start(listener, &err));
    link_and_rest();
    cluster_stop(listener, CLUSTER_VANISH);
    pass(2 * LATENCY_MS);
    assert_true(status_of(dialler).links > 0);
}

static void a_crash_keeps_some_commits_in_flight_and_loses_others(void **state)
{
    (void)state;
    size_t kept = 0;
    for (uint8_t round = 1; round <= 20; round++) {
        struct slice key = {&round, 1}, value;
        assert_ok(overlay_put(core_overlay(cluster_core(listener)), STORE_SETTINGS, key, key, &err));
        pass(1);
        assert_int_equal(store_get(cluster_store(listener), STORE_SETTINGS, key, &value, &err), ALDER_END);
        cluster_stop(listener, CLUSTER_KILL);
        kept += store_get(cluster_store(listener), STORE_SETTINGS, key, &value, &err) == ALDER_OK;
        assert_ok(cluster_start(listener, &err));
    }
    assert_in_range(kept, 1, 19);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_link_takes_three_round_trips),
        TEST(no_dial_reaches_an_undiallable_node),
        TEST(a_message_takes_its_bytes_and_its_time),
        TEST(a_split_holds_messages_and_a_reset_loses_them),
        TEST(peers_hear_of_a_kill_and_not_of_a_power_cut),
        TEST(a_crash_keeps_some_commits_in_flight_and_loses_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
