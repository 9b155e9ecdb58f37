/* The JSON frames of the Vert.x event bus. No I/O. */
#ifndef ALDER_GATEWAY_BRIDGE_FRAME_H
#define ALDER_GATEWAY_BRIDGE_FRAME_H

#include "gateway/shared/document.h"
#include "json/headers.h"

enum frame_type { FRAME_SEND, FRAME_PUBLISH, FRAME_REGISTER, FRAME_UNREGISTER, FRAME_PING };

/* A frame from a client, in the library's terms. It borrows from the text that it was read from. */
struct frame {
    enum frame_type type;
    const char *address;       /* NULL only for a ping. */
    const char *reply_address; /* Or NULL. */
    const char *token;         /* The `authorization` header, which is not passed on; or NULL. */
    uint32_t timeout_ms;       /* 0 for the default. */
    const char *failure;       /* If it answers a message with a failure: the cause. */
    int32_t failure_code;
    struct alder_bytes payload;
    json_headers headers;

    struct json_document object;
    struct buffer other_headers;
};

/* ALDER_INVALID has the message that the client should get. Free the frame even if this fails. */
enum alder_status frame_read(struct frame *out, struct slice json, struct alder_error *err);
void frame_free(struct frame *frame);

struct delivery {
    const char *address;
    const char *reply_address; /* Or NULL. */
    const struct alder_header *headers;
    size_t header_count;
    struct alder_bytes payload;
    bool sent;                       /* Not published. */
    const struct alder_peer *sender; /* Proven, or NULL. */
    bool bodiless;                   /* The payload is left out, for the caller to put in. */
};

/* Each appends one frame. Browsers and TCP clients expect different words. The first gives the offset of the body's
 * value. */
size_t frame_put_delivery(struct buffer *out, bool to_browser, const struct delivery *delivery);
void frame_put_error(struct buffer *out, bool to_browser, const char *message);

/* Why a send that wanted a reply gets none. */
struct failure {
    const char *address, *reply_address; /* The send's. */
    const char *type;
    int32_t code;
    struct alder_bytes cause;
};

void frame_put_failure(struct buffer *out, const struct failure *failure);

#endif
