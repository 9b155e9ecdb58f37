/* Many conduits on one control connection: each end against a bare socket, and conduits that close or stall. */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/control/stream.h"
#include "node/extension.h"
#include "node/folder/lock.h"
#include "nodes.h"

static const char large[1 << 20];

static void send_all(struct stream *stream)
{
    while (stream_flush(stream, NULL) == ALDER_OK && stream_unsent(stream) > 0)
        assert_int_equal(poll(&(struct pollfd){.fd = stream->fd, .events = POLLOUT}, 1, PATIENCE_MS), 1);
}

/* The next frame, lent until stream_pop. False once the other end has gone. */
static bool receive(struct stream *stream, struct stream_item *item, struct control_message *out)
{
    for (;;) {
        if (stream_next(stream, item, NULL) != ALDER_OK) {
            assert_int_equal(poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1, PATIENCE_MS), 1);
            stream_read(stream, NULL);
            if (stream->ended)
                return false;
        } else if (item->kind == STREAM_FRAME) {
            return control_decode(out, &(size_t){0}, item->frame, NULL) == ALDER_OK;
        } else {
            stream_pop(stream);
        }
    }
}

static struct stream greet(const char *name)
{
    struct alder_error err;
    struct folder folder;
    struct stream stream = {0};
    assert_ok(folder_open(&folder, nodes_path(name), &err));
    assert_ok(lock_connect(&folder, &stream.fd, &err));
    folder_close(&folder);
    stream_queue(&stream, 0, &(struct control_message){CONTROL_HELLO, true, .version = CONTROL_VERSION});
    return stream;
}

/* A call that goes on until the topic "gate" is left, so that the conduit's next frames have to wait. */
static void stall(struct stream *stream, uint32_t conduit)
{
    stream_queue(stream, conduit,
                 &(struct control_message){CONTROL_SYNC, true, .name = slice_from_text("gate"), .count = 1,
                                           .timeout_ms = UINT32_MAX});
}

static void publish(struct stream *stream, uint32_t conduit, const struct peer_id *author, uint64_t count)
{
    stream_queue(stream, conduit,
                 &(struct control_message){CONTROL_PUBLISH_TO, .name = slice_from_text("news"), .session = conduit});
    for (uint64_t sequence = 1; sequence <= count; sequence++)
        stream_queue(stream, conduit,
                     &(struct control_message){CONTROL_PUBLISH, .sequence = sequence,
                                               .draft = {.author = *author, .payload = slice_from_text("x")}});
}

static void conduits_that_wait_for_one_topic_take_turns(void **state)
{
    (void)state;
    enum { FLOOD = 80000 };
    struct alder_error err;
    struct alder_node *node = nodes_open("a", (struct alder_options){.serve = true, .offline = true});
    struct peer_id author;
    struct topic_ref gate;
    nodes_publish(node, "@open/news", "first");
    assert_ok(extension_user(node, NULL, &author, &err));
    assert_ok(topic_ref_decode(&gate, &(struct peer_id){{0}}, slice_from_text("gate"), &err));
    struct stream stream = greet("a");
    stall(&stream, 1);
    publish(&stream, 1, &author, FLOOD);
    stall(&stream, 2);
    publish(&stream, 2, &author, 1);
    stream_queue(&stream, 3, &(struct control_message){CONTROL_LEAVE, true, .topic = gate.id});
    send_all(&stream);

    struct stream_item item;
    struct control_message answer;
    for (size_t ahead = 0;; stream_pop(&stream)) {
        assert_true(receive(&stream, &item, &answer));
        if (answer.type == CONTROL_PUBLISHED && item.conduit == 2)
            break;
        ahead += answer.type == CONTROL_PUBLISHED ? answer.bytes.len / CID_SIZE : 0;
        assert_in_range(ahead, 0, FLOOD / 2);
    }
    stream_close(&stream);
}

static void await_frame(struct stream *stream, uint32_t conduit, enum control_type type)
{
    struct stream_item item;
    struct control_message answer;
    do {
        assert_true(receive(stream, &item, &answer));
        stream_pop(stream);
    } while (item.conduit != conduit || answer.type != type);
}

static void a_conduit_that_floods_or_babbles_fails_alone(void **state)
{
    (void)state;
    struct alder_node *node = nodes_open("a", (struct alder_options){.serve = true, .offline = true});
    nodes_publish(node, "@open/news", "first");
    struct stream stream = greet("a");
    stall(&stream, 1);
    for (size_t sent = 0; sent < (size_t)5 * CONTROL_FRAME_MAX; sent += sizeof large) {
        stream_queue(&stream, 1, &(struct control_message){CONTROL_SEND, .bytes = {(const void *)large, sizeof large}});
        send_all(&stream);
    }
    await_frame(&stream, 1, CONTROL_FAILED);

    stream_queue_frames(&stream, 2, (struct slice){(const uint8_t *)"\0\0\0\2no", 6});
    stream_mark(&stream, STREAM_CLOSE, 0);
    stream_mark(&stream, STREAM_CLOSE, 77);
    stream_mark(&stream, STREAM_TAKEN, 78);
    stall(&stream, 3);
    stream_mark(&stream, STREAM_CLOSE, 3);
    stall(&stream, 4);
    stream_queue(&stream, 5, &(struct control_message){CONTROL_ASK_NODE, .call = true});
    buffer_append(&stream.out.buffer, "\0\0\1\0half a frame", 16);
    send_all(&stream);
    await_frame(&stream, 2, CONTROL_FAILED);
    await_frame(&stream, 5, CONTROL_NODE_STATE);
    stream_close(&stream);
    nodes_publish(node, "@open/news", "still here");
}

static void a_process_that_does_not_read_is_sent_only_so_much_for_all_its_buses(void **state)
{
    (void)state;
    enum { BUSES = 8 };
    struct alder_error err;
    struct alder_bus *sender;
    struct alder_node *node = nodes_open("a", (struct alder_options){.serve = true, .offline = true});
    assert_ok(alder_bus_open(&sender, node, &err));
    struct stream stream = greet("a");
    for (uint32_t conduit = 1; conduit <= BUSES; conduit++)
        stream_queue(&stream, conduit,
                     &(struct control_message){CONTROL_REGISTER, true, .text = slice_from_text("work")});
    send_all(&stream);
    await_frame(&stream, BUSES, CONTROL_DONE);

    struct alder_bus_send send = ALDER_OPTIONS(alder_bus_send, .body = {large, sizeof large}, .wants_reply = true);
    const struct alder_bus_message *got;
    size_t sent = 0;
    do {
        assert_ok(alder_bus_send(sender, "work", &send, &err));
        assert_in_range(++sent, 1, 48);
        nodes_publish(node, "@open/news", "so that the host has taken the message");
    } while (alder_bus_next(sender, &got, 0, &err) == ALDER_TIMEOUT);
    assert_true(got->kind == ALDER_BUS_FAILURE && got->failure == ALDER_BUS_NO_HANDLERS);
    alder_bus_close(sender);
    stream_close(&stream);
}

struct stalled_host {
    struct folder folder;
    int lock_fd, listener;
    atomic_size_t published_bytes;
};

/* Answers calls, and only counts what is published. */
static void *host_without_publishing(void *argument)
{
    struct stalled_host *host = argument;
    poll(&(struct pollfd){.fd = host->listener, .events = POLLIN}, 1, PATIENCE_MS);
    struct stream stream = {.fd = lock_accept(&host->folder, host->listener)};
    struct stream_item item;
    for (struct control_message frame; receive(&stream, &item, &frame); stream_pop(&stream)) {
        host->published_bytes += frame.type == CONTROL_PUBLISH ? item.frame.len : 0;
        if (frame.call)
            stream_queue(
                &stream, item.conduit,
                &(struct control_message){frame.type == CONTROL_HELLO ? CONTROL_WELCOME : CONTROL_DONE, .call = true});
        send_all(&stream);
    }
    stream_close(&stream);
    return NULL;
}

static void stalled_publishers_keep_their_messages_out_of_the_host(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_publisher *publishers[40], *later;
    struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {large, 16 << 10});
    struct stalled_host host = {0};
    pthread_t thread;
    struct alder_node *node = nodes_open("a", (struct alder_options){.offline = true});
    nodes_publish(node, "@open/news", "so that the folder has an identity");
    nodes_close(node);
    assert_ok(folder_open(&host.folder, nodes_path("a"), &err));
    assert_ok(lock_take_host(&host.folder, &host.lock_fd, &err));
    assert_ok(lock_listen(&host.folder, &host.listener, &err));
    assert_int_equal(pthread_create(&thread, NULL, host_without_publishing, &host), 0);

    node = nodes_open("a", (struct alder_options){0});
    for (size_t i = 0; i < COUNT_OF(publishers); i++) {
        assert_ok(alder_publisher_open(&publishers[i], node, "@open/news", NULL, &err));
        while (alder_publisher_add(publishers[i], &message, false, &err) == ALDER_OK)
            continue;
    }
    /* Each opening is a call, so its answer shows that the host has read all that went before. */
    for (size_t before = SIZE_MAX; before != host.published_bytes;) {
        before = host.published_bytes;
        for (size_t i = 0; i < COUNT_OF(publishers); i++)
            assert_int_equal(alder_publisher_next(publishers[i], NULL, 0, &err), ALDER_TIMEOUT);
        assert_ok(alder_publisher_open(&later, node, "@open/news", NULL, &err));
        alder_publisher_close(later);
    }
    print_message("the host holds %zu MiB of 160\n", host.published_bytes >> 20);
    assert_in_range(host.published_bytes, 1 << 20, 48 << 20);

    for (size_t i = 0; i < COUNT_OF(publishers); i++)
        alder_publisher_close(publishers[i]);
    nodes_close(node);
    assert_int_equal(pthread_join(thread, NULL), 0);
    lock_stop_listening(&host.folder, host.listener);
    close(host.lock_fd);
    folder_close(&host.folder);
}

/* In a child process: tells its address, stops itself at the first message, and ends at the next of one byte. */
static void handle_until_the_last(int address_fd)
{
    struct alder_bus *bus;
    const struct alder_bus_message *got;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    struct alder_node *node = nodes_serve("handler", NULL);
    const char *address = nodes_address(node);
    if (alder_bus_open(&bus, node, NULL) != ALDER_OK || alder_bus_register(bus, "work", 1, NULL) != ALDER_OK ||
        write(address_fd, address, strlen(address)) < 0)
        _exit(1);
    while (alder_bus_next(bus, &got, PATIENCE_MS, NULL) == ALDER_OK) {
        if (got->kind == ALDER_BUS_MESSAGE && got->body.len == 0)
            (void)raise(SIGSTOP);
        if (got->kind == ALDER_BUS_MESSAGE && got->body.len == 1)
            _exit(0);
    }
    _exit(1);
}

static void send_work(struct alder_bus *bus, size_t size)
{
    struct alder_error err;
    struct alder_bus_send send = ALDER_OPTIONS(alder_bus_send, .body = {large, size});
    enum alder_status status;
    while ((status = alder_bus_send(bus, "work", &send, &err)) == ALDER_BUSY)
        poll(NULL, 0, 1);
    assert_int_equal(status, ALDER_OK);
}

static void what_a_bus_sent_leaves_though_it_closed_while_the_host_had_no_room(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_bus *bus;
    char address[64] = "";
    int ends[2], outcome;
    assert_int_equal(pipe(ends), 0);
    pid_t handler = fork();
    if (handler == 0)
        handle_until_the_last(ends[1]);
    close(ends[1]);
    assert_true(read(ends[0], address, sizeof address - 1) > 0);
    close(ends[0]);
    struct alder_node *node =
        nodes_open("a", (struct alder_options){.serve = true, .peers = {&(const char *){address}, 1}});
    assert_ok(alder_bus_open(&bus, node, &err));
    send_work(bus, 0);
    assert_int_equal(waitpid(handler, &outcome, WUNTRACED), handler);

    for (int i = 0; i < 16; i++)
        send_work(bus, sizeof large);
    send_work(bus, 1);
    alder_bus_close(bus);
    nodes_publish(node, "@open/news", "so that the host has heard of the closing");
    assert_int_equal(kill(handler, SIGCONT), 0);
    assert_int_equal(waitpid(handler, &outcome, 0), handler);
    assert_int_equal(outcome, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(conduits_that_wait_for_one_topic_take_turns),
        NODE_TEST(a_conduit_that_floods_or_babbles_fails_alone),
        NODE_TEST(a_process_that_does_not_read_is_sent_only_so_much_for_all_its_buses),
        NODE_TEST(stalled_publishers_keep_their_messages_out_of_the_host),
        NODE_TEST(what_a_bus_sent_leaves_though_it_closed_while_the_host_had_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
