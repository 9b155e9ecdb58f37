/* Ephemeral messages across a change of host. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "nodes.h"

/* Their results are more than the socket holds, so the host dies with some that it has not handed over. */
enum { COUNT = 16000, BATCH = 500 };

static void add_numbered(struct alder_publisher *publisher, size_t number, bool more)
{
    struct alder_error err;
    char text[24];
    snprintf(text, sizeof text, "%zu", number);
    struct alder_message message = nodes_message(text);
    assert_ok(alder_publisher_add(publisher, &message, more, &err));
}

static void a_message_that_has_left_is_not_sent_again_by_the_next_host(void **state)
{
    (void)state;
    static struct alder_cid heard[COUNT];
    struct alder_error err;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    const char *topic = nodes_create(node, "brief", (struct alder_rules){.ephemeral = true});
    struct alder_reader *reader;
    struct alder_publisher *publisher;
    assert_ok(alder_subscribe(&reader, node, topic, NULL, &err));
    assert_ok(alder_publisher_open(&publisher, node, topic, NULL, &err));
    for (size_t first = 0; first < COUNT; first += BATCH) {
        for (size_t i = first; i < first + BATCH; i++)
            add_numbered(publisher, i, i + 1 < first + BATCH);
        for (size_t i = first; i < first + BATCH; i++) {
            char text[24];
            snprintf(text, sizeof text, "%zu", i);
            heard[i] = nodes_assert_next(reader, text)->cid;
        }
    }
    nodes_signal_and_wait(host, SIGKILL);

    /* The reader is back with the new host before the publisher is. */
    nodes_publish(node, "@open/other", "a host runs");
    const struct alder_event *event;
    while (alder_reader_next(reader, &event, 0, &err) == ALDER_OK)
        assert_int_equal(event->kind, ALDER_CAUGHT_UP);
    for (size_t i = 0; i < COUNT; i++) {
        struct alder_cid cid;
        assert_ok(alder_publisher_next(publisher, &cid, PATIENCE_MS, &err));
        assert_memory_equal(&cid, &heard[i], sizeof cid);
    }
    nodes_publish(node, topic, "end");
    nodes_assert_next(reader, "end");
    alder_publisher_close(publisher);
    alder_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {NODE_TEST(a_message_that_has_left_is_not_sent_again_by_the_next_host)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
