#include "node/control/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE_MIN = 2 << 10, READ_SIZE_MAX = 256 << 10, KEPT_CAPACITY_MAX = 4 << 20 };

struct slice byte_queue_view(const struct byte_queue *queue)
{
    if (queue->taken == queue->buffer.len)
        return (struct slice){0};
    return (struct slice){queue->buffer.data + queue->taken, queue->buffer.len - queue->taken};
}

void byte_queue_drop(struct byte_queue *queue, size_t len)
{
    queue->taken += len;
    size_t left = queue->buffer.len - queue->taken;
    if (queue->taken == 0 || queue->taken < left) /* So that no more is moved than was dropped. */
        return;
    if (left == 0 && queue->buffer.capacity > KEPT_CAPACITY_MAX && !queue->buffer.failed)
        buffer_free(&queue->buffer);
    else
        buffer_consume(&queue->buffer, queue->taken);
    queue->taken = 0;
}

void byte_queue_free(struct byte_queue *queue)
{
    buffer_free(&queue->buffer);
    queue->taken = 0;
}

void stream_close(struct stream *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    byte_queue_free(&stream->in);
    byte_queue_free(&stream->out);
    *stream = (struct stream){.fd = -1};
}

/* A quiet connection keeps a small buffer and a busy one grows it. A large frame is read to its end and no further, so
 * that the buffer empties with it. */
static size_t read_size(const struct stream *stream)
{
    size_t held = byte_queue_view(&stream->in).len;
    if (stream->frame_size > READ_SIZE_MAX && stream->frame_size > held)
        return stream->frame_size - held;
    size_t size = stream->last_read < READ_SIZE_MAX / 2 ? 2 * stream->last_read : READ_SIZE_MAX;
    return size > READ_SIZE_MIN ? size : READ_SIZE_MIN;
}

enum alder_status stream_read(struct stream *stream, struct alder_error *err)
{
    struct buffer *in = &stream->in.buffer;
    size_t size = read_size(stream);
    if (!buffer_reserve(in, size))
        return error_no_memory(err);
    ssize_t len = TEMP_FAILURE_RETRY(recv(stream->fd, in->data + in->len, size, MSG_DONTWAIT));
    if (len <= 0) {
        stream->ended = len == 0 || errno != EAGAIN;
        return ALDER_END;
    }
    stream->last_read = (size_t)len;
    in->len += (size_t)len;
    return ALDER_OK;
}

enum alder_status stream_peek(struct stream *stream, struct control_message *out, struct alder_error *err)
{
    return control_decode(out, &stream->frame_size, byte_queue_view(&stream->in), err);
}

void stream_pop(struct stream *stream)
{
    byte_queue_drop(&stream->in, stream->frame_size);
    stream->frame_size = 0;
}

void stream_queue(struct stream *stream, const struct control_message *message)
{
    control_encode(&stream->out.buffer, message);
}

size_t stream_unsent(const struct stream *stream)
{
    return byte_queue_view(&stream->out).len;
}

size_t stream_send(struct stream *stream, struct slice bytes)
{
    if (bytes.len == 0)
        return 0;
    ssize_t len = TEMP_FAILURE_RETRY(send(stream->fd, bytes.data, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL));
    if (len >= 0)
        return (size_t)len;
    if (errno == EAGAIN)
        return 0;
    shutdown(stream->fd, SHUT_RDWR);
    return bytes.len;
}

enum alder_status stream_flush(struct stream *stream, struct alder_error *err)
{
    TRY(buffer_status(&stream->out.buffer, err));
    byte_queue_drop(&stream->out, stream_send(stream, byte_queue_view(&stream->out)));
    return ALDER_OK;
}
