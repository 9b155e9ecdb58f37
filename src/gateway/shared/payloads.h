/* The encoded payloads of large events. All who are sent one event in one form share one copy. Those in memory have a
 * budget. Past it, those that nobody holds are dropped, and then the one that was sent from least recently, which is
 * read from the store when it is next needed. So stalled clients cost a bounded amount, also when each has stalled at
 * another event. */
#ifndef ALDER_GATEWAY_SHARED_PAYLOADS_H
#define ALDER_GATEWAY_SHARED_PAYLOADS_H

#include "alder.h"
#include "base/bytes.h"
#include "base/map.h"
#include "gateway/shared/workers.h"

/* A smaller payload is cheaper to copy for each client. */
enum { PAYLOAD_SHARED_MIN = 32 << 10 };

struct payload;

/* Appends the form in which a protocol sends a payload. */
typedef void payload_encoder(struct buffer *out, struct alder_bytes payload);
/* Takes as many of the bytes as it can without waiting, and gives their number. */
typedef size_t payload_sink(void *context, struct slice bytes);

struct payloads {
    struct alder_node *node;
    struct workers loader;
    pthread_mutex_t encoding; /* Held while a payload is encoded, so that only one at a time is outside the budget. */
    pthread_mutex_t lock;     /* Guards the rest, and each payload's holders and bytes. */
    struct map all;           /* An event and an encoder to their struct payload *. */
    TAILQ_HEAD(, payload) in_memory; /* The one that was used least recently is first. */
    size_t bytes;
};

struct payload_waiter {
    LIST_ENTRY(payload_waiter) next;
    bool waits;
    void (*loaded)(struct payload_waiter *waiter);
};

/* Close them even if this fails. */
enum alder_status payloads_open(struct payloads *payloads, uv_loop_t *loop, struct alder_node *node,
                                struct random *random, struct alder_error *err);
/* Frees those that nobody holds. Until then they serve the subscribers who come to the event a moment later. */
void payloads_tick(struct payloads *payloads);
/* Once none is held or being loaded. */
void payloads_close(struct payloads *payloads);

/* On a worker: holds the event's payload, and encodes it unless that is done. NULL if memory runs out. */
struct payload *payloads_take(struct payloads *payloads, const struct alder_event *event, payload_encoder *encode);

/* The rest are for the loop. */

void payload_hold(struct payload *payload);
void payload_release(struct payload *payload);
/* Its encoded size. NULL gives 0. */
size_t payload_len(const struct payload *payload);
/* Gives the sink the bytes from *sent on, and adds what it took. ALDER_BUSY if they are not in memory;
 * ALDER_NOT_FOUND if they could not be loaded either, as for an event that has expired or was never stored. */
enum alder_status payload_send(struct payload *payload, size_t *sent, payload_sink *sink, void *context);
/* After ALDER_BUSY: loads the payload, and then calls the waiter. Waiting twice is waiting once. */
void payload_await(struct payload *payload, struct payload_waiter *waiter);
void payload_stop_waiting(struct payload_waiter *waiter);

#endif
