/* A client's `send` frames: messages to one handler, and the replies to them. */
#ifndef ALDER_GATEWAY_BRIDGE_SENDING_H
#define ALDER_GATEWAY_BRIDGE_SENDING_H

#include <sodium.h>

#include "gateway/bridge/frame.h"
#include "gateway/bridge/publishing.h"
#include "gateway/shared/exchange.h"

/* One for all clients. */
struct bus_access {
    struct exchange exchange;
    uint8_t reply_key[crypto_generichash_KEYBYTES];
};

struct sending {
    struct client *client;
    struct bus_access *bus;
    const struct publishing *publishing;
    LIST_HEAD(, question) questions; /* The sends that wait for a reply. */
    size_t question_count;
};

/* ALDER_BUSY: try again when the exchange is ready. */
enum alder_status sending_send(struct sending *sending, const struct frame *frame, struct alder_error *err);
/* Tells the sender of a frame that wants a reply why none will come. */
void sending_refuse(struct sending *sending, const struct frame *frame, const struct alder_error *cause);
/* The frame that gives the client a bus message. */
struct buffer sending_format(const struct sending *sending, const char *address,
                             const struct alder_bus_message *message);
/* Drops the replies that are still to come. */
void sending_forget(struct sending *sending);

#endif
