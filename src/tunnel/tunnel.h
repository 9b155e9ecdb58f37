/* What a link says, free of I/O: the handshake, then whole messages in three lanes, cut into encrypted frames.
 * It holds memory only for what is waiting to be sent and for what has arrived of an unfinished message. */
#ifndef ALDER_TUNNEL_TUNNEL_H
#define ALDER_TUNNEL_TUNNEL_H

#include "tunnel/noise.h"

enum {
    NET_KEY_SIZE = NOISE_KEY_SIZE,
    NET_MESSAGE_MAX = 10 << 20,
    NET_QUEUE_MAX = 16 << 20,  /* Bytes waiting in one lane of one link. */
    NET_QUEUE_LOW = 256 << 10, /* A lane that holds more bytes than this owes a `drained` call. */
    /* Circuits take turns to fill their lane, so it is kept shorter: it is what a quiet one waits behind. */
    NET_CIRCUITS_LOW = 64 << 10,
    TUNNEL_FRAME_MAX = 2 + NOISE_MESSAGE_MAX,
};

/* Order holds within a lane. Control overtakes the others, also in the middle of a message. Bulk and circuits take
 * turns. */
enum net_lane { NET_LANE_CONTROL, NET_LANE_BULK, NET_LANE_CIRCUITS, NET_LANE_COUNT };

/* The secrets that all of a node's handshakes share. */
struct tunnel_keys {
    struct noise_keypair node;
    uint8_t network[NET_KEY_SIZE]; /* Zeros for the open network. */
};

struct tunnel_lane {
    struct buffer queue;
    size_t queue_sent; /* How much of the queue has gone already. */
    struct buffer partial;
};

struct tunnel {
    enum { TUNNEL_SHAKING, TUNNEL_CONFIRMING, TUNNEL_UP } stage;
    struct noise_handshake handshake; /* Wiped when it is over. */
    uint8_t remote_key[NET_KEY_SIZE];
    uint8_t handshake_hash[NOISE_KEY_SIZE];
    struct noise_cipher sending;
    struct noise_cipher receiving;
    struct buffer opening; /* Finished frames that go before all else. */
    struct buffer frame;   /* The start of a frame that one read did not finish. */
    struct tunnel_lane lanes[NET_LANE_COUNT];
    bool circuits_are_next;
};

/* Each returns false to stop reading for good. */
struct tunnel_sink {
    void *context;
    bool (*up)(void *context);
    bool (*message)(void *context, enum net_lane lane, struct slice message);
};

/* Call tunnel_free whatever it returns. */
enum alder_status tunnel_start(struct tunnel *tunnel, bool initiator, const struct noise_keypair *node_key,
                               const uint8_t ephemeral_secret[NET_KEY_SIZE], const uint8_t network_key[NET_KEY_SIZE],
                               struct alder_error *err);
void tunnel_free(struct tunnel *tunnel);

/* Takes the next bytes from the peer, and overwrites them. ALDER_END if the sink stopped it. After any failure,
 * send what tunnel_write still gives, and close. */
enum alder_status tunnel_read(struct tunnel *tunnel, uint8_t *data, size_t len, const struct tunnel_sink *sink,
                              struct alder_error *err);
/* Fills out with the next whole frames and returns their length: 0 if nothing waits, or nothing fits. The first
 * frame is cut to fit, if need be. */
size_t tunnel_write(struct tunnel *tunnel, uint8_t *out, size_t capacity);

/* As link_send. */
enum alder_status tunnel_send(struct tunnel *tunnel, enum net_lane lane, const struct slice *parts, size_t part_count,
                              struct alder_error *err);
size_t tunnel_queued(const struct tunnel *tunnel, enum net_lane lane);
bool tunnel_has_room(const struct tunnel *tunnel, enum net_lane lane);
/* All that waits for tunnel_write. */
size_t tunnel_unsent_bytes(const struct tunnel *tunnel);
/* What waits beyond NET_QUEUE_LOW in the lanes that carry answers. Those are sent without asking for room, so a peer
 * that asks and does not read makes them pile up. */
size_t tunnel_backlog_bytes(const struct tunnel *tunnel);
/* Bytes held of unfinished messages. */
size_t tunnel_partial_bytes(const struct tunnel *tunnel);

#endif
