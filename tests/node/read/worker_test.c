/* Shared groups, in what only a program can do. */
#include "../nodes.h"

static const char TOPIC[] = "@open/orders";
static struct alder_error err;

static struct alder_reader *join(struct alder_node *node, uint64_t in_hand)
{
    struct alder_reader *reader;
    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .group = "billing", .shared = in_hand);
    assert_ok(alder_subscribe(&reader, node, TOPIC, &options, &err));
    return reader;
}

static void an_event_that_is_not_collected_goes_to_another_and_not_to_both(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("node", (struct alder_options){.offline = true});
    nodes_publish(node, TOPIC, "one");
    nodes_publish(node, TOPIC, "two");
    struct alder_reader *idler = join(node, 2);
    nodes_assert_next(idler, "one");
    assert_ok(alder_reader_ack(idler, &err));

    struct alder_reader *other = join(node, 1);
    nodes_assert_next(other, "two");
    assert_ok(alder_reader_ack(other, &err));
    alder_reader_close(other);
    nodes_publish(node, TOPIC, "three");
    nodes_assert_next(idler, "three");
    alder_reader_close(idler);
}

static void a_hold_keeps_back_only_its_own_event(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("node", (struct alder_options){.offline = true});
    struct alder_cid held = nodes_publish(node, TOPIC, "held"), done = nodes_publish(node, TOPIC, "done");
    struct alder_reader *reader = join(node, 2);
    nodes_assert_next(reader, "held");
    assert_ok(alder_reader_hold(reader, &err));
    nodes_assert_next(reader, "done");
    assert_ok(alder_reader_ack(reader, &err));
    assert_true(alder_reader_has_in_hand(reader, &held));
    assert_fails(alder_reader_finish(reader, &done, &err), ALDER_NOT_FOUND, "in hand");
    alder_reader_close(reader);

    nodes_publish(node, TOPIC, "later");
    reader = join(node, 1);
    nodes_assert_next(reader, "held");
    assert_ok(alder_reader_finish(reader, &held, &err));
    nodes_assert_next(reader, "later");
    alder_reader_close(reader);

    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .shared = 1);
    assert_fails(alder_subscribe(&reader, node, TOPIC, &options, &err), ALDER_INVALID, "only a group");
    options =
        (struct alder_read_options)ALDER_OPTIONS(alder_read_options, .group = "g", .shared = ALDER_SHARED_MAX + 1);
    assert_fails(alder_subscribe(&reader, node, TOPIC, &options, &err), ALDER_LIMIT, "in hand");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(an_event_that_is_not_collected_goes_to_another_and_not_to_both),
        NODE_TEST(a_hold_keeps_back_only_its_own_event),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
