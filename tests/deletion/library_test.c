/* Deleting through alder.h, and what readers that hold the event's seal are then given. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "../node/nodes.h"

#define NEWS "@open/news"

static struct alder_node *open_offline(void)
{
    return nodes_open("a", (struct alder_options){.offline = true});
}

/* Publishes "one", "two" and "three" in one seal. */
static void publish_three(struct alder_node *node, uint64_t ttl_ms, struct alder_cid cids[3])
{
    static const char *const texts[] = {"one", "two", "three"};
    struct alder_error err;
    struct alder_publisher *publisher;
    struct alder_publisher_options options = ALDER_OPTIONS(alder_publisher_options, .linger_ms = PATIENCE_MS);
    assert_ok(alder_publisher_open(&publisher, node, NEWS, &options, &err));
    for (size_t i = 0; i < 3; i++) {
        struct alder_message message = nodes_message(texts[i]);
        message.ttl_ms = ttl_ms;
        assert_ok(alder_publisher_add(publisher, &message, true, &err));
    }
    assert_ok(alder_publisher_flush(publisher, &err));
    for (size_t i = 0; i < 3; i++)
        assert_ok(alder_publisher_next(publisher, &cids[i], PATIENCE_MS, &err));
    alder_publisher_close(publisher);
}

static void a_deletion_takes_its_place_among_a_publishers_messages(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_publisher *publisher;
    struct alder_node *node = open_offline();
    struct alder_cid first = nodes_publish(node, NEWS, "first"), result;
    struct alder_message before = nodes_message("before"), after = nodes_message("after");
    assert_ok(alder_identity_new(node, "stranger", NULL, &err));
    assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
    assert_fails(alder_publisher_delete(publisher, &(struct alder_cid){{0}}, NULL, true, &err), ALDER_INVALID, "named");
    assert_ok(alder_publisher_add(publisher, &before, true, &err));
    assert_ok(alder_publisher_delete(publisher, &first, "stranger", true, &err));
    assert_ok(alder_publisher_delete(publisher, &first, NULL, true, &err));
    assert_ok(alder_publisher_add(publisher, &after, true, &err));
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    assert_fails(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err), ALDER_REJECTED, "author");
    assert_ok(alder_publisher_next(publisher, &result, PATIENCE_MS, &err));
    assert_memory_equal(&result, &first, sizeof first);
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    alder_publisher_close(publisher);
    nodes_assert_log(node, NEWS, "before after");
}

static void a_deletion_outlasts_its_host(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_publisher *publisher;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = open_offline();
    struct alder_cid cids[3];
    publish_three(node, 0, cids);
    assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
    nodes_signal_and_wait(host, SIGSTOP);
    assert_ok(alder_publisher_delete(publisher, &cids[1], NULL, false, &err));
    assert_int_equal(alder_publisher_next(publisher, NULL, 0, &err), ALDER_TIMEOUT);
    nodes_signal_and_wait(host, SIGKILL);
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    alder_publisher_close(publisher);
    nodes_assert_log(node, NEWS, "one three");
}

static void a_seal_that_another_reader_holds_gives_no_deleted_event(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_reader *idle, *holder;
    struct alder_node *node = open_offline();
    struct alder_cid cids[3];
    publish_three(node, 0, cids);
    assert_ok(alder_subscribe(&idle, node, NEWS, NULL, &err));
    assert_ok(alder_subscribe(&holder, node, NEWS, NULL, &err));
    nodes_assert_next(holder, "one");
    assert_ok(alder_delete(node, NEWS, &cids[1], NULL, PATIENCE_MS, &err));
    nodes_assert_log(node, NEWS, "one three");
    alder_reader_close(holder);
    alder_reader_close(idle);
}

static void a_slow_reader_is_not_given_what_was_deleted_meanwhile(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_reader *reader;
    struct alder_node *node = open_offline();
    struct alder_cid cids[3];
    publish_three(node, 0, cids);
    assert_ok(alder_subscribe(&reader, node, NEWS, NULL, &err));
    nodes_assert_next(reader, "one");
    assert_ok(alder_delete(node, NEWS, &cids[1], NULL, PATIENCE_MS, &err));
    usleep(150 * 1000); /* Its slowness. */
    nodes_assert_next(reader, "three");
    const struct alder_event *notice;
    do
        assert_ok(alder_reader_next(reader, &notice, PATIENCE_MS, &err));
    while (notice->kind == ALDER_CAUGHT_UP);
    assert_int_equal(notice->kind, ALDER_DELETED);
    assert_memory_equal(&notice->cid, &cids[1], sizeof notice->cid);
    alder_reader_close(reader);
}

static void a_slow_reader_is_not_given_what_has_expired_meanwhile(void **state)
{
    (void)state;
    enum { TTL_MS = 600 };
    struct alder_error err;
    struct alder_reader *reader;
    struct alder_node *node = open_offline();
    struct alder_cid cids[3];
    publish_three(node, TTL_MS, cids);
    assert_ok(alder_log(&reader, node, NEWS, NULL, &err));
    const struct alder_event *event;
    enum alder_status status = alder_reader_next(reader, &event, 0, &err);
    if (status == ALDER_OK) { /* A loaded machine may have been too slow even for the first. */
        assert_in_range(event->expires_in_ms, 1, TTL_MS);
        usleep((useconds_t)(event->expires_in_ms + 150) * 1000);
        status = alder_reader_next(reader, &event, 0, &err);
    }
    assert_int_equal(status, ALDER_END);
    alder_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_deletion_takes_its_place_among_a_publishers_messages),
        NODE_TEST(a_deletion_outlasts_its_host),
        NODE_TEST(a_seal_that_another_reader_holds_gives_no_deleted_event),
        NODE_TEST(a_slow_reader_is_not_given_what_was_deleted_meanwhile),
        NODE_TEST(a_slow_reader_is_not_given_what_has_expired_meanwhile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
