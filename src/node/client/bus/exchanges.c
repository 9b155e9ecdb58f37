#include "node/client/bus/exchanges.h"

#include <stdlib.h>
#include <string.h>

#include "base/moment.h"
#include "event/limits.h"

/* Finding what has lapsed takes a pass over all, so passes are spaced. */
enum { CHECK_SPACING_MS = 10 };

void exchanges_init(struct exchanges *exchanges, struct random *random)
{
    *exchanges = (struct exchanges){.random = random, .check_ms = MOMENT_NEVER};
    map_init(&exchanges->by_id, sizeof(uint64_t), sizeof(struct exchange), random);
}

static struct exchange *exchange_at(const struct exchanges *exchanges, size_t index)
{
    return map_value_at(&exchanges->by_id, index);
}

void exchanges_free(struct exchanges *exchanges)
{
    for (size_t i = 0; i < exchanges->by_id.count; i++)
        free(exchange_at(exchanges, i)->address);
    map_free(&exchanges->by_id);
    free(exchanges->lapsed.items);
}

enum alder_status exchanges_open(struct exchanges *exchanges, struct exchange exchange, const char *address,
                                 uint64_t *id, struct alder_error *err)
{
    if (exchanges->by_id.count >= EXCHANGES_MAX)
        return error_set(err, ALDER_BUSY, "%d messages wait for a reply, which is the limit", EXCHANGES_MAX);
    do
        *id = 1 + random_below(exchanges->random, OBJECT_NUMBER_MAX);
    while (map_get(&exchanges->by_id, id));
    exchange.address = strdup(address);
    struct exchange *slot = exchange.address ? map_put(&exchanges->by_id, id) : NULL;
    if (!slot) {
        free(exchange.address);
        return error_no_memory(err);
    }
    *slot = exchange;
    if (exchange.deadline_ms < exchanges->check_ms)
        exchanges->check_ms = exchange.deadline_ms;
    return ALDER_OK;
}

const struct exchange *exchanges_find(const struct exchanges *exchanges, uint64_t id)
{
    return map_get(&exchanges->by_id, &id);
}

bool exchanges_take(struct exchanges *exchanges, uint64_t id, struct exchange *out)
{
    const struct exchange *found = exchanges_find(exchanges, id);
    if (!found)
        return false;
    *out = *found;
    return map_remove(&exchanges->by_id, &id);
}

/* One that there is no memory to list is found again by the next pass. */
static void list_lapsed(struct exchanges *exchanges, uint64_t now_ms)
{
    uint64_t next_ms = MOMENT_NEVER;
    for (size_t i = 0; i < exchanges->by_id.count; i++) {
        uint64_t deadline_ms = exchange_at(exchanges, i)->deadline_ms;
        uint64_t *listed = deadline_ms <= now_ms ? ARRAY_PUSH(&exchanges->lapsed) : NULL;
        if (listed)
            memcpy(listed, map_key_at(&exchanges->by_id, i), sizeof *listed);
        else if (deadline_ms < next_ms)
            next_ms = deadline_ms;
    }
    exchanges->check_ms = next_ms > now_ms + CHECK_SPACING_MS ? next_ms : now_ms + CHECK_SPACING_MS;
}

bool exchanges_take_lapsed(struct exchanges *exchanges, uint64_t now_ms, struct exchange *out)
{
    if (exchanges->lapsed.count == 0 && exchanges->check_ms <= now_ms)
        list_lapsed(exchanges, now_ms);
    while (exchanges->lapsed.count > 0)
        if (exchanges_take(exchanges, exchanges->lapsed.items[--exchanges->lapsed.count], out))
            return true;
    return false;
}

void exchanges_lapse_all(struct exchanges *exchanges)
{
    for (size_t i = 0; i < exchanges->by_id.count; i++)
        exchange_at(exchanges, i)->deadline_ms = 0;
    exchanges->check_ms = 0;
}
