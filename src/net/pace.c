#include "net/pace.h"

#include "base/moment.h"

static struct pace_meter meter_at(struct pace_meter meter, uint64_t now_ms)
{
    uint64_t period = now_ms / PACE_PERIOD_MS;
    if (period <= meter.period)
        return meter;
    return (struct pace_meter){period, {0, period == meter.period + 1 ? meter.bytes[0] : 0}};
}

static void meter_add(struct pace_meter *meter, size_t bytes, uint64_t now_ms)
{
    *meter = meter_at(*meter, now_ms);
    meter->bytes[0] += bytes;
}

static uint64_t meter_read(struct pace_meter meter, uint64_t now_ms)
{
    meter = meter_at(meter, now_ms);
    return meter.bytes[0] + meter.bytes[1];
}

void pace_note_sent(struct pace *pace, size_t bytes, uint64_t now_ms)
{
    meter_add(&pace->sent, bytes, now_ms);
}

bool pace_note_read(struct pace *pace, size_t bytes, uint64_t spent_us, uint64_t now_ms)
{
    meter_add(&pace->received, bytes, now_ms);
    pace->slice_us += spent_us;
    return pace->slice_us >= PACE_SLICE_US;
}

uint64_t pace_carried(const struct pace *pace, uint64_t now_ms)
{
    return meter_read(pace->received, now_ms) + meter_read(pace->sent, now_ms);
}

void pace_give_way(struct pace *pace, uint64_t most_carried, uint64_t now_ms)
{
    bool rests = pace->wasteful && most_carried > PACE_OUTRUN_FACTOR * meter_read(pace->received, now_ms);
    uint64_t rest_ms = rests ? (PACE_RESTING_SHARE - 1) * pace->slice_us / 1000 : 0;
    pace->wait_until_ms = now_ms + PACE_WAIT_MAX_MS;
    pace->rest_until_ms = min_u64(now_ms + rest_ms, pace->wait_until_ms);
    pace->turns_to_wait = pace->slice_us / PACE_SLICE_US;
    pace->slice_us = 0;
    pace->wasteful = false;
}

bool pace_pass_turn(struct pace *pace, uint64_t now_ms)
{
    pace->turns_to_wait -= pace->turns_to_wait > 0;
    return pace->turns_to_wait > 0 && now_ms < pace->wait_until_ms;
}
