/* What readers share, and what one costs. Work is counted in SQL statements, the host's included. */
#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../nodes.h"

#define NEWS "@open/news"
#define READ(...) (&(struct alder_read_options)ALDER_OPTIONS(alder_read_options, __VA_ARGS__))

static struct alder_error err;
static atomic_size_t statements;

static int count_statement(unsigned kind, void *context, void *statement, void *text)
{
    (void)kind, (void)context, (void)statement, (void)text;
    statements++;
    return 0;
}

static int trace(sqlite3 *connection, char **failure, const void *calls)
{
    (void)failure, (void)calls;
    return sqlite3_trace_v2(connection, SQLITE_TRACE_STMT, count_statement, NULL);
}

static struct alder_node *open_offline(const char *name)
{
    return nodes_open(name, (struct alder_options){.offline = true});
}

static struct alder_reader *subscribe(struct alder_node *node, const char *topic,
                                      const struct alder_read_options *options)
{
    struct alder_reader *reader;
    assert_ok(alder_subscribe(&reader, node, topic, options, &err));
    return reader;
}

/* Fails if anything else comes first, or after it. */
static void catch_up(struct alder_reader *reader)
{
    const struct alder_event *event;
    assert_ok(alder_reader_next(reader, &event, PATIENCE_MS, &err));
    assert_int_equal(event->kind, ALDER_CAUGHT_UP);
    assert_fails(alder_reader_next(reader, &event, 0, &err), ALDER_TIMEOUT, "");
}

/* Valid until the next call. */
static const char *numbered(const char *prefix, size_t number)
{
    static char text[64];
    (void)snprintf(text, sizeof text, "%s%zu", prefix, number);
    return text;
}

static const char *large_text(void)
{
    static char text[64 << 10];
    return memset(text, 'x', sizeof text - 1);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1;
}

/* In every thread. It stays 0 under a sanitizer, and without glibc. */
static size_t heap_bytes(void)
{
#ifdef __GLIBC__
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#else
    return 0;
#endif
}

static void assert_a_thousand_are_cheap(bool in_groups, size_t bytes_each_max)
{
    enum { COUNT = 1000 };
    static struct alder_reader *readers[COUNT];
    size_t descriptors = count_descriptors();
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = open_offline("a");
    nodes_publish(node, NEWS, "before");
    size_t heap = 0;
    for (size_t i = 0; i < COUNT; i++) {
        readers[i] = subscribe(node, NEWS, READ(.group = in_groups ? numbered("g", i) : NULL));
        nodes_assert_next(readers[i], "before");
        catch_up(readers[i]);
        heap = i == 0 ? heap_bytes() : heap; /* With the connection that they all share. */
    }
    nodes_publish(node, NEWS, large_text());
    for (size_t i = 0; i < COUNT; i++) {
        const struct alder_event *event;
        nodes_assert_next(readers[i], large_text());
        assert_fails(alder_reader_next(readers[i], &event, 0, &err), ALDER_TIMEOUT, "");
    }
    descriptors = count_descriptors() - descriptors;
    heap = (heap_bytes() - heap) / COUNT;
    print_message("%zu descriptors in all, and %zu bytes each\n", descriptors, heap);
    assert_in_range(descriptors, 1, 16);
    assert_in_range(heap, 0, bytes_each_max);
    for (size_t i = 0; i < COUNT; i++)
        alder_reader_close(readers[i]);
    kill(host, SIGKILL);
    waitpid(host, NULL, 0);
}

static void a_thousand_subscriptions_take_few_descriptors_and_little_memory(void **state)
{
    (void)state;
    assert_a_thousand_are_cheap(false, 4096);
}

static void so_do_a_thousand_in_groups(void **state)
{
    (void)state;
    assert_a_thousand_are_cheap(true, 6144);
}

static void readers_of_one_event_share_its_bytes(void **state)
{
    (void)state;
    struct alder_node *node = open_offline("a");
    const char *topics[] = {NEWS, nodes_create(node, "secret", (struct alder_rules){.is_private = true})};
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        struct alder_reader *first = subscribe(node, topics[i], NULL), *second = subscribe(node, topics[i], NULL);
        nodes_publish(node, topics[i], large_text());
        const void *bytes = nodes_assert_next(first, large_text())->payload.data;
        assert_ptr_equal(nodes_assert_next(second, large_text())->payload.data, bytes);
        alder_reader_close(first);
        assert_memory_equal(bytes, large_text(), strlen(large_text()));
        alder_reader_close(second);
    }
}

static void an_event_that_another_reader_holds_is_not_given_without_its_key(void **state)
{
    (void)state;
    struct alder_node *node = open_offline("a");
    struct alder_peer peer;
    assert_ok(alder_identity_new(node, "bob", &peer, &err));
    const char *bob = "bob", *topic = nodes_create(node, "secret", (struct alder_rules){.readers = {&bob, 1}});
    nodes_publish(node, topic, large_text());
    struct alder_rules removal = ALDER_OPTIONS(alder_rules, .remove = {&bob, 1});
    assert_ok(alder_topic_update(node, topic, &removal, &err));
    nodes_publish(node, topic, large_text() + 1);

    struct alder_reader *owner = subscribe(node, topic, READ(.as = "me")), *removed;
    assert_ok(alder_log(&removed, node, topic, READ(.as = bob), &err));
    nodes_assert_next(owner, large_text());
    nodes_assert_next(owner, large_text() + 1);
    nodes_assert_next(removed, large_text());
    const struct alder_event *event;
    assert_int_equal(alder_reader_next(removed, &event, 0, &err), ALDER_END);
    alder_reader_close(removed);
    alder_reader_close(owner);
}

/* Reads the log again and again, between commits, until its first read gives that status. */
static void await_log(struct alder_node *node, enum alder_status wanted)
{
    for (int waited_ms = 0;; waited_ms += 50) {
        struct alder_reader *log;
        const struct alder_event *event;
        assert_ok(alder_log(&log, node, NEWS, NULL, &err));
        enum alder_status status = alder_reader_next(log, &event, 0, &err);
        assert_true(status == wanted || (status == ALDER_OK && memcmp(event->payload.data, "first", 5) == 0));
        alder_reader_close(log);
        if (status == wanted)
            return;
        assert_true(waited_ms < PATIENCE_MS);
        nodes_publish(node, "@open/other", "tick");
        usleep(50 * 1000);
    }
}

static void damage_is_noticed_in_a_seal_that_was_shared(void **state)
{
    (void)state;
    struct alder_node *node = open_offline("a");
    char text[40000] = "first";
    memset(text + 5, ' ', sizeof text - 6);
    static const char needle[6] = {'n', 'e', 'e', 'd', 'l', 'e'};
    memcpy(text + sizeof text / 2, needle, sizeof needle); /* On a page that no later commit writes. */
    nodes_publish(node, NEWS, text);
    nodes_close(node);
    node = open_offline("a");
    struct alder_reader *bystander = subscribe(node, "@open/other", NULL);
    await_log(node, ALDER_OK);
    nodes_spoil("a/alder.db", "needle");
    await_log(node, ALDER_CORRUPT);
    alder_reader_close(bystander);
}

static void an_event_that_another_reader_holds_still_expires(void **state)
{
    (void)state;
    struct alder_node *node = open_offline("a");
    struct alder_reader *holder = subscribe(node, NEWS, NULL), *late = subscribe(node, NEWS, NULL);
    struct alder_message message = nodes_message("first");
    message.ttl_ms = 2000;
    assert_ok(alder_publish(node, NEWS, &message, PATIENCE_MS, NULL, &err));
    nodes_assert_next(holder, "first");
    await_log(node, ALDER_END);
    nodes_publish(node, NEWS, "lasting");
    nodes_assert_next(late, "lasting");
    alder_reader_close(late);
    alder_reader_close(holder);
}

static void publish_in_one_batch(struct alder_node *node, size_t count)
{
    struct alder_publisher *publisher;
    assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
    for (size_t i = 0; i < count; i++) {
        struct alder_message message = nodes_message(numbered("", i));
        assert_ok(alder_publisher_add(publisher, &message, i + 1 < count, &err));
    }
    for (size_t i = 0; i < count; i++)
        assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
    alder_publisher_close(publisher);
}

static void a_reader_that_rests_goes_on_where_it_was(void **state)
{
    (void)state;
    struct alder_node *node = open_offline("a");
    publish_in_one_batch(node, 300);
    struct alder_reader *subscription = subscribe(node, NEWS, NULL), *log;
    assert_ok(alder_log(&log, node, NEWS, READ(.backward = true), &err));
    for (size_t i = 0; i < 300; i++) {
        nodes_assert_next(subscription, numbered("", i));
        nodes_assert_next(log, numbered("", 299 - i));
        alder_reader_rest(subscription);
        alder_reader_rest(log);
    }
    catch_up(subscription);
    alder_reader_close(subscription);
    alder_reader_close(log);
}

enum { THREADS = 6, THREAD_READERS = 10, THREAD_EVENTS = 200 };

static void *read_all(void *readers)
{
    const struct alder_event *event;
    for (size_t i = 0; i < (size_t)THREAD_READERS * THREAD_EVENTS; i++) {
        struct alder_reader *reader = ((struct alder_reader **)readers)[i % THREAD_READERS];
        do {
            if (alder_reader_next(reader, &event, PATIENCE_MS, NULL) != ALDER_OK)
                return "a read failed";
        } while (event->kind == ALDER_CAUGHT_UP);
        if (event->payload.len != 5000 + i / THREAD_READERS || *(const char *)event->payload.data != 'x')
            return "an event was wrong, or out of order";
        if (i % 3 == 0)
            alder_reader_rest(reader);
    }
    return NULL;
}

static void threads_read_at_once_while_events_arrive(void **state)
{
    (void)state;
    struct alder_node *node = open_offline("a");
    const char *topic = nodes_create(node, "secret", (struct alder_rules){.is_private = true});
    struct alder_reader *readers[THREADS][THREAD_READERS];
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        for (size_t j = 0; j < THREAD_READERS; j++)
            readers[i][j] = subscribe(node, topic, NULL);
        assert_int_equal(pthread_create(&threads[i], NULL, read_all, readers[i]), 0);
    }
    const char *end = strchr(large_text(), '\0');
    for (size_t i = 0; i < THREAD_EVENTS; i++)
        nodes_publish(node, topic, end - 5000 - i);
    for (size_t i = 0; i < THREADS; i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        assert_string_equal(failure ? failure : "", "");
        for (size_t j = 0; j < THREAD_READERS; j++)
            alder_reader_close(readers[i][j]);
    }
}

/* Half of the events are each the first of a new topic. */
static size_t statements_for_events(const char *folder, size_t topics)
{
    struct alder_node *node = nodes_open(folder, (struct alder_options){.offline = true, .vet_requests = true});
    for (size_t i = 0; i < topics; i++)
        assert_ok(alder_topic_join(node, numbered("@open/t.", i), NULL, &err));
    struct alder_reader *reader = subscribe(node, "t.*", READ(.pattern = true));
    catch_up(reader);
    size_t before = statements;
    for (size_t i = 0; i < 40; i++) {
        nodes_publish(node, numbered(i % 2 ? "@open/t." : "@open/t.new", i / 2), "news");
        nodes_assert_next(reader, "news");
    }
    size_t count = statements - before;
    alder_reader_close(reader);
    nodes_close(node);
    return count;
}

static void a_pattern_costs_the_same_however_many_topics_match(void **state)
{
    (void)state;
    size_t few = statements_for_events("a", 20), many = statements_for_events("b", 500);
    print_message("%zu statements with 20 topics, and %zu with 500\n", few, many);
    assert_true(many < few * 3 / 2);
}

static void a_pattern_that_was_not_read_for_long_misses_no_new_topic(void **state)
{
    (void)state;
    enum { TOPICS = 3000 }; /* More than the host will name to a reader that is not listening. */
    struct alder_node *node = open_offline("a");
    struct alder_reader *reader = subscribe(node, "t.*", READ(.pattern = true));
    catch_up(reader);
    for (size_t i = 0; i < TOPICS; i++)
        assert_ok(alder_topic_join(node, numbered("@open/t.", i), NULL, &err));
    const struct alder_event *event;
    assert_fails(alder_reader_next(reader, &event, 0, &err), ALDER_TIMEOUT, "");
    nodes_publish(node, numbered("@open/t.", TOPICS - 1), "last");
    nodes_assert_next(reader, "last");
    alder_reader_close(reader);
}

/* One cursor resumes them all only if this holds, whichever the reader hears of first. */
static void a_pattern_gives_old_and_new_topics_in_order_of_arrival(void **state)
{
    (void)state;
    enum { TOPICS = 40, ROUNDS = 10 };
    struct alder_node *node = open_offline("a");
    struct alder_reader *reader = subscribe(node, "t.*", READ(.pattern = true));
    catch_up(reader);
    struct alder_publisher *publishers[TOPICS];
    struct alder_message message = nodes_message("news");
    uint64_t last = 0;
    for (size_t open = 0, round = 1; round <= ROUNDS; round++) {
        for (; open < round * TOPICS / ROUNDS; open++)
            assert_ok(alder_publisher_open(&publishers[open], node, numbered(open % 2 ? "@open/t." : "@open/u.", open),
                                           NULL, &err));
        for (size_t i = 0; i < open; i++)
            assert_ok(alder_publisher_add(publishers[i], &message, false, &err));
        for (size_t i = 0; i < open / 2; i++) {
            uint64_t arrival = nodes_assert_next(reader, "news")->arrival;
            assert_true(arrival > last);
            last = arrival;
        }
        for (size_t i = 0; i < open; i++)
            assert_ok(alder_publisher_next(publishers[i], NULL, PATIENCE_MS, &err));
    }
    for (size_t i = 0; i < TOPICS; i++)
        alder_publisher_close(publishers[i]);
    alder_reader_close(reader);
}

int main(void)
{
    sqlite3_auto_extension((void (*)(void))trace);
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_thousand_subscriptions_take_few_descriptors_and_little_memory),
        NODE_TEST(so_do_a_thousand_in_groups),
        NODE_TEST(readers_of_one_event_share_its_bytes),
        NODE_TEST(an_event_that_another_reader_holds_is_not_given_without_its_key),
        NODE_TEST(an_event_that_another_reader_holds_still_expires),
        NODE_TEST(damage_is_noticed_in_a_seal_that_was_shared),
        NODE_TEST(a_reader_that_rests_goes_on_where_it_was),
        NODE_TEST(threads_read_at_once_while_events_arrive),
        NODE_TEST(a_pattern_costs_the_same_however_many_topics_match),
        NODE_TEST(a_pattern_that_was_not_read_for_long_misses_no_new_topic),
        NODE_TEST(a_pattern_gives_old_and_new_topics_in_order_of_arrival),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
