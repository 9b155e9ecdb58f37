#include "gateway/bridge/wire.h"

#include <string.h>
#include <wslay/wslay.h>

#include "base/characters.h"
#include "json/reader.h"

enum { KEPT_BYTES_MAX = 16 << 10, FINAL = 0x80, MASK_SIZE = 4 };

static ssize_t on_read(wslay_event_context_ptr websocket, uint8_t *out, size_t room, int flags, void *context)
{
    (void)flags;
    struct wire *wire = context;
    size_t len = min_size(wire->input.len, room);
    if (len == 0 || wire->input_ended) {
        wslay_event_set_error(websocket, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(out, wire->input.data, len);
    wire->bytes_read += len;
    wire->input = (struct slice){wire->input.data + len, wire->input.len - len};
    return (ssize_t)len;
}

static ssize_t on_write(wslay_event_context_ptr websocket, const uint8_t *data, size_t len, int flags, void *context)
{
    (void)websocket, (void)flags;
    buffer_append(&((struct wire *)context)->out.own, data, len);
    return (ssize_t)len;
}

/* A lone surrogate stays an escape, which means the same inside the frame. */
static bool take_string(struct wire *wire, struct slice string)
{
    struct buffer *inbox = &wire->inbox;
    if (json_kind_of(string) != JSON_KIND_STRING)
        return false;
    if (buffer_reserve(inbox, PREFIX_SIZE + string.len)) {
        size_t len;
        json_decode((char *)inbox->data + inbox->len + PREFIX_SIZE, &len, string);
        bytes_put_uint(inbox->data + inbox->len, PREFIX_SIZE, len);
        inbox->len += PREFIX_SIZE + len;
    }
    return true;
}

static bool take_strings(struct wire *wire, struct slice value)
{
    if (json_kind_of(value) != JSON_KIND_ARRAY)
        return take_string(wire, value);
    for (struct slice item; json_next_item(&value, &item);)
        if (!take_string(wire, item))
            return false;
    return true;
}

static void take_sockjs(struct wire *wire, struct slice message)
{
    bool valid = message.len == 0 || (json_check(message, NULL) && take_strings(wire, json_trim(message)));
    if (!valid) {
        error_set(&wire->fault, ALDER_MALFORMED, "a SockJS message must be a JSON array of strings");
        wire->input_ended = true;
    }
}

/* The bytes that a frame's length takes after the first two of its header. wslay refuses a longer form. */
static size_t length_width(uint64_t len)
{
    return len < 126 ? 0 : len <= UINT16_MAX ? 2 : 8;
}

static void put_close(struct wire *wire, uint16_t code)
{
    const uint8_t frame[] = {FINAL | WSLAY_CONNECTION_CLOSE, 2, (uint8_t)(code >> 8), (uint8_t)code};
    if (wire->dialect != DIALECT_TCP && !wire->output_ended)
        buffer_append(&wire->out.own, frame, sizeof frame);
    wire->input_ended = wire->output_ended = true;
}

static void on_frame(wslay_event_context_ptr websocket, const struct wslay_event_on_frame_recv_start_arg *frame,
                     void *context)
{
    (void)websocket;
    struct wire *wire = context;
    wire->bytes_framed += 2 + length_width(frame->payload_length) + MASK_SIZE + frame->payload_length;
    wire->in_control_frame = wslay_is_ctrl_frame(frame->opcode);
    if (wire->in_control_frame)
        return;
    wire->fragmented = !frame->fin;
    if (frame->payload_length > wire->frame_max - wire->message.len)
        put_close(wire, WSLAY_CODE_MESSAGE_TOO_BIG);
}

/* wslay would keep each fragment in allocations of its own, which take 96 bytes for a fragment of one. */
static void on_chunk(wslay_event_context_ptr websocket, const struct wslay_event_on_frame_recv_chunk_arg *chunk,
                     void *context)
{
    (void)websocket;
    struct wire *wire = context;
    if (!wire->in_control_frame && !wire->input_ended)
        buffer_append(&wire->message, chunk->data, chunk->data_length);
}

static void on_message(wslay_event_context_ptr websocket, const struct wslay_event_on_msg_recv_arg *message,
                       void *context)
{
    (void)websocket;
    struct wire *wire = context;
    if (wslay_is_ctrl_frame(message->opcode) || wire->input_ended)
        return;
    if (wire->message.failed)
        wire->inbox.failed = true;
    else if (wire->dialect == DIALECT_SOCKJS)
        take_sockjs(wire, buffer_view(&wire->message));
    else
        prefixed_append(&wire->inbox, buffer_view(&wire->message));
    buffer_free(&wire->message);
}

/* wslay would copy the message, so the frame's header is made here (RFC 6455, section 5.2). */
static void put_message(struct wire *wire, struct spliced text)
{
    if (wire->output_ended)
        return;
    size_t len = text.before.len + payload_len(text.payload) + text.after.len;
    size_t width = wire->dialect == DIALECT_TCP ? PREFIX_SIZE : length_width(len);
    uint8_t head[2 + 8] = {FINAL | WSLAY_TEXT_FRAME, width == 0 ? (uint8_t)len : width == 2 ? 126 : 127};
    size_t length_at = wire->dialect == DIALECT_TCP ? 0 : 2;
    bytes_put_uint(head + length_at, width, len);
    buffer_append(&wire->out.own, head, length_at + width);
    output_append(&wire->out, text);
}

static void put_sockjs_word(struct wire *wire, const char *word)
{
    if (wire->dialect == DIALECT_SOCKJS)
        put_message(wire, (struct spliced){.before = slice_from_text(word)});
}

void wire_open(struct wire *wire, enum dialect dialect, size_t frame_max)
{
    *wire = (struct wire){.dialect = dialect, .frame_max = frame_max};
    put_sockjs_word(wire, "o");
}

void wire_close(struct wire *wire)
{
    if (wire->websocket)
        wslay_event_context_free(wire->websocket);
    buffer_free(&wire->message);
    buffer_free(&wire->inbox);
    output_free(&wire->out);
}

size_t wire_held_bytes(const struct wire *wire)
{
    return wire->inbox.len + wire->message.len + wire->out.own.len;
}

/* wslay answers a ping, a close and most breaches of the protocol by itself. Its state is a third of what a subscriber
 * costs, so that is kept only while a message is unfinished. */
static void feed_websocket(struct wire *wire, struct slice bytes)
{
    static const struct wslay_event_callbacks callbacks = {.recv_callback = on_read,
                                                           .send_callback = on_write,
                                                           .on_frame_recv_start_callback = on_frame,
                                                           .on_frame_recv_chunk_callback = on_chunk,
                                                           .on_msg_recv_callback = on_message};
    if (!wire->websocket && wslay_event_context_server_init(&wire->websocket, &callbacks, wire) != 0) {
        wire->websocket = NULL;
        wire->inbox.failed = true;
        return;
    }
    wslay_event_config_set_no_buffering(wire->websocket, true);
    wire->input = bytes;
    int code = wslay_event_recv(wire->websocket);
    if (code != 0)
        put_close(wire, code == WSLAY_ERR_NOMEM ? WSLAY_CODE_INTERNAL_SERVER_ERROR : WSLAY_CODE_PROTOCOL_ERROR);
    if (!wire->output_ended && wslay_event_send(wire->websocket) != 0)
        wire->out.own.failed = true;
    wire->input_ended |= !wslay_event_want_read(wire->websocket);
    wire->output_ended |= wslay_event_get_close_sent(wire->websocket);
    if (wire->bytes_read == wire->bytes_framed && !wire->fragmented) {
        wslay_event_context_free(wire->websocket);
        wire->websocket = NULL;
    }
}

void wire_feed(struct wire *wire, struct slice bytes)
{
    if (wire->input_ended)
        return;
    if (wire->dialect != DIALECT_TCP)
        feed_websocket(wire, bytes);
    else
        buffer_append(&wire->inbox, bytes.data, bytes.len);
    if (wire->inbox.failed)
        error_no_memory(&wire->fault);
    while (wire->inbox.len - wire->whole >= PREFIX_SIZE) {
        uint64_t len = bytes_get_uint(wire->inbox.data + wire->whole, PREFIX_SIZE);
        if (len > wire->frame_max)
            error_set(&wire->fault, ALDER_LIMIT, "a frame is over the limit of %zu bytes (max-frame)", wire->frame_max);
        if (len > wire->frame_max || len > wire->inbox.len - wire->whole - PREFIX_SIZE)
            break;
        wire->whole += PREFIX_SIZE + (size_t)len;
    }
    wire->input_ended |= wire->fault.status != ALDER_OK;
}

struct slice wire_frames(const struct wire *wire)
{
    return (struct slice){wire->inbox.data, wire->whole};
}

void wire_consume(struct wire *wire, struct slice rest)
{
    if (rest.len < wire->whole)
        buffer_consume(&wire->inbox, wire->whole - rest.len);
    wire->whole = rest.len;
    if (wire->inbox.len == 0 && wire->inbox.capacity > KEPT_BYTES_MAX)
        buffer_free(&wire->inbox);
}

void wire_escape(struct buffer *out, struct slice json)
{
    characters_escape_json(out, json, false);
}

void wire_put(struct wire *wire, struct spliced json)
{
    if (wire->dialect != DIALECT_SOCKJS) {
        put_message(wire, json);
        return;
    }
    struct buffer text = {0};
    buffer_append_text(&text, "a[\"");
    wire_escape(&text, json.before);
    size_t at = text.len;
    wire_escape(&text, json.after);
    buffer_append_text(&text, "\"]");
    if (text.failed)
        wire->out.own.failed = true;
    else
        put_message(wire, (struct spliced){{text.data, at}, json.payload, {text.data + at, text.len - at}});
    buffer_free(&text);
}

void wire_put_heartbeat(struct wire *wire)
{
    put_sockjs_word(wire, "h");
}

void wire_put_end(struct wire *wire)
{
    put_sockjs_word(wire, "c[3000,\"Go away!\"]");
    put_close(wire, WSLAY_CODE_GOING_AWAY);
}
