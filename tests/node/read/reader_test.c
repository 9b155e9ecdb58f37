/* The reading half of alder.h, on a real node and store. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "alder.h"
#include "event/cid.h"
#include "tests/support/test.h"

#define READ(...) (&(struct alder_read_options)ALDER_OPTIONS(alder_read_options, __VA_ARGS__))
#define RULES(...) (&(struct alder_rules)ALDER_OPTIONS(alder_rules, __VA_ARGS__))
#define MESSAGE(text, ...)                                                                                             \
    (&(struct alder_message)ALDER_OPTIONS(alder_message, .payload = {text, strlen(text)}, __VA_ARGS__))

enum { PATIENCE_MS = 60000 };

static const char news[] = "@open/news";
static char *folder;
static struct alder_node *node;
static struct alder_error err;
/* Of the last event that was read. */
static char order[ALDER_ORDER_TEXT_SIZE], cursor[ALDER_CURSOR_TEXT_SIZE];

static int open_node(void **state)
{
    (void)state;
    folder = test_make_folder();
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = folder, .offline = true);
    return alder_open(&node, &options, &err) != ALDER_OK;
}

static int close_node(void **state)
{
    (void)state;
    alder_close(node);
    test_remove_folder(folder);
    return 0;
}

static struct alder_cid publish_message(const char *topic, const struct alder_message *message)
{
    struct alder_cid cid;
    assert_ok(alder_publish(node, topic, message, PATIENCE_MS, &cid, &err));
    return cid;
}

/* Publishes each letter as an event with that subject, all in one batch. */
static void publish(const char *topic, const char *letters)
{
    struct alder_publisher *publisher;
    struct alder_cid cid;
    assert_ok(alder_publisher_open(&publisher, node, topic, NULL, &err));
    for (const char *at = letters; *at; at++) {
        char letter[2] = {*at};
        assert_ok(alder_publisher_add(publisher, MESSAGE(letter, .subject = letter), at[1] != '\0', &err));
    }
    for (const char *at = letters; *at; at++)
        assert_ok(alder_publisher_next(publisher, &cid, PATIENCE_MS, &err));
    alder_publisher_close(publisher);
}

/* The first byte of each of the next items, with '.' for having caught up. */
static const char *take(struct alder_reader *reader, size_t count)
{
    static char letters[256];
    const struct alder_event *event;
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < count && i < sizeof letters - 1; i++) {
        enum alder_status status = alder_reader_next(reader, &event, PATIENCE_MS, &err);
        if (status == ALDER_END)
            break;
        assert_ok(status);
        letters[i] = event->kind == ALDER_EVENT       ? *(const char *)event->payload.data
                     : event->kind == ALDER_CAUGHT_UP ? '.'
                                                      : '?';
        if (event->kind == ALDER_EVENT) {
            alder_event_order(order, event);
            alder_event_cursor(cursor, event);
        }
    }
    return letters;
}

static void expect(struct alder_reader *reader, const char *letters)
{
    assert_string_equal(take(reader, strlen(letters)), letters);
}

static const char *page(const char *topic, const struct alder_read_options *options, size_t count)
{
    struct alder_reader *reader;
    assert_ok(alder_log(&reader, node, topic, options, &err));
    const char *letters = take(reader, count);
    alder_reader_close(reader);
    return letters;
}

static struct alder_reader *subscribe(const char *topic, const struct alder_read_options *options)
{
    struct alder_reader *reader;
    assert_ok(alder_subscribe(&reader, node, topic, options, &err));
    return reader;
}

static void expect_subscription(const char *topic, const struct alder_read_options *options, const char *letters)
{
    struct alder_reader *reader = subscribe(topic, options);
    expect(reader, letters);
    alder_reader_close(reader);
}

/* As an application with a loop of its own does. */
static char poll_for_event(struct alder_reader *reader)
{
    const struct alder_event *event;
    enum alder_status status;
    do
        assert_int_equal(poll(&(struct pollfd){alder_reader_fd(reader), POLLIN, 0}, 1, PATIENCE_MS), 1);
    while ((status = alder_reader_next(reader, &event, 0, &err)) == ALDER_TIMEOUT);
    assert_ok(status);
    return *(const char *)event->payload.data;
}

static void expect_nothing(struct alder_reader *reader)
{
    const struct alder_event *event;
    assert_int_equal(alder_reader_next(reader, &event, 0, &err), ALDER_TIMEOUT);
}

/* An event's time has milliseconds, so only then does the next one get a later time. */
static void await_next_millisecond(void)
{
    struct timespec start, now;
    timespec_get(&start, TIME_UTC);
    do
        timespec_get(&now, TIME_UTC);
    while (now.tv_sec == start.tv_sec && now.tv_nsec / 1000000 == start.tv_nsec / 1000000);
}

static void a_log_pages_both_ways(void **state)
{
    (void)state;
    publish(news, "abc");
    await_next_millisecond();
    publish(news, "d");
    await_next_millisecond();
    publish(news, "efg");
    assert_string_equal(page(news, NULL, 2), "ab");
    assert_string_equal(page(news, READ(.after = order), 3), "cde");
    assert_string_equal(page(news, READ(.after = order, .backward = true), 9), "dcba");
    assert_string_equal(page(news, READ(.backward = true, .tail = 2), 9), "gf");
    for (size_t tail = 1; tail <= 8; tail++)
        assert_string_equal(page(news, READ(.tail = tail), 9), &"abcdefg"[tail < 7 ? 7 - tail : 0]);
    assert_string_equal(page(news, READ(.tail = 1, .filter = "b"), 9), "b");
    assert_string_equal(page(news, READ(.tail = 9, .after = order), 9), "cdefg");

    struct alder_reader *reader;
    const struct alder_event *event;
    assert_ok(alder_log(&reader, node, news, READ(.filter = "d"), &err));
    assert_ok(alder_reader_next(reader, &event, 0, &err));
    assert_string_equal(page(news, READ(.since_us = alder_event_time(event)), 9), "defg");
    assert_string_equal(page(news, READ(.since_us = alder_event_time(event) + 1000, .backward = true), 9), "gfe");
    alder_reader_close(reader);
}

static void a_bad_request_to_read_names_its_cause(void **state)
{
    (void)state;
    struct alder_reader *reader;
    assert_string_equal(page("#", READ(.pattern = true), 9), "");
    assert_fails(alder_log(&reader, node, news, NULL, &err), ALDER_NOT_FOUND, "does not hold @open/news");
    publish(news, "a");
    assert_fails(alder_log(&reader, node, news, READ(.after = "soon"), &err), ALDER_INVALID, "not an event's order");
    assert_fails(alder_log(&reader, node, news, READ(.filter = "#/a"), &err), ALDER_INVALID, "last segment");
    assert_fails(alder_log(&reader, node, news, READ(.partition = 4, .partitions = 4), &err), ALDER_INVALID, "from 0");
    assert_fails(alder_log(&reader, node, news, READ(.group = "g"), &err), ALDER_INVALID, "subscription only");
    assert_fails(alder_subscribe(&reader, node, news, READ(.from = "12"), &err), ALDER_INVALID, "neither 'now'");
    page(news, NULL, 1);
    cursor[0] = cursor[0] == '0' ? '1' : '0';
    assert_fails(alder_subscribe(&reader, node, news, READ(.from = cursor), &err), ALDER_INVALID,
                 "another data folder");
    expect_subscription(news, READ(.from = cursor, .rewind_foreign_cursor = true), "a.");

    char name[202] = {0};
    expect_subscription(news, READ(.group = memset(name, 'g', 200)), "a.");
    name[200] = 'g';
    assert_fails(alder_subscribe(&reader, node, news, READ(.group = name), &err), ALDER_LIMIT, "limit of 200");
}

static void a_subscription_gives_the_history_then_wakes_its_descriptor(void **state)
{
    (void)state;
    publish(news, "abc");
    struct alder_reader *all = subscribe(news, NULL), *fresh = subscribe(news, READ(.from = "now"));
    expect(all, "abc.");
    expect_nothing(all);
    publish(news, "d");
    assert_int_equal(poll_for_event(all), 'd');
    assert_true(strchr(take(fresh, 2), 'd'));
    expect_nothing(fresh);
    page(news, NULL, 2);
    expect_subscription(news, READ(.from = cursor), "cd.");

    const struct alder_event *event;
    alder_interrupt(node);
    assert_int_equal(alder_reader_next(all, &event, ALDER_FOREVER, &err), ALDER_INTERRUPTED);
    alder_reader_close(all);
    alder_reader_close(fresh);
}

static void many_topics_read_as_one_and_one_cursor_resumes_them(void **state)
{
    (void)state;
    char all[128] = {0}, topic[32];
    for (size_t i = 0; i < 40; i++) {
        snprintf(topic, sizeof topic, "@open/sensors.%zu", i * 7 % 20);
        all[2 * i] = (char)('0' + i);
        all[2 * i + 1] = '-';
        publish(topic, all + 2 * i);
    }
    publish("@open/sensors.1.raw", "!");
    assert_string_equal(page("sensors.*", READ(.pattern = true), 200), all);
    assert_string_equal(page("sensors.*", READ(.pattern = true, .tail = 33), 200), all + 47);
    struct alder_reader *reader = subscribe("sensors.*", READ(.pattern = true));
    take(reader, 31);
    alder_reader_close(reader);
    reader = subscribe("sensors.*", READ(.pattern = true, .from = cursor));
    expect(reader, all + 31);
    expect(reader, ".");
    publish("@open/other.new", "!");
    publish("@open/sensors.new", "z");
    expect(reader, "z");
    alder_reader_close(reader);
}

static void a_recursive_reader_follows_sub_topics_made_later(void **state)
{
    (void)state;
    assert_ok(alder_topic_create(node, "top", NULL, NULL, &err));
    publish("top", "a");
    struct alder_reader *reader = subscribe("top", READ(.recursive = true));
    expect(reader, "a.");
    assert_ok(alder_topic_create(node, "middle", RULES(.under = "top"), NULL, &err));
    assert_ok(alder_topic_create(node, "bottom", RULES(.under = "middle"), NULL, &err));
    publish("bottom", "b");
    expect(reader, "b");
    alder_reader_close(reader);
    assert_string_equal(page("top", READ(.recursive = true), 9), "ab");
    assert_string_equal(page("top", NULL, 9), "a");
}

static void the_key_header_decides_a_partition_before_the_subject(void **state)
{
    (void)state;
    struct alder_header key = {"key", "a"};
    publish(news, "abcd");
    publish_message(news, MESSAGE("k", .subject = "b", .headers = &key, .header_count = 1));
    assert_string_equal(page(news, READ(.partition = 0, .partitions = 2), 9), "ack");
    assert_string_equal(page(news, READ(.partition = 1, .partitions = 2), 9), "bd");
}

static void expect_only_group(uint64_t lag, bool active)
{
    struct alder_groups *groups;
    assert_ok(alder_group_list(node, &groups, &err));
    assert_int_equal(groups->count, 1);
    assert_string_equal(groups->items[0]->topic, news);
    assert_int_equal(groups->items[0]->lag, lag);
    assert_int_equal(groups->items[0]->active, active);
    alder_free(groups);
}

static void a_second_reader_takes_a_group_over_at_its_last_acknowledgement(void **state)
{
    (void)state;
    publish(news, "abcde");
    struct alder_reader *first = subscribe(news, READ(.group = "g")), *second = subscribe(news, READ(.group = "g"));
    expect(first, "ab");
    assert_ok(alder_reader_ack(first, &err));
    expect(first, "c");
    expect(second, ".");
    expect_nothing(second);
    expect_only_group(3, true);
    assert_fails(alder_group_reset(node, "g", NULL, NULL, &err), ALDER_BUSY, "stop it first");
    assert_fails(alder_group_delete(node, "g", &err), ALDER_BUSY, "stop it first");
    alder_reader_close(first);
    assert_int_equal(poll_for_event(second), 'c');
    expect(second, "de");
    assert_ok(alder_reader_ack(second, &err));
    alder_reader_close(second);
    expect_only_group(0, false);
}

static void groups_are_independent_and_can_be_reset_and_deleted(void **state)
{
    (void)state;
    publish(news, "abc");
    expect_subscription(news, READ(.group = "late", .from = "now"), ".");
    publish(news, "d");
    expect_subscription(news, READ(.group = "late", .from = "now"), "d.");
    expect_subscription(news, READ(.group = "lat"), "abcd.");
    assert_ok(alder_group_delete(node, "lat", &err));
    assert_fails(alder_group_delete(node, "lat", &err), ALDER_NOT_FOUND, "no group 'lat'");
    expect_only_group(1, false);
    assert_ok(alder_group_reset(node, "late", news, NULL, &err));
    expect_only_group(4, false);
    page(news, NULL, 1);
    assert_ok(alder_group_reset(node, "late", NULL, cursor, &err));
    expect_subscription(news, READ(.group = "late"), "bcd.");
    assert_ok(alder_group_reset(node, "late", NULL, "now", &err));
    expect_only_group(0, false);
    assert_fails(alder_group_reset(node, "late", "@open/other", NULL, &err), ALDER_NOT_FOUND, "never read");
}

static void a_private_topic_is_read_by_its_readers_alone(void **state)
{
    (void)state;
    struct alder_peer peer;
    struct alder_reader *reader;
    const struct alder_event *event;
    struct alder_strings bob = {(const char *[]){"bob"}, 1};
    assert_ok(alder_identity_new(node, "bob", &peer, &err));
    assert_ok(alder_identity_new(node, "eve", &peer, &err));
    assert_ok(alder_topic_create(node, "plans", RULES(.readers = bob), NULL, &err));
    publish("plans", "ab");
    assert_string_equal(page("plans", READ(.as = "bob", .filter = "b"), 9), "b");
    assert_fails(alder_log(&reader, node, "plans", READ(.as = "eve"), &err), ALDER_REJECTED, "is private");
    assert_string_equal(page("#", READ(.as = "eve", .pattern = true), 9), "");

    reader = subscribe("plans", READ(.as = "bob"));
    struct alder_reader *newcomer = subscribe("#", READ(.as = "eve", .pattern = true));
    expect(reader, "ab.");
    expect(newcomer, ".");
    assert_ok(alder_topic_update(node, "plans", RULES(.remove = bob, .readers = {(const char *[]){"eve"}, 1}), &err));
    publish("plans", "c");
    assert_fails(alder_reader_next(reader, &event, PATIENCE_MS, &err), ALDER_REJECTED, "is private");
    assert_string_equal(page("plans", READ(.as = "bob"), 9), "ab");
    expect(newcomer, "abc");
    alder_reader_close(reader);
    alder_reader_close(newcomer);
}

static void ephemeral_events_reach_only_those_who_are_reading(void **state)
{
    (void)state;
    assert_ok(alder_topic_create(node, "pulse", RULES(.ephemeral = true, .is_private = true), NULL, &err));
    publish("pulse", "a");
    struct alder_reader *reader = subscribe("pulse", NULL), *picky = subscribe("pulse", READ(.filter = "c"));
    expect(reader, ".");
    expect(picky, ".");
    publish("pulse", "bc");
    expect(reader, "bc");
    expect(picky, "c");
    assert_string_equal(page("pulse", NULL, 9), "");
    alder_reader_close(reader);
    alder_reader_close(picky);
}

static void every_kind_of_object_is_found_by_its_cid(void **state)
{
    (void)state;
    struct alder_header headers[] = {{"a", ""}, {"bb", "2"}};
    struct alder_object *event, *other;
    struct alder_topic_info *info;
    assert_ok(alder_topic_create(node, "plans", RULES(.is_private = true), NULL, &err));
    struct alder_cid cid =
        publish_message("plans", MESSAGE("hi", .subject = "s", .headers = headers, .header_count = 2));
    assert_ok(alder_get(node, &cid, &event, &err));
    assert_memory_equal(event->event->payload.data, "hi", 2);
    assert_string_equal(event->event->subject, "s");
    assert_string_equal(event->event->headers[1].value, "2");
    assert_ok(alder_topic_info(node, "plans", &info, &err));
    assert_int_equal(info->events, 1);
    const struct alder_cid *cids[] = {[ALDER_OBJECT_EVENT] = &cid,
                                      [ALDER_OBJECT_SEAL] = &event->event->seal,
                                      [ALDER_OBJECT_DESCRIPTOR] = &info->descriptor->cid,
                                      [ALDER_OBJECT_TOPIC_ID] = &info->id};
    for (size_t kind = 0; kind < COUNT_OF(cids); kind++) {
        assert_ok(alder_get(node, cids[kind], &other, &err));
        assert_int_equal(other->kind, kind);
        assert_string_equal(other->topic, info->topic);
        assert_memory_equal(cid_of((struct slice){other->encoded.data, other->encoded.len}).bytes, cids[kind],
                            CID_SIZE);
        alder_free(other);
    }
    cid.bytes[31] ^= 1;
    assert_fails(alder_get(node, &cid, &other, &err), ALDER_NOT_FOUND, "does not hold bafyrei");
    alder_free(event);
    alder_free(info);
}

#define NODE_TEST(test) cmocka_unit_test_setup_teardown(test, open_node, close_node)

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_log_pages_both_ways),
        NODE_TEST(a_bad_request_to_read_names_its_cause),
        NODE_TEST(a_subscription_gives_the_history_then_wakes_its_descriptor),
        NODE_TEST(many_topics_read_as_one_and_one_cursor_resumes_them),
        NODE_TEST(a_recursive_reader_follows_sub_topics_made_later),
        NODE_TEST(the_key_header_decides_a_partition_before_the_subject),
        NODE_TEST(a_second_reader_takes_a_group_over_at_its_last_acknowledgement),
        NODE_TEST(groups_are_independent_and_can_be_reset_and_deleted),
        NODE_TEST(a_private_topic_is_read_by_its_readers_alone),
        NODE_TEST(ephemeral_events_reach_only_those_who_are_reading),
        NODE_TEST(every_kind_of_object_is_found_by_its_cid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
