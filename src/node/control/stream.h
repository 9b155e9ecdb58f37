/* One end of a control connection: a socket with a buffer each way. No call waits. */
#ifndef ALDER_NODE_CONTROL_STREAM_H
#define ALDER_NODE_CONTROL_STREAM_H

#include "node/control/message.h"

/* Bytes in first-in, first-out order. Zeroed is empty. */
struct byte_queue {
    struct buffer buffer; /* Append to this. */
    size_t taken;
};

struct slice byte_queue_view(const struct byte_queue *queue);
/* Drops the first len bytes. The rest may move, and the room that a large frame took is given back. */
void byte_queue_drop(struct byte_queue *queue, size_t len);
void byte_queue_free(struct byte_queue *queue);

/* Zeroed, with an fd of -1, is closed. */
struct stream {
    int fd;
    struct byte_queue in, out;
    size_t frame_size; /* Of the frame at the head of `in`, as far as is known. */
    size_t last_read;
    bool ended; /* The other end has gone; what it sent before can still be decoded. */
};

/* Closes the socket and frees the buffers. */
void stream_close(struct stream *stream);

/* Reads once. ALDER_END if nothing came. */
enum alder_status stream_read(struct stream *stream, struct alder_error *err);
/* The first frame that has been read, or ALDER_END. It is lent until stream_pop or stream_read. */
enum alder_status stream_peek(struct stream *stream, struct control_message *out, struct alder_error *err);
void stream_pop(struct stream *stream);

/* If memory runs out, stream_flush says so. */
void stream_queue(struct stream *stream, const struct control_message *message);
/* Sends what the socket takes of the queue. */
enum alder_status stream_flush(struct stream *stream, struct alder_error *err);
size_t stream_unsent(const struct stream *stream);
/* Past the queue, which must be empty: sends what the socket takes and returns how much that was. To an end that has
 * gone it takes everything, and the next read finds out. */
size_t stream_send(struct stream *stream, struct slice bytes);

#endif
