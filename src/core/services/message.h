/* A channel's message: [kind, number, service, body, ? proof], of which all but the kind can be zero or empty. */
#ifndef ALDER_CORE_SERVICES_MESSAGE_H
#define ALDER_CORE_SERVICES_MESSAGE_H

#include "core/links/links.h"

/* The values are those of the wire. */
enum channel_kind {
    CHANNEL_DATA,
    CHANNEL_TAKEN, /* These three, and CHANNEL_UNPROVEN, answer data, in order. */
    CHANNEL_REFUSED,
    CHANNEL_NO_SERVICE,
    CHANNEL_ASK, /* Whether the node provides the service. */
    CHANNEL_PRESENT,
    CHANNEL_ABSENT,
    CHANNEL_UNPROVEN,
    CHANNEL_KIND_COUNT,
};

struct channel_message {
    uint64_t kind;
    uint64_t number;
    struct slice service;
    struct slice body;
    struct slice proof; /* For an owned service, in CHANNEL_DATA and CHANNEL_PRESENT: see proofs.h. */
};

void channel_message_write(struct buffer *out, const struct channel_message *message);
/* The result borrows from the encoding. */
enum alder_status channel_message_decode(struct channel_message *out, struct slice encoded);
/* Sends it on the control lane. */
void channel_message_send(struct links *links, struct remote *to, struct channel_message message);

#endif
