/* The counts and sizes that alder.h and the library's manual state: both sides of each. */
#include <stdio.h>
#include <string.h>

#include "nodes.h"

static struct alder_error err;

static struct alder_node *open_offline(void)
{
    return nodes_open("a", (struct alder_options)ALDER_OPTIONS(alder_options, .offline = true));
}

static void a_bus_has_10000_handlers(void **state)
{
    (void)state;
    struct alder_bus *bus;
    assert_ok(alder_bus_open(&bus, open_offline(), &err));
    for (uint64_t tag = 1; tag <= 10000; tag++)
        assert_ok(alder_bus_register(bus, "work", tag, &err));
    assert_fails(alder_bus_register(bus, "work", 10001, &err), ALDER_LIMIT, "10000 handlers");
    assert_ok(alder_bus_unregister(bus, "work", 1, &err));
    assert_ok(alder_bus_register(bus, "work", 10001, &err));
    alder_bus_close(bus);
}

static void a_pipeline_holds_4_mib_that_are_unanswered(void **state)
{
    (void)state;
    enum { LIMIT = 4 << 20, FRAME_ROOM = 256 };
    static const char payload[LIMIT];
    struct alder_publisher *publisher;
    assert_ok(alder_publisher_open(&publisher, open_offline(), "@open/news", NULL, &err));
    struct alder_message message = nodes_message("x");
    assert_ok(alder_publisher_add(publisher, &message, true, &err));
    message.payload = (struct alder_bytes){payload, LIMIT};
    assert_fails(alder_publisher_add(publisher, &message, true, &err), ALDER_BUSY, "full");
    message.payload.len = LIMIT - FRAME_ROOM;
    assert_ok(alder_publisher_add(publisher, &message, true, &err));
    alder_publisher_close(publisher);
}

static void a_ttl_is_below_2_to_the_53(void **state)
{
    (void)state;
    struct alder_node *node = open_offline();
    struct alder_message message = nodes_message("x");
    message.ttl_ms = UINT64_C(1) << 53;
    assert_fails(alder_publish(node, "@open/news", &message, PATIENCE_MS, NULL, &err), ALDER_LIMIT, "ttl");
    message.ttl_ms--;
    assert_ok(alder_publish(node, "@open/news", &message, PATIENCE_MS, NULL, &err));
    nodes_assert_log(node, "@open/news", "x");
}

/* The bookmark of a reader that has been to these nodes in turn. */
static void travel(char out[ALDER_BOOKMARK_TEXT_SIZE], uint64_t first_node, uint64_t last_node)
{
    char from[ALDER_BOOKMARK_TEXT_SIZE] = "";
    for (uint64_t node = first_node; node <= last_node; node++) {
        alder_event_bookmark(out, &(struct alder_event){.store_id = node << 56, .arrival = node}, *from ? from : NULL);
        snprintf(from, sizeof from, "%s", out);
    }
}

static void a_bookmark_keeps_its_places_on_the_last_eight_nodes(void **state)
{
    (void)state;
    char all[ALDER_BOOKMARK_TEXT_SIZE], without_first[ALDER_BOOKMARK_TEXT_SIZE];
    for (uint64_t nodes = 8; nodes <= 9; nodes++) {
        travel(all, 1, nodes);
        travel(without_first, 2, nodes);
        assert_int_equal(strcmp(all, without_first) != 0, nodes == 8);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_bus_has_10000_handlers),
        NODE_TEST(a_pipeline_holds_4_mib_that_are_unanswered),
        NODE_TEST(a_ttl_is_below_2_to_the_53),
        cmocka_unit_test(a_bookmark_keeps_its_places_on_the_last_eight_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
