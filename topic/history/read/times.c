#include "topic/history/read/times.h"

#include "base/timestamp.h"
#include "topic/history/graph/forks.h"
#include "topic/history/graph/lead.h"
#include "topic/history/read/replay.h"

/* For a topic of release 0.1.0 whose lead is not known yet. A publisher dates its own events by the clock that it seals
 * with, so only a request can be later: the lead is unbounded if any version allowed requests. */
static enum alder_status assume_lead(const struct history_view *view, uint64_t *lead_us, struct alder_error *err)
{
    for (struct descriptor_ref ref = {0}; *lead_us < UINT64_MAX;) {
        SCOPED_DESCRIPTOR struct descriptor *version = NULL;
        TRY(history_next_version(view, &ref, err));
        TRY(history_load_descriptor(&version, view->store, &ref, err));
        if (version->requesters.access != ACCESS_NOBODY)
            *lead_us = UINT64_MAX;
    }
    return ALDER_OK;
}

enum alder_status times_first_clock(const struct history_view *view, uint64_t since_us, uint64_t *clock,
                                    struct alder_error *err)
{
    uint64_t lead_us = 0;
    struct recount recount;
    TRY(lead_read(view, &lead_us, err));
    TRY(forks_read_recount(view, &recount, err));
    if (recount.next != 0)
        TRY(end_is_ok(assume_lead(view, &lead_us, err)));
    *clock = since_us > lead_us ? since_us - lead_us : 0;
    return ALDER_OK;
}

uint64_t times_at_clock(struct store *store, const struct cid *topic, uint64_t clock, struct moment now)
{
    uint64_t time_us = min_u64(clock, now.wall_us);
    struct replay *replay = NULL;
    struct replay_item item = {.kind = REPLAY_GAP};
    struct replay_position from = {.seal.clock = clock};
    enum alder_status status = replay_open(&replay, store, topic, &(struct replay_options){.after = &from}, NULL);
    while (status == ALDER_OK && item.kind == REPLAY_GAP)
        status = replay_next(replay, now.steady_ms, &item, NULL);
    if (status == ALDER_OK && item.kind == REPLAY_EVENT)
        time_us = timestamp_parse(item.event.created);
    replay_close(replay);
    return time_us > 0 ? time_us : 1;
}
