/* The control protocol: its frames, and a host that is sent wrong ones. */
#include <sys/socket.h>
#include <unistd.h>

#include "node/client/pipeline/window.h"
#include "node/folder/lock.h"
#include "nodes.h"

static void a_frame_decodes_only_when_it_is_whole(void **state)
{
    (void)state;
    struct alder_error err;
    struct buffer frame = {0};
    struct control_message out;
    size_t size;
    control_encode(&frame, &(struct control_message){.type = CONTROL_PUBLISH,
                                                     .sequence = 7,
                                                     .draft = {.payload = slice_from_text("hi"), .ttl_ms = 5}});
    for (size_t len = 0; len < frame.len; len++)
        assert_int_equal(control_decode(&out, &size, (struct slice){frame.data, len}, &err), ALDER_END);
    assert_ok(control_decode(&out, &size, buffer_view(&frame), &err));
    assert_int_equal(size, frame.len);
    assert_true(out.type == CONTROL_PUBLISH && out.sequence == 7 && out.draft.ttl_ms == 5);
    assert_true(slice_equal(out.draft.payload, slice_from_text("hi")));
    buffer_free(&frame);
}

static void the_length_limit_is_exact(void **state)
{
    (void)state;
    struct alder_error err;
    struct control_message out;
    uint8_t length[CONTROL_LENGTH_SIZE];
    size_t size;
    bytes_put_uint(length, sizeof length, CONTROL_FRAME_MAX);
    assert_int_equal(control_decode(&out, &size, (struct slice){length, sizeof length}, &err), ALDER_END);
    bytes_put_uint(length, sizeof length, CONTROL_FRAME_MAX + 1);
    assert_fails(control_decode(&out, &size, (struct slice){length, sizeof length}, &err), ALDER_LIMIT, "limit");
}

/* Sends the bytes to the host of "a", and gives the status and cause of the first FAILED that comes back. */
static enum alder_status failure_after(struct slice bytes, struct alder_error *cause)
{
    struct alder_error err;
    struct folder folder;
    struct stream stream = {0};
    struct control_message answer = {0};
    assert_ok(folder_open(&folder, nodes_path("a"), &err));
    assert_ok(lock_connect(&folder, &stream.fd, &err));
    assert_int_equal(stream_send(&stream, bytes), bytes.len);
    for (;;) {
        if (stream_peek(&stream, &answer, &err) != ALDER_OK) {
            assert_int_equal(recv(stream.fd, &(char){0}, 1, MSG_PEEK), 1);
            assert_ok(stream_read(&stream, &err));
        } else if (answer.type != CONTROL_FAILED) {
            stream_pop(&stream);
        } else {
            break;
        }
    }
    enum alder_status status = control_failure(&answer, cause);
    stream_close(&stream);
    folder_close(&folder);
    return status;
}

static void a_host_refuses_wrong_frames_and_goes_on(void **state)
{
    (void)state;
    static const struct {
        uint64_t version; /* Of the HELLO that goes first, if any. */
        enum control_type type;
        enum alder_status status;
        const char *cause;
    } cases[] = {
        {0, CONTROL_ASK_NODE, ALDER_MALFORMED, "out of place"},
        {CONTROL_VERSION + 1, CONTROL_ASK_NODE, ALDER_UNSUPPORTED, "another release"},
        {CONTROL_VERSION - 1, CONTROL_ASK_NODE, ALDER_UNSUPPORTED, "this program is the older"},
        {CONTROL_VERSION, CONTROL_WELCOME, ALDER_MALFORMED, "out of place"},
        {CONTROL_VERSION, CONTROL_PUBLISH, ALDER_MALFORMED, "out of place"},
        {CONTROL_VERSION, CONTROL_JOIN, ALDER_MALFORMED, "name"},
        {CONTROL_VERSION, CONTROL_REGISTER, ALDER_INVALID, "address"},
        {CONTROL_VERSION, CONTROL_YIELD, ALDER_BUSY, "already running"},
    };
    struct alder_error err;
    struct alder_node *node = nodes_serve("a", NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer frames = {0};
        if (cases[i].version)
            control_encode(&frames, &(struct control_message){CONTROL_HELLO, true, .version = cases[i].version});
        control_encode(&frames, &(struct control_message){.type = cases[i].type});
        assert_fails(failure_after(buffer_view(&frames), &err), cases[i].status, cases[i].cause);
        buffer_free(&frames);
    }
    assert_fails(failure_after(slice_from_text("GET / HTTP/1.1\r\n"), &err), ALDER_LIMIT, "control frame");
    nodes_publish(node, "@open/news", "still here");
}

static void a_new_host_is_sent_exactly_the_unanswered_frames(void **state)
{
    (void)state;
    struct alder_error err;
    struct window window = {0};
    struct cid cid = {{1}}, got;
    for (int i = 0; i < 4; i++)
        assert_ok(window_add(&window, &(struct control_draft){.payload = slice_from_text("x")}, &err));
    window.sent = window_unsent(&window).len;
    window_answer(&window, &(struct control_message){CONTROL_PUBLISHED, .sequence = 1, .bytes = {cid.bytes, CID_SIZE}});
    window_answer(&window, &(struct control_message){CONTROL_REQUESTED, .sequence = 2});
    window_answer(&window, &(struct control_message){CONTROL_REFUSED, .sequence = 3, .status = ALDER_REJECTED,
                                                     .text = slice_from_text("no")});
    window_rewind(&window);

    struct slice unsent = window_unsent(&window);
    for (uint64_t sequence = 2; sequence <= 4; sequence += 2) {
        struct control_message frame;
        size_t size;
        assert_ok(control_decode(&frame, &size, unsent, &err));
        assert_int_equal(frame.sequence, sequence);
        unsent = (struct slice){unsent.data + size, unsent.len - size};
    }
    assert_int_equal(unsent.len, 0);
    assert_int_equal(window.requests_kept, 1);

    assert_ok(window_collect(&window, &got, &err));
    assert_int_equal(window_collect(&window, &got, &err), ALDER_TIMEOUT);
    window_answer(&window, &(struct control_message){CONTROL_PUBLISHED, .sequence = 2, .bytes = {cid.bytes, CID_SIZE}});
    assert_int_equal(window.requests_kept, 0);
    assert_ok(window_collect(&window, &got, &err));
    assert_fails(window_collect(&window, &got, &err), ALDER_REJECTED, "no");
    window_free(&window);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_decodes_only_when_it_is_whole),
        cmocka_unit_test(the_length_limit_is_exact),
        NODE_TEST(a_host_refuses_wrong_frames_and_goes_on),
        cmocka_unit_test(a_new_host_is_sent_exactly_the_unanswered_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
