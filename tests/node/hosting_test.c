/* Hosting, attaching and taking over. Two handles on one folder behave as two processes do; where a host has to be
 * killed, this program runs itself as one. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "nodes.h"

#define NEWS "@open/news"

static struct alder_node_info *info_of(struct alder_node *node)
{
    static struct alder_node_info *info;
    struct alder_error err;
    alder_free(info);
    assert_ok(alder_node_info(node, &info, &err));
    return info;
}

static void reading_starts_no_host(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    nodes_publish(node, NEWS, "hi");
    nodes_close(node);

    node = nodes_open("a", (struct alder_options){0});
    struct alder_topic_info *topic;
    char *link;
    nodes_assert_log(node, "news", "hi");
    assert_ok(alder_topic_info(node, "news", &topic, &err));
    assert_ok(alder_topic_invite(node, "news", &link, &err));
    assert_ok(alder_identity_new(node, "bob", NULL, &err));
    alder_free(topic);
    alder_free(link);
    assert_false(info_of(node)->running);
    assert_int_equal(info_of(node)->topics, 1);
}

static void a_serving_node_takes_over_and_a_second_is_refused(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_reader *reader;
    struct alder_node *command = nodes_open("a", (struct alder_options){0}), *second;
    assert_ok(alder_subscribe(&reader, command, NEWS, NULL, &err));
    assert_true(alder_is_host(command) && !alder_is_served(command));

    struct alder_node *server = nodes_serve("a", NULL);
    assert_true(alder_is_host(server) && !alder_is_host(command) && alder_is_served(command));
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = nodes_path("a"), .serve = true);
    assert_fails(alder_open(&second, &options, &err), ALDER_BUSY, "already running");
    nodes_publish(server, NEWS, "one");
    nodes_assert_next(reader, "one");
    assert_true(info_of(command)->serving); /* Reading needs no host, so only this shows that it has attached. */

    nodes_close(server);
    nodes_publish(command, NEWS, "two");
    nodes_assert_next(reader, "two");
    assert_true(alder_is_host(command));
    assert_null(info_of(command)->listen);

    nodes_publish(nodes_serve("a", NULL), NEWS, "three");
    nodes_assert_next(reader, "three");
    alder_reader_close(reader);
}

static void an_idle_handle_takes_over_by_itself(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *first = nodes_open("a", (struct alder_options){0});
    struct alder_node *second = nodes_open("a", (struct alder_options){0});
    assert_ok(alder_start(first, &err));
    assert_ok(alder_start(second, &err));
    nodes_close(first);
    for (int waited_ms = 0; !alder_is_host(second); waited_ms++) {
        assert_true(waited_ms < PATIENCE_MS);
        poll(NULL, 0, 1);
    }
    assert_non_null(info_of(second)->listen);
}

static void a_command_that_wants_the_network_replaces_an_offline_one(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *offline = nodes_open("a", (struct alder_options){.offline = true});
    struct alder_node *online = nodes_open("a", (struct alder_options){0});
    nodes_publish(offline, NEWS, "one");
    assert_ok(alder_start(online, &err));
    assert_true(alder_is_host(online));
    nodes_publish(offline, NEWS, "two");
    nodes_assert_log(online, NEWS, "one two");
}

static const char *new_key_file(const char *name)
{
    char key[ALDER_KEY_TEXT_SIZE];
    assert_int_equal(alder_network_key_new(key, NULL), ALDER_OK);
    FILE *file = fopen(nodes_path(name), "w");
    fputs(key, file);
    fclose(file);
    return nodes_path(name);
}

static void options_that_conflict_with_the_host_are_refused(void **state)
{
    (void)state;
    struct alder_error err;
    const char *key = new_key_file("key");
    struct alder_node *server = nodes_open("a", (struct alder_options){.serve = true, .network_key_file = key});
    struct alder_options agreeing = {.listen = nodes_address(server), .network_key_file = key};
    assert_ok(alder_start(nodes_open("a", agreeing), &err));
    assert_fails(alder_start(nodes_open("a", (struct alder_options){.listen = "127.0.0.1:1"}), &err), ALDER_INVALID,
                 nodes_address(server));
    assert_fails(alder_start(nodes_open("a", (struct alder_options){.network_key_file = new_key_file("other")}), &err),
                 ALDER_INVALID, "network key");
}

static void the_key_and_the_peers_are_remembered(void **state)
{
    (void)state;
    struct alder_error err;
    const char *key = new_key_file("key");
    struct alder_node *a = nodes_open("a", (struct alder_options){.serve = true, .network_key_file = key});
    const char *address = nodes_address(a);
    nodes_publish(a, NEWS, "secret");
    struct alder_node *b = nodes_open("b", (struct alder_options){.network_key_file = key, .peers = {&address, 1}});
    assert_ok(alder_start(b, &err));
    nodes_close(b);

    b = nodes_open("b", (struct alder_options){0});
    assert_true(info_of(b)->closed_network);
    assert_string_equal(info_of(b)->remembered_peers.items[0], address);
    assert_ok(alder_sync(b, NEWS, 1, PATIENCE_MS, NULL, &err));
    nodes_assert_log(b, NEWS, "secret");
    assert_ok(alder_peer_forget(b, address, &err));
    assert_fails(alder_peer_forget(b, "127.0.0.1:1", &err), ALDER_NOT_FOUND, "");

    struct alder_notice *notice;
    struct alder_node *stranger = nodes_serve("stranger", a);
    assert_ok(alder_notice_next(stranger, &notice, PATIENCE_MS, &err));
    assert_string_equal(notice->kind, "peer");
    alder_free(notice);
    assert_int_equal(info_of(stranger)->unreachable.count, 1);
    assert_non_null(strstr(info_of(stranger)->unreachable.items[0], address));
}

struct command {
    const char *folder;
    struct alder_error err;
};

static void *run_command(void *argument)
{
    struct command *command = argument;
    struct alder_node *node = NULL;
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = command->folder, .listen = "127.0.0.1:0");
    struct alder_message message = nodes_message("x");
    if (alder_open(&node, &options, &command->err) == ALDER_OK)
        alder_publish(node, NEWS, &message, PATIENCE_MS, NULL, &command->err);
    alder_close(node);
    return NULL;
}

static void twenty_commands_start_at_once_on_a_new_folder(void **state)
{
    (void)state;
    struct command commands[20];
    pthread_t threads[COUNT_OF(commands)];
    const char *folder = nodes_path("a");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        commands[i] = (struct command){.folder = folder};
        assert_int_equal(pthread_create(&threads[i], NULL, run_command, &commands[i]), 0);
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_string_equal(commands[i].err.message, "");
    nodes_assert_log(nodes_open("a", (struct alder_options){0}), NEWS, "x x x x x x x x x x x x x x x x x x x x");
}

/* Says when it is ready, and ends with its parent. */
static int serve(const char *folder)
{
    struct alder_node *node;
    struct alder_options options = ALDER_OPTIONS(alder_options, .folder = folder, .serve = true, .offline = true);
    char byte = 0;
    if (alder_open(&node, &options, NULL) != ALDER_OK || write(STDIN_FILENO, &byte, 1) != 1)
        return 1;
    return (int)read(STDIN_FILENO, &byte, 1);
}

struct server {
    pid_t pid;
    int fd;
};

static struct server spawn_server(const char *folder)
{
    int fds[2];
    struct server server;
    posix_spawn_file_actions_t actions;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fds[1], STDIN_FILENO);
    char *argv[] = {"hosting_test", (char *)folder, NULL};
    assert_int_equal(posix_spawn(&server.pid, "/proc/self/exe", &actions, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(fds[1]);
    server.fd = fds[0];
    assert_int_equal(read(server.fd, &(char){0}, 1), 1);
    return server;
}

static void kill_server(struct server server)
{
    kill(server.pid, SIGKILL);
    waitpid(server.pid, NULL, 0);
    close(server.fd);
}

enum { ROUNDS = 6, PER_ROUND = 3000, TOTAL = ROUNDS * PER_ROUND };

/* The host is killed while thousands of messages are on the socket, in its queues, or committed and not answered. */
static void killing_the_host_loses_and_doubles_nothing(void **state)
{
    (void)state;
    static struct alder_cid cids[TOTAL];
    struct alder_error err;
    struct alder_publisher *publisher = NULL;
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    uint32_t added = 0, collected = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct server server = spawn_server(nodes_path("a"));
        if (!publisher)
            assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
        for (int i = 0; i < PER_ROUND; i++, added++) {
            struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {&added, sizeof added});
            assert_ok(alder_publisher_add(publisher, &message, true, &err));
        }
        while (collected <= added - PER_ROUND + (uint32_t)round * 300)
            assert_ok(alder_publisher_next(publisher, &cids[collected++], PATIENCE_MS, &err));
        kill_server(server);
    }
    while (collected < TOTAL)
        assert_ok(alder_publisher_next(publisher, &cids[collected++], PATIENCE_MS, &err));
    alder_publisher_close(publisher);

    struct alder_reader *reader;
    const struct alder_event *event;
    assert_ok(alder_log(&reader, node, NEWS, NULL, &err));
    for (uint32_t i = 0; i < TOTAL; i++) {
        assert_ok(alder_reader_next(reader, &event, 0, &err));
        assert_memory_equal(event->payload.data, &i, sizeof i);
        assert_memory_equal(&event->cid, &cids[i], sizeof cids[i]);
    }
    assert_int_equal(alder_reader_next(reader, &event, 0, &err), ALDER_END);
    alder_reader_close(reader);
}

static void *interrupt(void *node)
{
    alder_interrupt(node);
    return NULL;
}

static void an_interrupt_ends_waits_now_and_later(void **state)
{
    (void)state;
    struct alder_error err;
    pthread_t thread;
    struct alder_node *node = nodes_serve("a", NULL);
    assert_int_equal(pthread_create(&thread, NULL, interrupt, node), 0);
    assert_fails(alder_sync(node, NEWS, 1, ALDER_FOREVER, NULL, &err), ALDER_INTERRUPTED, "interrupted");
    pthread_join(thread, NULL);
    assert_fails(alder_sync(node, NEWS, 1, ALDER_FOREVER, NULL, &err), ALDER_INTERRUPTED, "interrupted");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(reading_starts_no_host),
        NODE_TEST(a_serving_node_takes_over_and_a_second_is_refused),
        NODE_TEST(an_idle_handle_takes_over_by_itself),
        NODE_TEST(a_command_that_wants_the_network_replaces_an_offline_one),
        NODE_TEST(options_that_conflict_with_the_host_are_refused),
        NODE_TEST(the_key_and_the_peers_are_remembered),
        NODE_TEST(twenty_commands_start_at_once_on_a_new_folder),
        NODE_TEST(killing_the_host_loses_and_doubles_nothing),
        NODE_TEST(an_interrupt_ends_waits_now_and_later),
    };
    return argc == 2 ? serve(argv[1]) : cmocka_run_group_tests(tests, NULL, NULL);
}
