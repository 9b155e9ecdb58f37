/* A relay, and what its clients can and cannot make it do. */
#include "tests/core/guests.h"

#include <stdio.h>

enum { KIB = 1 << 10, MIB = 1 << 20, ALL = 1 << 30 };

static const struct core_options unlimited = {.relay_rate = CORE_RELAY_UNLIMITED, .links_max = 2048};

static struct guest_link *numbered_guest(size_t number)
{
    char ip[32];
    snprintf(ip, sizeof ip, "198.18.%zu.%zu", number / 250, 1 + number % 250);
    return guest_link(ip);
}

static struct guest_link *sink(void)
{
    struct guest_link *guest = guest_link("203.0.113.1");
    guest->discards = true;
    return guest;
}

static void assert_closed(const struct told *told, enum circuit_reason reason)
{
    assert_true(told->closed);
    assert_int_equal(told->reason, reason);
}

static void a_relay_joins_only_nodes_that_are_linked_to_it(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *a = guest_link("192.0.2.1"), *b = guest_link("10.0.0.2");
    assert_true(a->was_told_relays);
    assert_closed(guest_open(a, 0, &(struct guest_link){.id = {{7}}}), CIRCUIT_NO_SUCH_NODE);
    assert_closed(guest_open(a, 2, a), CIRCUIT_NO_SUCH_NODE);
    assert_closed(guest_open(a, 4, &(struct guest_link){.id = guests_core->driver.options.self}), CIRCUIT_NO_SUCH_NODE);
    assert_int_equal(guest_open(a, 6, b)->scope, ADDRESS_PRIVATE);
    assert_int_equal(guest_told(b, 1)->scope, ADDRESS_PUBLIC);
    guest_speak(a, (struct circuit_message){CIRCUIT_SEND, 6, 0, slice_from_text("there")});
    guest_speak(b, (struct circuit_message){CIRCUIT_SEND, 1, 0, slice_from_text("back")});
    assert_true(slice_equal(buffer_view(&guest_told(b, 1)->bytes), slice_from_text("there")));
    assert_true(slice_equal(buffer_view(&guest_told(a, 6)->bytes), slice_from_text("back")));
    struct core_status status = core_status(guests_core);
    assert_true(status.relay_circuits == 1 && status.counters.relayed_bytes == 9 &&
                status.counters.relay_refusals == 3);

    guest_leave(b, ALDER_IO);
    assert_closed(guest_told(a, 6), CIRCUIT_LOST);
    assert_int_equal(core_status(guests_core).relay_circuits, 0);
}

static void a_node_that_is_passing_or_told_not_to_does_not_relay(void **state)
{
    const struct core_options options[] = {{.relay_off = true}, {.transient = true}};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (i > 0)
            guests_close(state);
        guests_open(options[i]);
        struct guest_link *a = numbered_guest(0), *b = numbered_guest(1);
        assert_false(a->was_told_relays);
        assert_closed(guest_open(a, 0, b), CIRCUIT_NO_RELAY);
    }
}

static void an_end_that_breaks_the_rules_loses_its_link(void **state)
{
    (void)state;
    static const uint8_t bytes[CIRCUIT_BYTES_MAX + 1];
    static const struct {
        const char *name;
        struct circuit_message message;
        bool holds;
    } cases[] = {
        {"all of its credit", {CIRCUIT_SEND, 0, 0, {bytes, CIRCUIT_BASE_CREDIT}}, true},
        {"more than its credit", {CIRCUIT_SEND, 0, 0, {bytes, CIRCUIT_BASE_CREDIT + 1}}, false},
        {"no bytes", {CIRCUIT_SEND, 0, 0, {0}}, false},
        {"an unknown number", {CIRCUIT_SEND, 8, 0, {bytes, CIRCUIT_BYTES_MAX}}, true},
        {"too long a piece", {CIRCUIT_SEND, 8, 0, {bytes, CIRCUIT_BYTES_MAX + 1}}, false},
        {"giving all back", {CIRCUIT_UNUSED, 0, CIRCUIT_BASE_CREDIT, {0}}, true},
        {"giving more back", {CIRCUIT_UNUSED, 0, CIRCUIT_BASE_CREDIT + 1, {0}}, false},
        {"a number in use", {CIRCUIT_OPEN, 0, 0, {bytes, NODE_ID_SIZE}}, false},
        {"an odd number", {CIRCUIT_OPEN, 3, 0, {bytes, NODE_ID_SIZE}}, false},
        {"a short id", {CIRCUIT_OPEN, 2, 0, {bytes, NODE_ID_SIZE - 1}}, false},
    };
    guests_open(unlimited);
    struct guest_link *target = sink();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct guest_link *guest = numbered_guest(i);
        assert_int_equal(guest_open(guest, 0, target)->credit, CIRCUIT_BASE_CREDIT);
        guest_speak_raw(guest, (struct slice){(const uint8_t[]){0x82, WIRE_CIRCUIT, 0x81, CIRCUIT_KIND_COUNT}, 4});
        guest_speak(guest, cases[i].message);
        if (guest->open != cases[i].holds || guest_told(target, 2 * i + 1)->closed == cases[i].holds || !target->open)
            fail_msg("%s", cases[i].name);
    }
}

static void what_an_end_said_arrives_before_its_close(void **state)
{
    (void)state;
    guests_open(unlimited);
    struct guest_link *a = numbered_guest(0), *b = numbered_guest(1);
    guest_open(a, 0, b);
    b->room = 0;
    SCOPED(buffer_free) struct buffer said = {0};
    for (size_t len = 1; len < 3000; len = 2 * len + 1) {
        random_fill(&guests_random, buffer_extend(&said, len), len);
        guest_speak(a, (struct circuit_message){CIRCUIT_SEND, 0, ALL, {said.data + said.len - len, len}});
    }
    guest_leave(a, ALDER_END);
    guest_send(b, 1, 100, 0);
    assert_false(guest_told(b, 1)->closed);
    guest_give_room(b, ALL);
    assert_true(slice_equal(buffer_view(&guest_told(b, 1)->bytes), buffer_view(&said)));
    assert_closed(guest_told(b, 1), CIRCUIT_ENDED);
}

static void a_circuit_keeps_its_links_open_unless_it_carries_nothing(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct guest_link *a = numbered_guest(0), *b = numbered_guest(1);
    struct told *dead = guest_open(a, 0, b), *live = guest_open(a, 2, b);
    for (int i = 0; i < 8; i++) {
        assert_true(i >= 6 || !dead->closed);
        guest_send(a, 2, 30, 0);
        guests_pass(10000);
    }
    assert_true(dead->closed && !live->closed);
    guests_core->driver.now.steady_ms += 20000;
    assert_false(links_is_idle(&guests_core->links, links_find(&guests_core->links, &b->id)->connection));
}

/* Opens circuits to the targets in turn until one is refused, and gives how many were not. */
static size_t open_all(struct guest_link *opener, struct guest_link **targets, size_t count)
{
    size_t first = opener->circuits.count, opened = 0;
    while (!guest_open(opener, 2 * (first + opened), targets[opened % count])->closed)
        opened++;
    return opened;
}

static void circuits_are_bounded_for_a_pair_a_node_an_address_and_in_all(void **state)
{
    (void)state;
    guests_open(unlimited);
    struct guest_link *targets[100];
    for (size_t i = 0; i < COUNT_OF(targets); i++)
        targets[i] = sink();
    struct guest_link *first = guest_link("2001:db8::1");
    assert_int_equal(open_all(first, targets, 1), 4);
    assert_int_equal(open_all(first, targets + 1, 99), 256 - 4);
    guests_pass(1000);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(open_all(guest_link("2001:db8::2:1"), targets, 100), 256);
    guests_pass(20000);
    assert_int_equal(open_all(guest_link("2001:db8::3:1"), targets, 100), 0);
    for (size_t i = 0; i < 12; i++)
        assert_int_equal(open_all(guest_link(i == 0 ? "2001:db8:0:1::1" : "10.0.0.1"), targets, 100), 256);
    assert_int_equal(core_status(guests_core).relay_circuits, 4096);

    assert_true(guest_open(numbered_guest(0), 0, targets[0])->joined);
    assert_closed(guest_told(first, 0), CIRCUIT_NO_ROOM);
    assert_int_equal(core_status(guests_core).relay_circuits, 4096);
}

static void an_address_cannot_open_circuits_without_pause(void **state)
{
    (void)state;
    guests_open(unlimited);
    struct guest_link *target = sink(), *opener = numbered_guest(0);
    size_t opened = 0;
    for (; !guest_open(opener, 2 * opened, target)->closed; opened++) {
        assert_true(opened < 1100);
        guest_speak(opener, (struct circuit_message){.kind = CIRCUIT_CLOSE, .number = 2 * opened});
    }
    assert_true(opened >= 1024);
    guest_leave(opener, ALDER_END);
    opener = numbered_guest(0);
    assert_closed(guest_open(opener, 0, target), CIRCUIT_NO_ROOM);
    guests_pass(100);
    assert_true(guest_open(opener, 2, target)->joined);
}

struct flooder {
    struct guest_link *guest;
    size_t sent;
    uint64_t last_ms, longest_pause_ms;
};

static struct flooder flooder_at(size_t address, const struct guest_link *target)
{
    struct flooder flooder = {.guest = numbered_guest(address), .last_ms = guests_now.steady_ms};
    guest_open(flooder.guest, 0, target);
    return flooder;
}

static void flood(struct flooder *flooders, size_t count, uint64_t duration_ms)
{
    for (uint64_t end_ms = guests_now.steady_ms + duration_ms; guests_now.steady_ms < end_ms; guests_pass(10)) {
        for (struct flooder *each = flooders; each < flooders + count; each++) {
            size_t sent = guest_send(each->guest, 0, MIB, ALL);
            each->sent += sent;
            each->longest_pause_ms = max_u64(each->longest_pause_ms, guests_now.steady_ms - each->last_ms);
            each->last_ms = sent > 0 ? guests_now.steady_ms : each->last_ms;
        }
    }
}

static size_t sent_by(const struct flooder *flooders, size_t count)
{
    size_t sent = 0;
    for (size_t i = 0; i < count; i++)
        sent += flooders[i].sent;
    return sent;
}

static void one_client_gets_half_of_the_rate(void **state)
{
    (void)state;
    guests_open((struct core_options){0});
    struct flooder lone = flooder_at(0, sink());
    flood(&lone, 1, 10000);
    assert_in_range(lone.sent, 5 * MIB - 100 * KIB, 5 * MIB + 300 * KIB);
}

static void addresses_share_the_rate_equally_however_many_nodes_they_have(void **state)
{
    (void)state;
    guests_open((struct core_options){.relay_rate = 100 * KIB});
    struct guest_link *target = sink();
    struct flooder flooders[13];
    for (size_t i = 0; i < COUNT_OF(flooders); i++)
        flooders[i] = flooder_at(min_u64(i, 3), target);
    flood(flooders, COUNT_OF(flooders), 20000);
    assert_in_range(sent_by(flooders, COUNT_OF(flooders)), 1950 * KIB, 2050 * KIB);
    for (size_t i = 0; i < 4; i++)
        assert_in_range(sent_by(flooders + i, i < 3 ? 1 : 10), 450 * KIB, 550 * KIB);
}

static void beside_floods_a_chat_never_waits_and_no_circuit_falls_silent(void **state)
{
    (void)state;
    guests_open((struct core_options){.relay_rate = 64 * KIB});
    struct guest_link *target = sink();
    struct flooder chat = flooder_at(0, target), flooders[200];
    for (size_t i = 0; i < COUNT_OF(flooders); i++)
        flooders[i] = flooder_at(i % 2 ? i : 0, target);
    flood(flooders, COUNT_OF(flooders), 2000);
    for (int i = 0; i < 10; i++) {
        flood(flooders, COUNT_OF(flooders), 2000);
        assert_int_equal(guest_send(chat.guest, 0, 400, 0), 400);
    }
    for (size_t i = 0; i < COUNT_OF(flooders); i++)
        assert_true(flooders[i].longest_pause_ms < 1000);
}

static void a_quiet_circuit_does_not_wait_behind_a_busy_one_to_a_slow_node(void **state)
{
    (void)state;
    guests_open(unlimited);
    struct guest_link *slow = sink();
    struct flooder busy = flooder_at(0, slow), quiet = flooder_at(1, slow);
    slow->room = 0;
    flood(&busy, 1, 1000);
    assert_in_range(busy.sent, 96 * KIB, 128 * KIB);
    guest_send(quiet.guest, 0, 400, 0);
    guest_give_room(slow, 1);
    guest_give_room(slow, 1);
    assert_true(guest_told(slow, 3)->byte_count == 400 && guest_told(slow, 1)->byte_count <= CIRCUIT_BYTES_MAX);
}

static void memory_is_bounded_for_an_address_and_in_all_and_others_go_on(void **state)
{
    (void)state;
    enum { EACH = 100, ADDRESSES = 6 };
    guests_open(unlimited);
    struct guest_link *deaf = sink(), *other = sink();
    deaf->room = 0;
    static struct flooder flooders[EACH * ADDRESSES];
    for (size_t i = 0; i < COUNT_OF(flooders); i++)
        flooders[i] = flooder_at(i / EACH, deaf);
    flood(flooders, COUNT_OF(flooders), 100);
    assert_in_range(sent_by(flooders, EACH), 7 * MIB, 8 * MIB + EACH * CIRCUIT_BASE_CREDIT);
    assert_in_range(sent_by(flooders, COUNT_OF(flooders)), 31 * MIB,
                    32 * MIB + COUNT_OF(flooders) * CIRCUIT_BASE_CREDIT);
    struct flooder newcomer = flooder_at(ADDRESSES, other);
    assert_int_equal(guest_send(newcomer.guest, 0, MIB, ALL), MIB);

    guest_leave(deaf, ALDER_IO);
    guest_send(newcomer.guest, 0, MIB, ALL);
    assert_true(guest_told(newcomer.guest, 0)->credit > MIB);
    guest_leave(other, ALDER_IO);
    assert_int_equal(guests_core->relay.shares.extra_bytes, 0);
    for (size_t i = 0; i < COUNT_OF(flooders); i++)
        guest_leave(flooders[i].guest, ALDER_END);
    guests_pass(20000);
    assert_int_equal(guests_core->relay.shares.clients.count, 1);
}

static void a_full_hub_lets_go_of_a_link_without_circuits(void **state)
{
    (void)state;
    guests_open((struct core_options){.links_max = 2, .callers_extra = 1});
    struct guest_link *a = numbered_guest(0), *b = numbered_guest(1);
    guest_open(a, 0, b);
    guests_pass(100);
    struct guest_link *idle = numbered_guest(2), *newcomer = numbered_guest(3);
    assert_true(a->open && b->open && !idle->open && newcomer->open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        GUESTS_TEST(a_relay_joins_only_nodes_that_are_linked_to_it),
        GUESTS_TEST(a_node_that_is_passing_or_told_not_to_does_not_relay),
        GUESTS_TEST(an_end_that_breaks_the_rules_loses_its_link),
        GUESTS_TEST(what_an_end_said_arrives_before_its_close),
        GUESTS_TEST(a_circuit_keeps_its_links_open_unless_it_carries_nothing),
        GUESTS_TEST(circuits_are_bounded_for_a_pair_a_node_an_address_and_in_all),
        GUESTS_TEST(an_address_cannot_open_circuits_without_pause),
        GUESTS_TEST(one_client_gets_half_of_the_rate),
        GUESTS_TEST(addresses_share_the_rate_equally_however_many_nodes_they_have),
        GUESTS_TEST(beside_floods_a_chat_never_waits_and_no_circuit_falls_silent),
        GUESTS_TEST(a_quiet_circuit_does_not_wait_behind_a_busy_one_to_a_slow_node),
        GUESTS_TEST(memory_is_bounded_for_an_address_and_in_all_and_others_go_on),
        GUESTS_TEST(a_full_hub_lets_go_of_a_link_without_circuits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
