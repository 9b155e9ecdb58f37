/* Finding a way to a node that cannot be dialled, keeping one, and leaving it for a better. */
#include <stdlib.h>

#include "core/links/budget.h"
#include "core/parts.h"
#include "sim/virtual/routers.h"
#include "tests/core/scene.h"

#define NO_RELAY ((struct cluster_traits){.core.relay_off = true})

static struct links *links_of(struct cluster_node *node)
{
    return &cluster_core(node)->links;
}

static const struct connection *link_to(struct cluster_node *node, const struct cluster_node *other)
{
    const struct remote *remote = links_find(links_of(node), &other->contact.id);
    return remote ? remote->connection : NULL;
}

static bool goes_through(struct cluster_node *node, const struct cluster_node *other, const struct cluster_node *relay)
{
    const struct connection *link = link_to(node, other);
    return link && link->relayed && node_id_equal(&link->relay, &relay->contact.id);
}

/* By its id alone. */
static bool seek(struct cluster_node *node, const struct cluster_node *other)
{
    cluster_core(node)->driver.now = cluster_moment(node);
    return budget_reach(links_of(node), &(struct contact){.id = other->contact.id}) != NULL;
}

static void tell_of(struct cluster_node *teller, struct cluster_node *to, const struct node_id *node,
                    const struct ways *ways)
{
    struct wire_head head = wire_head(WIRE_WAYS, node->bytes);
    struct buffer message = {0};
    buffer_append(&message, head.bytes, head.len);
    dag_write_array(&message, ways->relay_count);
    ways_write_relays(&message, ways);
    assert_true(cluster_inject(teller, to, REPLICA_CONTROL, buffer_view(&message)));
    buffer_free(&message);
}

static void two_members_meet_at_once_through_their_hub(void **state)
{
    (void)state;
    for (int transient = 0; transient <= 1; transient++) {
        struct cluster_traits traits = {.undiallable = true, .core.transient = transient};
        struct cluster_node *hub = scene_node(NULL, PLAIN), *a = scene_node(hub, traits);
        struct cid topic = scene_join(a, "news");
        scene_publish(a, &topic, 1);
        scene_run(MINUTE_MS);
        struct cluster_node *b = scene_node(hub, traits);
        scene_join(b, "news");
        assert_within(600, scene_events(b, &topic) == 1);
        scene_run(10 * MINUTE_MS);
        assert_true(goes_through(a, b, hub) && scene_status(b).counters.links_opened == 2);
        assert_true(scene_log(b)->notices[CORE_NOTICE_ALONE] == 0 && scene_status(hub).topics == 0);
    }
}

/* Neither knows of the other's relay but through the hub, which holds their records. */
static void a_record_names_relays_when_its_holder_is_none(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, NO_RELAY), *relay = scene_node(hub, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    struct cid topic = scene_join(a, "news");
    scene_run(MINUTE_MS);
    scene_join(b, "news");
    assert_within(SECOND_MS, goes_through(b, a, relay));
    const struct word *word = words_next(&links_of(b)->words, &a->contact.id, NULL);
    while (word && !node_id_equal(&word->teller, &hub->contact.id))
        word = words_next(&links_of(b)->words, &a->contact.id, word);
    struct contact expected = relay->contact;
    assert_true(word && word->ways.relay_count == 1);
    assert_memory_equal(word->ways.relays, &expected, sizeof expected);
    scene_publish(a, &topic, 1);
    assert_within(SECOND_MS, scene_events(b, &topic) == 1);
}

static size_t count_homes(struct cluster_node *node)
{
    return cluster_core(node)->greeter.homes.relay_count;
}

static struct cluster_node *node_of(struct cluster_node *any, const struct node_id *id)
{
    return *(struct cluster_node **)map_get(&cluster_of(any)->nodes_by_id, id);
}

static void only_a_node_that_cannot_be_dialled_keeps_two_relays_and_it_replaces_them(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, NO_RELAY);
    for (int i = 0; i < 6; i++)
        scene_node(hub, PLAIN);
    struct cluster_node *hidden = scene_node(hub, BEHIND_NAT), *plain = scene_node(hub, PLAIN);
    scene_run(5 * MINUTE_MS);
    assert_true(count_homes(plain) == 0 && count_homes(hidden) == 2);
    assert_within(MINUTE_MS, scene_status(hidden).links == 3); /* A look-up opens others for a while. */
    struct cluster_node *home = node_of(hub, &cluster_core(hidden)->greeter.homes.relays[0].id);
    cluster_stop(home, CLUSTER_KILL);
    assert_within(SECOND_MS, !link_to(hidden, home));
    assert_within(5 * MINUTE_MS, count_homes(hidden) == 2);
    scene_run(SECOND_MS);
    const struct ways *told = &links_find(links_of(hub), &hidden->contact.id)->ways;
    assert_int_equal(told->relay_count, 2);
    assert_memory_equal(told->relays, cluster_core(hidden)->greeter.homes.relays, 2 * sizeof *told->relays);
}

static void members_outlive_their_relay_and_give_up_on_the_dead(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN), *second = scene_node(hub, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    struct cid topic = scene_join(a, "news");
    scene_join(b, "news");
    scene_run(MINUTE_MS);
    struct cluster_node *relay = node_of(hub, &link_to(a, b)->relay), *other = relay == hub ? second : hub;
    cluster_stop(relay, CLUSTER_KILL);
    scene_publish(a, &topic, 1);
    assert_within(2 * SECOND_MS, scene_events(b, &topic) == 1);
    assert_true(goes_through(a, b, other));

    cluster_stop(b, CLUSTER_KILL);
    scene_run(MINUTE_MS);
    for (int i = 0; i < 3000; i++) {
        assert_null(links_find_remote(links_of(a), &b->contact.id));
        scene_run(10);
    }
}

static void referrals_link_members_that_cannot_be_dialled(void **state)
{
    (void)state;
    enum { MEMBERS = 40 };
    struct cluster_node *hub = scene_node(NULL, PLAIN), *members[MEMBERS];
    struct cid topic;
    for (size_t i = 0; i < MEMBERS; i++) {
        topic = scene_join(members[i] = scene_node(hub, BEHIND_NAT), "news");
        scene_run(100);
    }
    scene_run(5 * SECOND_MS);
    scene_publish(members[0], &topic, 1);
    size_t referred = 0;
    for (size_t i = 0; i < MEMBERS; i++) {
        assert_within(2 * SECOND_MS, scene_events(members[i], &topic) == 1);
        const struct words *words = &links_of(members[i])->words;
        for (const struct word *word = words->all.items; word < words->all.items + words->all.count; word++)
            referred += !word_is_own(word) && !node_id_equal(&word->teller, &hub->contact.id);
    }
    assert_true(referred > MEMBERS);
}

static void a_keeper_behind_nat_serves_a_member_behind_another(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *keeper =
        scene_node(hub, (struct cluster_traits){.undiallable = true, .core.keep_bytes = 1 << 20});
    scene_run(MINUTE_MS);
    keeper->machine.traits.undiallable = false; /* For the one caller that is on its LAN. */
    struct cluster_node *a = scene_node(keeper, BEHIND_NAT);
    struct cid topic = scene_join(a, "news");
    scene_publish(a, &topic, 1);
    assert_within(SECOND_MS, scene_events(keeper, &topic) == 1);
    cluster_stop(a, CLUSTER_QUIT);
    cluster_stop(keeper, CLUSTER_QUIT);
    keeper->machine.traits.undiallable = true;
    scene_start(keeper);
    scene_run(10 * MINUTE_MS);
    assert_int_equal(scene_status(keeper).topics_kept_awake, 0);
    struct cluster_node *b = scene_node(hub, BEHIND_NAT);
    scene_join(b, "news");
    assert_within(SECOND_MS, scene_events(b, &topic) == 1);
    assert_true(goes_through(b, keeper, hub));
}

static void a_relayed_link_moves_to_the_lan_in_mid_stream(void **state)
{
    (void)state;
    enum { COUNT = 200 };
    static uint8_t body[2000];
    struct alder_error err;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    scene_run(MINUTE_MS);
    assert_ok(core_service_set(cluster_core(b), "echo", CORE_SERVICE_PROVIDE, cluster_moment(b), &err));
    assert_ok(core_service_set(cluster_core(a), "echo", CORE_SERVICE_WATCH, cluster_moment(a), &err));
    assert_within(SECOND_MS, core_service_provider(cluster_core(a), "echo", 0));
    assert_true(goes_through(a, b, hub));
    uint64_t opened = scene_status(a).counters.links_opened;
    b->machine.traits.undiallable = false;
    struct contact beacon = b->contact;
    core_peer_sighted(cluster_core(a), &beacon, cluster_moment(a));
    for (size_t i = 0; i < COUNT; i++) {
        bytes_put_uint(body, 4, i);
        struct core_letter letter = {"echo", b->contact.id, .body = {body, sizeof body}};
        assert_ok(core_service_send(cluster_core(a), &letter, i, cluster_moment(a), &err));
        scene_run(1);
    }
    assert_within(SECOND_MS, scene_log(a)->sends_taken == COUNT && scene_log(b)->messages == COUNT);
    assert_true(!link_to(a, b)->relayed && scene_status(a).counters.links_moved == 1);
    cluster_stop(hub, CLUSTER_KILL);
    scene_run(MINUTE_MS);
    assert_true(link_to(a, b) && scene_status(a).counters.links_opened == opened);
}

static void false_hearsay_only_delays_and_a_node_that_nobody_names_is_guessed_at(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN), *liar = scene_node(hub, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    scene_run(MINUTE_MS);
    struct ways silent = {.relay_count = WAYS_RELAYS_MAX};
    for (size_t i = 0; i < WAYS_RELAYS_MAX; i++)
        silent.relays[i] = (struct contact){{{(uint8_t)i}}, address_from_ipv4((uint8_t[]){192, 0, 2, 1}, 1)};
    tell_of(liar, a, &b->contact.id, &silent);
    scene_run(100);
    assert_true(seek(a, b));
    assert_within(3 * SECOND_MS, link_to(a, b));

    /* From now on its own word comes first. */
    assert_within(MINUTE_MS, !link_to(a, b) && !link_to(b, a));
    tell_of(liar, a, &b->contact.id, &silent);
    scene_run(100);
    assert_true(seek(a, b));
    assert_within(200, link_to(a, b));
}

static void a_relay_that_breaks_a_link_is_tried_last(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    scene_node(hub, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    scene_join(a, "news");
    scene_join(b, "news");
    for (int round = 0; round < 4; round++) {
        scene_run(MINUTE_MS);
        struct cluster_node *relay = node_of(hub, &link_to(a, b)->relay);
        uint64_t opened = scene_status(a).counters.links_opened;
        links_doom(links_of(a), links_find(links_of(a), &b->contact.id)->connection);
        assert_within(SECOND_MS, scene_status(a).counters.links_opened > opened && link_to(a, b));
        assert_false(goes_through(a, b, relay));
    }
}

static void hearsay_makes_no_link_give_way_and_a_false_address_locks_nobody_out(void **state)
{
    (void)state;
    enum { LINKS = 8 };
    struct cluster_node *liar = scene_node(NULL, NO_RELAY), *honest = scene_node(NULL, NO_RELAY);
    struct cluster_node *a = scene_node(liar, (struct cluster_traits){.core.links_max = LINKS});
    scene_run(SECOND_MS);
    struct address silent = address_from_ipv4((uint8_t[]){192, 0, 2, 1}, 1);
    for (size_t i = 0; i < LINKS; i++) {
        struct contact invented = {.id = {{1, (uint8_t)i}}};
        tell_of(liar, a, &invented.id, &(struct ways){.relays = {{{{2, (uint8_t)i}}, silent}}, .relay_count = 1});
        scene_run(20);
        assert_non_null(budget_reach(links_of(a), &invented));
        scene_run(20);
    }
    assert_int_equal(links_of(a)->connections.count, LINKS * 3 / 4);

    struct contact real = honest->contact;
    assert_non_null(budget_reach(links_of(a), &(struct contact){real.id, silent}));
    scene_run(20);
    assert_non_null(budget_reach(links_of(a), &real));
    assert_within(100, link_to(a, honest));
}

/* Two homes often use the same private addresses. */
static void an_address_at_which_the_node_finds_itself_ends_no_race(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    scene_run(MINUTE_MS);
    struct address own = routers_own_address(a, ROUTERS_LISTEN_PORT);
    assert_non_null(budget_reach(links_of(a), &(struct contact){b->contact.id, own}));
    assert_within(2 * SECOND_MS, goes_through(a, b, hub));
}

static void nodes_that_are_named_as_each_others_relay_are_given_up_on(void **state)
{
    (void)state;
    struct cluster_node *liar = scene_node(NULL, NO_RELAY), *a = scene_node(liar, PLAIN);
    scene_run(SECOND_MS);
    struct address silent = address_from_ipv4((uint8_t[]){192, 0, 2, 1}, 1);
    struct contact sought[] = {{{{1}}, silent}, {{{2}}, silent}};
    for (size_t i = 0; i < 2; i++)
        tell_of(liar, a, &sought[i].id, &(struct ways){.relays = {sought[!i]}, .relay_count = 1});
    scene_run(100);
    for (size_t i = 0; i < 2; i++)
        assert_non_null(budget_reach(links_of(a), &sought[i]));
    assert_within(MINUTE_MS, links_of(a)->race_count == 0);
}

static void a_hub_with_many_callers_still_dials_a_relay(void **state)
{
    (void)state;
    enum { LINKS = 8 };
    struct cluster_node *relay = scene_node(NULL, PLAIN), *hidden = scene_node(relay, BEHIND_NAT);
    struct cluster_node *hub =
        scene_node(NULL, (struct cluster_traits){.core = {.links_max = LINKS, .callers_extra = 64}});
    struct cluster_node *caller = NULL;
    for (size_t i = 0; i < LINKS; i++)
        caller = scene_node(hub, BEHIND_NAT);
    scene_run(SECOND_MS);
    tell_of(caller, hub, &hidden->contact.id, &(struct ways){.relays = {relay->contact}, .relay_count = 1});
    scene_run(100);
    assert_true(seek(hub, hidden));
    assert_within(SECOND_MS, goes_through(hub, hidden, relay));
}

static struct cluster_node *staller;

/* It passes on the opener's hello and not the answer, so that the other end refuses every other circuit. */
static bool stall(struct cluster_node *from, struct cluster_node *to, enum replica_lane lane, struct buffer *message)
{
    (void)lane;
    (void)message;
    const struct map *connections = &links_of(from)->connections;
    for (size_t i = 0; i < connections->count; i++) {
        const struct connection *each = map_object_at(connections, i);
        if (!each->dialled && node_id_equal(&each->id, &to->contact.id) &&
            node_id_equal(&each->relay, &staller->contact.id))
            return false;
    }
    return true;
}

static void a_relay_that_lets_no_link_come_up_is_tried_last(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    staller = scene_node(hub, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    bool a_chooses = memcmp(&a->contact.id, &b->contact.id, NODE_ID_SIZE) < 0;
    struct cluster_node *opener = a_chooses ? b : a, *sought = a_chooses ? a : b;
    scene_run(MINUTE_MS);
    cluster_of(hub)->world.options.tap = stall;
    tell_of(staller, opener, &sought->contact.id, &(struct ways){.relays = {staller->contact}, .relay_count = 1});
    scene_run(100);
    assert_within(20 * SECOND_MS, seek(opener, sought) && goes_through(opener, sought, hub));
}

static void ways_that_break_the_rules_end_the_link(void **state)
{
    (void)state;
    struct cluster_node *node = scene_node(NULL, PLAIN), *peer = scene_node(node, BEHIND_NAT);
    scene_run(SECOND_MS);
    tell_of(peer, node, &peer->contact.id, &(struct ways){0});
    assert_within(100, scene_status(node).counters.messages_malformed == 1);

    struct buffer addresses = {0}, relays = {0};
    for (size_t count = 1; count <= WAYS_ADDRESSES_MAX + 1; count++) {
        dht_write_address(&addresses, &peer->contact.address);
        dht_write_contact(&relays, &peer->contact);
        struct ways ways = {0};
        assert_int_equal(ways_read_addresses(&ways, (struct dag_list){count, buffer_view(&addresses)}, ADDRESS_PUBLIC),
                         count <= 4 ? ALDER_OK : ALDER_MALFORMED);
        assert_int_equal(ways_read_relays(&ways, (struct dag_list){count, buffer_view(&relays)}, ADDRESS_PUBLIC),
                         count <= 3 ? ALDER_OK : ALDER_MALFORMED);
    }
    buffer_free(&addresses);
    buffer_free(&relays);
}

static void members_meet_again_after_their_only_relay_was_away_for_long(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    struct cid topic = scene_join(a, "news");
    scene_join(b, "news");
    assert_within(MINUTE_MS, goes_through(a, b, hub));
    cluster_stop(hub, CLUSTER_VANISH);
    scene_publish(a, &topic, 1);
    scene_run(20 * MINUTE_MS);
    scene_start(hub);
    assert_within(15 * SECOND_MS, scene_events(b, &topic) == 1);
}

static void no_teller_pushes_out_the_word_of_another_or_of_the_node(void **state)
{
    (void)state;
    struct words words = {0};
    struct node_id node = {{1}}, honest = {{2}};
    words_put(&words, &(struct word){.node = node, .teller = node});
    words_put(&words, &(struct word){.node = node, .teller = honest});
    for (uint8_t liar = 3; liar < 10; liar++) {
        for (size_t i = 0; i < 1000; i++) {
            struct word word = {.node = {{0xff}}, .teller = {{liar}}};
            bytes_put_uint(word.node.bytes + 1, 2, i);
            words_put(&words, &word);
        }
        assert_true(word_is_own(words.all.items) && words.all.count <= 512);
        assert_true(liar > 5 || node_id_equal(&words_next(&words, &node, NULL)->teller, &honest));
    }
    free(words.all.items);
}

static void narrow_addresses_mean_nothing_across_a_wider_link(void **state)
{
    (void)state;
    struct ways sent = {0}, taken = {0};
    struct address addresses[] = {address_from_ipv4((uint8_t[]){127, 0, 0, 1}, 1),
                                  address_from_ipv4((uint8_t[]){10, 0, 0, 1}, 1),
                                  address_from_ipv4((uint8_t[]){192, 0, 2, 1}, 1)};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        ways_add_address(&sent, &addresses[i], ADDRESS_LOOPBACK);
        ways_add_relay(&sent, (struct contact){{{(uint8_t)i}}, addresses[i]}, ADDRESS_LOOPBACK);
    }
    struct buffer direct = {0}, relays = {0};
    assert_int_equal(ways_read_addresses(&taken, ways_write_addresses(&direct, &sent), ADDRESS_PUBLIC), ALDER_OK);
    assert_int_equal(ways_read_relays(&taken, ways_write_relays(&relays, &sent), ADDRESS_PUBLIC), ALDER_OK);
    assert_true(taken.address_count == 1 && address_equal(taken.addresses, &addresses[2]) && taken.relay_count == 3);
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        assert_int_equal(taken.relays[i].address.port, i == 2);
    buffer_free(&direct);
    buffer_free(&relays);
}

static void a_node_lists_its_addresses_and_is_dialled_at_them(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, NO_RELAY);
    struct cluster_node *a = scene_node(hub, NO_RELAY), *b = scene_node(hub, NO_RELAY);
    assert_within(SECOND_MS, link_to(a, b));
    struct address first = b->contact.address;
    cluster_move(b, false);
    struct address both[] = {first, b->contact.address};
    for (struct wire_end *end = LIST_FIRST(&b->ends); end; end = LIST_NEXT(end, of_node))
        end->wire->severed = false; /* It has both for a moment. */
    core_set_addresses(cluster_core(b), both, COUNT_OF(both), cluster_moment(b));
    scene_run(100);
    cluster_set_side(hub, 1);
    assert_within(MINUTE_MS, !link_to(a, b));
    assert_true(seek(a, b));
    assert_within(100, link_to(a, b));
    assert_true(link_to(a, b)->dialled && address_equal(&link_to(a, b)->address, &both[1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(two_members_meet_at_once_through_their_hub),
        SCENE_TEST(a_record_names_relays_when_its_holder_is_none),
        SCENE_TEST(only_a_node_that_cannot_be_dialled_keeps_two_relays_and_it_replaces_them),
        SCENE_TEST(members_outlive_their_relay_and_give_up_on_the_dead),
        SCENE_TEST(referrals_link_members_that_cannot_be_dialled),
        SCENE_TEST(a_keeper_behind_nat_serves_a_member_behind_another),
        SCENE_TEST(a_relayed_link_moves_to_the_lan_in_mid_stream),
        SCENE_TEST(false_hearsay_only_delays_and_a_node_that_nobody_names_is_guessed_at),
        SCENE_TEST(a_node_lists_its_addresses_and_is_dialled_at_them),
        SCENE_TEST(a_relay_that_breaks_a_link_is_tried_last),
        SCENE_TEST(hearsay_makes_no_link_give_way_and_a_false_address_locks_nobody_out),
        SCENE_TEST(an_address_at_which_the_node_finds_itself_ends_no_race),
        SCENE_TEST(nodes_that_are_named_as_each_others_relay_are_given_up_on),
        SCENE_TEST(a_hub_with_many_callers_still_dials_a_relay),
        SCENE_TEST(a_relay_that_lets_no_link_come_up_is_tried_last),
        SCENE_TEST(ways_that_break_the_rules_end_the_link),
        SCENE_TEST(members_meet_again_after_their_only_relay_was_away_for_long),
        cmocka_unit_test(no_teller_pushes_out_the_word_of_another_or_of_the_node),
        cmocka_unit_test(narrow_addresses_mean_nothing_across_a_wider_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
