#include "tunnel/tunnel.h"

#include <assert.h>
#include <sodium.h>
#include <string.h>

enum {
    FRAME_PREFIX = 2,
    MESSAGE_PREFIX = 4,
    HANDSHAKE_FRAME_MAX = 1024,
    FRAME_OVERHEAD = FRAME_PREFIX + 1 + NOISE_TAG_SIZE,
    FRAGMENT_MAX = TUNNEL_FRAME_MAX - FRAME_OVERHEAD,
};

static const char prologue[] = "alder/1";

/* Adds a frame to the opening, and returns where its len bytes go. */
static uint8_t *open_frame(struct tunnel *tunnel, size_t len)
{
    uint8_t *frame = buffer_extend(&tunnel->opening, FRAME_PREFIX + len);
    if (!frame)
        return NULL;
    bytes_put_uint(frame, FRAME_PREFIX, len);
    return frame + FRAME_PREFIX;
}

/* Says our next part of the handshake, if any is left; after the last, proves the keys with an empty frame. */
static enum alder_status advance_handshake(struct tunnel *tunnel, struct alder_error *err)
{
    struct noise_handshake *handshake = &tunnel->handshake;
    if (handshake->messages_done < NOISE_HANDSHAKE_MESSAGES) {
        uint8_t *message = open_frame(tunnel, noise_overhead(handshake));
        if (!message)
            return error_no_memory(err);
        enum alder_status status = noise_write(handshake, (struct slice){0}, message, err);
        if (status != ALDER_OK) {
            buffer_clear(&tunnel->opening);
            return status;
        }
    }
    if (handshake->messages_done < NOISE_HANDSHAKE_MESSAGES)
        return ALDER_OK;
    noise_split(handshake, &tunnel->sending, &tunnel->receiving);
    memcpy(tunnel->remote_key, handshake->remote_key, NET_KEY_SIZE);
    memcpy(tunnel->handshake_hash, handshake->hash, NOISE_KEY_SIZE);
    sodium_memzero(handshake, sizeof *handshake);
    tunnel->stage = TUNNEL_CONFIRMING;
    uint8_t *confirmation = open_frame(tunnel, NOISE_TAG_SIZE);
    if (!confirmation)
        return error_no_memory(err);
    noise_encrypt(&tunnel->sending, (struct slice){0}, confirmation);
    return ALDER_OK;
}

enum alder_status tunnel_start(struct tunnel *tunnel, bool initiator, const struct noise_keypair *node_key,
                               const uint8_t ephemeral_secret[NET_KEY_SIZE], const uint8_t network_key[NET_KEY_SIZE],
                               struct alder_error *err)
{
    *tunnel = (struct tunnel){.stage = TUNNEL_SHAKING};
    noise_start(&tunnel->handshake, initiator, node_key, ephemeral_secret, network_key, slice_from_text(prologue));
    return initiator ? advance_handshake(tunnel, err) : ALDER_OK;
}

void tunnel_free(struct tunnel *tunnel)
{
    buffer_free(&tunnel->opening);
    buffer_free(&tunnel->frame);
    for (size_t i = 0; i < NET_LANE_COUNT; i++) {
        buffer_free(&tunnel->lanes[i].queue);
        buffer_free(&tunnel->lanes[i].partial);
    }
    sodium_memzero(tunnel, sizeof *tunnel);
}

/* A run of length-prefixed records that arrives in arbitrary pieces: frames in TCP, and messages in a lane. */
struct records {
    struct buffer *partial;
    size_t prefix;
    size_t len_max;
    uint8_t *data;
    size_t len;
};

static void gather(struct records *records, size_t wanted)
{
    size_t len = wanted > records->partial->len ? min_size(wanted - records->partial->len, records->len) : 0;
    buffer_append(records->partial, records->data, len);
    records->data += len;
    records->len -= len;
}

/* The next whole record: in place if this piece holds all of it, and else in `partial`, which the caller then frees.
 * ALDER_END when the piece is used up; ALDER_LIMIT, with *len set, as soon as a prefix is too great. */
static enum alder_status next_record(struct records *records, uint8_t **record, size_t *len)
{
    struct buffer *partial = records->partial;
    if (partial->len == 0 && records->len >= records->prefix) {
        *len = (size_t)bytes_get_uint(records->data, records->prefix);
        if (*len <= records->len_max && *len <= records->len - records->prefix) {
            *record = records->data + records->prefix;
            records->data = *record + *len;
            records->len -= records->prefix + *len;
            return ALDER_OK;
        }
    }
    gather(records, records->prefix);
    if (partial->len >= records->prefix) {
        *len = (size_t)bytes_get_uint(partial->data, records->prefix);
        if (*len > records->len_max)
            return ALDER_LIMIT;
        gather(records, records->prefix + *len);
        *record = partial->data + records->prefix;
        if (partial->len == records->prefix + *len)
            return ALDER_OK;
    }
    return partial->failed ? ALDER_NO_MEMORY : ALDER_END;
}

static enum alder_status read_fragment(struct tunnel *tunnel, enum net_lane lane, uint8_t *data, size_t len,
                                       const struct tunnel_sink *sink, struct alder_error *err)
{
    struct records messages = {&tunnel->lanes[lane].partial, MESSAGE_PREFIX, NET_MESSAGE_MAX, data, len};
    enum alder_status status;
    while ((status = next_record(&messages, &data, &len)) == ALDER_OK) {
        bool more = sink->message(sink->context, lane, (struct slice){data, len});
        buffer_free(messages.partial);
        if (!more)
            return ALDER_END;
    }
    if (status == ALDER_LIMIT)
        return error_set(err, status, "a message of %zu bytes is over the limit of %d", len, NET_MESSAGE_MAX);
    return status == ALDER_END ? ALDER_OK : error_no_memory(err);
}

static enum alder_status keys_differ(struct alder_error *err)
{
    return error_set(err, ALDER_REJECTED, "the network keys differ; give both nodes the same key, or neither any");
}

static enum alder_status read_handshake(struct tunnel *tunnel, uint8_t *frame, size_t len, struct alder_error *err)
{
    struct slice ignored;
    enum alder_status status = noise_read(&tunnel->handshake, frame, len, &ignored, err);
    if (status == ALDER_REJECTED) {
        open_frame(tunnel, 0); /* Only the responder can tell, so it lets the dialler know. */
        return keys_differ(err);
    }
    if (status != ALDER_OK)
        return error_wrap(err, status, "not an alder node of this protocol version");
    return advance_handshake(tunnel, err);
}

static enum alder_status read_frame(struct tunnel *tunnel, uint8_t *frame, size_t len, const struct tunnel_sink *sink,
                                    struct alder_error *err)
{
    if (tunnel->stage == TUNNEL_SHAKING)
        return read_handshake(tunnel, frame, len, err);
    if (tunnel->stage == TUNNEL_CONFIRMING && len == 0)
        return keys_differ(err);
    if (!noise_decrypt(&tunnel->receiving, frame, len))
        return error_set(err, ALDER_MALFORMED, "a frame does not decrypt");
    if (tunnel->stage == TUNNEL_CONFIRMING) {
        tunnel->stage = TUNNEL_UP;
        if (!sink->up(sink->context))
            return ALDER_END;
    }
    len -= NOISE_TAG_SIZE;
    if (len == 0 || frame[0] >= NET_LANE_COUNT)
        return ALDER_OK;
    return read_fragment(tunnel, (enum net_lane)frame[0], frame + 1, len - 1, sink, err);
}

enum alder_status tunnel_read(struct tunnel *tunnel, uint8_t *data, size_t len, const struct tunnel_sink *sink,
                              struct alder_error *err)
{
    struct records frames = {&tunnel->frame, FRAME_PREFIX, 0, data, len};
    for (;;) {
        frames.len_max = tunnel->stage == TUNNEL_SHAKING ? HANDSHAKE_FRAME_MAX : NOISE_MESSAGE_MAX;
        enum alder_status status = next_record(&frames, &data, &len);
        if (status == ALDER_LIMIT)
            return error_set(err, ALDER_MALFORMED, "not an alder node: it does not begin with a handshake");
        if (status != ALDER_OK)
            return status == ALDER_END ? ALDER_OK : error_no_memory(err);
        TRY(read_frame(tunnel, data, len, sink, err));
        buffer_free(&tunnel->frame);
    }
}

static size_t write_fragment(struct tunnel *tunnel, enum net_lane index, size_t len, uint8_t *out)
{
    struct tunnel_lane *lane = &tunnel->lanes[index];
    uint8_t *plain = out + FRAME_PREFIX;
    bytes_put_uint(out, FRAME_PREFIX, 1 + len + NOISE_TAG_SIZE);
    if (lane->queue_sent > 0) /* The lane's number takes the place of a byte that has gone, which spares a copy. */
        plain = lane->queue.data + lane->queue_sent - 1;
    else
        memcpy(plain + 1, lane->queue.data, len);
    plain[0] = (uint8_t)index;
    noise_encrypt(&tunnel->sending, (struct slice){plain, 1 + len}, out + FRAME_PREFIX);
    lane->queue_sent += len;
    if (lane->queue_sent == lane->queue.len) {
        buffer_free(&lane->queue);
        lane->queue_sent = 0;
    }
    return FRAME_OVERHEAD + len;
}

static enum net_lane next_lane(const struct tunnel *tunnel)
{
    if (tunnel_queued(tunnel, NET_LANE_CONTROL) > 0)
        return NET_LANE_CONTROL;
    bool circuits_go = tunnel->circuits_are_next || tunnel_queued(tunnel, NET_LANE_BULK) == 0;
    return circuits_go && tunnel_queued(tunnel, NET_LANE_CIRCUITS) > 0 ? NET_LANE_CIRCUITS : NET_LANE_BULK;
}

size_t tunnel_write(struct tunnel *tunnel, uint8_t *out, size_t capacity)
{
    size_t written = tunnel->opening.len;
    if (written > capacity)
        return 0;
    if (written)
        memcpy(out, tunnel->opening.data, written);
    buffer_free(&tunnel->opening);
    for (;;) {
        enum net_lane lane = next_lane(tunnel);
        size_t len = min_size(tunnel_queued(tunnel, lane), FRAGMENT_MAX);
        if (written == 0 && capacity > FRAME_OVERHEAD)
            len = min_size(len, capacity - FRAME_OVERHEAD);
        if (len == 0 || FRAME_OVERHEAD + len > capacity - written)
            return written;
        written += write_fragment(tunnel, lane, len, out + written);
        if (lane != NET_LANE_CONTROL)
            tunnel->circuits_are_next = lane == NET_LANE_BULK;
    }
}

enum alder_status tunnel_send(struct tunnel *tunnel, enum net_lane lane, const struct slice *parts, size_t part_count,
                              struct alder_error *err)
{
    assert(tunnel->stage == TUNNEL_UP);
    struct tunnel_lane *state = &tunnel->lanes[lane];
    size_t queued = tunnel_queued(tunnel, lane);
    size_t len = 0;
    for (size_t i = 0; i < part_count; i++)
        len += parts[i].len;
    if (len > NET_MESSAGE_MAX)
        return error_set(err, ALDER_LIMIT, "a message of %zu bytes is over the limit of %d", len, NET_MESSAGE_MAX);
    if (queued + MESSAGE_PREFIX + len > NET_QUEUE_MAX)
        return error_set(err, ALDER_BUSY, "the peer is not reading: %zu bytes wait for it already", queued);
    if (state->queue_sent >= queued) { /* Moves no more than has been sent, so the cost per byte is constant. */
        buffer_consume(&state->queue, state->queue_sent);
        state->queue_sent = 0;
    }
    if (!buffer_reserve(&state->queue, MESSAGE_PREFIX + len)) {
        state->queue.failed = false; /* What is queued is whole, and still goes. */
        return error_no_memory(err);
    }
    bytes_put_uint(buffer_extend(&state->queue, MESSAGE_PREFIX), MESSAGE_PREFIX, len);
    for (size_t i = 0; i < part_count; i++)
        buffer_append(&state->queue, parts[i].data, parts[i].len);
    return ALDER_OK;
}

size_t tunnel_queued(const struct tunnel *tunnel, enum net_lane lane)
{
    return tunnel->lanes[lane].queue.len - tunnel->lanes[lane].queue_sent;
}

bool tunnel_has_room(const struct tunnel *tunnel, enum net_lane lane)
{
    return tunnel_queued(tunnel, lane) <= (lane == NET_LANE_CIRCUITS ? NET_CIRCUITS_LOW : NET_QUEUE_LOW);
}

size_t tunnel_unsent_bytes(const struct tunnel *tunnel)
{
    size_t bytes = tunnel->opening.len;
    for (enum net_lane lane = 0; lane < NET_LANE_COUNT; lane++)
        bytes += tunnel_queued(tunnel, lane);
    return bytes;
}

size_t tunnel_backlog_bytes(const struct tunnel *tunnel)
{
    size_t bytes = tunnel_queued(tunnel, NET_LANE_CONTROL) + tunnel_queued(tunnel, NET_LANE_CIRCUITS);
    return bytes - min_size(bytes, NET_QUEUE_LOW);
}

size_t tunnel_partial_bytes(const struct tunnel *tunnel)
{
    size_t bytes = 0;
    for (enum net_lane lane = 0; lane < NET_LANE_COUNT; lane++)
        bytes += tunnel->lanes[lane].partial.len;
    return bytes;
}
