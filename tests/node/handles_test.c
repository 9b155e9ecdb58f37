/* Many handles in one program, each in the program's own event loop. */
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nodes.h"

#define NEWS "@open/news"

enum { HANDLES = 1000, GROUPS = 150, DESCRIPTORS_NEEDED = 8 * HANDLES };

static void allow_descriptors(rlim_t count)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    if (limit.rlim_max < count) {
        print_message("needs %lu open files\n", (unsigned long)count);
        skip();
    }
    limit.rlim_cur = count;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static void read_until_dry(struct alder_reader *reader)
{
    struct alder_error err;
    const struct alder_event *event;
    enum alder_status status;
    while ((status = alder_reader_next(reader, &event, 0, &err)) == ALDER_OK)
        assert_int_equal(event->kind, ALDER_CAUGHT_UP);
    assert_fails(status, ALDER_TIMEOUT, "");
}

static void a_thousand_readers_fit_a_nested_event_loop_and_all_hear_events_and_an_interrupt(void **state)
{
    (void)state;
    static struct alder_reader *readers[HANDLES];
    static struct epoll_event ready[HANDLES];
    struct alder_error err;
    allow_descriptors(DESCRIPTORS_NEEDED);
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    int loop = epoll_create1(0), outer_loop = epoll_create1(0);
    assert_int_equal(epoll_ctl(outer_loop, EPOLL_CTL_ADD, loop, &(struct epoll_event){.events = EPOLLIN}), 0);
    for (size_t i = 0; i < HANDLES; i++) {
        char group[16];
        snprintf(group, sizeof group, "g%zu", i);
        struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .group = i < GROUPS ? group : NULL);
        assert_ok(alder_subscribe(&readers[i], node, NEWS, &options, &err));
        struct epoll_event readable = {.events = EPOLLIN};
        assert_int_equal(epoll_ctl(loop, EPOLL_CTL_ADD, alder_reader_fd(readers[i]), &readable), 0);
    }
    nodes_publish(node, NEWS, "hi");
    for (size_t i = 0; i < HANDLES; i++) {
        nodes_assert_next(readers[i], "hi");
        read_until_dry(readers[i]);
    }
    alder_interrupt(node);
    assert_int_equal(epoll_wait(loop, ready, HANDLES, 0), HANDLES);
    for (size_t i = 0; i < HANDLES; i++)
        alder_reader_close(readers[i]);
    close(loop);
    close(outer_loop);
}

static void past_the_limit_on_open_files_only_a_handles_own_descriptor_is_refused(void **state)
{
    (void)state;
    enum { LIMIT = 100 };
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_message message = nodes_message("hi");
    struct alder_publisher *publishers[LIMIT];
    size_t count = 0;
    nodes_publish(node, NEWS, "hi");
    allow_descriptors(LIMIT);
    do
        assert_ok(alder_publisher_open(&publishers[count], node, NEWS, NULL, &err));
    while (alder_publisher_fd(publishers[count++]) >= 0);
    assert_int_equal(errno, EMFILE);

    assert_ok(alder_publisher_add(publishers[count - 1], &message, false, &err));
    assert_ok(alder_publisher_next(publishers[count - 1], NULL, PATIENCE_MS, &err));
    alder_publisher_close(publishers[0]);
    assert_true(alder_publisher_fd(publishers[count - 1]) >= 0);
    while (count > 1)
        alder_publisher_close(publishers[--count]);
    allow_descriptors(10 * LIMIT);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *listing = opendir("/proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count - 1;
}

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static void *await_ready(struct alder_node *node)
{
    void *tag;
    while (!(tag = alder_ready(node)))
        assert_true(is_readable(alder_fd(node), PATIENCE_MS));
    return tag;
}

/* Runs an event loop over readers, each its own tag, until they have given that many items of a kind. */
static void run_until(struct alder_node *node, enum alder_event_kind kind, size_t count)
{
    while (count > 0) {
        struct alder_reader *reader = await_ready(node);
        struct alder_error err;
        const struct alder_event *event;
        enum alder_status status;
        while ((status = alder_reader_next(reader, &event, 0, &err)) == ALDER_OK) {
            assert_int_equal(event->kind, kind);
            count--;
        }
        assert_fails(status, ALDER_TIMEOUT, "");
    }
}

static struct alder_reader *subscribe_watched(struct alder_node *node, const char *topic)
{
    struct alder_error err;
    struct alder_reader *reader;
    assert_ok(alder_subscribe(&reader, node, topic, NULL, &err));
    alder_handle_watch(alder_reader_handle(reader), reader);
    return reader;
}

static void a_thousand_subscriptions_share_one_descriptor_and_outlast_their_host(void **state)
{
    (void)state;
    static struct alder_reader *readers[HANDLES];
    pid_t host = nodes_fork_host("a");
    size_t before = count_descriptors();
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    for (size_t i = 0; i < HANDLES; i++)
        readers[i] = subscribe_watched(node, NEWS);
    run_until(node, ALDER_CAUGHT_UP, HANDLES);
    nodes_publish(node, NEWS, "one");
    run_until(node, ALDER_EVENT, HANDLES);
    struct alder_error err;
    struct alder_chat *chat;
    assert_ok(alder_chat_open(&chat, node, NULL, &err));
    assert_true(alder_fd(node) >= 0);
    assert_in_range(count_descriptors() - before, 1, 7);
    alder_chat_close(chat);

    nodes_signal_and_wait(host, SIGKILL);
    nodes_publish(node, NEWS, "two");
    run_until(node, ALDER_EVENT, HANDLES);
    assert_in_range(count_descriptors() - before, 1, 24);
    for (size_t i = 0; i < HANDLES; i++)
        alder_reader_close(readers[i]);
}

static void a_reader_is_ready_again_once_a_failed_take_over_has_been_made_good(void **state)
{
    (void)state;
    struct alder_error err;
    const struct alder_event *event;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    struct alder_reader *reader = subscribe_watched(node, NEWS);
    run_until(node, ALDER_CAUGHT_UP, 1);
    assert_true(alder_fd(node) >= 0);
    allow_descriptors(3);
    nodes_signal_and_wait(host, SIGKILL);
    enum alder_status status;
    while ((status = alder_reader_next(await_ready(node), &event, 0, &err)) == ALDER_TIMEOUT)
        continue;
    allow_descriptors(HANDLES);
    assert_fails(status, ALDER_IO, "Too many open files");

    while (alder_ready(node))
        continue;
    nodes_publish(node, NEWS, "hi");
    run_until(node, ALDER_EVENT, 1);
    alder_reader_close(reader);
}

static void a_bus_that_was_full_is_ready_when_it_has_room(void **state)
{
    (void)state;
    static const char body[1 << 20];
    struct alder_error err;
    struct alder_bus *bus;
    const struct alder_bus_message *got;
    struct alder_bus_send send = ALDER_OPTIONS(alder_bus_send, .body = {body, sizeof body});
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    assert_ok(alder_bus_open(&bus, node, &err));
    alder_handle_watch(alder_bus_handle(bus), bus);
    nodes_signal_and_wait(host, SIGSTOP);
    while (alder_bus_send(bus, "nobody", &send, &err) == ALDER_OK)
        continue;
    assert_fails(err.status, ALDER_BUSY, "waiting to be sent");
    while (alder_ready(node))
        assert_fails(alder_bus_next(bus, &got, 0, &err), ALDER_TIMEOUT, "");

    assert_int_equal(kill(host, SIGCONT), 0);
    do
        assert_fails(alder_bus_next(await_ready(node), &got, 0, &err), ALDER_TIMEOUT, "");
    while (alder_bus_send(bus, "nobody", &send, &err) == ALDER_BUSY);
    alder_bus_close(bus);
    nodes_signal_and_wait(host, SIGKILL);
}

static void a_forked_child_is_refused_a_database_that_was_open(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = nodes_path("a"), .offline = true);
    struct alder_reader *reader;
    struct alder_error err;
    int outcome;
    nodes_publish(node, NEWS, "hi");
    nodes_close(node);
    node = nodes_open("a", (struct alder_options){.offline = true});
    assert_ok(alder_log(&reader, node, NEWS, NULL, &err));
    pid_t child = fork();
    if (child == 0)
        _exit(alder_open(&node, &options, &err) != ALDER_OK ||
              alder_log(&reader, node, NEWS, NULL, &err) != ALDER_INVALID || !strstr(err.message, "was forked"));
    alder_reader_close(reader);
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
}

static void only_watched_open_handles_with_news_are_ready(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_reader *quiet = subscribe_watched(node, "@open/quiet"), *told = subscribe_watched(node, NEWS);
    struct alder_reader *unwatched = subscribe_watched(node, NEWS), *closed = subscribe_watched(node, NEWS);
    run_until(node, ALDER_CAUGHT_UP, 4);
    nodes_publish(node, "@open/other", "so that all earlier news has come");
    for (struct alder_reader *reader; (reader = alder_ready(node));)
        read_until_dry(reader);
    assert_false(is_readable(alder_fd(node), 0));

    alder_handle_watch(alder_reader_handle(unwatched), NULL);
    nodes_publish(node, NEWS, "hi");
    alder_reader_close(closed);
    assert_ptr_equal(await_ready(node), told);
    assert_null(alder_ready(node));
    assert_false(is_readable(alder_fd(node), 0));
    assert_true(is_readable(alder_reader_fd(unwatched), 0));
    assert_false(is_readable(alder_reader_fd(quiet), 0));

    /* A handle that was left unread comes again when it is asked to. */
    alder_handle_watch(alder_reader_handle(told), told);
    assert_true(is_readable(alder_fd(node), 0));
    assert_ptr_equal(alder_ready(node), told);
    nodes_assert_next(told, "hi");
    read_until_dry(told);
    assert_false(is_readable(alder_reader_fd(told), 0));

    alder_reader_close(quiet);
    alder_reader_close(told);
    alder_reader_close(unwatched);
    alder_interrupt(node);
    assert_null(alder_ready(node));
    assert_true(is_readable(alder_fd(node), 0));
}

static void one_loop_drives_a_publisher_and_a_bus_with_its_time_outs(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_publisher *publisher;
    struct alder_bus *bus;
    struct alder_message message = nodes_message("hi");
    struct alder_bus_send ignored = ALDER_OPTIONS(alder_bus_send, .wants_reply = true, .timeout_ms = 50);
    assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
    assert_ok(alder_bus_open(&bus, node, &err));
    assert_ok(alder_bus_register(bus, "deaf", 1, &err));
    alder_handle_watch(alder_publisher_handle(publisher), publisher);
    alder_handle_watch(alder_bus_handle(bus), bus);
    assert_ok(alder_publisher_add(publisher, &message, false, &err));
    assert_ok(alder_bus_send(bus, "deaf", &ignored, &err));
    for (bool published = false, timed_out = false; !published || !timed_out;) {
        const struct alder_bus_message *got;
        if (await_ready(node) == publisher)
            published |= alder_publisher_next(publisher, NULL, 0, &err) == ALDER_OK;
        else
            while (alder_bus_next(bus, &got, 0, &err) == ALDER_OK)
                timed_out |= got->kind == ALDER_BUS_FAILURE && got->failure == ALDER_BUS_TIMEOUT;
    }
    alder_bus_close(bus);
    alder_publisher_close(publisher);
}

static void *read_until_failure(void *reader)
{
    const struct alder_event *event;
    enum alder_status status;
    while ((status = alder_reader_next(reader, &event, ALDER_FOREVER, NULL)) == ALDER_OK)
        continue;
    return status == ALDER_INTERRUPTED ? reader : NULL;
}

static void one_handle_is_interrupted_alone(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_reader *stopped = subscribe_watched(node, NEWS), *other = subscribe_watched(node, NEWS);
    const struct alder_event *event;
    pthread_t thread;
    void *outcome;
    run_until(node, ALDER_CAUGHT_UP, 2);
    assert_int_equal(pthread_create(&thread, NULL, read_until_failure, stopped), 0);
    nodes_publish(node, "@open/other", "while the thread begins to wait");
    alder_handle_interrupt(alder_reader_handle(stopped));
    assert_int_equal(pthread_join(thread, &outcome), 0);
    assert_ptr_equal(outcome, stopped);
    assert_fails(alder_reader_next(stopped, &event, ALDER_FOREVER, &err), ALDER_INTERRUPTED, "");
    assert_true(is_readable(alder_reader_fd(stopped), 0));
    alder_reader_close(stopped);

    struct alder_reader *later = subscribe_watched(node, NEWS);
    nodes_publish(node, NEWS, "hi");
    nodes_assert_next(other, "hi");
    nodes_assert_next(later, "hi");
    alder_reader_close(other);
    alder_reader_close(later);
}

static void *come_and_go(void *node)
{
    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .from = "now");
    struct alder_message message = nodes_message("hi");
    const struct alder_event *event = NULL;
    for (int round = 0; round < 50; round++) {
        struct alder_reader *reader;
        if (alder_subscribe(&reader, node, NEWS, &options, NULL) != ALDER_OK)
            return NULL;
        alder_handle_watch(alder_reader_handle(reader), node);
        enum alder_status status = alder_reader_next(reader, &event, PATIENCE_MS, NULL);
        if (status == ALDER_OK && alder_reader_fd(reader) >= 0)
            status = alder_publish(node, NEWS, &message, PATIENCE_MS, NULL, NULL);
        if (status == ALDER_OK)
            status = alder_reader_next(reader, &event, PATIENCE_MS, NULL);
        alder_reader_close(reader);
        if (status != ALDER_OK)
            return NULL;
    }
    return node;
}

static void a_loop_misses_nothing_while_other_threads_open_and_close_handles(void **state)
{
    (void)state;
    pthread_t threads[4];
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_reader *reader = subscribe_watched(node, NEWS);
    const struct alder_event *event;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, come_and_go, node), 0);
    for (size_t events = 0; events < 50 * COUNT_OF(threads);)
        if (await_ready(node) == reader)
            while (alder_reader_next(reader, &event, 0, NULL) == ALDER_OK)
                events += event->kind == ALDER_EVENT;
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *outcome;
        assert_int_equal(pthread_join(threads[i], &outcome), 0);
        assert_ptr_equal(outcome, node);
    }
    alder_reader_close(reader);
}

static void *wait_for_a_member(void *node)
{
    return alder_sync(node, NEWS, 1, ALDER_FOREVER, NULL, NULL) == ALDER_INTERRUPTED ? node : NULL;
}

/* The bus's handler never reads, its messages fill all that the host keeps for it, and a call waits for good. */
static void handles_that_are_stuck_hold_up_no_other(void **state)
{
    (void)state;
    static const char body[1 << 20];
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_reader *reader = subscribe_watched(node, NEWS), *idle = subscribe_watched(node, NEWS);
    struct alder_bus *stuck, *sender;
    pthread_t thread;
    void *outcome;
    assert_int_equal(pthread_create(&thread, NULL, wait_for_a_member, node), 0);
    assert_ok(alder_bus_open(&stuck, node, &err));
    assert_ok(alder_bus_open(&sender, node, &err));
    assert_ok(alder_bus_register(stuck, "work", 1, &err));
    struct alder_bus_send send = ALDER_OPTIONS(alder_bus_send, .body = {body, sizeof body}, .wants_reply = true);
    const struct alder_bus_message *got;
    size_t sent = 0;
    do {
        assert_ok(alder_bus_send(sender, "work", &send, &err));
        assert_in_range(++sent, 1, 32);
        nodes_publish(node, NEWS, "hi");
        nodes_assert_next(reader, "hi");
    } while (alder_bus_next(sender, &got, 0, &err) == ALDER_TIMEOUT);
    assert_true(got->kind == ALDER_BUS_FAILURE && got->failure == ALDER_BUS_NO_HANDLERS);

    /* Once the handler reads, it has room again. */
    for (size_t taken = 0; taken < 16; taken += got->kind == ALDER_BUS_MESSAGE)
        assert_ok(alder_bus_next(stuck, &got, PATIENCE_MS, &err));
    send.body.len = 1;
    assert_ok(alder_bus_send(sender, "work", &send, &err));
    do
        assert_ok(alder_bus_next(stuck, &got, PATIENCE_MS, &err));
    while (got->body.len != 1);

    alder_bus_close(stuck);
    alder_bus_close(sender);
    alder_reader_close(reader);
    alder_reader_close(idle);
    alder_interrupt(node);
    assert_int_equal(pthread_join(thread, &outcome), 0);
    assert_ptr_equal(outcome, node);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_thousand_readers_fit_a_nested_event_loop_and_all_hear_events_and_an_interrupt),
        NODE_TEST(past_the_limit_on_open_files_only_a_handles_own_descriptor_is_refused),
        NODE_TEST(a_thousand_subscriptions_share_one_descriptor_and_outlast_their_host),
        NODE_TEST(a_reader_is_ready_again_once_a_failed_take_over_has_been_made_good),
        NODE_TEST(a_bus_that_was_full_is_ready_when_it_has_room),
        NODE_TEST(a_forked_child_is_refused_a_database_that_was_open),
        NODE_TEST(only_watched_open_handles_with_news_are_ready),
        NODE_TEST(one_loop_drives_a_publisher_and_a_bus_with_its_time_outs),
        NODE_TEST(one_handle_is_interrupted_alone),
        NODE_TEST(a_loop_misses_nothing_while_other_threads_open_and_close_handles),
        NODE_TEST(handles_that_are_stuck_hold_up_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
