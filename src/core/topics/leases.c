#include "core/topics/leases.h"

#include <stdlib.h>

#define SETTING_LEASES "keeper.leases"
#define LEASE_MS (UINT64_C(30) * 24 * 3600 * 1000)

enum { PERIOD_MS = 6 * 3600 * 1000, PERIOD_SIZE = 2 * STORE_NUMBER_SIZE };

static struct lease_period *latest(const struct leases *leases)
{
    return &leases->periods.items[leases->periods.count - 1];
}

/* If they make no sense, all leases start again. */
static enum alder_status read_periods(struct leases *leases, struct slice value, bool *sound, struct alder_error *err)
{
    *sound = value.len > 0 && value.len % PERIOD_SIZE == 0;
    struct lease_period before = {0};
    for (size_t at = 0; *sound && at < value.len; at += PERIOD_SIZE) {
        struct lease_period period = {bytes_get_uint(value.data + at, STORE_NUMBER_SIZE),
                                      bytes_get_uint(value.data + at + STORE_NUMBER_SIZE, STORE_NUMBER_SIZE)};
        period.began_ms = min_u64(period.began_ms, leases->driver->now.steady_ms);
        *sound = period.began_ms >= before.began_ms && period.first_arrival > before.first_arrival &&
                 period.first_arrival < ARRIVAL_LIMIT;
        TRY(ARRAY_APPEND(&leases->periods, period, err));
        before = period;
    }
    return ALDER_OK;
}

enum alder_status leases_load(struct leases *leases, struct alder_error *err)
{
    struct store *store = leases->driver->options.store;
    struct slice value = {0};
    enum alder_status found = store_get(store, STORE_SETTINGS, slice_from_text(SETTING_LEASES), &value, err);
    TRY(end_is_ok(found));
    if (found == ALDER_END && leases->driver->options.keep_bytes == 0)
        return ALDER_OK;
    bool sound;
    TRY(read_periods(leases, value, &sound, err));
    TRY(history_last_arrival(store, &leases->last_arrival, err));
    if (sound)
        return ALDER_OK;
    leases->periods.count = 0;
    leases->unsaved = true;
    return ARRAY_APPEND(&leases->periods, ((struct lease_period){leases->driver->now.steady_ms, 1}), err);
}

void leases_free(struct leases *leases)
{
    free(leases->periods.items);
}

static void save(struct leases *leases)
{
    struct buffer value = {0};
    for (size_t i = 0; i < leases->periods.count; i++) {
        uint8_t number[STORE_NUMBER_SIZE];
        buffer_append(&value, store_number(number, leases->periods.items[i].began_ms).data, sizeof number);
        buffer_append(&value, store_number(number, leases->periods.items[i].first_arrival).data, sizeof number);
    }
    overlay_put_buffer(leases->histories->overlay, STORE_SETTINGS, slice_from_text(SETTING_LEASES), &value, NULL);
    leases->unsaved = false;
}

static void note_arrivals(struct leases *leases)
{
    uint64_t now_ms = leases->driver->now.steady_ms;
    if (leases->histories->last_arrival <= leases->last_arrival)
        return;
    if (now_ms >= latest(leases)->began_ms + PERIOD_MS) {
        struct lease_period period = {now_ms, leases->last_arrival + 1};
        /* The latest period can stand for the new one too, at the price of longer leases. */
        if (period.first_arrival <= latest(leases)->first_arrival ||
            ARRAY_APPEND(&leases->periods, period, NULL) != ALDER_OK)
            latest(leases)->began_ms = now_ms;
        leases->unsaved = true;
    }
    leases->last_arrival = leases->histories->last_arrival;
}

static uint64_t first_end_ms(const struct leases *leases)
{
    return leases->periods.items[0].began_ms + PERIOD_MS + LEASE_MS;
}

bool leases_tick(struct leases *leases)
{
    if (leases->periods.count == 0)
        return false;
    note_arrivals(leases);
    uint64_t now_ms = leases->driver->now.steady_ms, before = leases->lapsed_arrival;
    while (leases->periods.count > 1 && first_end_ms(leases) <= now_ms)
        ARRAY_REMOVE(&leases->periods, 0, 1);
    leases->lapsed_arrival =
        first_end_ms(leases) <= now_ms ? leases->last_arrival : leases->periods.items[0].first_arrival - 1;
    if (leases->unsaved)
        save(leases);
    return leases->lapsed_arrival > before;
}

uint64_t leases_deadline_ms(const struct leases *leases)
{
    return leases->periods.count > 0 && leases->lapsed_arrival < leases->last_arrival ? first_end_ms(leases)
                                                                                      : MOMENT_NEVER;
}
