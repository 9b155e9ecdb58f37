#include "gateway/streams/streams.h"

static void on_message(void *context, const struct alder_bus_message *message)
{
    struct streams *streams = context;
    struct letter letter;
    if (message->kind == ALDER_BUS_CHANGED) {
        home_rebalance(&streams->home);
        errands_reconsider(&streams->errands);
    } else if (letter_read(&letter, (struct slice){message->body.data, message->body.len})) {
        home_serve(&streams->home, &letter, message->reply_to);
    }
}

static void on_ready(void *context)
{
    courier_flush(&((struct streams *)context)->courier);
}

enum alder_status streams_open(struct streams *streams, struct hub *hub, struct alder_error *err)
{
    static const struct exchange_port port = {on_message, on_ready};
    *streams = (struct streams){.hub = hub};
    STAILQ_INIT(&streams->courier.outbox);
    queues_init(&streams->queues, &hub->options.limits, hub->metrics, &hub->random);
    home_init(&streams->home, hub, &streams->courier, &streams->queues);
    errands_open(&streams->errands, hub, &streams->courier, &streams->queues);
    TRY(exchange_open(&streams->courier.exchange, hub, &port, streams, err));
    return alder_bus_register(streams->courier.exchange.bus, COURIER_ADDRESS, 0, err); /* The loop does not run yet. */
}

void streams_tick(struct streams *streams)
{
    home_tick(&streams->home);
}

static void on_unregistered(struct handler_change *change)
{
    home_rebalance(&CONTAINER_OF(change, struct streams, registration)->home);
}

void streams_leave(struct streams *streams)
{
    streams->courier.leaving = true;
    streams->registration = (struct handler_change){.address = COURIER_ADDRESS, .done = on_unregistered};
    exchange_change(&streams->courier.exchange, &streams->registration);
}

bool streams_have_left(struct streams *streams)
{
    if (!streams->hub)
        return true;
    streams_tick(streams);
    bool settled = streams->courier.exchange.askers.count == 0 && STAILQ_EMPTY(&streams->courier.outbox);
    return settled && (streams->home.alone || streams->hub->metrics[METRIC_STREAM_MESSAGES] == 0);
}

size_t streams_close(struct streams *streams)
{
    if (!streams->hub)
        return 0;
    streams->courier.leaving = streams->home.alone = true;
    exchange_close(&streams->courier.exchange);
    courier_flush(&streams->courier);
    size_t lost = queues_free(&streams->queues);
    errands_close(&streams->errands);
    home_free(&streams->home);
    return lost;
}
