#include "gateway/streams/streams.h"

#include <stdlib.h>

static const char ADDRESS[] = EXCHANGE_OWN_PREFIX "streams";

struct posted {
    STAILQ_ENTRY(posted) next;
    uint64_t reply_to;
    struct asker *asker;
    struct buffer bytes;
};

enum place streams_place(struct streams *streams, struct slice id)
{
    if (streams->leaving)
        return PLACE_ELSEWHERE;
    bool closest;
    if (streams->exchange.lent ||
        alder_bus_is_closest(streams->exchange.bus, ADDRESS, (struct alder_bytes){id.data, id.len}, &closest, NULL) !=
            ALDER_OK)
        return PLACE_UNKNOWN;
    return closest ? PLACE_HERE : PLACE_ELSEWHERE;
}

bool streams_post(struct streams *streams, uint64_t reply_to, const struct letter *letter, struct asker *asker)
{
    struct posted *posted = streams->exchange.closed ? NULL : calloc(1, sizeof *posted);
    if (!posted)
        return false;
    letter_write(&posted->bytes, letter);
    if (posted->bytes.failed) {
        buffer_free(&posted->bytes);
        free(posted);
        return false;
    }
    posted->reply_to = reply_to;
    posted->asker = asker;
    STAILQ_INSERT_TAIL(&streams->outbox, posted, next);
    exchange_wake(&streams->exchange);
    return true;
}

bool streams_read_answer(struct letter *out, const struct alder_bus_message *answer)
{
    return answer->kind == ALDER_BUS_REPLY && letter_read(out, (struct slice){answer->body.data, answer->body.len});
}

static enum alder_status send_posted(struct streams *streams, const struct posted *posted)
{
    struct letter letter = {0};
    letter_read(&letter, buffer_view(&posted->bytes));
    struct alder_bus_send send = {.body = {posted->bytes.data, posted->bytes.len},
                                  .route = ALDER_ROUTE_CLOSEST,
                                  .key = {letter.id.data, letter.id.len},
                                  .timeout_ms = letter.wait_ms + STREAMS_PATIENCE_MS};
    return exchange_send(&streams->exchange, posted->reply_to ? NULL : ADDRESS, posted->reply_to, send, posted->asker,
                         NULL);
}

static void flush(void *context)
{
    struct streams *streams = context;
    for (struct posted *posted; (posted = STAILQ_FIRST(&streams->outbox));) {
        enum alder_status status = send_posted(streams, posted);
        if (status == ALDER_BUSY)
            return;
        STAILQ_REMOVE_HEAD(&streams->outbox, next);
        if (status != ALDER_OK && posted->asker)
            posted->asker->answered(posted->asker, &(struct alder_bus_message){.kind = ALDER_BUS_FAILURE,
                                                                               .failure = ALDER_BUS_NO_HANDLERS});
        buffer_free(&posted->bytes);
        free(posted);
    }
}

static void on_message(void *context, const struct alder_bus_message *message)
{
    struct streams *streams = context;
    struct letter letter;
    if (message->kind == ALDER_BUS_CHANGED) {
        home_rebalance(streams);
        errands_reconsider(streams);
    } else if (letter_read(&letter, (struct slice){message->body.data, message->body.len})) {
        home_serve(streams, &letter, message->reply_to);
    }
}

static const struct exchange_port PORT = {on_message, flush};

enum alder_status streams_open(struct gateway *gateway, struct alder_error *err)
{
    struct streams *streams = gateway->streams = calloc(1, sizeof *streams);
    if (!streams)
        return error_no_memory(err);
    streams->gateway = gateway;
    queues_init(&streams->queues, &gateway->options.limits, gateway->metrics, &gateway->random);
    map_init(&streams->guests, sizeof(uint64_t), sizeof(struct guest *), &gateway->random);
    map_init(&streams->adopted, sizeof(uint64_t), 0, &gateway->random);
    streams->adopted_before = streams->adopted;
    STAILQ_INIT(&streams->outbox);
    TAILQ_INIT(&streams->away);
    TAILQ_INIT(&streams->stalled);
    uv_timer_init(&gateway->loop, &streams->retry);
    TRY(exchange_open(&streams->exchange, gateway, &PORT, streams, err));
    return alder_bus_register(streams->exchange.bus, ADDRESS, 0, err); /* The loop does not run yet. */
}

void streams_tick(struct streams *streams)
{
    home_expire_guests(streams);
    if (streams->misplaced)
        home_rebalance(streams);
}

static void on_unregistered(struct handler_change *change)
{
    home_rebalance(CONTAINER_OF(change, struct streams, registration));
}

void streams_leave(struct streams *streams)
{
    streams->leaving = true;
    streams->registration = (struct handler_change){.address = ADDRESS, .done = on_unregistered};
    exchange_change(&streams->exchange, &streams->registration);
}

bool streams_have_left(struct streams *streams)
{
    if (!streams)
        return true;
    streams_tick(streams);
    bool settled = streams->exchange.askers.count == 0 && STAILQ_EMPTY(&streams->outbox);
    return settled && (streams->alone || streams->gateway->metrics[METRIC_STREAM_MESSAGES] == 0);
}

size_t streams_close(struct streams *streams)
{
    if (!streams)
        return 0;
    streams->leaving = streams->alone = true;
    exchange_close(&streams->exchange);
    flush(streams);
    size_t lost = queues_free(&streams->queues);
    errands_close(streams);
    map_free(&streams->guests);
    map_free(&streams->adopted);
    map_free(&streams->adopted_before);
    uv_close((uv_handle_t *)&streams->retry, NULL);
    return lost;
}
