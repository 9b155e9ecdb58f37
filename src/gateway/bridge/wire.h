/* The three ways in which a connection carries event-bus frames. Bytes in, bytes out; no I/O. */
#ifndef ALDER_GATEWAY_BRIDGE_WIRE_H
#define ALDER_GATEWAY_BRIDGE_WIRE_H

#include "gateway/shared/output.h"
#include "gateway/shared/prefixed.h"

enum dialect { DIALECT_TCP, DIALECT_WEBSOCKET, DIALECT_SOCKJS };

/* It must not move once it is open. */
struct wire {
    enum dialect dialect;
    size_t frame_max;
    struct buffer inbox; /* Frames as TCP has them, whatever the dialect. */
    size_t whole;        /* How much of the inbox is complete frames. */
    struct output out;
    /* No frame follows those in the inbox. With a status, the client broke the protocol or a limit. */
    bool input_ended;
    struct alder_error fault;
    bool output_ended;

    struct wslay_event_context *websocket; /* NULL between messages. */
    uint64_t bytes_read, bytes_framed;     /* Equal at the end of a frame. */
    bool fragmented, in_control_frame;
    struct slice input;
    struct buffer message; /* What has come of an unfinished one. */
};

void wire_open(struct wire *wire, enum dialect dialect, size_t frame_max);
void wire_close(struct wire *wire);

/* The memory that its traffic takes, apart from shared payloads. */
size_t wire_held_bytes(const struct wire *wire);

void wire_feed(struct wire *wire, struct slice bytes);
/* The complete frames, for prefixed_next. They stay where they are until the next feed or consume. */
struct slice wire_frames(const struct wire *wire);
/* Drops frames, so that `rest` is what remains. */
void wire_consume(struct wire *wire, struct slice rest);

/* A shared payload is sent as it is, so for SockJS it must have been through wire_escape. */
void wire_put(struct wire *wire, struct spliced json);
/* Appends text as it stands inside a SockJS message. */
void wire_escape(struct buffer *out, struct slice json);
void wire_put_heartbeat(struct wire *wire);
/* Says goodbye. Nothing is sent or taken afterwards. */
void wire_put_end(struct wire *wire);

#endif
