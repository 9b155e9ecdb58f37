#include "tunnel/tunnel.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "tests/support/test.h"

struct end {
    struct tunnel tunnel;
    bool up;
    size_t counts[NET_LANE_COUNT];
    struct buffer heard[NET_LANE_COUNT]; /* Each message's length, then its bytes. */
};

static struct end dialler, listener;
static struct alder_error err;
static uint8_t wire[TUNNEL_FRAME_MAX];

static void record(struct buffer *out, struct slice message)
{
    buffer_append(out, &message.len, sizeof message.len);
    buffer_append(out, message.data, message.len);
}

static bool on_up(void *context)
{
    return ((struct end *)context)->up = true;
}

static bool on_message(void *context, enum net_lane lane, struct slice message)
{
    struct end *end = context;
    end->counts[lane]++;
    record(&end->heard[lane], message);
    return true;
}

static enum alder_status hear(struct end *end, uint8_t *bytes, size_t len)
{
    return tunnel_read(&end->tunnel, bytes, len, &(struct tunnel_sink){end, on_up, on_message}, &err);
}

static enum alder_status carry_once(struct end *from, struct end *to)
{
    return hear(to, wire, tunnel_write(&from->tunnel, wire, sizeof wire));
}

static void start(struct end *end, uint8_t network_key)
{
    struct noise_keypair key = noise_keypair_from_secret((uint8_t[NET_KEY_SIZE]){0, 1, end == &dialler});
    *end = (struct end){0};
    assert_ok(tunnel_start(&end->tunnel, end == &dialler, &key, (uint8_t[NET_KEY_SIZE]){0, 2, end == &dialler},
                           (uint8_t[NET_KEY_SIZE]){network_key}, &err));
}

static int link_up(void **state)
{
    (void)state;
    start(&dialler, 0);
    start(&listener, 0);
    for (int flight = 0; flight < 2; flight++) {
        assert_false(dialler.up || listener.up);
        assert_ok(carry_once(&dialler, &listener));
        assert_ok(carry_once(&listener, &dialler));
    }
    return !(dialler.up && listener.up);
}

static int free_both(void **state)
{
    (void)state;
    for (struct end *end = &dialler; end; end = end == &dialler ? &listener : NULL) {
        tunnel_free(&end->tunnel);
        for (size_t lane = 0; lane < NET_LANE_COUNT; lane++)
            buffer_free(&end->heard[lane]);
    }
    return 0;
}

static enum alder_status send_zeros(enum net_lane lane, size_t len)
{
    uint8_t *zeros = calloc(1, len + 1);
    enum alder_status status = tunnel_send(&dialler.tunnel, lane, &(struct slice){zeros, len}, 1, &err);
    free(zeros);
    return status;
}

static void messages_arrive_whole_however_the_bytes_are_cut(void **state)
{
    (void)state;
    static uint8_t content[200000];
    struct random random;
    struct buffer sent[NET_LANE_COUNT] = {{0}};
    random_init_number(&random, 1);
    random_fill(&random, content, sizeof content);
    for (int round = 0; round < 400 || tunnel_queued(&dialler.tunnel, NET_LANE_BULK) > 0; round++) {
        for (uint64_t count = round < 400 ? random_below(&random, 4) : 0; count > 0; count--) {
            enum net_lane lane = (enum net_lane)random_below(&random, NET_LANE_COUNT);
            struct slice message = {content + round, random_below(&random, random_below(&random, 3) ? 9 : 150000)};
            struct slice parts[] = {{message.data, message.len / 2},
                                    {message.data + message.len / 2, message.len - message.len / 2}};
            assert_ok(tunnel_send(&dialler.tunnel, lane, parts, COUNT_OF(parts), &err));
            record(&sent[lane], message);
        }
        size_t len = tunnel_write(&dialler.tunnel, wire, sizeof wire);
        for (size_t at = 0, piece; at < len; at += piece) {
            piece = 1 + random_below(&random, random_below(&random, 2) ? 1 : len - at);
            assert_ok(hear(&listener, wire + at, piece));
        }
    }
    while (tunnel_unsent_bytes(&dialler.tunnel) > 0)
        assert_ok(carry_once(&dialler, &listener));
    for (size_t lane = 0; lane < NET_LANE_COUNT; lane++) {
        assert_true(slice_equal(buffer_view(&sent[lane]), buffer_view(&listener.heard[lane])));
        assert_null(dialler.tunnel.lanes[lane].queue.data);
        assert_null(listener.tunnel.lanes[lane].partial.data);
        buffer_free(&sent[lane]);
    }
    assert_null(listener.tunnel.frame.data);
}

static void control_overtakes_a_bulk_message_under_way(void **state)
{
    (void)state;
    assert_ok(send_zeros(NET_LANE_BULK, 1 << 20));
    assert_ok(carry_once(&dialler, &listener));
    assert_ok(send_zeros(NET_LANE_CONTROL, 10));
    assert_ok(carry_once(&dialler, &listener));
    assert_int_equal(listener.counts[NET_LANE_CONTROL], 1);
    assert_int_equal(listener.counts[NET_LANE_BULK], 0);
    assert_in_range(listener.tunnel.lanes[NET_LANE_BULK].partial.capacity, 1, 2 * TUNNEL_FRAME_MAX);
}

static void bulk_and_circuits_take_turns(void **state)
{
    (void)state;
    assert_ok(send_zeros(NET_LANE_BULK, 1 << 20));
    assert_ok(send_zeros(NET_LANE_CIRCUITS, 1 << 20));
    for (int frames = 0; frames < 4; frames++)
        assert_ok(carry_once(&dialler, &listener));
    assert_true(listener.tunnel.lanes[NET_LANE_BULK].partial.len > 0);
    assert_int_equal(listener.tunnel.lanes[NET_LANE_BULK].partial.len,
                     listener.tunnel.lanes[NET_LANE_CIRCUITS].partial.len);
}

static void a_message_and_a_queue_go_up_to_their_limits(void **state)
{
    (void)state;
    assert_fails(send_zeros(NET_LANE_BULK, NET_MESSAGE_MAX + 1), ALDER_LIMIT, "over the limit");
    assert_ok(send_zeros(NET_LANE_BULK, NET_MESSAGE_MAX));
    size_t room = NET_QUEUE_MAX - tunnel_queued(&dialler.tunnel, NET_LANE_BULK) - 4;
    assert_fails(send_zeros(NET_LANE_BULK, room + 1), ALDER_BUSY, "not reading");
    assert_ok(send_zeros(NET_LANE_BULK, room));
    assert_ok(send_zeros(NET_LANE_CONTROL, 0));
    while (tunnel_queued(&dialler.tunnel, NET_LANE_BULK) > 0)
        assert_ok(carry_once(&dialler, &listener));
    assert_int_equal(listener.counts[NET_LANE_BULK], 2);
    assert_int_equal(listener.counts[NET_LANE_CONTROL], 1);
}

static enum alder_status hear_plaintext(const char *hex)
{
    struct buffer plain = test_from_hex(hex);
    bytes_put_uint(wire, 2, plain.len + NOISE_TAG_SIZE);
    noise_encrypt(&dialler.tunnel.sending, buffer_view(&plain), wire + 2);
    size_t len = 2 + plain.len + NOISE_TAG_SIZE;
    buffer_free(&plain);
    return hear(&listener, wire, len);
}

static void an_announced_length_costs_nothing_and_past_the_limit_is_refused(void **state)
{
    (void)state;
    assert_ok(hear_plaintext("07ffffffff")); /* A lane of a later version. */
    assert_ok(hear_plaintext("0100a00000"));
    assert_in_range(listener.tunnel.lanes[NET_LANE_BULK].partial.capacity, 1, 100);
    assert_fails(hear_plaintext("0000a00001"), ALDER_LIMIT, "10485761 bytes is over the limit");
}

static void a_repeated_frame_is_refused(void **state)
{
    (void)state;
    uint8_t copy[64];
    assert_ok(send_zeros(NET_LANE_CONTROL, 1));
    size_t len = tunnel_write(&dialler.tunnel, wire, sizeof wire);
    assert_ok(hear(&listener, memcpy(copy, wire, len), len));
    assert_fails(hear(&listener, wire, len), ALDER_MALFORMED, "does not decrypt");
    assert_int_equal(listener.counts[NET_LANE_CONTROL], 1);
}

static void both_ends_learn_that_their_network_keys_differ(void **state)
{
    (void)state;
    start(&dialler, 1);
    start(&listener, 2);
    assert_ok(carry_once(&dialler, &listener));
    assert_ok(carry_once(&listener, &dialler));
    assert_fails(carry_once(&dialler, &listener), ALDER_REJECTED, "network keys differ");
    assert_fails(carry_once(&listener, &dialler), ALDER_REJECTED, "network keys differ");
    assert_false(dialler.up || listener.up);
}

static void another_protocol_is_refused_by_its_first_bytes(void **state)
{
    (void)state;
    start(&listener, 0);
    assert_fails(hear(&listener, (uint8_t[]){"GET /"}, 5), ALDER_MALFORMED, "not an alder node");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(messages_arrive_whole_however_the_bytes_are_cut, link_up, free_both),
        cmocka_unit_test_setup_teardown(control_overtakes_a_bulk_message_under_way, link_up, free_both),
        cmocka_unit_test_setup_teardown(bulk_and_circuits_take_turns, link_up, free_both),
        cmocka_unit_test_setup_teardown(a_message_and_a_queue_go_up_to_their_limits, link_up, free_both),
        cmocka_unit_test_setup_teardown(an_announced_length_costs_nothing_and_past_the_limit_is_refused, link_up,
                                        free_both),
        cmocka_unit_test_setup_teardown(a_repeated_frame_is_refused, link_up, free_both),
        cmocka_unit_test_teardown(both_ends_learn_that_their_network_keys_differ, free_both),
        cmocka_unit_test_teardown(another_protocol_is_refused_by_its_first_bytes, free_both),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
