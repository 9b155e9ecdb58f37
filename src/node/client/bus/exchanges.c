#include "node/client/bus/exchanges.h"

#include <stdlib.h>
#include <string.h>

#include "event/limits.h"

void exchanges_init(struct exchanges *exchanges, struct random *random)
{
    *exchanges = (struct exchanges){.random = random};
    map_init(&exchanges->by_id, sizeof(uint64_t), sizeof(struct exchange *), random);
}

void exchanges_free(struct exchanges *exchanges)
{
    for (size_t i = 0; i < exchanges->by_id.count; i++)
        free(map_object_at(&exchanges->by_id, i));
    map_free(&exchanges->by_id);
    timers_free(&exchanges->timers);
}

enum alder_status exchanges_open(struct exchanges *exchanges, const struct exchange *model, const char *address,
                                 uint64_t *id, struct alder_error *err)
{
    if (exchanges->by_id.count >= EXCHANGES_MAX)
        return error_set(err, ALDER_BUSY, "%d messages wait for a reply, which is the limit", EXCHANGES_MAX);
    do
        *id = 1 + random_below(exchanges->random, OBJECT_NUMBER_MAX);
    while (map_get(&exchanges->by_id, id));
    size_t address_size = strlen(address) + 1;
    struct exchange *exchange = map_add_object(&exchanges->by_id, id, sizeof *exchange + address_size);
    if (exchange)
        *exchange = *model;
    if (!exchange || !timers_add(&exchanges->timers, &exchange->timer, exchange)) {
        map_remove(&exchanges->by_id, id);
        free(exchange);
        return error_no_memory(err);
    }
    exchange->id = *id;
    memcpy(exchange->address, address, address_size);
    timers_set(&exchanges->timers, &exchange->timer, exchange->deadline_ms);
    return ALDER_OK;
}

struct exchange *exchanges_take(struct exchanges *exchanges, uint64_t id)
{
    struct exchange *exchange = map_object(&exchanges->by_id, &id);
    if (map_remove(&exchanges->by_id, &id))
        timers_remove(&exchanges->timers, &exchange->timer);
    return exchange;
}

struct exchange *exchanges_take_lapsed(struct exchanges *exchanges, uint64_t now_ms)
{
    struct exchange *exchange = timers_take(&exchanges->timers, now_ms);
    return exchange ? exchanges_take(exchanges, exchange->id) : NULL;
}

void exchanges_lapse_all(struct exchanges *exchanges)
{
    for (size_t i = 0; i < exchanges->by_id.count; i++) {
        struct exchange *exchange = map_object_at(&exchanges->by_id, i);
        exchange->deadline_ms = 0;
        timers_set(&exchanges->timers, &exchange->timer, 0);
    }
}
