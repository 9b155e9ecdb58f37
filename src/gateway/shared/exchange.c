#include "gateway/shared/exchange.h"

#include <string.h>

enum { MESSAGES_A_TURN_MAX = 1024, BUSY_PAUSE_MS = 2, FAULT_PAUSE_MS = 200 };

static void on_timer(uv_timer_t *timer);

enum alder_status exchange_check_address(const char *address, struct alder_error *err)
{
    static const char open[] = "@open/";
    if (strncmp(address, open, strlen(open)) == 0)
        address += strlen(open);
    if (strncmp(address, EXCHANGE_OWN_PREFIX, strlen(EXCHANGE_OWN_PREFIX)) == 0)
        return error_set(err, ALDER_REJECTED, "the address is the gateways' own");
    return ALDER_OK;
}

static void wake_in(struct exchange *exchange, uint64_t delay_ms)
{
    if (!exchange->closed && !uv_is_active((uv_handle_t *)&exchange->timer))
        uv_timer_start(&exchange->timer, on_timer, delay_ms, 0);
}

void exchange_wake(struct exchange *exchange)
{
    wake_in(exchange, 0);
}

static void answer(struct exchange *exchange, const struct alder_bus_message *message)
{
    struct asker *asker = map_object(&exchange->askers, &message->tag);
    if (!asker)
        return;
    map_remove(&exchange->askers, &message->tag);
    asker->answered(asker, message);
}

static void take_messages(struct exchange *exchange)
{
    enum alder_status status = ALDER_OK;
    for (size_t i = 0; status == ALDER_OK && !exchange->lent && i < MESSAGES_A_TURN_MAX; i++) {
        const struct alder_bus_message *message;
        status = alder_bus_next(exchange->bus, &message, 0, NULL);
        if (status == ALDER_OK && (message->kind == ALDER_BUS_REPLY || message->kind == ALDER_BUS_FAILURE))
            answer(exchange, message);
        else if (status == ALDER_OK)
            exchange->port->message(exchange->context, message);
    }
    if (status == ALDER_TIMEOUT)
        return;
    /* Not 0, with which libuv would run the timer again before it looks at any socket. */
    wake_in(exchange, status == ALDER_OK ? 1 : FAULT_PAUSE_MS);
}

static void on_ready(struct watch *watch)
{
    exchange_wake(CONTAINER_OF(watch, struct exchange, watch));
}

static void on_timer(uv_timer_t *timer)
{
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, timer);
    if (!exchange->lent)
        exchange->port->ready(exchange->context);
    if (!exchange->lent)
        take_messages(exchange);
}

static void run_changes(struct job *job)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, job);
    for (struct handler_change *change = STAILQ_FIRST(&exchange->changing); change; change = STAILQ_NEXT(change, next))
        change->result.status = (change->adds ? alder_bus_register : alder_bus_unregister)(
            exchange->bus, change->address, change->tag, &change->result);
}

static void lend(struct exchange *exchange)
{
    if (exchange->lent || STAILQ_EMPTY(&exchange->waiting))
        return;
    exchange->lent = true;
    STAILQ_CONCAT(&exchange->changing, &exchange->waiting);
    workers_submit(&exchange->hub->readers, &exchange->job);
}

static void after_changes(struct job *job)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, job);
    struct handler_changes finished = STAILQ_HEAD_INITIALIZER(finished);
    STAILQ_CONCAT(&finished, &exchange->changing);
    exchange->lent = false;
    on_timer(&exchange->timer); /* Messages get a turn between one lending and the next. */
    for (struct handler_change *change; (change = STAILQ_FIRST(&finished));) {
        STAILQ_REMOVE_HEAD(&finished, next);
        change->done(change);
    }
    lend(exchange);
}

void exchange_change(struct exchange *exchange, struct handler_change *change)
{
    STAILQ_INSERT_TAIL(&exchange->waiting, change, next);
    lend(exchange);
}

static enum alder_status check_usable(const struct exchange *exchange, struct alder_error *err)
{
    if (exchange->closed)
        return error_set(err, ALDER_INTERRUPTED, "the node is stopping");
    return exchange->lent ? error_set(err, ALDER_BUSY, "the bus is busy") : ALDER_OK;
}

enum alder_status exchange_send(struct exchange *exchange, const char *address, uint64_t reply_to,
                                struct alder_bus_send send, struct asker *asker, struct alder_error *err)
{
    TRY(check_usable(exchange, err));
    send.size = sizeof send;
    send.wants_reply = asker != NULL;
    send.tag = ++exchange->last_tag;
    if (asker) {
        struct asker **slot = map_put(&exchange->askers, &send.tag);
        if (!slot)
            return error_no_memory(err);
        *slot = asker;
    }
    enum alder_status status = address ? alder_bus_send(exchange->bus, address, &send, err)
                                       : alder_bus_reply(exchange->bus, reply_to, &send, err);
    if (status != ALDER_OK)
        map_remove(&exchange->askers, &send.tag);
    if (status == ALDER_BUSY)
        wake_in(exchange, BUSY_PAUSE_MS);
    return status;
}

enum alder_status exchange_fail(struct exchange *exchange, uint64_t reply_to, int32_t code, const char *message,
                                struct alder_error *err)
{
    TRY(check_usable(exchange, err));
    enum alder_status status = alder_bus_fail(exchange->bus, reply_to, code, message, err);
    if (status == ALDER_BUSY)
        wake_in(exchange, BUSY_PAUSE_MS);
    return status;
}

enum alder_status exchange_open(struct exchange *exchange, struct hub *hub, const struct exchange_port *port,
                                void *context, struct alder_error *err)
{
    *exchange = (struct exchange){.hub = hub,
                                  .port = port,
                                  .context = context,
                                  .watch = {on_ready},
                                  .job = {.run = run_changes, .done = after_changes}};
    STAILQ_INIT(&exchange->waiting);
    STAILQ_INIT(&exchange->changing);
    map_init(&exchange->askers, sizeof(uint64_t), sizeof(struct asker *), &hub->random);
    TRY(alder_bus_open(&exchange->bus, hub->options.node, err));
    uv_timer_init(hub->loop, &exchange->timer);
    alder_handle_watch(alder_bus_handle(exchange->bus), &exchange->watch);
    return ALDER_OK;
}

void exchange_close(struct exchange *exchange)
{
    static const char cause[] = "the node is stopping";
    if (!exchange->bus)
        return;
    exchange->closed = true;
    while (exchange->askers.count > 0)
        answer(exchange, &(struct alder_bus_message){.kind = ALDER_BUS_FAILURE,
                                                     .tag = *(const uint64_t *)map_key_at(&exchange->askers, 0),
                                                     .failure = ALDER_BUS_TIMEOUT,
                                                     .body = {cause, sizeof cause - 1}});
    map_free(&exchange->askers);
    uv_close((uv_handle_t *)&exchange->timer, NULL);
    alder_bus_close(exchange->bus);
}
