/* A node's ends of circuits, against a relay and peers behind it that do as they like. */
#include "tests/core/guests.h"

#include <sodium.h>

#include "core/links/budget.h"
#include "core/links/sending.h"

enum { KIB = 1 << 10, MIB = 1 << 20 };

/* The far end of a circuit, behind a guest that is its relay. */
struct far_end {
    struct guest_link *relay;
    uint64_t number;
    struct node_id id;
    struct tunnel tunnel;
    size_t messages[NET_LANE_COUNT];
    bool hello_tells_of_dialling;
};

static struct far_end ends[4];
static size_t end_count;

static int tear_down(void **state)
{
    while (end_count > 0)
        tunnel_free(&ends[--end_count].tunnel);
    return guests_close(state);
}

static struct told *told_of(const struct far_end *end)
{
    return guest_told(end->relay, end->number);
}

static struct remote *link_of(const struct far_end *end)
{
    return links_find(&guests_core->links, &end->id);
}

static bool on_up(void *end)
{
    (void)end;
    return true;
}

static bool on_message(void *context, enum net_lane lane, struct slice message)
{
    struct far_end *end = context;
    struct envelope envelope;
    end->messages[lane]++;
    if (wire_unwrap(&envelope, message) == ALDER_OK && envelope.type == WIRE_HELLO)
        for (const char *const *key = (const char *const[]){"listen", "reach", "probe", "relays", NULL}; *key; key++)
            end->hello_tells_of_dialling |= dag_map_get(envelope.reader.rest, *key).len > 0;
    return true;
}

static void hear(struct far_end *end)
{
    struct buffer *bytes = &told_of(end)->bytes;
    struct tunnel_sink sink = {end, on_up, on_message};
    if (bytes->len > 0)
        tunnel_read(&end->tunnel, bytes->data, bytes->len, &sink, NULL);
    buffer_clear(bytes);
}

/* Passes on at most so many bytes of what the far end has to say. */
static void speak(struct far_end *end, size_t most)
{
    static uint8_t piece[CIRCUIT_BYTES_MAX];
    for (size_t len; (len = tunnel_write(&end->tunnel, piece, min_u64(most, sizeof piece))) > 0; most -= len)
        guest_speak(end->relay, (struct circuit_message){CIRCUIT_DATA, end->number, 0, {piece, len}});
}

static void queue(struct far_end *end, enum net_lane lane, struct slice message)
{
    assert_int_equal(tunnel_send(&end->tunnel, lane, &message, 1, NULL), ALDER_OK);
}

static void give_credit(struct far_end *end, uint64_t bytes)
{
    guest_speak(end->relay, (struct circuit_message){CIRCUIT_CREDIT, end->number, bytes, {0}});
}

static struct far_end *new_end(struct guest_link *relay, uint64_t number, const struct tunnel_keys *keys)
{
    struct far_end *end = &ends[end_count++];
    *end = (struct far_end){.relay = relay, .number = number};
    uint8_t secrets[2][NET_KEY_SIZE];
    random_fill(&guests_random, secrets, sizeof secrets);
    struct tunnel_keys own = keys ? *keys : (struct tunnel_keys){.node = noise_keypair_from_secret(secrets[0])};
    crypto_hash_sha256(end->id.bytes, own.node.public_key, NET_KEY_SIZE);
    assert_int_equal(tunnel_start(&end->tunnel, number % 2, &own.node, secrets[1], own.network, NULL), ALDER_OK);
    return end;
}

static void shake_hands(struct far_end *end, enum address_scope scope)
{
    guest_speak(end->relay, (struct circuit_message){CIRCUIT_JOINED, end->number, scope, {0}});
    give_credit(end, CIRCUIT_BASE_CREDIT - CIRCUIT_OPENING_CREDIT);
    for (int i = 0; i < 3; i++) {
        speak(end, SIZE_MAX);
        hear(end);
    }
}

/* Its hello claims all that a relayed link may not. */
static struct far_end *meet(struct far_end *end, enum address_scope scope)
{
    static const uint8_t hello[] = "\x82\x00\xa5\x65probe\xf5\x65reach\x02\x66listen\x46\xc0\x00\x02\x09\x12\xd1"
                                   "\x66relays\xf5\x67version\x02";
    shake_hands(end, scope);
    if (end->tunnel.stage == TUNNEL_UP)
        queue(end, NET_LANE_CONTROL, (struct slice){hello, sizeof hello - 1});
    speak(end, SIZE_MAX);
    hear(end);
    return end;
}

static struct far_end *caller(struct guest_link *relay, uint64_t number)
{
    return meet(new_end(relay, number, NULL), ADDRESS_PUBLIC);
}

static void open_to(struct guest_link *relay, const struct node_id *target)
{
    assert_non_null(budget_dial_through(&guests_core->links, links_find(&guests_core->links, &relay->id), target));
    guests_pass(10);
}

static void send_to(const struct far_end *end, enum replica_lane lane, size_t len)
{
    static const uint8_t filler[MIB];
    links_send(&guests_core->links, link_of(end), lane, &(struct slice){filler, len}, 1);
    guests_pass(10);
}

static void a_relayed_link_proves_nothing_about_dialling_and_has_the_wider_scope(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("10.0.0.1");
    const struct far_end *far = caller(relay, 1), *near = meet(new_end(relay, 3, NULL), ADDRESS_LOOPBACK);
    assert_true(link_of(far)->peer.scope == ADDRESS_PUBLIC && link_of(near)->peer.scope == ADDRESS_PRIVATE);
    assert_true(link_of(far)->peer.contact.address.port == 0 && !link_of(far)->relays);
    assert_true(guests_core->greeter.dialled_from == ADDRESS_PRIVATE && core_status(guests_core).contacts == 0);
    assert_false(far->hello_tells_of_dialling || near->hello_tells_of_dialling);
    assert_int_equal(guest_open(relay, 0, &(struct guest_link){.id = far->id})->reason, CIRCUIT_NO_SUCH_NODE);
    assert_null(budget_dial_through(&guests_core->links, link_of(far), &near->id));

    guest_leave(relay, ALDER_IO);
    assert_int_equal(core_status(guests_core).links, 0);
}

static void a_relay_cannot_pass_another_node_or_network_off_as_the_one_wanted(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("192.0.2.1");
    struct far_end *wanted = new_end(relay, 0, NULL), *impostor = new_end(relay, 2, NULL);
    open_to(relay, &wanted->id);
    open_to(relay, &(struct node_id){{7}});
    assert_non_null(link_of(meet(wanted, ADDRESS_PUBLIC)));
    assert_true(told_of(meet(impostor, ADDRESS_PUBLIC))->closed);
    guests_pass(6000);
    assert_true(told_of(meet(new_end(relay, 1, &relay->keys), ADDRESS_PUBLIC))->closed);
    struct tunnel_keys foreign = {noise_keypair_from_secret((uint8_t[NET_KEY_SIZE]){9}), {1}};
    assert_true(told_of(meet(new_end(relay, 3, &foreign), ADDRESS_PUBLIC))->closed);
    assert_true(relay->open && guests_core->links.connections.count == 2);
}

/* All that uses the link to a relay takes it to be direct. */
static void a_peer_cannot_move_its_link_into_a_circuit(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("192.0.2.1"), *mover = guest_link_choosing("192.0.2.2");
    const struct far_end *behind = caller(mover, 1);
    struct far_end *inner = new_end(relay, 1, &mover->keys);
    shake_hands(inner, ADDRESS_PUBLIC);
    guest_begin_move(mover, inner->tunnel.handshake_hash);
    assert_true(!mover->open && !link_of(inner) && !link_of(behind) && relay->open);
    assert_int_equal(guests_core->counters.links_moved, 0);
}

static void a_bad_peer_costs_its_circuit_and_not_the_link_to_the_relay(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("192.0.2.1");
    struct far_end *good = caller(relay, 1), *malformed = caller(relay, 3), *nesting = caller(relay, 5);
    struct far_end *damaged = caller(relay, 7);
    queue(malformed, NET_LANE_CONTROL, slice_from_text("\xff"));
    speak(malformed, SIZE_MAX);
    queue(nesting, NET_LANE_CIRCUITS, slice_from_text("\x82\x07\x83\x04\x01\x03"));
    speak(nesting, SIZE_MAX);
    guest_speak(relay, (struct circuit_message){CIRCUIT_DATA, 7, 0, {(const uint8_t[22]){0, 20}, 22}});
    assert_true(told_of(malformed)->closed && told_of(nesting)->closed && told_of(damaged)->closed);
    assert_true(link_of(good) && core_status(guests_core).links == 2);

    guest_speak(relay, (struct circuit_message){.kind = CIRCUIT_JOINED, .number = 1});
    assert_true(!relay->open && core_status(guests_core).links == 0);
}

static void handshakes_are_bounded_for_each_relay_in_all_and_in_time(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relays[5];
    for (size_t i = 0; i < COUNT_OF(relays); i++) {
        relays[i] = guest_link("192.0.2.1");
        for (uint64_t number = 1; number < (i == 1 ? 2 * 100 : 2 * 64); number += 2)
            guest_speak(relays[i], (struct circuit_message){.kind = CIRCUIT_JOINED, .number = number});
        assert_int_equal(guest_told(relays[0], 1)->closed, i == 4);
    }
    assert_true(guest_told(relays[1], 2 * 36 - 1)->closed && !guest_told(relays[1], 2 * 36 + 1)->closed);
    assert_int_equal(guests_core->circuits.calling_count, 256);
    assert_non_null(link_of(caller(relays[1], 1001)));
    open_to(relays[0], &(struct node_id){{7}});
    guests_pass(10000);
    assert_true(guests_core->circuits.calling_count == 0 && guest_told(relays[0], 0)->closed);
    assert_int_equal(guests_core->links.connections.count, COUNT_OF(relays) + 1);
}

static void the_circuit_that_hoards_memory_goes(void **state)
{
    (void)state;
    static const uint8_t large[MIB] = {0x81, 0x17};
    guests_open((struct core_options){0});
    guests_core->circuits.held_max = MIB;
    struct guest_link *relay = guest_link("192.0.2.1");
    struct far_end *unfinished = caller(relay, 1), *deaf = caller(relay, 3), *honest = caller(relay, 5);
    queue(unfinished, NET_LANE_BULK, (struct slice){large, sizeof large});
    speak(unfinished, 400 * KIB);
    send_to(deaf, REPLICA_BULK, 400 * KIB);
    guests_pass(1000);
    assert_true(link_of(unfinished) && link_of(deaf));
    queue(honest, NET_LANE_BULK, (struct slice){large, 900 * KIB});
    speak(honest, SIZE_MAX);
    assert_true(!link_of(unfinished) && !link_of(deaf) && link_of(honest));
    assert_int_equal(guests_core->circuits.held, 0);
}

static void an_end_keeps_to_its_credit_and_control_overtakes_bulk(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct far_end *end = caller(guest_link("192.0.2.1"), 1);
    send_to(end, REPLICA_BULK, MIB);
    assert_int_equal(told_of(end)->byte_count, CIRCUIT_BASE_CREDIT);
    assert_false(links_has_room(&guests_core->links, link_of(end), REPLICA_BULK));
    hear(end);
    size_t control_count = end->messages[NET_LANE_CONTROL];
    send_to(end, REPLICA_CONTROL, 50);
    give_credit(end, 128);
    hear(end);
    assert_int_equal(end->messages[NET_LANE_CONTROL], control_count + 1);

    end->relay->room = 0;
    give_credit(end, 2 * MIB);
    assert_true(told_of(end)->byte_count <= CIRCUIT_BASE_CREDIT + 128 && core_is_sending(guests_core));
    guest_give_room(end->relay, INT64_MAX);
    hear(end);
    assert_true(end->messages[NET_LANE_BULK] == 1 && !core_is_sending(guests_core));
    guests_pass(2000);
    assert_int_equal(told_of(end)->byte_count + told_of(end)->unused, 2 * MIB + 128);
}

static void circuits_through_one_relay_take_turns(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("192.0.2.1");
    struct far_end *busy = caller(relay, 1), *quiet = caller(relay, 3);
    relay->room = 0;
    give_credit(busy, 2 * MIB);
    send_to(busy, REPLICA_BULK, MIB);
    send_to(quiet, REPLICA_BULK, 100);
    guest_give_room(relay, 1);
    guest_give_room(relay, 1);
    hear(quiet);
    assert_int_equal(quiet->messages[NET_LANE_BULK], 1);
}

static void a_slow_message_keeps_its_link_alive_and_forged_bytes_do_not(void **state)
{
    (void)state;
    static const uint8_t large[100 * KIB];
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("192.0.2.1");
    struct far_end *slow = caller(relay, 1), *gone = caller(relay, 3);
    links_pin(&guests_core->links, link_of(slow));
    links_pin(&guests_core->links, link_of(gone));
    queue(slow, NET_LANE_BULK, (struct slice){large, sizeof large});
    for (int i = 0; i < 20; i++) {
        speak(slow, 200);
        guest_speak(relay, (struct circuit_message){CIRCUIT_DATA, 3, 0, slice_from_text("\xff")});
        guests_pass(1000);
    }
    assert_true(link_of(slow) && !link_of(gone));
}

static void a_closed_link_has_a_while_to_send_what_it_was_given(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *relay = guest_link("192.0.2.1");
    struct far_end *served = caller(relay, 1), *starved = caller(relay, 3);
    for (struct far_end *end = served; end <= starved; end++) {
        send_to(end, REPLICA_BULK, 20 * KIB);
        links_doom(&guests_core->links, link_of(end)->connection);
    }
    guests_pass(1000);
    give_credit(served, 20 * KIB);
    hear(served);
    assert_true(served->messages[NET_LANE_BULK] == 1 && told_of(served)->closed && !told_of(starved)->closed);
    guests_pass(5000);
    assert_true(told_of(starved)->closed);
}

#define TEST(function) cmocka_unit_test_teardown(function, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_relayed_link_proves_nothing_about_dialling_and_has_the_wider_scope),
        TEST(a_relay_cannot_pass_another_node_or_network_off_as_the_one_wanted),
        TEST(a_peer_cannot_move_its_link_into_a_circuit),
        TEST(a_bad_peer_costs_its_circuit_and_not_the_link_to_the_relay),
        TEST(handshakes_are_bounded_for_each_relay_in_all_and_in_time),
        TEST(the_circuit_that_hoards_memory_goes),
        TEST(an_end_keeps_to_its_credit_and_control_overtakes_bulk),
        TEST(circuits_through_one_relay_take_turns),
        TEST(a_slow_message_keeps_its_link_alive_and_forged_bytes_do_not),
        TEST(a_closed_link_has_a_while_to_send_what_it_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
