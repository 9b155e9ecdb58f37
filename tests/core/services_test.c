#include "core/parts.h"
#include "tests/core/scene.h"

static uint8_t body[CORE_SERVICE_MESSAGE_MAX + 1];

static void set_roles(struct cluster_node *node, unsigned roles)
{
    struct alder_error err;
    assert_ok(core_service_set(cluster_core(node), "echo", roles, cluster_moment(node), &err));
}

static size_t count_providers(struct cluster_node *node)
{
    size_t count = 0;
    while (core_service_provider(cluster_core(node), "echo", count))
        count++;
    return count;
}

static enum alder_status send_numbered(struct cluster_node *from, struct node_id to, size_t number, size_t size)
{
    bytes_put_uint(body, 4, number);
    struct core_letter letter = {"echo", to, .body = {body, size}};
    return core_service_send(cluster_core(from), &letter, number, cluster_moment(from), NULL);
}

static void watchers_follow_providers_as_they_come_and_go(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    for (int i = 0; i < 30; i++)
        scene_node(hub, PLAIN);
    struct cluster_node *providers[] = {scene_node(hub, PLAIN), scene_node(hub, BEHIND_NAT), scene_node(hub, ONE_SHOT)};
    struct cluster_node *watchers[] = {scene_node(hub, PLAIN), scene_node(hub, BEHIND_NAT)};
    scene_run(MINUTE_MS);
    set_roles(providers[0], CORE_SERVICE_PROVIDE);
    scene_run(SECOND_MS);
    for (size_t i = 0; i < COUNT_OF(watchers); i++) {
        set_roles(watchers[i], CORE_SERVICE_WATCH);
        assert_within(SECOND_MS, !core_service_searching(cluster_core(watchers[i]), "echo"));
        assert_int_equal(count_providers(watchers[i]), 1);
    }
#define BOTH_SEE(count) (count_providers(watchers[0]) == (count) && count_providers(watchers[1]) == (count))
    set_roles(providers[1], CORE_SERVICE_PROVIDE);
    set_roles(providers[2], CORE_SERVICE_PROVIDE);
    assert_within(SECOND_MS, BOTH_SEE(3));
    scene_run(10 * MINUTE_MS);
    assert_true(BOTH_SEE(3));
    set_roles(providers[2], 0);
    assert_within(100, BOTH_SEE(2));
    cluster_stop(providers[1], CLUSTER_KILL);
    assert_within(5 * SECOND_MS, BOTH_SEE(1));
    cluster_stop(providers[0], CLUSTER_VANISH);
    assert_within(15 * SECOND_MS, BOTH_SEE(0));
    set_roles(providers[2], CORE_SERVICE_PROVIDE);
    assert_within(2 * SECOND_MS, BOTH_SEE(1));
}

static void messages_arrive_in_order_directly_or_through_a_relay_and_can_be_answered(void **state)
{
    (void)state;
    enum { COUNT = 400, SIZE = 20000 };
    for (int relayed = 0; relayed <= 1; relayed++) {
        struct cluster_node *hub = scene_node(NULL, (struct cluster_traits){.core.relay_rate = CORE_RELAY_UNLIMITED});
        struct cluster_node *provider = scene_node(hub, relayed ? BEHIND_NAT : PLAIN);
        struct cluster_node *client = scene_node(hub, BEHIND_NAT);
        scene_run(SECOND_MS);
        set_roles(provider, CORE_SERVICE_PROVIDE);
        set_roles(client, CORE_SERVICE_WATCH | CORE_SERVICE_RECEIVE);
        assert_within(SECOND_MS, count_providers(client) == 1);
        size_t refusals = 0;
        for (size_t i = 0; i < COUNT; i++)
            assert_within(SECOND_MS, send_numbered(client, provider->contact.id, i, SIZE) == ALDER_OK || !++refusals);
        assert_within(SECOND_MS, scene_log(client)->sends_taken == COUNT);
        assert_true(refusals > 0 && scene_log(provider)->messages == COUNT);
        assert_int_equal(hub->traffic.bytes > COUNT * SIZE, relayed);

        scene_run(40 * SECOND_MS);
        struct node_id asker = scene_log(provider)->last_sender;
        assert_int_equal(send_numbered(provider, asker, 0, sizeof body), ALDER_LIMIT);
        assert_int_equal(send_numbered(provider, asker, 0, CORE_SERVICE_MESSAGE_MAX), ALDER_OK);
        assert_within(SECOND_MS, scene_log(client)->messages == 1);
    }
}

static void every_send_that_fails_says_so(void **state)
{
    (void)state;
    struct cluster_node *provider = scene_node(NULL, PLAIN);
    struct cluster_node *client = scene_node(provider, PLAIN);
    struct scene_log *log = scene_log(client);
    struct node_id id = provider->contact.id;
    assert_int_equal(send_numbered(client, id, 0, 4), ALDER_NOT_FOUND);
    scene_run(SECOND_MS);
    assert_int_equal(send_numbered(client, id, 0, 4), ALDER_OK);
    assert_within(100, log->sends_failed == 1 && log->last_send_failure == ALDER_NOT_FOUND);
    cluster_stop(provider, CLUSTER_VANISH);
    assert_int_equal(send_numbered(client, id, 0, 4), ALDER_OK);
    assert_within(15 * SECOND_MS, log->sends_failed == 2 && log->last_send_failure != ALDER_NOT_FOUND);
}

static void a_sender_starts_no_data_while_512_kib_are_unanswered(void **state)
{
    (void)state;
    enum { SIZE = 32 << 10, COUNT = 20 };
    struct cluster_node *provider = scene_node(NULL, PLAIN);
    struct cluster_node *client = scene_node(provider, BEHIND_NAT);
    set_roles(provider, CORE_SERVICE_PROVIDE);
    scene_run(SECOND_MS);
    struct core_link_status before, after;
    assert_true(core_link_at(cluster_core(client), 0, &before));
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(send_numbered(client, provider->contact.id, i, SIZE), ALDER_OK);
    scene_run(5); /* Less than a round trip. */
    assert_true(core_link_at(cluster_core(client), 0, &after));
    assert_int_equal((after.bytes_sent - before.bytes_sent) / SIZE, (512 << 10) / SIZE);
    assert_within(SECOND_MS, scene_log(client)->sends_taken == COUNT);
}

static void a_record_with_a_false_address_does_not_hide_the_true_one(void **state)
{
    (void)state;
    struct cluster_node *provider = scene_node(NULL, PLAIN), *client = scene_node(NULL, PLAIN);
    set_roles(provider, CORE_SERVICE_PROVIDE);
    set_roles(client, CORE_SERVICE_WATCH);
    struct node_id key = service_digest(slice_from_text("echo"));
    const struct address addresses[] = {address_from_ipv4((uint8_t[]){192, 0, 2, 1}, 1), provider->contact.address};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        struct record record = {.kind = RECORD_PROVIDER, .contact = {provider->contact.id, addresses[i]}};
        interests_deliver(dht_interests(cluster_core(client)->dht), &key, &record, &key);
    }
    assert_within(SECOND_MS, count_providers(client) == 1);
}

static void a_node_is_its_own_provider(void **state)
{
    (void)state;
    struct cluster_node *node = scene_node(NULL, PLAIN);
    set_roles(node, CORE_SERVICE_PROVIDE | CORE_SERVICE_WATCH);
    assert_within(10, !core_service_searching(cluster_core(node), "echo"));
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(send_numbered(node, *core_service_provider(cluster_core(node), "echo", 0), i, 4), ALDER_OK);
    assert_within(10, scene_log(node)->sends_taken == 3 && scene_log(node)->messages == 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(watchers_follow_providers_as_they_come_and_go),
        SCENE_TEST(messages_arrive_in_order_directly_or_through_a_relay_and_can_be_answered),
        SCENE_TEST(every_send_that_fails_says_so),
        SCENE_TEST(a_sender_starts_no_data_while_512_kib_are_unanswered),
        SCENE_TEST(a_record_with_a_false_address_does_not_hide_the_true_one),
        SCENE_TEST(a_node_is_its_own_provider),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
