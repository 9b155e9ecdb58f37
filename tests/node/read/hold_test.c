/* Acknowledging for a group while some events are still being worked on. */
#include <sys/resource.h>

#include "../nodes.h"

static struct alder_error err;

static struct alder_reader *join(struct alder_node *node, const char *group)
{
    struct alder_reader *reader;
    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .pattern = true, .group = group);
    assert_ok(alder_subscribe(&reader, node, "#", &options, &err));
    return reader;
}

static void assert_lag(struct alder_node *node, uint64_t expected)
{
    struct alder_groups *groups;
    assert_ok(alder_group_list(node, &groups, &err));
    uint64_t lag = 0;
    for (size_t i = 0; i < groups->count; i++)
        lag += groups->items[i]->lag;
    alder_free(groups);
    assert_int_equal(lag, expected);
}

static void a_hold_stops_its_own_topic_until_it_is_released(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("node", (struct alder_options){.offline = true});
    static const struct {
        const char *topic, *text;
        bool held;
    } events[] = {{"@open/a", "a1", false},
                  {"@open/a", "a2", true},
                  {"@open/b", "b1", false},
                  {"@open/b", "b2", true},
                  {"@open/a", "a3", false}};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        nodes_publish(node, events[i].topic, events[i].text);
    struct alder_reader *reader = join(node, "workers");
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        nodes_assert_next(reader, events[i].text);
        if (events[i].held)
            assert_ok(alder_reader_hold(reader, &err));
    }
    assert_ok(alder_reader_ack(reader, &err));
    assert_lag(node, 3);
    alder_reader_release(reader, 1);
    assert_ok(alder_reader_ack(reader, &err));
    assert_lag(node, 1);

    /* A reader that is being stopped can still save its place. */
    alder_reader_release(reader, 7);
    alder_interrupt(node);
    assert_ok(alder_reader_ack(reader, &err));
    alder_reader_close(reader);
    nodes_close(node);
    assert_lag(nodes_open("node", (struct alder_options){.offline = true}), 0);
}

static void an_acknowledgement_that_failed_is_made_by_the_next(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("node", (struct alder_options){.offline = true});
    nodes_publish(node, "@open/a", "a1");
    struct alder_reader *reader = join(node, "workers");
    nodes_assert_next(reader, "a1");

    struct rlimit size;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &size), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, size.rlim_max}), 0);
    enum alder_status status = alder_reader_ack(reader, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &size), 0);
    assert_int_not_equal(status, ALDER_OK);
    assert_lag(node, 1);

    assert_ok(alder_reader_ack(reader, &err));
    assert_lag(node, 0);
    alder_reader_close(reader);
}

static void holding_needs_a_group(void **state)
{
    (void)state;
    struct alder_reader *reader = join(nodes_open("node", (struct alder_options){.offline = true}), NULL);
    assert_fails(alder_reader_hold(reader, &err), ALDER_INVALID, "no group");
    alder_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_hold_stops_its_own_topic_until_it_is_released),
        NODE_TEST(an_acknowledgement_that_failed_is_made_by_the_next),
        NODE_TEST(holding_needs_a_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
