/* Going direct, as one node sees it. The test is its driver, its relay and its peers. */
#include "core/direct/punches.h"

#include <stdio.h>

#include "core/core.h"
#include "core/direct/candidates.h"
#include "core/parts.h"
#include "dht/message.h"
#include "net/endpoint.h"
#include "tests/support/memory_store.h"
#include "tests/support/test.h"

enum { OFFER, ANSWER, GO, NOTHING, PEERS_MAX = 100, TEXT_SIZE = 512 };

static struct random randomness;
static struct memory_store *store;
static struct core *core;
static struct connection to_relay, to_peers[PEERS_MAX];
static struct move unending_move; /* It holds back what is sent to the peers, who therefore need no circuits. */

/* What the node has done. */
static struct {
    uint8_t handles[4096];
    size_t opened, closed;
    struct punch_terms terms;
    uint64_t step;
    char told[TEXT_SIZE], dialled[TEXT_SIZE];
} node;

static struct address at(const char *text)
{
    struct endpoint endpoint;
    struct address address;
    assert_true(endpoint_parse(&endpoint, text, NULL) == ALDER_OK && endpoint_to_address(&address, &endpoint));
    return address;
}

static void note(char list[TEXT_SIZE], const struct address *address)
{
    char text[ADDRESS_TEXT_SIZE];
    snprintf(list + strlen(list), TEXT_SIZE - strlen(list), "%s%s", *list ? " " : "", address_to_text(text, address));
}

static void *on_open(void *context, void *via, const struct punch_terms *terms, struct punch_place *place)
{
    (void)context;
    assert_ptr_equal(via, &to_relay);
    node.terms = *terms;
    *place = (struct punch_place){5000, true};
    return &node.handles[node.opened++];
}

static void on_dial(void *context, void *link, const struct address *target)
{
    (void)context;
    (void)link;
    note(node.dialled, target);
}

static void on_close(void *context, void *link)
{
    (void)context;
    (void)link;
    node.closed++;
}

/* Notes the last thing that the node has said. */
static void listen_in(void)
{
    struct buffer *held = &unending_move.lanes[REPLICA_CONTROL].held;
    for (size_t next = 0, len; next < held->len; next += 4 + len) {
        len = (size_t)bytes_get_uint(held->data + next, 4);
        struct envelope envelope;
        struct candidates told;
        assert_int_equal(wire_unwrap(&envelope, (struct slice){held->data + next + 4, len}), ALDER_OK);
        dag_read_array(&envelope.reader);
        node.step = dag_read_uint(&envelope.reader);
        assert_int_equal(candidates_read(&told, &envelope.reader), ALDER_OK);
        node.told[0] = '\0';
        note(node.told, &told.seen);
        for (size_t i = 0; i < told.own_count; i++)
            note(node.told, &told.own[i]);
    }
    buffer_free(held);
}

static void open_node(const char *relay, const char *seen)
{
    static const struct core_port port = {.close = on_close, .punch_open = on_open, .punch_dial = on_dial};
    random_init_number(&randomness, 1);
    memset(&node, 0, sizeof node);
    node.step = NOTHING;
    static const struct keyring keyring;
    store = memory_store_new(NULL, &randomness);
    struct core_options options = {
        .port = &port, .store = memory_store_view(store), .random = &randomness, .keyring = &keyring, .self = {{0, 1}}};
    assert_int_equal(core_open(&core, &options, (struct moment){.steady_ms = 1}, NULL), ALDER_OK);
    core_set_addresses(core, (struct address[]){at("192.168.1.2:0"), at("[2001:db8::2]:0")}, 2, core->driver.now);
    to_relay = (struct connection){.handle = &to_relay, .id = {{0xff}}, .address = at(relay), .seen = at(seen)};
    links_add_remote(&core->links, &to_relay.id)->connection = &to_relay;
}

static void close_node(void)
{
    core_close(core);
    memory_store_free(store);
}

static void pass(uint64_t duration_ms)
{
    uint64_t end_ms = core->driver.now.steady_ms + duration_ms;
    while (core->punches.due_ms <= end_ms) {
        core->driver.now.steady_ms = max_u64(core->driver.now.steady_ms, core->punches.due_ms);
        punches_tick(&core->punches);
    }
    core->driver.now.steady_ms = end_ms;
    listen_in();
}

static struct remote *link_to(uint8_t number, bool leads)
{
    struct connection *connection = &to_peers[number];
    *connection = (struct connection){.relayed = true, .id = {{number}}, .relay = to_relay.id, .binding = {{7}, leads}};
    connection->move = &unending_move;
    struct remote *remote = links_add_remote(&core->links, &connection->id);
    remote->connection = connection;
    punches_on_up(&core->punches, remote);
    pass(0);
    return remote;
}

/* The list begins with where the peer is seen. */
static enum alder_status hear(struct remote *from, uint64_t step, const char *list)
{
    SCOPED(buffer_free) struct buffer body = {0};
    size_t own_count = 0;
    for (const char *space = list; (space = strchr(space + 1, ' '));)
        own_count++;
    dag_write_array(&body, 3);
    dag_write_uint(&body, step);
    for (size_t i = 0; i <= own_count; i++, list += strcspn(list, " ") + 1) {
        char text[ADDRESS_TEXT_SIZE];
        snprintf(text, sizeof text, "%.*s", (int)strcspn(list, " "), list);
        dht_write_address(&body, (struct address[]){at(text)});
        if (i == 0)
            dag_write_array(&body, own_count);
    }
    struct dag_reader reader = dag_reader_of(buffer_view(&body), NULL);
    enum alder_status status = punches_receive(&core->punches, from, &reader);
    listen_in();
    return status;
}

#define HUB "198.18.0.1:4817"
#define HOME "198.18.1.1:6000"
#define PEER "198.18.2.1:7000"
#define TOLD_TO_ALL HOME " [2001:db8::2]:5000"

static void only_fitting_addresses_are_told_and_dialled(void **state)
{
    (void)state;
    static const struct {
        const char *name, *relay, *seen, *theirs, *told, *dialled;
    } cases[] = {
        {"apart", HUB, HOME, PEER " 192.168.1.3:7000 [2001:db8::3]:7000 " PEER, TOLD_TO_ALL,
         "[2001:db8::3]:7000 " PEER},
        {"one router", HUB, HOME, "198.18.1.1:7000 192.168.1.3:7000", TOLD_TO_ALL " 192.168.1.2:5000",
         "192.168.1.3:7000 198.18.1.1:7000"},
        {"never these", HUB, HOME,
         "198.18.1.1:1023 127.0.0.1:7000 [::1]:7000 169.254.1.1:7000 224.0.0.1:7000 10.0.0.1:80",
         TOLD_TO_ALL " 192.168.1.2:5000", ""},
        {"said to be private", HUB, HOME, "10.0.0.3:7000 10.0.0.4:7000", TOLD_TO_ALL, ""},
        {"a public relay that sees both as private", HUB, "10.0.0.3:6000", "10.0.0.3:7000", "[::]:0 [2001:db8::2]:5000",
         ""},
        {"a private relay", "10.0.0.1:4817", "10.0.0.2:6000", "10.0.0.3:7000",
         "10.0.0.2:6000 [2001:db8::2]:5000 192.168.1.2:5000", "10.0.0.3:7000"},
        {"a private relay and a far peer", "10.0.0.1:4817", "10.0.0.2:6000", PEER " 10.0.0.3:7000",
         "10.0.0.2:6000 [2001:db8::2]:5000", PEER},
        {"a relay on this machine", "127.0.0.1:4817", "127.0.0.1:6000", PEER, "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_node(cases[i].relay, cases[i].seen);
        struct remote *peer = link_to(0, false);
        assert_int_equal(hear(peer, OFFER, cases[i].theirs), ALDER_OK);
        assert_int_equal(hear(peer, GO, cases[i].theirs), ALDER_OK);
        if (strcmp(node.told, cases[i].told) != 0 || strcmp(node.dialled, cases[i].dialled) != 0)
            fail_msg("%s: told \"%s\" and dialled \"%s\"", cases[i].name, node.told, node.dialled);
        close_node();
    }
}

static void the_offerer_dials_half_a_round_trip_after_it_says_go(void **state)
{
    (void)state;
    open_node(HUB, HOME);
    struct remote *peer = link_to(0, true);
    assert_true(node.step == OFFER && node.terms.initiator);
    assert_string_equal(node.told, TOLD_TO_ALL);
    assert_memory_not_equal(node.terms.own_token, node.terms.others_token, PUNCH_TOKEN_SIZE);
    pass(100);
    hear(peer, OFFER, PEER); /* It crossed ours. */
    hear(peer, GO, PEER);
    assert_true(node.step == OFFER && node.opened == 1);
    hear(peer, ANSWER, PEER);
    assert_int_equal(node.step, GO);
    pass(49);
    assert_string_equal(node.dialled, "");
    pass(1);
    hear(peer, ANSWER, PEER);
    pass(100);
    assert_string_equal(node.dialled, PEER);

    assert_true(node_id_equal(punches_take_link(&core->punches, &node.handles[0]), &peer->peer.contact.id));
    peer->connection->relayed = false;
    pass(3600000);
    assert_true(node.opened == 1 && node.closed == 0 && core->punches.due_ms == MOMENT_NEVER);
    close_node();
}

static void tries_grow_rare_until_the_network_changes(void **state)
{
    (void)state;
    open_node(HUB, HOME);
    struct remote *peer = link_to(0, true);
    link_to(1, false);
    pass(30000);
    assert_true(node.opened == 3 && node.closed == 3);
    pass(3600000);
    assert_int_equal(node.opened, 9);
    core_set_addresses(core, (struct address[]){at("192.168.7.2:0")}, 1, core->driver.now);
    pass(0);
    assert_int_equal(node.opened, 11);
    punches_on_down(&core->punches, &peer->peer.contact.id);
    pass(3600000);
    assert_true(node.opened == 11 && node.closed == 11);
    close_node();
}

static void peers_cannot_make_a_node_dial_much(void **state)
{
    (void)state;
    open_node(HUB, HOME);
    struct remote *peer = link_to(0, false);
    assert_int_equal(hear(peer, OFFER, PEER " " PEER " " PEER " " PEER " " PEER " " PEER " " PEER " " PEER),
                     ALDER_MALFORMED);
    for (size_t i = 0; i < 20; i++)
        hear(peer, OFFER, PEER);
    assert_int_equal(node.opened, 5);
    for (uint8_t i = 1; i < 40; i++)
        hear(link_to(i, false), OFFER, PEER);
    assert_int_equal(node.opened - node.closed, 32);
    for (uint8_t i = 1; i < (uint8_t)PEERS_MAX; i++) {
        punches_on_down(&core->punches, &(struct node_id){{i - 1}});
        punches_on_down(&core->punches, &(struct node_id){{i}});
        hear(link_to(i, false), OFFER, PEER);
    }
    assert_int_equal(node.opened, 64);
    close_node();
}

static void a_punched_connection_must_be_the_peers_and_shows_no_way_in(void **state)
{
    (void)state;
    open_node(HUB, HOME);
    struct address address = at(PEER);
    struct link_binding binding = {0};
    const struct node_id *first = &link_to(1, true)->peer.contact.id, *second = &link_to(2, true)->peer.contact.id;
    core_link_up(core, &node.handles[0], second, &address, &binding, core->driver.now);
    assert_true(node.closed == 1 && core->links.connections.count == 0);
    core_link_up(core, &node.handles[1], second, &address, &binding, core->driver.now);
    assert_true(core->links.connections.count == 1 && core->greeter.dialled_from != ADDRESS_PUBLIC);

    /* A caller does show one, until the machine is somewhere else. */
    core_link_up(core, &node.handles[2], first, &address, &binding, core->driver.now);
    assert_int_equal(core->greeter.dialled_from, ADDRESS_PUBLIC);
    core_set_addresses(core, NULL, 0, core->driver.now);
    assert_int_not_equal(core->greeter.dialled_from, ADDRESS_PUBLIC);
    close_node();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_fitting_addresses_are_told_and_dialled),
        cmocka_unit_test(the_offerer_dials_half_a_round_trip_after_it_says_go),
        cmocka_unit_test(tries_grow_rare_until_the_network_changes),
        cmocka_unit_test(peers_cannot_make_a_node_dial_much),
        cmocka_unit_test(a_punched_connection_must_be_the_peers_and_shows_no_way_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
