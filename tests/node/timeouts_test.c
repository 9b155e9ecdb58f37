/* Every call that takes a time-out keeps it, and can be made again once the obstacle has gone. No obstacle here goes by
 * itself, so a call that ignored its time-out would hang, or fail with another status. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "node/client/node.h"
#include "node/client/shared/read_pool.h"
#include "nodes.h"
#include "platform/file.h"
#include "topic/history/tables/catalogue.h"

#define NEWS "@open/news"

enum { BRIEF_MS = 10 };

static void assert_readable(int fd)
{
    assert_int_equal(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE_MS), 1);
}

/* As an event loop reads: never waiting in the call, and relying on the descriptor. Gives how often it polled. */
static unsigned poll_for_event(struct alder_reader *reader, const char *expected)
{
    struct alder_error err;
    const struct alder_event *event;
    for (unsigned polls = 0;;) {
        enum alder_status status = alder_reader_next(reader, &event, 0, &err);
        if (status == ALDER_TIMEOUT) {
            assert_readable(alder_reader_fd(reader));
            polls++;
            continue;
        }
        assert_ok(status);
        if (event->kind == ALDER_EVENT) {
            assert_true(
                slice_equal((struct slice){event->payload.data, event->payload.len}, slice_from_text(expected)));
            return polls;
        }
    }
}

static void assert_waits_time_out(struct alder_node *node)
{
    struct alder_error err;
    struct alder_message message = nodes_message("lost");
    assert_fails(alder_publish(node, "@open/other", &message, BRIEF_MS, NULL, &err), ALDER_TIMEOUT, "");
    assert_fails(alder_sync(node, NEWS, 1, BRIEF_MS, NULL, &err), ALDER_TIMEOUT, "");
    assert_fails(alder_wait_stored(node, NEWS, 1, 0, NULL, &err), ALDER_TIMEOUT, "");
}

static void calls_time_out_on_a_suspended_host(void **state)
{
    (void)state;
    struct alder_error err;
    pid_t host = nodes_fork_host("a");
    struct alder_node *fresh = nodes_open("a", (struct alder_options){0});
    struct alder_node *attached = nodes_open("a", (struct alder_options){0});
    struct alder_reader *reader;
    const struct alder_event *event;
    struct alder_read_options pattern = ALDER_OPTIONS(alder_read_options, .pattern = true);
    assert_ok(alder_subscribe(&reader, attached, "t.*", &pattern, &err));
    assert_ok(alder_reader_next(reader, &event, PATIENCE_MS, &err));
    assert_int_equal(event->kind, ALDER_CAUGHT_UP);
    nodes_publish(attached, "@open/t.new", "found");
    assert_readable(alder_reader_fd(reader));

    nodes_signal_and_wait(host, SIGSTOP);
    assert_waits_time_out(fresh);
    assert_waits_time_out(attached);
    /* At the tenth of a second that a host which runs is given, these would outlast the test. */
    for (int i = 0; i < 10000; i++)
        assert_fails(alder_sync(attached, NEWS, 1, 0, NULL, &err), ALDER_TIMEOUT, "has not answered");
    /* The reader has to tell the host of the new topic. */
    assert_fails(alder_reader_next(reader, &event, 0, &err), ALDER_TIMEOUT, "");
    assert_fails(alder_reader_next(reader, &event, BRIEF_MS, &err), ALDER_TIMEOUT, "");

    kill(host, SIGCONT);
    poll_for_event(reader, "found");
    while (alder_sync(attached, NEWS, 0, 0, NULL, &err) != ALDER_OK)
        assert_int_equal(err.status, ALDER_TIMEOUT);
    nodes_publish(fresh, NEWS, "hi");
    alder_reader_close(reader);
    nodes_signal_and_wait(host, SIGKILL);
}

static void handles_time_out_while_the_folder_has_no_host(void **state)
{
    (void)state;
    struct alder_error err;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    struct alder_reader *reader;
    struct alder_publisher *publisher;
    struct alder_approver *approver;
    struct alder_bus *bus;
    struct alder_chat *chat;
    assert_ok(alder_subscribe(&reader, node, NEWS, NULL, &err));
    assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
    assert_ok(alder_approver_open(&approver, node, NULL, &err));
    assert_ok(alder_bus_open(&bus, node, &err));
    assert_ok(alder_chat_open(&chat, node, NULL, &err));

    /* The host dies, and its lock stays taken, as by a successor that is suspended. */
    assert_int_equal(unlink(nodes_path("a/lock")), 0);
    int lock = open(nodes_path("a/lock"), O_RDWR | O_CREAT, 0600);
    assert_int_equal(flock(lock, LOCK_EX), 0);
    nodes_signal_and_wait(host, SIGKILL);

    const struct alder_event *event;
    const struct alder_bus_message *letter;
    const struct alder_chat_news *news;
    struct alder_message message = nodes_message("kept");
    enum alder_status status;
    assert_ok(alder_publisher_add(publisher, &message, false, &err));
    assert_fails(alder_publisher_next(publisher, NULL, BRIEF_MS, &err), ALDER_TIMEOUT, "");
    while ((status = alder_reader_next(reader, &event, 0, &err)) == ALDER_OK)
        continue;
    assert_fails(status, ALDER_TIMEOUT, "");
    while ((status = alder_chat_next(chat, &news, 0, &err)) == ALDER_OK)
        continue;
    assert_fails(status, ALDER_TIMEOUT, "");
    assert_fails(alder_approver_next(approver, &event, 0, &err), ALDER_TIMEOUT, "");
    assert_fails(alder_bus_next(bus, &letter, BRIEF_MS, &err), ALDER_TIMEOUT, "");
    assert_fails(alder_bus_send(bus, "shout", NULL, &err), ALDER_BUSY, "between two hosts");
    assert_waits_time_out(node);
    for (int i = 0; i < 10000; i++)
        assert_fails(alder_wait_stored(node, NEWS, 1, 0, NULL, &err), ALDER_TIMEOUT, "has not answered");

    close(lock);
    while ((status = alder_publisher_next(publisher, NULL, 0, &err)) == ALDER_TIMEOUT)
        assert_readable(alder_publisher_fd(publisher));
    assert_ok(status);
    poll_for_event(reader, "kept");
    alder_chat_close(chat);
    alder_bus_close(bus);
    alder_approver_close(approver);
    alder_publisher_close(publisher);
    alder_reader_close(reader);
}

static void calls_time_out_while_another_program_locks_the_database(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    nodes_publish(node, NEWS, "one");
    nodes_close(node);
    sqlite3 *other;
    assert_int_equal(sqlite3_open(nodes_path("a/alder.db"), &other), SQLITE_OK);
    assert_int_equal(sqlite3_exec(other, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE", NULL, NULL, NULL),
                     SQLITE_OK);
    node = nodes_open("a", (struct alder_options){0});
    assert_waits_time_out(node);
    sqlite3_close(other);
    nodes_publish(node, NEWS, "two");
    nodes_assert_log(node, NEWS, "one two");
}

static void a_reader_that_meets_damage_does_not_wait_for_the_host(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    nodes_publish(node, NEWS, "a needle to spoil");
    nodes_publish(node, NEWS, "sound");
    nodes_close(node);
    nodes_spoil("a/alder.db", "a needle to spoil");
    pid_t host = nodes_fork_host("a");
    struct alder_reader *reader;
    const struct alder_event *event;
    assert_ok(alder_subscribe(&reader, nodes_open("a", (struct alder_options){0}), NEWS, NULL, &err));

    nodes_signal_and_wait(host, SIGSTOP);
    /* At the two seconds that a report to the host is otherwise given, these would outlast the test. */
    for (int i = 0; i < 10000; i++)
        assert_fails(alder_reader_next(reader, &event, 0, &err), ALDER_TIMEOUT, "");
    kill(host, SIGCONT);
    poll_for_event(reader, "sound");
    alder_reader_close(reader);
    nodes_signal_and_wait(host, SIGKILL);
}

static void a_group_does_not_wait_for_its_first_save(void **state)
{
    (void)state;
    struct alder_error err;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    struct alder_reader *holder, *heir;
    struct alder_read_options group = ALDER_OPTIONS(alder_read_options, .group = "g");
    nodes_publish(node, NEWS, "one");
    assert_ok(alder_subscribe(&holder, node, NEWS, &group, &err));
    assert_ok(alder_subscribe(&heir, node, NEWS, &group, &err));
    /* The heir is to find a position that is free, and was never saved. */
    alder_reader_close(holder);
    assert_ok(alder_group_delete(node, "g", &err));

    nodes_signal_and_wait(host, SIGSTOP);
    const struct alder_event *event;
    assert_fails(alder_reader_next(heir, &event, 0, &err), ALDER_TIMEOUT, "has not answered");
    assert_fails(alder_reader_next(heir, &event, BRIEF_MS, &err), ALDER_TIMEOUT, "has not answered");
    kill(host, SIGCONT);
    poll_for_event(heir, "one");
    alder_reader_close(heir);
    assert_ok(alder_group_delete(node, "g", &err));
    nodes_signal_and_wait(host, SIGKILL);
}

static void poll_for_ack(struct alder_reader *reader)
{
    struct alder_error err;
    while (alder_reader_ack_within(reader, 0, &err) != ALDER_OK) {
        assert_int_equal(err.status, ALDER_TIMEOUT);
        assert_readable(alder_reader_fd(reader));
    }
}

static void an_acknowledgement_outlasts_a_host_that_is_suspended_or_killed(void **state)
{
    (void)state;
    struct alder_error err;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    struct alder_reader *reader;
    struct alder_read_options group = ALDER_OPTIONS(alder_read_options, .group = "g");
    static const char *const texts[] = {"one", "two", "three", "four"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        nodes_publish(node, NEWS, texts[i]);
    assert_ok(alder_subscribe(&reader, node, NEWS, &group, &err));
    poll_for_event(reader, "one");

    nodes_signal_and_wait(host, SIGSTOP);
    assert_fails(alder_reader_ack_within(reader, 0, &err), ALDER_TIMEOUT, "has not answered");
    assert_fails(alder_reader_ack_within(reader, BRIEF_MS, &err), ALDER_TIMEOUT, "has not answered");
    kill(host, SIGCONT);
    poll_for_event(reader, "two");
    poll_for_ack(reader);
    alder_reader_close(reader);
    assert_ok(alder_subscribe(&reader, node, NEWS, &group, &err));
    poll_for_event(reader, "three");

    nodes_signal_and_wait(host, SIGSTOP);
    assert_fails(alder_reader_ack_within(reader, 0, &err), ALDER_TIMEOUT, "has not answered");
    nodes_signal_and_wait(host, SIGKILL);
    poll_for_ack(reader);
    alder_reader_close(reader);
    assert_ok(alder_subscribe(&reader, node, NEWS, &group, &err));
    poll_for_event(reader, "four");
    alder_reader_close(reader);
}

static void publish_without_waiting(struct alder_node *node, const char *text)
{
    struct alder_error err;
    struct alder_message message = nodes_message(text);
    assert_fails(alder_publish(node, NEWS, &message, 0, NULL, &err), ALDER_TIMEOUT, "");
}

static void assert_all_come(struct alder_node *node, const char *first, const char *second)
{
    struct alder_error err;
    struct alder_reader *reader;
    assert_ok(alder_subscribe(&reader, node, NEWS, NULL, &err));
    nodes_assert_next(reader, first);
    nodes_assert_next(reader, second);
    alder_reader_close(reader);
}

static void a_first_publish_with_a_time_out_of_0_is_kept_for_a_suspended_host(void **state)
{
    (void)state;
    pid_t host = nodes_fork_host("a");
    nodes_signal_and_wait(host, SIGSTOP);
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    publish_without_waiting(node, "one");
    publish_without_waiting(node, "two");
    kill(host, SIGCONT);
    assert_all_come(node, "one", "two");
    nodes_signal_and_wait(host, SIGKILL);
}

static void a_first_publish_with_a_time_out_of_0_does_not_wait_for_a_silent_peer(void **state)
{
    (void)state;
    int silent = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    assert_int_equal(bind(silent, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(silent, 8), 0);
    assert_int_equal(getsockname(silent, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    char peer[32];
    snprintf(peer, sizeof peer, "127.0.0.1:%u", ntohs(address.sin_port));
    struct alder_node *node = nodes_open("a", (struct alder_options){.peers = {(const char *[]){peer}, 1}});
    publish_without_waiting(node, "one");
    publish_without_waiting(node, "two");
    assert_all_come(node, "one", "two");
    close(silent);
}

enum { HEADER_SIZE = 96, WRITE_LOCK_AT = 120, LOCKS = 3 }; /* Of the log's index: sqlite.org/walformat.html. */

/* As if a process had died while it wrote the log's index, and the one that rebuilds the index were suspended. */
static void a_reader_does_not_wait_for_a_lock_on_the_database(void **state)
{
    (void)state;
    struct alder_error err;
    pid_t host = nodes_fork_host("a");
    struct alder_node *node = nodes_open("a", (struct alder_options){0});
    struct alder_reader *reader;
    nodes_publish(node, NEWS, "one");
    assert_ok(alder_subscribe(&reader, node, NEWS, NULL, &err));
    nodes_signal_and_wait(host, SIGSTOP);
    int index = open(nodes_path("a/alder.db-shm"), O_RDWR);
    assert_int_equal(file_lock(index, FILE_EXCLUSIVE, WRITE_LOCK_AT, LOCKS), 0);
    assert_int_equal(write(index, (char[HEADER_SIZE]){0}, HEADER_SIZE), HEADER_SIZE);

    const struct alder_event *event;
    assert_fails(alder_reader_next(reader, &event, 0, &err), ALDER_TIMEOUT, "");
    assert_fails(alder_reader_next(reader, &event, BRIEF_MS, &err), ALDER_TIMEOUT, "");
    assert_int_equal(file_lock(index, FILE_UNLOCKED, WRITE_LOCK_AT, LOCKS), 0);
    assert_readable(alder_reader_fd(reader));
    poll_for_event(reader, "one");
    alder_reader_close(reader);
    close(index);
    nodes_signal_and_wait(host, SIGKILL);
}

static enum alder_status read_any_row(struct lease *lease)
{
    uint64_t arrival;
    return history_last_arrival(&lease->store, &arrival, NULL);
}

static void a_reader_does_not_wait_for_a_second_connection(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    nodes_publish(node, NEWS, "one");
    nodes_close(node);
    node = nodes_open("a", (struct alder_options){0});
    struct lease busy, hasty;
    assert_ok(lease_open(&busy, node_read_pool(node), &err));
    assert_ok(lease_open(&hasty, node_read_pool(node), &err));
    assert_int_equal(read_any_row(&busy), ALDER_OK);
    hasty.wait_ms = 0;

    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    enum alder_status without_descriptors = read_any_row(&hasty);
    setrlimit(RLIMIT_NOFILE, &usual);
    assert_int_equal(without_descriptors, ALDER_TIMEOUT);

    int index = open(nodes_path("a/alder.db-shm"), O_RDWR);
    assert_int_equal(file_lock(index, FILE_EXCLUSIVE, WRITE_LOCK_AT, LOCKS), 0);
    assert_int_equal(write(index, (char[HEADER_SIZE]){0}, HEADER_SIZE), HEADER_SIZE);
    assert_int_equal(read_any_row(&hasty), ALDER_TIMEOUT);
    assert_true(hasty.was_locked_out);
    lease_close(&busy);
    assert_int_equal(file_lock(index, FILE_UNLOCKED, WRITE_LOCK_AT, LOCKS), 0);
    assert_int_equal(read_any_row(&hasty), ALDER_OK);
    lease_close(&hasty);
    close(index);
}

static void publish_many_then_one_wanted(struct alder_node *node, size_t count)
{
    struct alder_error err;
    struct alder_publisher *publisher;
    char subject[ALDER_SUBJECT_MAX + 1] = "";
    memset(subject, 'a', ALDER_SUBJECT_MAX);
    struct alder_message message = ALDER_OPTIONS(alder_message, .subject = subject);
    assert_ok(alder_publisher_open(&publisher, node, NEWS, NULL, &err));
    for (size_t added = 0, done = 0; done < count;) {
        if (added < count && alder_publisher_add(publisher, &message, true, &err) == ALDER_OK) {
            added++;
        } else {
            assert_ok(alder_publisher_next(publisher, NULL, PATIENCE_MS, &err));
            done++;
        }
    }
    alder_publisher_close(publisher);
    subject[ALDER_SUBJECT_MAX - 1] = 'b';
    message.payload = nodes_message("wanted").payload;
    assert_ok(alder_publish(node, NEWS, &message, PATIENCE_MS, NULL, &err));
}

static void a_filtered_read_breaks_off_and_goes_on(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    publish_many_then_one_wanted(node, 30000);
    /* A filter that is costly to match, so that few events make a long search. */
    char filter[ALDER_SUBJECT_MAX * 2 + 1] = "";
    for (size_t i = 0; i < ALDER_SUBJECT_MAX; i++)
        memcpy(filter + 2 * i, i + 1 < ALDER_SUBJECT_MAX ? "*a" : "*b", sizeof "*a");
    struct alder_read_options options = ALDER_OPTIONS(alder_read_options, .filter = filter);
    struct alder_reader *reader;
    const struct alder_event *event;

    assert_ok(alder_subscribe(&reader, node, NEWS, &options, &err));
    assert_true(poll_for_event(reader, "wanted") > 0);
    alder_reader_close(reader);

    assert_ok(alder_log(&reader, node, NEWS, &options, &err));
    assert_fails(alder_reader_next(reader, &event, 1, &err), ALDER_TIMEOUT, "");
    assert_ok(alder_reader_next(reader, &event, 0, &err));
    assert_int_equal(event->payload.len, strlen("wanted"));
    assert_int_equal(alder_reader_next(reader, &event, 1, &err), ALDER_END);
    alder_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(calls_time_out_on_a_suspended_host),
        NODE_TEST(handles_time_out_while_the_folder_has_no_host),
        NODE_TEST(calls_time_out_while_another_program_locks_the_database),
        NODE_TEST(a_reader_that_meets_damage_does_not_wait_for_the_host),
        NODE_TEST(a_group_does_not_wait_for_its_first_save),
        NODE_TEST(an_acknowledgement_outlasts_a_host_that_is_suspended_or_killed),
        NODE_TEST(a_first_publish_with_a_time_out_of_0_is_kept_for_a_suspended_host),
        NODE_TEST(a_first_publish_with_a_time_out_of_0_does_not_wait_for_a_silent_peer),
        NODE_TEST(a_reader_does_not_wait_for_a_lock_on_the_database),
        NODE_TEST(a_reader_does_not_wait_for_a_second_connection),
        NODE_TEST(a_filtered_read_breaks_off_and_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
