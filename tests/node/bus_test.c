#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "nodes.h"

static struct alder_bus *open_bus(struct alder_node *node, const char *address)
{
    struct alder_error err;
    struct alder_bus *bus;
    assert_ok(alder_bus_open(&bus, node, &err));
    if (address)
        assert_ok(alder_bus_register(bus, address, 1, &err));
    return bus;
}

static struct alder_bus_send question(const char *text, uint64_t tag)
{
    return (struct alder_bus_send)ALDER_OPTIONS(alder_bus_send, .body = {text, strlen(text)}, .wants_reply = true,
                                                .tag = tag, .timeout_ms = PATIENCE_MS);
}

static void ask(struct alder_bus *bus, const char *address, struct alder_bus_send send)
{
    struct alder_error err;
    assert_ok(alder_bus_send(bus, address, &send, &err));
}

/* Waits by the descriptor, as an event loop does, and passes over changes of providers. */
static const struct alder_bus_message *expect(struct alder_bus *bus, enum alder_bus_kind kind, const char *body)
{
    const struct alder_bus_message *message;
    enum alder_status status;
    while ((status = alder_bus_next(bus, &message, 0, NULL)) != ALDER_OK || message->kind == ALDER_BUS_CHANGED) {
        if (status != ALDER_OK) {
            assert_int_equal(status, ALDER_TIMEOUT);
            assert_int_equal(poll(&(struct pollfd){.fd = alder_bus_fd(bus), .events = POLLIN}, 1, PATIENCE_MS), 1);
        }
    }
    assert_int_equal(message->kind, kind);
    assert_int_equal(message->body.len, strlen(body));
    assert_memory_equal(message->body.data, body, strlen(body));
    return message;
}

static void a_conversation_crosses_two_nodes(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *a = nodes_serve("a", NULL);
    struct alder_bus *handler = open_bus(a, "echo"), *sender = open_bus(nodes_serve("b", a), NULL);
    struct alder_bus_send send = question("ping", 7), reply = question("pong", 8);
    send.headers = (struct alder_header[]){{"trace", "42"}, {"a", ""}};
    send.header_count = 2;
    ask(sender, "echo", send);

    const struct alder_bus_message *message = expect(handler, ALDER_BUS_MESSAGE, "ping");
    uint64_t reply_to = message->reply_to;
    assert_string_equal(message->address, "echo");
    assert_int_equal(message->header_count, 2);
    assert_string_equal(message->headers[1].value, "42");
    assert_ok(alder_bus_reply(handler, reply_to, &reply, &err));
    assert_fails(alder_bus_reply(handler, reply_to, &reply, &err), ALDER_NOT_FOUND, "has been answered");

    message = expect(sender, ALDER_BUS_REPLY, "pong");
    assert_int_equal(message->tag, 7);
    assert_ok(alder_bus_fail(sender, message->reply_to, -5, "enough", &err));
    message = expect(handler, ALDER_BUS_FAILURE, "enough");
    assert_true(message->tag == 8 && message->failure == ALDER_BUS_RECIPIENT_FAILURE && message->failure_code == -5);
    alder_bus_close(handler);
    alder_bus_close(sender);
}

static void a_send_fails_without_a_handler_or_an_answer(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_bus *sender = open_bus(node, NULL);
    ask(sender, "slow", question("", 1));
    assert_int_equal(expect(sender, ALDER_BUS_FAILURE, "no handlers")->failure, ALDER_BUS_NO_HANDLERS);

    struct alder_bus *handler = open_bus(node, "slow");
    struct alder_bus_send send = question("anyone?", 2);
    send.timeout_ms = 20;
    ask(sender, "slow", send);
    expect(handler, ALDER_BUS_MESSAGE, "anyone?");
    assert_int_equal(expect(sender, ALDER_BUS_FAILURE, "no reply came in time")->failure, ALDER_BUS_TIMEOUT);

    assert_ok(alder_bus_unregister(handler, "slow", 1, &err));
    assert_fails(alder_bus_unregister(handler, "slow", 1, &err), ALDER_NOT_FOUND, "no such handler");
    ask(handler, "slow", question("", 3));
    expect(handler, ALDER_BUS_FAILURE, "no handlers");
    alder_bus_close(handler);
    alder_bus_close(sender);
}

static void handlers_take_turns_across_nodes_and_within_one(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *a = nodes_serve("a", NULL), *b = nodes_serve("b", a);
    struct alder_bus *two = open_bus(a, "work"), *one = open_bus(b, "work");
    assert_ok(alder_bus_register(two, "work", 2, &err));
    const struct alder_bus_message *message;
    assert_ok(alder_bus_next(one, &message, PATIENCE_MS, &err));
    struct alder_bus *sender = open_bus(nodes_serve("c", a), NULL);
    for (int i = 0; i < 8; i++)
        ask(sender, "work", question("job", 0));
    uint64_t tags = 0;
    for (int i = 0; i < 4; i++) {
        expect(one, ALDER_BUS_MESSAGE, "job");
        tags += expect(two, ALDER_BUS_MESSAGE, "job")->tag;
    }
    assert_int_equal(tags, 1 + 2 + 1 + 2);
    alder_bus_close(one);
    alder_bus_close(two);
    alder_bus_close(sender);
}

/* How many of the buses, each with a handler for "queue", take themselves to be closest. */
static int claims(struct alder_bus *buses[2], struct alder_bytes key, int *claimant)
{
    int count = 0;
    for (int i = 0; i < 2; i++) {
        const struct alder_bus_message *message;
        bool closest = true;
        while (alder_bus_next(buses[i], &message, 0, NULL) == ALDER_OK)
            assert_int_equal(message->kind, ALDER_BUS_CHANGED);
        count += alder_bus_is_closest(buses[i], "queue", key, &closest, NULL) == ALDER_OK ? closest : 2;
        *claimant = closest ? i : *claimant;
    }
    return count;
}

static void every_sender_finds_the_same_closest_handler(void **state)
{
    (void)state;
    struct alder_node *a = nodes_serve("a", NULL);
    struct alder_bus *buses[2] = {open_bus(a, "queue"), open_bus(nodes_serve("b", a), "queue")};
    for (uint8_t key = 0; key < 16; key++) {
        struct alder_bus_send send = ALDER_OPTIONS(alder_bus_send, .route = ALDER_ROUTE_CLOSEST, .key = {&key, 1});
        int owner = 0;
        for (int waited_ms = 0; claims(buses, send.key, &owner) != 1; poll(NULL, 0, 1))
            assert_true(waited_ms++ < PATIENCE_MS);
        for (int from = 0; from < 2; from++) {
            ask(buses[from], "queue", send);
            assert_int_equal(expect(buses[owner], ALDER_BUS_MESSAGE, "")->reply_to, 0);
        }
    }
    alder_bus_close(buses[0]);
    alder_bus_close(buses[1]);
}

static void a_handler_outlasts_a_change_of_host(void **state)
{
    (void)state;
    struct alder_error err;
    const struct alder_bus_message *message;
    struct alder_bus *bus = open_bus(nodes_open("a", (struct alder_options){0}), "echo");
    ask(bus, "echo", question("before", 1));
    expect(bus, ALDER_BUS_MESSAGE, "before");
    struct alder_bus *sender = open_bus(nodes_serve("a", NULL), NULL);
    expect(bus, ALDER_BUS_FAILURE, "the node stopped before a reply came");
    bool closest;
    while (alder_bus_is_closest(bus, "echo", (struct alder_bytes){0}, &closest, NULL) == ALDER_BUSY)
        assert_ok(alder_bus_next(bus, &message, PATIENCE_MS, &err));
    ask(sender, "echo", question("after", 2));
    expect(bus, ALDER_BUS_MESSAGE, "after");
    alder_bus_close(bus);
    alder_bus_close(sender);
}

static void the_limits_on_address_and_body_are_exact(void **state)
{
    (void)state;
    struct alder_error err;
    char address[502] = "", *body = calloc(ALDER_PAYLOAD_MAX + 2, 1);
    memset(address, 'a', 501);
    memset(body, 'b', ALDER_PAYLOAD_MAX + 1);
    struct alder_bus *bus = open_bus(nodes_serve("a", NULL), address + 1);
    struct alder_bus_send send = question(body, 1);
    assert_fails(alder_bus_register(bus, address, 1, &err), ALDER_LIMIT, "501 bytes");
    assert_fails(alder_bus_send(bus, address + 1, &send, &err), ALDER_LIMIT, "body");
    ask(bus, address + 1, question(body + 1, 1));
    expect(bus, ALDER_BUS_MESSAGE, body + 1);
    alder_bus_close(bus);
    free(body);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_conversation_crosses_two_nodes),
        NODE_TEST(a_send_fails_without_a_handler_or_an_answer),
        NODE_TEST(handlers_take_turns_across_nodes_and_within_one),
        NODE_TEST(every_sender_finds_the_same_closest_handler),
        NODE_TEST(a_handler_outlasts_a_change_of_host),
        NODE_TEST(the_limits_on_address_and_body_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
