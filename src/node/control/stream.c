#include "node/control/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "platform/retry.h"

enum { READ_SIZE_MIN = 2 << 10, READ_SIZE_MAX = 256 << 10, KEPT_CAPACITY_MAX = 4 << 20, MARK_BIT = 0x80 };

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

/* One conduit's large frame must not cost the others their connection. */
static bool make_room(struct stream *stream)
{
    size_t held = byte_queue_view(&stream->in).len;
    if (buffer_reserve(&stream->in.buffer, read_size(stream)))
        return true;
    if (stream->frame_size <= max_size(held, READ_SIZE_MAX))
        return false;
    stream->skipping = stream->frame_size - held;
    stream->lost_size = stream->frame_size;
    stream->frame_size = stream->last_read = 0;
    byte_queue_free(&stream->in);
    return buffer_reserve(&stream->in.buffer, read_size(stream));
}

enum alder_status stream_read(struct stream *stream, struct alder_error *err)
{
    struct buffer *in = &stream->in.buffer;
    if (!make_room(stream))
        return error_no_memory(err);
    size_t size = read_size(stream);
    ssize_t len = RETRIED(recv(stream->fd, in->data + in->len, size, MSG_DONTWAIT));
    if (len <= 0) {
        stream->ended = len == 0 || errno != EAGAIN;
        return ALDER_END;
    }
    stream->last_read = (size_t)len;
    in->len += (size_t)len;
    size_t skipped = min_size(stream->skipping, (size_t)len);
    stream->skipping -= skipped;
    byte_queue_drop(&stream->in, skipped);
    return ALDER_OK;
}

enum alder_status stream_next(struct stream *stream, struct stream_item *out, struct alder_error *err)
{
    if (stream->lost_size > 0) {
        *out = (struct stream_item){STREAM_LOST, stream->in_conduit, {NULL, stream->lost_size}};
        stream->lost_size = 0;
        return ALDER_OK;
    }
    struct slice input;
    while ((input = byte_queue_view(&stream->in)).len >= CONTROL_LENGTH_SIZE && input.data[0] >= MARK_BIT &&
           input.data[0] < MARK_BIT + STREAM_FRAME) {
        *out = (struct stream_item){.kind = input.data[0] - MARK_BIT,
                                    .conduit = (uint32_t)bytes_get_uint(input.data + 1, 3)};
        stream->frame_size = CONTROL_LENGTH_SIZE;
        if (out->kind != STREAM_SWITCH)
            return ALDER_OK;
        stream->in_conduit = out->conduit;
        stream_pop(stream);
    }
    TRY(control_measure(&stream->frame_size, input, err));
    *out = (struct stream_item){STREAM_FRAME, stream->in_conduit, {input.data, stream->frame_size}};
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

void stream_mark(struct stream *stream, enum stream_kind kind, uint32_t conduit)
{
    uint8_t mark[CONTROL_LENGTH_SIZE] = {(uint8_t)(MARK_BIT + kind)};
    bytes_put_uint(mark + 1, 3, conduit);
    buffer_append(&stream->out.buffer, mark, sizeof mark);
}

static void switch_to(struct stream *stream, uint32_t conduit)
{
    if (conduit != stream->out_conduit)
        stream_mark(stream, STREAM_SWITCH, conduit);
    stream->out_conduit = conduit;
}

size_t stream_queue(struct stream *stream, uint32_t conduit, const struct control_message *message)
{
    switch_to(stream, conduit);
    size_t start = stream->out.buffer.len;
    control_encode(&stream->out.buffer, message);
    return stream->out.buffer.len - start;
}

void stream_queue_frames(struct stream *stream, uint32_t conduit, struct slice frames)
{
    switch_to(stream, conduit);
    buffer_append(&stream->out.buffer, frames.data, frames.len);
}

void stream_take_back(struct stream *stream, size_t unsent)
{
    stream->out.buffer.len = stream->out.taken + unsent;
    stream->out_conduit = STREAM_CONDUITS; /* Unknown, so the next frame comes after a switch. */
}

void stream_note_taken(struct stream *stream, uint32_t conduit, size_t *used, size_t len)
{
    for (*used += len; *used >= STREAM_TAKEN_SIZE; *used -= STREAM_TAKEN_SIZE)
        stream_mark(stream, STREAM_TAKEN, conduit);
}

void stream_write(struct stream *stream, uint32_t conduit, struct slice frames)
{
    switch_to(stream, conduit);
    /* Short frames are copied, so that they leave in one write with the switch. */
    bool is_direct =
        frames.len >= READ_SIZE_MIN && stream_flush(stream, NULL) == ALDER_OK && stream_unsent(stream) == 0;
    size_t sent = is_direct ? stream_send(stream, frames) : 0;
    buffer_append(&stream->out.buffer, frames.data + sent, frames.len - sent);
}

size_t stream_unsent(const struct stream *stream)
{
    return byte_queue_view(&stream->out).len;
}

size_t stream_send(struct stream *stream, struct slice bytes)
{
    if (bytes.len == 0 || stream->fd < 0)
        return 0;
    ssize_t len = RETRIED(send(stream->fd, bytes.data, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL));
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
