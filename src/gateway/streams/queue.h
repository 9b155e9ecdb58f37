/* The in-memory streams that live on this node. No I/O and no clock: a waiter's owner keeps its time. */
#ifndef ALDER_GATEWAY_STREAMS_QUEUE_H
#define ALDER_GATEWAY_STREAMS_QUEUE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/map.h"
#include "gateway/shared/metrics.h"
#include "gateway/shared/options.h"

enum { STREAM_ID_MAX = 256 };

struct stream;

/* A message, as the JSON that its receiver gets. */
struct stream_message {
    TAILQ_ENTRY(stream_message) next;
    struct waiter *sender; /* While it is not yet accepted. */
    uint64_t ticket;       /* Of the hand-over that may have taken it to another node already, or 0. */
    bool handed_over;
    size_t len;
    uint8_t text[];
};

TAILQ_HEAD(stream_messages, stream_message);

enum offer_result {
    OFFER_TAKEN,
    OFFER_DECLINED,
    OFFER_LENT, /* queue_settle follows. */
};

enum wait_result {
    WAIT_ACCEPTED,  /* A sender's message is queued or received. */
    WAIT_WITHDRAWN, /* Nothing happened. */
    WAIT_MOVED,     /* Nothing happened, and the stream lives elsewhere now. */
};

/* A sender or a receiver. It gets one call of `offer` or of `ended`, and neither may enter the queues. */
struct waiter {
    enum offer_result (*offer)(struct waiter *receiver, struct stream *stream, struct stream_message *message);
    void (*ended)(struct waiter *waiter, enum wait_result result);
    /* The queues'. */
    TAILQ_ENTRY(waiter) next;
    struct stream *stream;
    struct stream_message *message;
    bool lent, withdrawn;
};

struct stream {
    TAILQ_ENTRY(stream) next_idle;
    bool idle;
    bool sized; /* A send has fixed its size. */
    uint32_t size;
    size_t count;
    struct stream_messages queued, blocked;
    TAILQ_HEAD(, waiter) receivers;
    size_t lent; /* Messages on their way to a receiver or a node, which may yet come back. */
    bool moving; /* A hand-over is under way. */
    size_t id_len;
    uint8_t id[];
};

struct queues {
    struct map all; /* The hash of an id to its struct stream *. */
    TAILQ_HEAD(, stream) idle;
    const struct gateway_limits *limits;
    _Atomic size_t *metrics;
};

struct queue_send {
    struct slice id, text;
    uint32_t size;
    bool blocking;
};

void queues_init(struct queues *queues, const struct gateway_limits *limits, _Atomic size_t *metrics,
                 struct random *random);
/* Once nothing is lent. Waiters are withdrawn. Gives the number of messages that are lost. */
size_t queues_free(struct queues *queues);

/* The waiter may be called before these return, and never if they fail: with ALDER_BUSY past a limit, or ALDER_INVALID
 * for a send that does not block to a stream of size 0. */
enum alder_status queue_send(struct queues *queues, const struct queue_send *send, struct waiter *sender,
                             struct alder_error *err);
enum alder_status queue_receive(struct queues *queues, struct slice id, struct waiter *receiver,
                                struct alder_error *err);
/* Ends a wait. A sender whose message is lent ends only when that is settled, and may then be accepted. */
void queue_withdraw(struct queues *queues, struct waiter *waiter);
/* Ends a loan; a message that was not taken is first in line again. Follow it with queue_match or queue_evict. */
void queue_settle(struct queues *queues, struct stream *stream, struct stream_message *message, bool taken);
/* Serves whoever can be served. This may free the stream. */
void queue_match(struct queues *queues, struct stream *stream);

/* Moving a stream to another node. */

/* Ends every wait with WAIT_MOVED. False if it had nothing else, and has been freed. */
bool queue_evict(struct queues *queues, struct stream *stream);
/* Takes the oldest messages out: at least one if there is any, and no more once they have `bytes`. Gives the batch's
 * ticket, which is `fresh` unless this is what is left of a batch that was lent before. */
uint64_t queue_lend_batch(struct queues *queues, struct stream *stream, struct stream_messages *batch, size_t bytes,
                          uint64_t fresh);
/* Follow it with queue_match or queue_evict. */
void queue_settle_batch(struct queues *queues, struct stream *stream, struct stream_messages *batch, bool taken);
/* Takes all of another node's batch or none, ahead of what was sent here. Follow it as above. */
enum alder_status queue_adopt(struct queues *queues, struct slice id, uint32_t size, const struct slice *texts,
                              size_t count, struct stream **out, struct alder_error *err);

#endif
