/* What a program gets when it opens a folder that has settings, and what a child of it keeps. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/options.h"
#include "nodes.h"

static void put(const char *name, const char *content)
{
    mkdir(nodes_path("a"), 0700);
    FILE *file = fopen(nodes_path(name), "w");
    assert_non_null(file);
    fputs(content, file);
    assert_int_equal(fclose(file), 0);
}

static struct alder_node_info *info_of_started(struct alder_options options)
{
    struct alder_error err;
    struct alder_node *node;
    struct alder_node_info *info;
    options.size = sizeof options;
    options.folder = nodes_path("a");
    assert_ok(alder_open(&node, &options, &err));
    assert_ok(alder_start(node, &err));
    assert_ok(alder_node_info(node, &info, &err));
    alder_close(node);
    return info;
}

static void a_network_that_the_settings_close_stays_closed(void **state)
{
    (void)state;
    put("a/alder.ini", "offline = yes\n");
    struct alder_node_info *info = info_of_started((struct alder_options){0});
    assert_null(info->listen);
    alder_free(info);

    put("a/alder.ini", "offline = yes\nnetwork-key = cluster.key\n");
    put("a/cluster.key", "5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a\n");
    info = info_of_started((struct alder_options){.listen = "127.0.0.1:0"});
    assert_non_null(info->listen);
    assert_true(info->closed_network);
    alder_free(info);
}

static void settings_that_may_have_meant_to_close_it_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"netwrok-key = cluster.key\n", "line 1: unknown key 'netwrok-key'"},
        {"[gateway]\nnetwork-key = cluster.key\n", "line 2: 'network-key' is under [gateway]"},
        {"network-key cluster.key\n", "line 1: expected 'key = value'"},
        {"network-key = missing.key\n", "cannot read the network key"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct alder_error err;
        struct alder_node *node;
        struct alder_options options = ALDER_OPTIONS(alder_options, .folder = nodes_path("a"));
        put("a/alder.ini", cases[i][0]);
        assert_fails(alder_open(&node, &options, &err), ALDER_INVALID, cases[i][1]);
    }
}

static void vetting_is_not_promised_by_a_host_that_does_not_vet(void **state)
{
    (void)state;
    struct alder_error err;
    nodes_serve("a", NULL);
    struct alder_node *guest = nodes_open("a", (struct alder_options){.vet_requests = true});
    assert_fails(alder_start(guest, &err), ALDER_INVALID, "does not vet requests");
}

static void the_padding_of_an_earlier_release_sets_no_option(void **state)
{
    (void)state;
    struct alder_error err;
    struct {
        size_t size;
        uint32_t linger_ms;
    } earlier;
    memset(&earlier, 0xff, sizeof earlier);
    earlier.size = sizeof earlier;
    earlier.linger_ms = 7;
    struct alder_publisher_options read;
    assert_ok(OPTIONS_READ(&read, &earlier, &err));
    assert_int_equal(read.linger_ms, 7);
    assert_int_equal(read.stops_at_failure, 0);
}

/* The child lives until *leash is closed. */
static pid_t fork_idle_child(int *leash)
{
    int ends[2];
    char byte = 0;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        _exit(write(ends[1], &byte, 1) == 1 && read(ends[1], &byte, 1) == 0 ? 0 : 1);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    *leash = ends[0];
    return child;
}

static void a_forked_child_holds_neither_the_folder_nor_a_group_nor_the_port(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_serve("a", NULL);
    const char *address = nodes_address(node);
    nodes_publish(node, "@open/news", "one");
    struct alder_reader *reader;
    struct alder_read_options grouped = ALDER_OPTIONS(alder_read_options, .group = "g");
    assert_ok(alder_subscribe(&reader, node, "@open/news", &grouped, &err));
    nodes_assert_next(reader, "one");
    assert_ok(alder_reader_ack(reader, &err));
    int leash, outcome;
    pid_t child = fork_idle_child(&leash);
    alder_reader_close(reader);
    nodes_close(node);

    node = nodes_open("a", (struct alder_options){.serve = true, .listen = address});
    assert_ok(alder_group_delete(node, "g", &err));
    nodes_publish(node, "@open/news", "two");
    close(leash);
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(a_network_that_the_settings_close_stays_closed),
        NODE_TEST(settings_that_may_have_meant_to_close_it_are_refused),
        NODE_TEST(vetting_is_not_promised_by_a_host_that_does_not_vet),
        NODE_TEST(the_padding_of_an_earlier_release_sets_no_option),
        NODE_TEST(a_forked_child_holds_neither_the_folder_nor_a_group_nor_the_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
