/* Uploads and downloads through alder.h. */
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../node/nodes.h"

#define FILES "@open/files"

enum { SIZE = (2 << 20) + 5 }; /* More than a node fetches unasked. */
static uint8_t content[SIZE];

static struct alder_node *open_offline(void)
{
    return nodes_open("a", (struct alder_options){.offline = true});
}

static struct alder_cid publish_content(struct alder_node *node, const char *topic)
{
    struct alder_error err;
    struct alder_upload *upload;
    struct alder_cid cid;
    char text[] = "look", name[] = "clip.mp4";
    struct alder_message message = nodes_message(text);
    struct alder_upload_options options = ALDER_OPTIONS(alder_upload_options, .name = name);
    assert_ok(alder_upload_open(&upload, node, topic, &message, &options, PATIENCE_MS, &err));
    text[0] = name[0] = 'X'; /* They were only borrowed. */
    for (size_t at = 0, len = 0; at < SIZE; at += len) {
        len = min_size(3 * len + 1, SIZE - at);
        assert_ok(alder_upload_write(upload, (struct alder_bytes){content + at, len}, &err));
    }
    enum alder_status status;
    for (int timeout_ms = 0; (status = alder_upload_publish(upload, timeout_ms, &cid, &err)) == ALDER_TIMEOUT;)
        timeout_ms = 1;
    assert_ok(status);
    assert_fails(alder_upload_write(upload, (struct alder_bytes){"x", 1}, &err), ALDER_INVALID, "ended");
    assert_fails(alder_upload_publish(upload, 0, NULL, &err), ALDER_INVALID, "ended");
    alder_upload_close(upload);
    return cid;
}

/* Waits as an event loop does. */
static void assert_gives(struct alder_download *download, size_t from, size_t end)
{
    struct alder_error err;
    struct alder_bytes bytes;
    for (enum alder_status status; (status = alder_download_next(download, &bytes, 0, &err)) != ALDER_END;) {
        if (status == ALDER_TIMEOUT) {
            assert_int_equal(poll(&(struct pollfd){alder_download_fd(download), POLLIN, 0}, 1, PATIENCE_MS), 1);
            continue;
        }
        assert_ok(status);
        assert_in_range(bytes.len, 1, end - from);
        assert_memory_equal(bytes.data, content + from, bytes.len);
        from += bytes.len;
    }
    assert_int_equal(from, end);
    assert_int_equal(alder_download_progress(download)->given, alder_download_progress(download)->total);
}

static void assert_saved(const char *path)
{
    struct buffer saved = test_read_file(path);
    assert_int_equal(saved.len, SIZE);
    assert_memory_equal(saved.data, content, SIZE);
    buffer_free(&saved);
}

static void pieces_go_in_and_ranges_come_out(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = open_offline();
    const char *topic = nodes_create(node, "hidden", (struct alder_rules){.is_private = true});
    struct alder_cid cid = publish_content(node, topic);
    nodes_assert_log(node, topic, "look");
    nodes_close(node);

    struct alder_download *download;
    node = open_offline();
    assert_ok(alder_download_open(&download, node, &cid, NULL, 0, &err));
    assert_string_equal(alder_download_file(download)->name, "clip.mp4");
    assert_string_equal(alder_download_file(download)->type, "video/mp4");
    assert_gives(download, 0, SIZE);
    assert_ok(alder_download_seek(download, 65535, 2, &err));
    assert_gives(download, 65535, 65537);
    assert_ok(alder_download_seek(download, SIZE - 1, UINT64_MAX, &err));
    assert_gives(download, SIZE - 1, SIZE);
    assert_fails(alder_download_seek(download, SIZE, 0, &err), ALDER_INVALID, "has only");
    alder_download_close(download);
    assert_false(alder_is_host(node));
}

static void one_call_publishes_a_path_and_one_fetches_it(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_node *node = open_offline();
    struct alder_cid cid = publish_content(node, FILES);
    struct alder_object *object;
    assert_ok(alder_fetch(node, &cid, nodes_path("first.png"), PATIENCE_MS, &err));
    assert_ok(alder_publish_file(node, FILES, NULL, nodes_path("first.png"), PATIENCE_MS, &cid, &err));
    assert_ok(alder_get(node, &cid, &object, &err));
    assert_string_equal(object->event->file->name, "first.png");
    assert_int_equal(object->event->file->size, SIZE);
    alder_free(object);
    assert_ok(alder_fetch(node, &cid, nodes_path("second"), 0, &err));
    assert_saved(nodes_path("second"));
    assert_fails(alder_publish_file(node, FILES, NULL, nodes_path("none"), 0, NULL, &err), ALDER_IO, "No such file");
    assert_fails(alder_fetch(node, &(struct alder_cid){{1}}, nodes_path("none"), 0, &err), ALDER_NOT_FOUND, "not hold");
}

static void a_pipe_neither_outlasts_the_time_out_nor_raises_a_signal(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_download *download;
    struct alder_node *node = open_offline();
    struct alder_cid cid = publish_content(node, FILES);
    const char *path = nodes_path("pipe");
    assert_int_equal(mkfifo(path, 0600), 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK);
    assert_ok(alder_download_open(&download, node, &cid, NULL, 0, &err));
    assert_fails(alder_download_save(download, path, 0, &err), ALDER_TIMEOUT, "takes no more");
    assert_fails(alder_download_save(download, nodes_path("other"), 0, &err), ALDER_INVALID, "elsewhere");
    close(reader);
    assert_fails(alder_download_save(download, path, PATIENCE_MS, &err), ALDER_IO, "Broken pipe");
    alder_download_close(download);
}

static void an_interrupt_ends_an_upload_and_a_download(void **state)
{
    (void)state;
    struct alder_error err;
    struct alder_upload *upload;
    struct alder_download *download;
    struct alder_node *node = open_offline();
    struct alder_cid cid = publish_content(node, FILES);
    assert_ok(alder_upload_open(&upload, node, FILES, NULL, NULL, PATIENCE_MS, &err));
    alder_handle_interrupt(alder_upload_handle(upload));
    assert_fails(alder_upload_write(upload, (struct alder_bytes){"x", 1}, &err), ALDER_INTERRUPTED, "");
    assert_fails(alder_upload_publish(upload, PATIENCE_MS, NULL, &err), ALDER_INVALID, "ended");
    alder_upload_close(upload);
    nodes_assert_log(node, FILES, "look");

    assert_ok(alder_download_open(&download, node, &cid, NULL, 0, &err));
    alder_handle_interrupt(alder_download_handle(download));
    assert_fails(alder_download_save(download, nodes_path("out"), ALDER_FOREVER, &err), ALDER_INTERRUPTED, "");
    assert_int_equal(access(nodes_path("out"), F_OK), -1);
    alder_download_close(download);
}

int main(void)
{
    randombytes_buf_deterministic(content, SIZE, (const uint8_t[randombytes_SEEDBYTES]){0});
    const struct CMUnitTest tests[] = {
        NODE_TEST(pieces_go_in_and_ranges_come_out),
        NODE_TEST(one_call_publishes_a_path_and_one_fetches_it),
        NODE_TEST(a_pipe_neither_outlasts_the_time_out_nor_raises_a_signal),
        NODE_TEST(an_interrupt_ends_an_upload_and_a_download),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
