#include "net/lan.h"

#include <sched.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "net/beacon.h"
#include "tests/support/test.h"

struct member {
    struct lan *lan;
    struct address heard;
    uint8_t heard_key;
    size_t count;
};

static void a_beacon_has_the_specified_bytes_and_needs_the_key(void **state)
{
    (void)state;
    struct beacon beacon = {.asking = true, .port = 4817}, heard;
    uint8_t key[NET_KEY_SIZE] = {0}, nonce[BEACON_NONCE_SIZE], datagram[BEACON_SIZE + 1];
    memset(beacon.node_key, 0x11, sizeof beacon.node_key);
    memset(nonce, 0x22, sizeof nonce);
    beacon_encode(datagram, &beacon, key, nonce);
    char hex[2 * BEACON_SIZE + 1];
    assert_string_equal(
        sodium_bin2hex(hex, sizeof hex, datagram + sizeof nonce, BEACON_SIZE - sizeof nonce),
        "1c4b370cb2d23b299ee7ebbdbfad623fcaa366f69e460b987e902fd6551871225b70767d1306a753aa5c019f2b835f51734d53");
    assert_true(beacon_decode(&heard, (struct slice){datagram, BEACON_SIZE}, key));
    assert_true(heard.asking && heard.port == 4817 && heard.node_key[31] == 0x11);
    assert_false(beacon_decode(&heard, (struct slice){datagram, BEACON_SIZE - 1}, key));
    assert_false(beacon_decode(&heard, (struct slice){datagram, BEACON_SIZE + 1}, key));
    key[5] = 1;
    assert_false(beacon_decode(&heard, (struct slice){datagram, BEACON_SIZE}, key));
}

static void on_found(void *context, const struct address *address, const uint8_t key[NET_KEY_SIZE])
{
    struct member *member = context;
    member->heard = *address;
    member->heard_key = key[0];
    member->count++;
}

static void run_until_both_hear(uv_loop_t *loop, const struct member members[2], const uint8_t ip[4])
{
    struct address first = address_from_ipv4(ip, 1000), second = address_from_ipv4(ip, 1001);
    uint64_t limit_ms = uv_now(loop) + 60000;
    while (!address_equal(&members[0].heard, &second) || !address_equal(&members[1].heard, &first)) {
        assert_true(uv_now(loop) < limit_ms);
        uv_run(loop, UV_RUN_ONCE);
    }
}

static void members_meet_on_an_interface_that_comes_up_later_and_after_it_is_renumbered(void **state)
{
    (void)state;
    /* Multicast must not leave the test, so it runs in an empty network of its own or not at all. */
    if (unshare(CLONE_NEWNET) != 0 || system("ip link add near type veth peer name far") != 0)
        skip();
    struct alder_error err;
    uv_loop_t loop;
    uv_loop_init(&loop);
    struct interfaces *interfaces = interfaces_open(&loop, NULL, NULL);
    struct member members[3] = {0};
    for (uint8_t i = 0; i < (uint8_t)COUNT_OF(members); i++) {
        struct lan_options options = {{i},         {i == 2 ? 9 : 5}, (uint16_t)(1000 + i),
                                      &members[i], on_found,         interfaces_list(interfaces)};
        assert_ok(lan_open(&members[i].lan, &loop, &options, &err));
    }
    assert_int_equal(system("ip address add 10.1.0.1/24 dev near && ip link set near up && ip link set far up"), 0);
    run_until_both_hear(&loop, members, (uint8_t[]){10, 1, 0, 1});
    assert_int_equal(system("ip address flush dev near && ip address add 10.2.0.7/24 dev near"), 0);
    run_until_both_hear(&loop, members, (uint8_t[]){10, 2, 0, 7});
    assert_int_equal(members[0].heard_key, 1);
    assert_int_equal(members[2].count, 0);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        lan_close(members[i].lan);
    interfaces_close(interfaces);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_beacon_has_the_specified_bytes_and_needs_the_key),
        cmocka_unit_test(members_meet_on_an_interface_that_comes_up_later_and_after_it_is_renumbered),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
