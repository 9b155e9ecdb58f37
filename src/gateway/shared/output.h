/* What waits to be sent to one client: bytes of its own, with shared payloads between them. */
#ifndef ALDER_GATEWAY_SHARED_OUTPUT_H
#define ALDER_GATEWAY_SHARED_OUTPUT_H

#include "base/array.h"
#include "gateway/shared/payloads.h"

/* Borrowed text with a shared payload inside. Without a payload, `before` is all of it. */
struct spliced {
    struct slice before;
    struct payload *payload;
    struct slice after;
};

/* Zeroed is empty. */
struct output {
    struct buffer own; /* Append freely. Its `failed` ends the connection. */
    size_t own_sent;
    ARRAY_OF(struct splice) splices;
    size_t shared, shared_sent; /* Bytes in all of those payloads, and those sent of the first. */
    struct payload_waiter waiter;
};

/* Copies the text, and holds the payload. */
void output_append(struct output *output, struct spliced text);
size_t output_unsent(const struct output *output);
/* Gives the sink all that it takes. ALDER_BUSY at a payload that has to be loaded: call output_await.
 * After any other failure the connection has to end, since a message is cut short. */
enum alder_status output_send(struct output *output, payload_sink *sink, void *context);
/* Calls output->waiter.loaded when output_send can go on. */
void output_await(struct output *output);
/* Leaves it empty. */
void output_free(struct output *output);

#endif
