#include "gateway/bridge/sending.h"

#include <stdlib.h>
#include <string.h>

/* A reply address is the bus's reply_to and a keyed hash of it, so that only its recipient can know it. */
static const char REPLY_PREFIX[] = EXCHANGE_OWN_PREFIX "reply:";
enum { REPLY_BYTES = 8 + 16, QUESTIONS_MAX = 10000, REPLY_ADDRESS_MAX = 512, TIMEOUT_DEFAULT_MS = 30000 };

struct reply_address {
    char text[sizeof REPLY_PREFIX + 2 * REPLY_BYTES];
};

struct question {
    LIST_ENTRY(question) next;
    struct asker asker;
    struct sending *sending; /* NULL once its client has gone. */
    const char *address;     /* It follows reply_address. */
    char reply_address[];
};

static struct reply_address address_of(const struct bus_access *bus, uint64_t reply_to)
{
    uint8_t bytes[REPLY_BYTES];
    bytes_put_uint(bytes, 8, reply_to);
    crypto_generichash(bytes + 8, sizeof bytes - 8, bytes, 8, bus->reply_key, sizeof bus->reply_key);
    struct reply_address address;
    sodium_bin2hex(stpcpy(address.text, REPLY_PREFIX), 2 * sizeof bytes + 1, bytes, sizeof bytes);
    return address;
}

/* 0 if the text is not an address that this bridge gave out. */
static uint64_t reply_to_of(const struct bus_access *bus, const char *text)
{
    uint8_t number[8];
    if (strlen(text) + 1 != sizeof(struct reply_address) ||
        sodium_hex2bin(number, sizeof number, text + strlen(REPLY_PREFIX), 2 * sizeof number, NULL, NULL, NULL) != 0)
        return 0;
    uint64_t reply_to = bytes_get_uint(number, sizeof number);
    return sodium_memcmp(address_of(bus, reply_to).text, text, strlen(text)) == 0 ? reply_to : 0;
}

struct buffer sending_format(const struct sending *sending, const char *address,
                             const struct alder_bus_message *message)
{
    struct reply_address reply = address_of(sending->bus, message->reply_to);
    struct delivery delivery = {address,
                                message->reply_to ? reply.text : NULL,
                                message->headers,
                                message->header_count,
                                message->body,
                                .sent = true,
                                .sender = message->sender};
    struct buffer frame = {0};
    frame_put_delivery(&frame, client_is_browser(sending->client), &delivery);
    return frame;
}

static const char *const FAILURE_TYPES[] = {[ALDER_BUS_NO_HANDLERS] = "NO_HANDLERS",
                                            [ALDER_BUS_TIMEOUT] = "TIMEOUT",
                                            [ALDER_BUS_RECIPIENT_FAILURE] = "RECIPIENT_FAILURE",
                                            [ALDER_BUS_REJECTED] = "ERROR"};

void sending_refuse(struct sending *sending, const struct frame *frame, const struct alder_error *cause)
{
    const char *type = cause->status == ALDER_NOT_FOUND ? FAILURE_TYPES[ALDER_BUS_NO_HANDLERS] : "ERROR";
    struct buffer text = {0};
    frame_put_failure(
        &text,
        &(struct failure){frame->address, frame->reply_address, type, -1, {cause->message, strlen(cause->message)}});
    client_put(sending->client, &text);
}

static void detach(struct question *question)
{
    LIST_REMOVE(question, next);
    question->sending->question_count--;
    question->sending = NULL;
}

static void on_answered(struct asker *asker, const struct alder_bus_message *answer)
{
    struct question *question = CONTAINER_OF(asker, struct question, asker);
    struct sending *sending = question->sending;
    if (sending) {
        detach(question);
        struct buffer frame = {0};
        if (answer->kind == ALDER_BUS_REPLY)
            frame = sending_format(sending, question->reply_address, answer);
        else
            frame_put_failure(&frame,
                              &(struct failure){question->address, question->reply_address,
                                                FAILURE_TYPES[answer->failure], answer->failure_code, answer->body});
        client_put(sending->client, &frame);
    }
    free(question);
}

void sending_forget(struct sending *sending)
{
    while (!LIST_EMPTY(&sending->questions))
        detach(LIST_FIRST(&sending->questions));
}

static enum alder_status make_question(struct question **out, const struct sending *sending, const struct frame *frame,
                                       struct alder_error *err)
{
    size_t len = strlen(frame->reply_address);
    if (len > REPLY_ADDRESS_MAX)
        return error_set(err, ALDER_LIMIT, "replyAddress is over the limit of %d bytes", REPLY_ADDRESS_MAX);
    if (sending->question_count >= QUESTIONS_MAX)
        return error_set(err, ALDER_LIMIT, "this connection is at its limit of %d unanswered sends", QUESTIONS_MAX);
    if (!(*out = malloc(sizeof **out + len + 1 + strlen(frame->address) + 1)))
        return error_no_memory(err);
    **out = (struct question){.asker = {on_answered}};
    memcpy((*out)->reply_address, frame->reply_address, len + 1);
    (*out)->address = memcpy((*out)->reply_address + len + 1, frame->address, strlen(frame->address) + 1);
    return ALDER_OK;
}

/* To the address, or if that is NULL as the answer to reply_to. */
static enum alder_status post(struct sending *sending, const struct frame *frame, const char *address,
                              uint64_t reply_to, struct alder_error *err)
{
    struct bus_access *bus = sending->bus;
    struct question *question = NULL;
    if (frame->reply_address)
        TRY(make_question(&question, sending, frame, err));
    uint64_t timeout_ms = frame->timeout_ms ? frame->timeout_ms : TIMEOUT_DEFAULT_MS;
    uint64_t max_ms = sending->client->hub->options.limits.wait_ms;
    struct alder_bus_send send = {.body = frame->payload,
                                  .headers = frame->headers.items,
                                  .header_count = frame->headers.count,
                                  .timeout_ms = (uint32_t)(timeout_ms < max_ms ? timeout_ms : max_ms),
                                  .as = caller_identity(&sending->client->caller)};
    const struct alder_cid *after = publishing_last(sending->publishing, frame->address);
    if (after)
        send.after = *after;
    enum alder_status status =
        exchange_send(&bus->exchange, address, reply_to, send, question ? &question->asker : NULL, err);
    if (status != ALDER_OK || !question) {
        free(question);
        return status;
    }
    question->sending = sending;
    sending->question_count++;
    LIST_INSERT_HEAD(&sending->questions, question, next);
    return ALDER_OK;
}

static enum alder_status reply(struct sending *sending, const struct frame *frame, struct alder_error *err)
{
    static const char cause[] = "the reply address is used up, or its sender no longer waits";
    uint64_t reply_to = reply_to_of(sending->bus, frame->address);
    enum alder_status status = ALDER_NOT_FOUND;
    if (reply_to && frame->failure)
        status = exchange_fail(&sending->bus->exchange, reply_to, frame->failure_code, frame->failure, err);
    else if (reply_to)
        status = post(sending, frame, NULL, reply_to, err);
    if (status != ALDER_NOT_FOUND)
        return status;
    return error_set(err, ALDER_NOT_FOUND, "%s", frame->reply_address ? cause : "unknown_address");
}

enum alder_status sending_send(struct sending *sending, const struct frame *frame, struct alder_error *err)
{
    if (strncmp(frame->address, REPLY_PREFIX, strlen(REPLY_PREFIX)) == 0)
        return reply(sending, frame, err);
    TRY(exchange_check_address(frame->address, err));
    char *address;
    TRY(admit_address(&sending->client->hub->admission, &sending->client->caller, ACCESS_WRITE, frame->address,
                      &address, err));
    enum alder_status status = post(sending, frame, address, 0, err);
    alder_free(address);
    return status;
}
