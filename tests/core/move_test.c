/* Moving a link. Two cores are joined by wires that the test empties in any order that TCP could. */
#include <stdlib.h>

#include "core/core.h"
#include "core/links/sending.h"
#include "core/parts.h"
#include "tests/support/memory_store.h"
#include "tests/support/test.h"

enum { WIRES_MAX = 4, UNKNOWN_TYPE = 0x17, NUMBERED_SIZE = 7 };

struct queue {
    ARRAY_OF(struct buffer) messages;
};

struct end {
    struct side *side;
    struct end *other;
    bool open;
    struct queue coming[LINK_LANE_COUNT];
};

struct side {
    struct core *core;
    struct memory_store *store;
    struct node_id id;
    struct keyring keyring;
    struct end ends[WIRES_MAX];
    uint32_t sent[LINK_LANE_COUNT], received[LINK_LANE_COUNT];
};

/* The first side has the lesser id, so it chooses. */
static struct side sides[2];
static size_t wire_count;
static struct moment now;
static struct random randomness;

static const uint8_t public_ip[] = {192, 0, 2, 1}, private_ip[] = {10, 0, 0, 1}, loopback_ip[] = {127, 0, 0, 1};

static void on_close(void *side, void *end)
{
    (void)side;
    ((struct end *)end)->open = false;
}

static bool on_send(void *side, void *end, enum replica_lane lane, const struct slice *parts, size_t count)
{
    (void)side;
    struct buffer message = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&message, parts[i].data, parts[i].len);
    return ARRAY_APPEND(&((struct end *)end)->other->coming[lane].messages, message, NULL) == ALDER_OK;
}

static bool has_room(void *side, void *end, enum replica_lane lane)
{
    (void)side;
    (void)end;
    (void)lane;
    return true;
}

static void open_sides(uint64_t seed)
{
    static const struct core_port port = {.close = on_close, .send = on_send, .has_room = has_room};
    struct alder_error err;
    random_init_number(&randomness, seed);
    now = (struct moment){.steady_ms = 1};
    wire_count = 0;
    for (size_t i = 0; i < 2; i++) {
        struct side *side = &sides[i];
        *side = (struct side){.store = memory_store_new(NULL, &randomness), .id = {{(uint8_t)(i + 1)}}};
        struct core_options options = {.port = &port,
                                       .context = side,
                                       .store = memory_store_view(side->store),
                                       .random = &randomness,
                                       .keyring = &side->keyring,
                                       .self = side->id};
        assert_ok(core_open(&side->core, &options, now, &err));
    }
}

static void queue_free(struct queue *queue)
{
    for (size_t i = 0; i < queue->messages.count; i++)
        buffer_free(&queue->messages.items[i]);
    free(queue->messages.items);
}

static void close_sides(void)
{
    for (struct side *side = sides; side < sides + 2; side++) {
        core_close(side->core);
        memory_store_free(side->store);
        for (size_t wire = 0; wire < wire_count; wire++)
            for (size_t lane = 0; lane < LINK_LANE_COUNT; lane++)
                queue_free(&side->ends[wire].coming[lane]);
    }
}

static void connect_at(const uint8_t ip[4])
{
    size_t wire = wire_count++;
    for (size_t i = 0; i < 2; i++)
        sides[i].ends[wire] = (struct end){.side = &sides[i], .other = &sides[!i].ends[wire], .open = true};
    struct address address = address_from_ipv4(ip, 4817);
    for (size_t i = 0; i < 2; i++)
        core_link_up(sides[i].core, &sides[i].ends[wire], &sides[!i].id, &address,
                     &(struct link_binding){{(uint8_t)(wire + 1)}, i == 0}, now);
}

static struct remote *remote_of(const struct side *side)
{
    return links_find(&side->core->links, &sides[side == sides].id);
}

static void send_numbered(struct side *side, uint8_t lane)
{
    uint8_t message[NUMBERED_SIZE] = {0x81, UNKNOWN_TYPE, lane};
    bytes_put_uint(message + 3, 4, side->sent[lane]++);
    links_send(&side->core->links, remote_of(side), lane, &(struct slice){message, sizeof message}, 1);
}

static void report_down(struct end *end)
{
    end->open = false;
    core_link_down(end->side->core, end, &(struct alder_error){.status = ALDER_END}, now);
}

/* Delivers one message of the lane, or else the other end's close. Nothing overtakes control. */
static bool pump(struct end *end, size_t lane)
{
    if (end->coming[REPLICA_CONTROL].messages.count > 0)
        lane = REPLICA_CONTROL;
    if (!end->open || (end->coming[lane].messages.count == 0 && end->other->open))
        return false;
    struct side *side = end->side;
    if (end->coming[lane].messages.count == 0) {
        report_down(end);
    } else {
        struct buffer message = end->coming[lane].messages.items[0];
        ARRAY_REMOVE(&end->coming[lane].messages, 0, 1);
        uint64_t taken = side->core->counters.messages_unknown;
        core_receive(side->core, end, buffer_view(&message), now);
        if (side->core->counters.messages_unknown > taken) {
            uint32_t number = (uint32_t)bytes_get_uint(message.data + 3, 4), *next = &side->received[message.data[2]];
            /* What was on its way when a link ended is lost, and the nodes were told of that end. */
            assert_true(number == *next || (number > *next && side->core->counters.links_opened > 1));
            *next = number + 1;
        }
        buffer_free(&message);
    }
    core_tick(side->core, now);
    return true;
}

static void pump_one(void)
{
    pump(&sides[random_below(&randomness, 2)].ends[random_below(&randomness, wire_count)],
         random_below(&randomness, LINK_LANE_COUNT));
}

/* Only the first lanes are emptied. */
static void settle_lanes(size_t lanes)
{
    for (bool busy = true; busy;) {
        busy = false;
        for (size_t i = 0; i < 2 * wire_count * lanes; i++)
            busy |= pump(&sides[i % 2].ends[i / 2 % wire_count], i / 2 / wire_count);
    }
}

static void settle(void)
{
    settle_lanes(LINK_LANE_COUNT);
}

static void open_link(uint64_t seed)
{
    open_sides(seed);
    connect_at(public_ip);
    settle();
}

static void chatter(size_t steps)
{
    while (steps-- > 0) {
        struct side *side = &sides[random_below(&randomness, 2)];
        if (remote_of(side) && random_below(&randomness, 8) == 0)
            send_numbered(side, (uint8_t)random_below(&randomness, LINK_LANE_COUNT));
        pump_one();
    }
}

static void assert_only_link_is(size_t wire)
{
    for (size_t i = 0; i < 2; i++) {
        const struct core *core = sides[i].core;
        assert_true(core->links.connections.count == 1 && core->counters.links_opened == 1);
        assert_ptr_equal(remote_of(&sides[i])->connection->handle, &sides[i].ends[wire]);
        assert_null(remote_of(&sides[i])->connection->move);
        assert_memory_equal(sides[i].sent, sides[!i].received, sizeof sides[i].sent);
    }
}

static void nothing_is_lost_repeated_or_reordered_on_the_way_to_the_best_connection(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        open_link(seed);
        chatter(40);
        const uint8_t *ips[] = {private_ip, loopback_ip, public_ip};
        for (size_t i = 0; i < COUNT_OF(ips); i++) {
            connect_at(ips[(seed + i) % COUNT_OF(ips)]);
            chatter(random_below(&randomness, 60));
        }
        chatter(200);
        settle();
        assert_only_link_is(1 + (4 - seed % COUNT_OF(ips)) % COUNT_OF(ips));
        for (size_t i = 0; i < 2; i++) {
            assert_int_equal(remote_of(&sides[i])->connection->binding.hash[0], 1);
            assert_int_equal(remote_of(&sides[i])->peer.scope, ADDRESS_LOOPBACK);
        }
        close_sides();
    }
}

static void a_connection_that_fails_during_a_move_ends_the_link_or_loses_nothing(void **state)
{
    (void)state;
    size_t survived = 0, ended = 0;
    for (uint64_t seed = 0; seed < 400; seed++) {
        open_link(seed);
        connect_at(private_ip);
        chatter(random_below(&randomness, 80));
        struct side *side = &sides[seed % 2];
        report_down(&side->ends[seed / 2 % 2]);
        core_tick(side->core, now);
        chatter(40);
        settle();
        assert_int_equal(!remote_of(&sides[0]), !remote_of(&sides[1]));
        for (size_t i = 0; i < 2; i++) {
            const struct core *core = sides[i].core;
            assert_int_equal(core->links.connections.count, remote_of(&sides[i]) != NULL);
            assert_int_equal(core->counters.messages_malformed, 0);
            if (remote_of(&sides[i]) &&
                sides[0].core->counters.links_opened + sides[1].core->counters.links_opened == 2)
                assert_memory_equal(sides[i].sent, sides[!i].received, sizeof sides[i].sent);
        }
        ++*(remote_of(sides) ? &survived : &ended);
        close_sides();
    }
    assert_true(survived > 0 && ended > 0);
}

static void control_goes_on_while_bulk_drains_and_what_is_held_is_bounded(void **state)
{
    (void)state;
    static const uint8_t large[1 << 20];
    open_link(1);
    send_numbered(sides, REPLICA_BULK);
    connect_at(private_ip);
    for (int seconds = 0; seconds < 60; seconds++) {
        now.steady_ms += 1000;
        for (size_t i = 0; i < 2; i++) {
            send_numbered(&sides[i], REPLICA_CONTROL);
            core_tick(sides[i].core, now);
        }
        settle_lanes(1);
    }
    assert_true(sides[1].received[REPLICA_CONTROL] == 60 && sides[1].received[REPLICA_BULK] == 0);

    struct links *links = &sides[0].core->links;
    assert_true(links_has_room(links, remote_of(sides), REPLICA_BULK));
    for (int i = 0; i < 16; i++) {
        assert_false(remote_of(sides)->connection->doomed);
        links_send(links, remote_of(sides), REPLICA_BULK, &(struct slice){large, sizeof large}, 1);
        assert_false(links_has_room(links, remote_of(sides), REPLICA_BULK));
    }
    assert_true(remote_of(sides)->connection->doomed);
    close_sides();
}

static void markers_out_of_turn_end_the_link(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        size_t to;
        bool moving;
        uint8_t hash, lane;
        bool malformed;
    } cases[] = {
        {"to the end that chooses", 0, false, 2, 0, true}, {"bulk first", 1, false, 2, 1, true},
        {"no such connection", 1, false, 9, 0, false},     {"no such lane", 1, true, 2, LINK_LANE_COUNT, true},
        {"another connection", 1, true, 9, 1, true},       {"twice", 1, true, 2, 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_link(1);
        connect_at(private_ip);
        struct side *side = &sides[cases[i].to];
        if (cases[i].moving)
            assert_true(pump(&sides[0].ends[1], 0) && pump(&sides[1].ends[0], 0));
        uint8_t marker[] = {0x83, WIRE_MOVE, 0x58, WIRE_ID_SIZE, cases[i].hash, [4 + WIRE_ID_SIZE] = cases[i].lane};
        core_receive(side->core, side->ends, (struct slice){marker, sizeof marker}, now);
        core_tick(side->core, now);
        if (remote_of(side) || side->core->counters.messages_malformed != cases[i].malformed)
            fail_msg("%s", cases[i].name);
        close_sides();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_lost_repeated_or_reordered_on_the_way_to_the_best_connection),
        cmocka_unit_test(a_connection_that_fails_during_a_move_ends_the_link_or_loses_nothing),
        cmocka_unit_test(control_goes_on_while_bulk_drains_and_what_is_held_is_bounded),
        cmocka_unit_test(markers_out_of_turn_end_the_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
