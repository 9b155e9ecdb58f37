#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "nodes.h"

#define NEWS "@open/news"

static struct alder_node *open_offline(void)
{
    return nodes_open("a", (struct alder_options){.offline = true});
}

static void results_come_in_order_with_refusals_in_their_place(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_publisher *publisher;
    struct alder_node *node = open_offline();
    const char *topic = nodes_create(node, "mine", (struct alder_rules){0});
    assert_ok(alder_identity_new(node, "stranger", NULL, &err));
    assert_ok(alder_publisher_open(&publisher, node, topic, NULL, &err));
    struct alder_message messages[] = {nodes_message("one"), nodes_message("no"), nodes_message("two")};
    messages[1].as = "stranger";
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        assert_ok(alder_publisher_add(publisher, &messages[i], true, &err));
    messages[1].as = "unknown";
    assert_fails(alder_publisher_add(publisher, &messages[1], true, &err), ALDER_NOT_FOUND, "unknown");
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    assert_fails(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err), ALDER_REJECTED, "not allowed");
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    assert_int_equal(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err), ALDER_END);
    alder_publisher_close(publisher);
    nodes_assert_log(node, topic, "one two");
}

static void a_full_pipeline_says_so_and_drains_by_its_descriptor(void **state)
{
    (void)state;
    static char payload[1 << 20];
    struct alder_error err;
    struct alder_publisher *publisher;
    struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {payload, sizeof payload});
    assert_ok(alder_publisher_open(&publisher, open_offline(), NEWS, NULL, &err));
    int added = 0;
    while (alder_publisher_add(publisher, &message, true, &err) == ALDER_OK)
        added++;
    assert_int_equal(err.status, ALDER_BUSY);
    assert_in_range(added, 2, 4);
    struct pollfd ready = {.fd = alder_publisher_fd(publisher), .events = POLLIN};
    for (enum alder_status status; (status = alder_publisher_next(publisher, NULL, 0, &err)) != ALDER_END;) {
        if (status == ALDER_TIMEOUT)
            assert_int_equal(poll(&ready, 1, PATIENCE_MS), 1);
        added -= status == ALDER_OK;
    }
    assert_int_equal(added, 0);
    assert_int_equal(poll(&ready, 1, 0), 0);
    alder_publisher_close(publisher);
}

static void a_pipeline_holds_16384_uncollected_results(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_publisher *publisher;
    struct alder_message message = nodes_message("x");
    assert_ok(alder_publisher_open(&publisher, open_offline(), NEWS, NULL, &err));
    for (int i = 0; i < 16384; i++)
        assert_ok(alder_publisher_add(publisher, &message, true, &err));
    assert_fails(alder_publisher_add(publisher, &message, true, &err), ALDER_BUSY, "collect results");
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    assert_ok(alder_publisher_add(publisher, &message, true, &err));
    alder_publisher_close(publisher);
}

static void the_largest_payload_crosses_the_network_and_one_more_byte_is_refused(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_reader *reader;
    struct alder_node *a = nodes_serve("a", NULL);
    char *payload = calloc(ALDER_PAYLOAD_MAX + 2, 1);
    memset(payload, 'x', ALDER_PAYLOAD_MAX + 1);
    struct alder_message message = nodes_message(payload);
    assert_fails(alder_publish(a, NEWS, &message, PATIENCE_MS, NULL, &err), ALDER_LIMIT, "payload");
    payload[ALDER_PAYLOAD_MAX] = '\0';
    nodes_publish(a, NEWS, payload);
    assert_ok(alder_subscribe(&reader, nodes_serve("b", a), NEWS, NULL, &err));
    nodes_assert_next(reader, payload);
    alder_reader_close(reader);
    free(payload);
}

static void a_retry_with_the_same_id_adds_nothing(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_cid first, again;
    struct alder_node *node = open_offline();
    struct alder_message message = nodes_message("once");
    message.id = "order-7";
    assert_ok(alder_publish(node, NEWS, &message, PATIENCE_MS, &first, &err));
    nodes_close(node);
    node = open_offline();
    assert_ok(alder_publish(node, NEWS, &message, PATIENCE_MS, &again, &err));
    assert_memory_equal(&first, &again, sizeof first);
    nodes_assert_log(node, NEWS, "once");
}

static void lingering_events_share_a_seal_and_a_flush_ends_the_wait(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_publisher *publisher;
    struct alder_topic_info *info;
    struct alder_node *node = open_offline();
    struct alder_publisher_options options = ALDER_OPTIONS(alder_publisher_options, .linger_ms = 10 * PATIENCE_MS);
    struct alder_message message = nodes_message("reading");
    assert_ok(alder_publisher_open(&publisher, node, NEWS, &options, &err));
    for (int i = 0; i < 3; i++) {
        assert_ok(alder_publisher_add(publisher, &message, false, &err));
        assert_int_equal(alder_publisher_next(publisher, NULL, 10, &err), ALDER_TIMEOUT);
    }
    assert_ok(alder_publisher_flush(publisher, &err));
    for (int i = 0; i < 3; i++)
        assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    alder_publisher_close(publisher);
    assert_ok(alder_topic_info(node, NEWS, &info, &err));
    assert_true(info->events == 3 && info->seals == 1);
    alder_free(info);
}

enum { THREADS = 4, PER_THREAD = 50 };

static void *publish_many(void *node)
{
    struct alder_message message = nodes_message("x");
    for (int i = 0; i < PER_THREAD; i++)
        if (alder_publish(node, NEWS, &message, PATIENCE_MS, NULL, NULL) != ALDER_OK)
            return node;
    return NULL;
}

static void threads_share_one_node(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_topic_info *info;
    struct alder_node *node = open_offline();
    pthread_t threads[THREADS];
    void *failed[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, publish_many, node), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], &failed[i]);
    assert_memory_equal(failed, (void *[THREADS]){0}, sizeof failed);
    assert_ok(alder_topic_info(node, NEWS, &info, &err));
    assert_int_equal(info->events, THREADS * PER_THREAD);
    alder_free(info);
}

static void a_failed_commit_is_reported_and_the_node_recovers(void **state)
{
    (void)state;
    struct alder_error err, create_err;
    struct alder_node *node = open_offline();
    nodes_publish(node, NEWS, "before");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    struct alder_message message = nodes_message("lost");
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    enum alder_status published = alder_publish(node, NEWS, &message, PATIENCE_MS, NULL, &err);
    enum alder_status created = alder_topic_create(node, "later", NULL, NULL, &create_err);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_fails(published, ALDER_IO, "alder.db");
    assert_int_equal(created, ALDER_IO);

    struct alder_notice *notice;
    assert_ok(alder_notice_next(node, &notice, PATIENCE_MS, &err));
    assert_non_null(strstr(notice->message, "alder.db"));
    alder_free(notice);
    nodes_publish(node, NEWS, "after");
    nodes_assert_log(node, NEWS, "before after");
    nodes_publish(node, nodes_create(node, "later", (struct alder_rules){0}), "works");
}

static void waiting_for_copies_counts_other_nodes(void **state)
{
    (void)state;
    struct alder_error err;
    unsigned count = 9;
    struct alder_node *a = nodes_serve("a", NULL);
    nodes_publish(a, NEWS, "hi");
    assert_fails(alder_wait_stored(a, NEWS, 0, PATIENCE_MS, &count, &err), ALDER_NOT_FOUND, "no other member");
    assert_fails(alder_sync(a, NEWS, 1, 20, &count, &err), ALDER_TIMEOUT, "0 of 1");
    assert_int_equal(count, 0);

    struct alder_node *b = nodes_serve("b", a);
    int slices = PATIENCE_MS / 5;
    while (alder_sync(b, NEWS, 1, 5, &count, &err) == ALDER_TIMEOUT)
        assert_true(slices-- > 0);
    assert_int_equal(count, 1);
    nodes_assert_log(b, NEWS, "hi");
    assert_ok(alder_wait_stored(a, NEWS, 1, PATIENCE_MS, &count, &err));
    assert_fails(alder_wait_stored(a, NEWS, 2, 20, &count, &err), ALDER_TIMEOUT, "1 of 2");
}

static void decide(struct alder_approver *approver, const char *expected, const char *refusal)
{
    struct alder_error err;
    const struct alder_event *request;
    assert_ok(alder_approver_next(approver, &request, PATIENCE_MS, &err));
    assert_int_equal(request->payload.len, strlen(expected));
    assert_memory_equal(request->payload.data, expected, strlen(expected));
    assert_ok(alder_approver_decide(approver, refusal, &err));
}

static void requests_wait_for_an_approver_also_under_another_host(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *owner = nodes_open("owner", (struct alder_options){.serve = true, .vet_requests = true});
    const char *topic = nodes_create(owner, "ordered", (struct alder_rules){.requesting = ALDER_AUDIENCE_ANYONE});
    struct alder_node *author = nodes_serve("author", owner);
    struct alder_publisher *publisher;
    struct alder_message spam = nodes_message("spam"), ham = nodes_message("ham");
    assert_ok(alder_publisher_open(&publisher, author, topic, NULL, &err));
    assert_ok(alder_publisher_add(publisher, &spam, true, &err));
    assert_ok(alder_publisher_add(publisher, &ham, false, &err));
    for (int slices = PATIENCE_MS / 5; alder_publisher_requests_kept(publisher) < 2; assert_true(slices-- > 0))
        assert_int_equal(alder_publisher_next(publisher, NULL, 5, &err), ALDER_TIMEOUT);

    nodes_close(owner);
    const char *address = nodes_address(author);
    owner = nodes_open("owner", (struct alder_options){.peers = {&address, 1}});
    assert_ok(alder_sync(owner, topic, 1, PATIENCE_MS, NULL, &err));
    struct alder_approver *approver, *second;
    assert_ok(alder_approver_open(&approver, owner, NULL, &err));
    assert_fails(alder_approver_open(&second, owner, topic, &err), ALDER_BUSY, "another approver");
    decide(approver, "spam", "not on this list");
    decide(approver, "ham", NULL);
    assert_fails(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err), ALDER_REJECTED, "not on this list");
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    nodes_assert_log(author, topic, "ham");
    alder_approver_close(approver);
    alder_publisher_close(publisher);
}

static void an_approvers_descriptor_wakes_for_a_request_and_rests_after_it(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *owner = nodes_open("owner", (struct alder_options){.serve = true, .vet_requests = true});
    const char *topic = nodes_create(owner, "ordered", (struct alder_rules){.requesting = ALDER_AUDIENCE_ANYONE});
    struct alder_approver *approver;
    const struct alder_event *request;
    assert_ok(alder_approver_open(&approver, owner, topic, &err));
    struct pollfd ready = {.fd = alder_approver_fd(approver), .events = POLLIN};
    assert_int_equal(alder_approver_next(approver, &request, 0, &err), ALDER_TIMEOUT);
    assert_int_equal(poll(&ready, 1, 0), 0);

    struct alder_publisher *publisher;
    struct alder_message ham = nodes_message("ham");
    assert_ok(alder_publisher_open(&publisher, nodes_serve("author", owner), topic, NULL, &err));
    assert_ok(alder_publisher_add(publisher, &ham, false, &err));
    do
        assert_int_equal(poll(&ready, 1, PATIENCE_MS), 1);
    while (alder_approver_next(approver, &request, 0, &err) == ALDER_TIMEOUT);
    decide(approver, "ham", NULL);
    assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    assert_int_equal(alder_approver_next(approver, &request, 0, &err), ALDER_TIMEOUT);
    assert_int_equal(poll(&ready, 1, 0), 0);
    alder_approver_close(approver);
    alder_publisher_close(publisher);
}

static void option_structs_may_be_shorter_or_longer_than_ours(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = open_offline();
    struct {
        struct alder_message known;
        uint64_t added;
    } message = {nodes_message("hi"), 0};
    message.known.as = "never read";
    message.known.size = offsetof(struct alder_message, as);
    assert_ok(alder_publish(node, NEWS, &message.known, PATIENCE_MS, NULL, &err));
    message.known.as = NULL;
    message.known.size = sizeof message;
    assert_ok(alder_publish(node, NEWS, &message.known, PATIENCE_MS, NULL, &err));
    message.added = 1;
    assert_fails(alder_publish(node, NEWS, &message.known, PATIENCE_MS, NULL, &err), ALDER_UNSUPPORTED, "newer");
    message.known.size = 0;
    assert_fails(alder_publish(node, NEWS, &message.known, PATIENCE_MS, NULL, &err), ALDER_INVALID, "ALDER_OPTIONS");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(results_come_in_order_with_refusals_in_their_place),
        NODE_TEST(a_full_pipeline_says_so_and_drains_by_its_descriptor),
        NODE_TEST(a_pipeline_holds_16384_uncollected_results),
        NODE_TEST(the_largest_payload_crosses_the_network_and_one_more_byte_is_refused),
        NODE_TEST(a_retry_with_the_same_id_adds_nothing),
        NODE_TEST(lingering_events_share_a_seal_and_a_flush_ends_the_wait),
        NODE_TEST(threads_share_one_node),
        NODE_TEST(a_failed_commit_is_reported_and_the_node_recovers),
        NODE_TEST(waiting_for_copies_counts_other_nodes),
        NODE_TEST(requests_wait_for_an_approver_also_under_another_host),
        NODE_TEST(an_approvers_descriptor_wakes_for_a_request_and_rests_after_it),
        NODE_TEST(option_structs_may_be_shorter_or_longer_than_ours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
