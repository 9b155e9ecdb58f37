/* Turns the host's frames, and sends that time out, into the messages of a bus. Each step gives ALDER_END for
 * something that the application has no use for. */
#include <stdlib.h>

#include "node/client/bus/bus.h"
#include "node/control/envelope.h"

/* Starts the lent message. */
static enum alder_status begin(struct alder_bus *bus, enum alder_bus_kind kind, uint64_t tag, struct slice address,
                               struct slice headers, struct alder_error *err)
{
    TRY(lent_texts_begin(&bus->texts, headers, address.len + 1, err));
    bus->message =
        (struct alder_bus_message){.kind = kind, .tag = tag, .address = lent_texts_add(&bus->texts, address)};
    bus->message.headers = bus->texts.headers.items;
    bus->message.header_count = bus->texts.headers.count;
    return ALDER_OK;
}

static enum alder_status fail_send(struct alder_bus *bus, const struct exchange *send, enum alder_bus_failure failure,
                                   int32_t code, struct slice cause, struct alder_error *err)
{
    TRY(begin(bus, ALDER_BUS_FAILURE, send->tag, slice_from_text(send->address), (struct slice){0}, err));
    bus->message.body = (struct alder_bytes){cause.data, cause.len};
    bus->message.failure = failure;
    bus->message.failure_code = code;
    return ALDER_OK;
}

/* A bus with too many messages unanswered drops the next, whose sender times out. */
static enum alder_status offer_reply(struct alder_bus *bus, const struct node_id *sender,
                                     const struct envelope *envelope, struct alder_error *err)
{
    if (envelope->id == 0)
        return ALDER_OK;
    struct exchange asked = {.deadline_ms = node_now(bus->node).steady_ms + envelope->timeout_ms,
                             .node = *sender,
                             .bus = envelope->from_bus,
                             .remote_id = envelope->id};
    enum alder_status status =
        exchanges_open(&bus->received, &asked, bus->message.address, &bus->message.reply_to, err);
    return status == ALDER_BUSY ? ALDER_END : status;
}

static enum alder_status take_delivery(struct alder_bus *bus, const struct control_message *frame,
                                       struct alder_error *err)
{
    struct envelope envelope;
    SCOPED_MEMORY struct exchange *send = NULL;
    TRY(envelope_decode(&envelope, frame->bytes, err));
    if (frame->text.len > 0) {
        TRY(begin(bus, ALDER_BUS_MESSAGE, frame->tag, frame->text, envelope.headers, err));
        memcpy(bus->message.after.bytes, envelope.after.bytes, CID_SIZE);
        memcpy(bus->sender.bytes, frame->owner.bytes, PEER_ID_SIZE);
        bus->message.sender = peer_id_is_none(&frame->owner) ? NULL : &bus->sender;
    } else if (!(send = exchanges_take(&bus->sent, envelope.answers))) {
        return ALDER_END;
    } else if (envelope.failed) {
        return fail_send(bus, send, ALDER_BUS_RECIPIENT_FAILURE, (int32_t)envelope.code, envelope.body, err);
    } else {
        TRY(begin(bus, ALDER_BUS_REPLY, send->tag, slice_from_text(send->address), envelope.headers, err));
    }
    bus->message.body = (struct alder_bytes){envelope.body.data, envelope.body.len};
    return offer_reply(bus, &frame->node, &envelope, err);
}

static enum alder_status take_providers(struct alder_bus *bus, const struct control_message *frame,
                                        struct alder_error *err)
{
    struct bus_handler *handler = bus_find_handler(bus, frame->text, frame->tag);
    if (!handler)
        return ALDER_END;
    bus->self = frame->node;
    buffer_clear(&handler->providers);
    buffer_append(&handler->providers, frame->bytes.data, frame->bytes.len);
    handler->knows_providers = !handler->providers.failed;
    TRY(buffer_status(&handler->providers, err));
    return begin(bus, ALDER_BUS_CHANGED, frame->tag, frame->text, (struct slice){0}, err);
}

static enum alder_status take_frame(struct alder_bus *bus, const struct control_message *frame, struct alder_error *err)
{
    if (frame->type == CONTROL_DELIVER)
        return take_delivery(bus, frame, err);
    if (frame->type == CONTROL_PROVIDERS)
        return take_providers(bus, frame, err);
    SCOPED_MEMORY struct exchange *send =
        frame->type == CONTROL_UNDELIVERED ? exchanges_take(&bus->sent, frame->tag) : NULL;
    enum alder_bus_failure failure = frame->status == ALDER_REJECTED ? ALDER_BUS_REJECTED : ALDER_BUS_NO_HANDLERS;
    return send ? fail_send(bus, send, failure, -1, frame->text, err) : ALDER_END;
}

static enum alder_status take_next(struct alder_bus *bus, uint64_t deadline_ms, struct alder_error *err)
{
    uint64_t now_ms = node_now(bus->node).steady_ms;
    SCOPED_MEMORY struct exchange *lapsed = NULL;
    while ((lapsed = exchanges_take_lapsed(&bus->received, now_ms)))
        free(lapsed);
    if ((lapsed = exchanges_take_lapsed(&bus->sent, now_ms))) {
        const char *cause = lapsed->deadline_ms ? "no reply came in time" : "the node stopped before a reply came";
        return fail_send(bus, lapsed, ALDER_BUS_TIMEOUT, -1, slice_from_text(cause), err);
    }
    enum alder_status status = ALDER_END;
    while (status == ALDER_END) {
        struct control_message frame;
        TRY(conduit_next(&bus->conduit, &frame, min_u64(deadline_ms, timers_deadline_ms(&bus->sent.timers)), err));
        status = take_frame(bus, &frame, err);
    }
    return status;
}

enum alder_status alder_bus_next(struct alder_bus *bus, const struct alder_bus_message **out, int timeout_ms,
                                 struct alder_error *err)
{
    uint64_t deadline_ms = node_deadline_ms(bus->node, timeout_ms);
    enum alder_status status;
    while ((status = take_next(bus, deadline_ms, err)) == ALDER_END) {
        if (bus->host_has_changed)
            bus_is_connected(bus);
        handle_wake_at(bus->conduit.outlet.handle, timers_deadline_ms(&bus->sent.timers));
        TRY(handle_wait(bus->conduit.outlet.handle, deadline_ms, err));
    }
    if (status == ALDER_OK)
        *out = &bus->message;
    return status;
}
