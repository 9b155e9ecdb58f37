/* Many handles in one program, each in the program's own event loop. */
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/resource.h>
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

static void past_the_limit_on_open_files_comes_a_refusal_whichever_descriptor_is_the_last(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    nodes_publish(node, NEWS, "hi");
    for (rlim_t limit = 100; limit < 108; limit++) {
        struct alder_publisher *publishers[108];
        size_t count = 0;
        enum alder_status status;
        allow_descriptors(limit);
        while ((status = alder_publisher_open(&publishers[count], node, NEWS, NULL, &err)) == ALDER_OK)
            count++;
        assert_fails(status, ALDER_IO, "Too many open files");
        assert_true(count > 0);
        while (count > 0)
            alder_publisher_close(publishers[--count]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_thousand_readers_fit_a_nested_event_loop_and_all_hear_events_and_an_interrupt),
        NODE_TEST(past_the_limit_on_open_files_comes_a_refusal_whichever_descriptor_is_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
