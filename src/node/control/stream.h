/* One end of a control connection: a socket with a buffer each way. No call waits.
 *
 * The connection carries numbered conduits, by 4-byte marks between the frames. A mark has the top bit set, which no
 * frame's length has, its kind in the rest of the first byte, and a conduit in the other three. Both ends read all that
 * comes and keep it by conduit, so a conduit that is stuck holds up no other, and marks take effect at once. */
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

enum { STREAM_CONDUITS = 1 << 24, STREAM_TAKEN_SIZE = 64 << 10 };

enum stream_kind {
    STREAM_SWITCH, /* A mark: the frames that follow are this conduit's. Until the first, they are conduit 0's. */
    STREAM_CLOSE,  /* A mark to the host: the handle has gone. */
    STREAM_TAKEN,  /* A mark: the receiver has used another STREAM_TAKEN_SIZE of the conduit's frames. */
    STREAM_FRAME,
    STREAM_LOST, /* A large frame that there was no memory for. Only its length is set. */
};

struct stream_item {
    enum stream_kind kind;
    uint32_t conduit;
    struct slice frame;
};

/* Zeroed, with an fd of -1, is closed. */
struct stream {
    int fd;
    struct byte_queue in, out;
    uint32_t in_conduit, out_conduit;
    size_t frame_size; /* Of the item at the head of `in`, as far as is known. */
    size_t skipping;   /* What has yet to come of a lost frame. */
    size_t lost_size;  /* Of that frame, until stream_next has told of it. */
    size_t last_read;
    bool ended; /* The other end has gone; what it sent before can still be decoded. */
};

/* Closes the socket and frees the buffers. */
void stream_close(struct stream *stream);

/* Reads once. ALDER_END if nothing came. */
enum alder_status stream_read(struct stream *stream, struct alder_error *err);
/* The first item that has been read, never a switch; or ALDER_END. It is lent until stream_pop or stream_read. */
enum alder_status stream_next(struct stream *stream, struct stream_item *out, struct alder_error *err);
/* The same for the greeting, which has no marks. */
enum alder_status stream_peek(struct stream *stream, struct control_message *out, struct alder_error *err);
void stream_pop(struct stream *stream);

/* These four only queue. If memory runs out, stream_flush says so. */
void stream_mark(struct stream *stream, enum stream_kind kind, uint32_t conduit);
/* Returns the frame's size. */
size_t stream_queue(struct stream *stream, uint32_t conduit, const struct control_message *message);
void stream_queue_frames(struct stream *stream, uint32_t conduit, struct slice frames);
/* Adds to the bytes used of a conduit, and turns as many of them as it can into marks. */
void stream_note_taken(struct stream *stream, uint32_t conduit, size_t *used, size_t len);

/* Sends what the socket takes of the queue. */
enum alder_status stream_flush(struct stream *stream, struct alder_error *err);
size_t stream_unsent(const struct stream *stream);
/* Drops what has been queued since stream_flush left `unsent` bytes. */
void stream_take_back(struct stream *stream, size_t unsent);
/* Whole frames, which go straight to the socket as far as it takes them. The rest is queued. */
void stream_write(struct stream *stream, uint32_t conduit, struct slice frames);
/* Past the queue, which must be empty: sends what the socket takes and returns how much that was. To an end that has
 * gone it takes everything, and the next read finds out. With no socket it takes nothing. */
size_t stream_send(struct stream *stream, struct slice bytes);

#endif
