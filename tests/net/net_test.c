/* Two nets on one loop, over real loopback sockets. */
#include "net/net.h"

#include <sched.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/test.h"

#define RUN_UNTIL(condition)                                                                                           \
    for (uint64_t limit_ms = uv_now(&loop) + 60000; !(condition); uv_run(&loop, UV_RUN_ONCE))                          \
    assert_true(uv_now(&loop) < limit_ms)

struct side {
    struct net *net;
    struct link *link;
    struct link_peer peer;
    size_t ups, downs, refusals, drains, messages, bytes;
    struct alder_error cause;
    bool closes_on_message;
    bool is_costly; /* Each message uses up the link's slice of time. */
};

static uv_loop_t loop;
static uv_timer_t heartbeat;
static struct side client, server;
static struct address listening;
static struct alder_error err;
static uint8_t zeros[NET_MESSAGE_MAX];

static void on_up(void *context, struct link *link, const struct link_peer *peer)
{
    struct side *side = context;
    side->link = link;
    side->peer = *peer;
    side->ups++;
}

static bool on_message(void *context, struct link *link, struct slice message)
{
    struct side *side = context;
    side->messages++;
    side->bytes += message.len;
    for (clock_t began = clock(); side->is_costly && clock() - began < CLOCKS_PER_SEC / 100;)
        continue;
    if (side->closes_on_message)
        link_close(link);
    return side->closes_on_message; /* Waste, on a link that is gone. */
}

static void on_drained(void *context, struct link *link, enum net_lane lane)
{
    assert_true(link_has_room(link, lane));
    ((struct side *)context)->drains++;
}

static void on_down(void *context, struct link *link, const struct alder_error *cause)
{
    struct side *side = context;
    (void)link;
    side->cause = *cause;
    side->downs++;
}

static void on_refused(void *context, const struct alder_error *cause)
{
    struct side *side = context;
    side->cause = *cause;
    side->refusals++;
}

static void on_heartbeat(uv_timer_t *timer)
{
    (void)timer;
}

static void open_side(struct side *side, struct net_options options)
{
    *side = (struct side){0};
    options.secret_key[1] = side == &server ? 1 : 2;
    options.handler = (struct net_handler){side, on_up, on_message, on_drained, on_down, on_refused, NULL};
    assert_ok(net_open(&side->net, &loop, &options, &err));
}

static void open_both(const char *host, struct net_options server_options)
{
    uv_loop_init(&loop);
    uv_timer_init(&loop, &heartbeat);
    uv_timer_start(&heartbeat, on_heartbeat, 10, 10);
    open_side(&client, (struct net_options){0});
    open_side(&server, server_options);
    struct endpoint endpoint = {0};
    strcpy(endpoint.host, host);
    enum alder_status status = net_listen(server.net, &endpoint, &listening, &err);
    if (status != ALDER_OK && strchr(host, ':'))
        skip();
    assert_ok(status);
}

static void dial_server(void)
{
    struct endpoint endpoint = endpoint_of_address(&listening);
    assert_non_null(net_dial(client.net, &endpoint));
}

static void link_up(void)
{
    size_t client_ups = client.ups, server_ups = server.ups;
    dial_server();
    RUN_UNTIL(client.ups > client_ups && server.ups > server_ups);
}

static int close_both(void **state)
{
    (void)state;
    net_close(client.net);
    net_close(server.net);
    uv_close((uv_handle_t *)&heartbeat, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    return uv_loop_close(&loop);
}

static enum alder_status send_zeros(struct link *link, size_t len)
{
    return link_send(link, NET_LANE_BULK, &(struct slice){zeros, len}, 1, &err);
}

static int connect_silently(int fd)
{
    struct sockaddr_storage target = address_to_socket(&listening);
    assert_int_equal(connect(fd, (struct sockaddr *)&target, sizeof target), 0);
    return fd;
}

static bool was_hung_up(int fd)
{
    return recv(fd, &(char){0}, 1, MSG_DONTWAIT) == 0;
}

static void a_link_proves_keys_and_carries_messages_both_ways(void **state)
{
    open_both(*state, (struct net_options){0});
    link_up();
    assert_memory_equal(client.peer.key, noise_keypair_from_secret((uint8_t[32]){0, 1}).public_key, NET_KEY_SIZE);
    assert_memory_equal(server.peer.key, noise_keypair_from_secret((uint8_t[32]){0, 2}).public_key, NET_KEY_SIZE);
    assert_true(client.peer.dialled && !server.peer.dialled && address_equal(&client.peer.address, &listening));
    assert_ok(send_zeros(client.link, NET_MESSAGE_MAX));
    assert_ok(send_zeros(server.link, 3));
    RUN_UNTIL(server.bytes == NET_MESSAGE_MAX && client.bytes == 3);
    assert_int_equal(client.drains, 1);
    assert_int_equal(net_counters(client.net).bytes_sent, net_counters(server.net).bytes_received);

    assert_ok(send_zeros(client.link, 1));
    link_close(client.link);
    RUN_UNTIL(server.downs == 1);
    assert_int_equal(server.messages, 2);
    assert_int_equal(server.cause.status, ALDER_END);
    assert_int_equal(client.downs, 0);
}

static void a_host_name_is_resolved_and_a_dial_can_be_cancelled(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    struct endpoint endpoint = {"localhost", listening.port};
    struct link *cancelled = net_dial(client.net, &endpoint);
    uv_run(&loop, UV_RUN_NOWAIT);
    link_close(cancelled);
    net_dial(client.net, &endpoint);
    RUN_UNTIL(client.ups == 1);
    assert_int_equal(client.downs, 0);
    assert_fails(net_listen(client.net, &(struct endpoint){"127.0.0.1", listening.port}, &listening, &err), ALDER_BUSY,
                 "address already in use");
}

static void a_failed_dial_names_the_peer_and_the_cause(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){.network_key = {1}});
    dial_server();
    RUN_UNTIL(client.downs == 1 && server.refusals == 1);
    err = client.cause;
    assert_fails(err.status, ALDER_REJECTED, "network keys differ");
    err = server.cause;
    assert_fails(err.status, ALDER_REJECTED, "127.0.0.1:");

    net_close(server.net);
    server.net = NULL;
    dial_server();
    RUN_UNTIL(client.downs == 2);
    err = client.cause;
    assert_fails(err.status, ALDER_IO, "connection refused");
    assert_int_equal(client.ups + server.ups, 0);
}

static void a_paused_reader_fills_the_queue_and_then_gets_everything(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    net_pause(server.net, true);
    link_up();
    size_t sent = 0;
    for (; send_zeros(client.link, 1 << 20) == ALDER_OK; sent++)
        uv_run(&loop, UV_RUN_NOWAIT);
    assert_int_equal(err.status, ALDER_BUSY);
    assert_int_equal(server.messages, 0);
    client.drains = 0;
    net_pause(server.net, false);
    RUN_UNTIL(server.messages == sent);
    assert_int_equal(client.drains, 1);
}

static void writing_to_a_peer_that_has_gone_raises_no_signal(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    link_up();
    net_pause(client.net, true);
    link_close(server.link);
    RUN_UNTIL(client.downs == 1 || send_zeros(client.link, 1000) != ALDER_OK);
    assert_int_equal(client.cause.status, ALDER_IO);
}

static void what_came_before_a_reset_is_delivered_though_a_write_fails_first(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    link_up();
    assert_ok(send_zeros(client.link, 10));
    net_flush(client.net); /* The server leaves this unread. */
    assert_ok(send_zeros(server.link, 7));
    link_close(server.link);
    while (client.downs == 0) {
        assert_ok(send_zeros(client.link, 10));
        net_flush(client.net);
    }
    assert_int_equal(client.bytes, 7);
}

static void so_is_it_while_the_link_waits_for_its_next_turn(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    link_up();
    client.is_costly = true;
    assert_ok(send_zeros(server.link, 5));
    while (client.messages == 0)
        uv_run(&loop, UV_RUN_NOWAIT);
    assert_ok(send_zeros(client.link, 10));
    net_flush(client.net);
    assert_ok(send_zeros(server.link, 7));
    link_close(server.link);
    while (client.downs == 0) {
        assert_ok(send_zeros(client.link, 10));
        net_flush(client.net);
    }
    assert_int_equal(client.bytes, 5 + 7);
    client.ups = server.ups = 0;
    link_up();
}

static void closing_inside_a_callback_ends_delivery(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    link_up();
    server.closes_on_message = true;
    for (int i = 0; i < 5; i++)
        assert_ok(send_zeros(client.link, 10));
    RUN_UNTIL(client.downs == 1);
    assert_int_equal(server.messages, 1);
    assert_int_equal(server.downs, 0);
}

static void a_stalled_handshake_times_out(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){.handshake_ms = 30});
    int fd = connect_silently(socket(AF_INET, SOCK_STREAM, 0));
    RUN_UNTIL(was_hung_up(fd));
    assert_int_equal(server.cause.status, ALDER_TIMEOUT);
    close(fd);
}

static void a_caller_that_stalls_later_times_out_in_its_turn(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){.handshake_ms = 100});
    int first = connect_silently(socket(AF_INET, SOCK_STREAM, 0));
    uint64_t later_ms = uv_now(&loop) + 50;
    RUN_UNTIL(uv_now(&loop) >= later_ms);
    int second = connect_silently(socket(AF_INET, SOCK_STREAM, 0));
    RUN_UNTIL(server.refusals == 2);
    assert_true(server.cause.status == ALDER_TIMEOUT && was_hung_up(first));
    close(first);
    close(second);
}

static void stalled_callers_are_capped_and_shut_nobody_out(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){.half_open_max = 3, .accepted_max = 4, .handshake_ms = 600000});
    int fds[4];
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        fds[i] = connect_silently(socket(AF_INET, SOCK_STREAM, 0));
    RUN_UNTIL(was_hung_up(fds[0]));
    assert_int_equal(server.refusals, 1);
    for (int i = 0; i < 4; i++)
        link_up();
    dial_server();
    RUN_UNTIL(client.downs == 1);
    assert_int_equal(server.ups, 4);
    assert_int_equal(server.downs, 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
}

static void unfinished_messages_share_one_budget(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){.partial_bytes_max = 1 << 20});
    link_up();
    struct link *modest = client.link;
    link_up();
    assert_ok(send_zeros(client.link, 4 << 20));
    RUN_UNTIL(server.downs == 1);
    assert_int_equal(server.cause.status, ALDER_LIMIT);
    assert_ok(send_zeros(modest, 1000000));
    RUN_UNTIL(server.bytes == 1000000);
}

static void unread_answers_share_one_budget(void **state)
{
    (void)state;
    static const uint8_t answer[1 << 20];
    open_both("127.0.0.1", (struct net_options){.backlog_bytes_max = 8 << 20});
    struct link *links[2];
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        link_up();
        links[i] = server.link;
    }
    net_pause(client.net, true);
    for (size_t i = 0; i < 15; i++) {
        assert_ok(link_send(links[0], NET_LANE_CIRCUITS, &(struct slice){answer, sizeof answer}, 1, &err));
        assert_ok(link_send(links[1], i < 2 ? NET_LANE_CONTROL : NET_LANE_BULK, &(struct slice){answer, sizeof answer},
                            1, &err));
    }
    RUN_UNTIL(server.downs == 1);
    assert_int_equal(server.cause.status, ALDER_LIMIT);
    net_pause(client.net, false);
    RUN_UNTIL(client.bytes >= 15 * sizeof answer && client.downs == 1);
    assert_int_equal(server.downs, 1);
}

static void running_out_of_descriptors_is_survived(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    int lowest_free = dup(fd);
    close(lowest_free);
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest_free, before.rlim_max});
    connect_silently(fd);
    dial_server();
    RUN_UNTIL(client.downs == 1 && was_hung_up(fd));
    setrlimit(RLIMIT_NOFILE, &before);
    close(fd);
    err = client.cause;
    assert_fails(err.status, ALDER_IO, "too many open files");
    link_up();

    fd = socket(AF_INET, SOCK_STREAM, 0);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)fd + 4, before.rlim_max});
    connect_silently(fd);
    RUN_UNTIL(was_hung_up(fd));
    setrlimit(RLIMIT_NOFILE, &before);
    close(fd);
    err = server.cause;
    assert_fails(err.status, ALDER_BUSY, "descriptors are running out");
}

/* The client punches from its link to the server, and the server from its own end, which is its listening port. */
static void open_punches(struct link *links[2], struct address places[2], struct link *vias[2], uint8_t name)
{
    for (uint8_t end = 0; end < 2; end++) {
        struct punch_terms terms = {end == 1, {name, end}, {name, !end}};
        struct punch_place place;
        assert_non_null(links[end] = net_punch((end ? server : client).net, vias[end], &terms, &place));
        assert_int_equal(place.is_shared, end == 0);
        places[end] = listening;
        places[end].port = place.port;
    }
}

static void punches_share_a_port_and_keep_their_roles_whoever_dials(void **state)
{
    open_both(*state, (struct net_options){0});
    link_up();
    struct link *vias[2] = {client.link, server.link}, *links[3][2];
    struct address places[3][2], mapped = server.peer.address;
    for (uint8_t i = 0; i < 3; i++) {
        open_punches(links[i], places[i], vias, i);
        assert_true(address_equal(&places[i][0], &mapped));
    }
    for (size_t i = 0; i < 3; i++) {
        if (i != 0)
            link_punch_dial(links[i][0], &places[i][1]);
        if (i != 1)
            link_punch_dial(links[i][1], &places[i][0]);
        RUN_UNTIL(client.ups == 2 + i && server.ups == 2 + i);
        assert_true(client.link == links[i][0] && server.link == links[i][1]);
        assert_true(server.peer.dialled && !client.peer.dialled);
        assert_memory_equal(client.peer.handshake_hash, server.peer.handshake_hash, NOISE_KEY_SIZE);
    }
    net_dial(server.net, (struct endpoint[]){endpoint_of_address(&mapped)});
    RUN_UNTIL(server.downs == 1);
    err = server.cause;
    assert_fails(err.status, ALDER_IO, "connection refused");
}

static void a_punch_tells_strangers_nothing_and_they_shut_nobody_out(void **state)
{
    (void)state;
    open_both("127.0.0.1", (struct net_options){0});
    link_up();
    struct link *links[2];
    struct address places[2];
    open_punches(links, places, (struct link *[]){client.link, server.link}, 1);
    listening = places[0];
    int strangers[18];
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        strangers[i] = connect_silently(socket(AF_INET, SOCK_STREAM, 0));
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    assert_int_equal(write(strangers[17], zeros, PUNCH_TOKEN_SIZE), PUNCH_TOKEN_SIZE);
    RUN_UNTIL(was_hung_up(strangers[0]) && was_hung_up(strangers[17]));
    link_punch_dial(links[1], &places[0]);
    RUN_UNTIL(client.ups == 2 && server.ups == 2);
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        RUN_UNTIL(was_hung_up(strangers[i]));
        close(strangers[i]);
    }
}

static void links_end_with_the_address_that_they_use(void **state)
{
    (void)state;
    bool is_isolated = unshare(CLONE_NEWNET) == 0 && system("ip link set lo up && ip address add 10.1.0.1 dev lo") == 0;
    open_both("0.0.0.0", (struct net_options){0});
    if (!is_isolated)
        skip();
    listening = address_from_ipv4((const uint8_t[]){10, 1, 0, 1}, listening.port);
    link_up();
    listening = address_from_ipv4((const uint8_t[]){127, 0, 0, 1}, listening.port);
    link_up();
    assert_int_equal(system("ip address del 10.1.0.1/32 dev lo"), 0);
    RUN_UNTIL(client.downs == 1 && server.downs == 1);
    err = client.cause;
    assert_fails(err.status, ALDER_IO, "has left the network");
    assert_ok(send_zeros(client.link, 1));
    RUN_UNTIL(server.messages == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate_setup_teardown(a_link_proves_keys_and_carries_messages_both_ways, NULL, close_both,
                                                 "127.0.0.1"),
        cmocka_unit_test_prestate_setup_teardown(a_link_proves_keys_and_carries_messages_both_ways, NULL, close_both,
                                                 "::1"),
        cmocka_unit_test_teardown(a_host_name_is_resolved_and_a_dial_can_be_cancelled, close_both),
        cmocka_unit_test_teardown(a_failed_dial_names_the_peer_and_the_cause, close_both),
        cmocka_unit_test_teardown(a_paused_reader_fills_the_queue_and_then_gets_everything, close_both),
        cmocka_unit_test_teardown(writing_to_a_peer_that_has_gone_raises_no_signal, close_both),
        cmocka_unit_test_teardown(what_came_before_a_reset_is_delivered_though_a_write_fails_first, close_both),
        cmocka_unit_test_teardown(so_is_it_while_the_link_waits_for_its_next_turn, close_both),
        cmocka_unit_test_teardown(closing_inside_a_callback_ends_delivery, close_both),
        cmocka_unit_test_teardown(a_stalled_handshake_times_out, close_both),
        cmocka_unit_test_teardown(a_caller_that_stalls_later_times_out_in_its_turn, close_both),
        cmocka_unit_test_teardown(stalled_callers_are_capped_and_shut_nobody_out, close_both),
        cmocka_unit_test_teardown(unfinished_messages_share_one_budget, close_both),
        cmocka_unit_test_teardown(unread_answers_share_one_budget, close_both),
        cmocka_unit_test_teardown(running_out_of_descriptors_is_survived, close_both),
        cmocka_unit_test_prestate_setup_teardown(punches_share_a_port_and_keep_their_roles_whoever_dials, NULL,
                                                 close_both, "127.0.0.1"),
        cmocka_unit_test_prestate_setup_teardown(punches_share_a_port_and_keep_their_roles_whoever_dials, NULL,
                                                 close_both, "::1"),
        cmocka_unit_test_teardown(a_punch_tells_strangers_nothing_and_they_shut_nobody_out, close_both),
        cmocka_unit_test_teardown(links_end_with_the_address_that_they_use, close_both),
    };
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
