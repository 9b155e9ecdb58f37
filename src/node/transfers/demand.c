#include "node/transfers/demand.h"

static void restore(void *context)
{
    struct demand *demand = context;
    demand->progress.stage = FILE_SEEKING;
    demand->progress.ready_leaf = 0;
    conduit_post(&demand->conduit, demand->want, NULL);
}

enum alder_status demand_open(struct demand *demand, struct alder_node *node, struct alder_error *err)
{
    *demand = (struct demand){0};
    TRY(conduit_open_alone(&demand->conduit, node_uplink(node), err));
    demand->conduit.restore = restore;
    demand->conduit.context = demand;
    return ALDER_OK;
}

void demand_close(struct demand *demand)
{
    conduit_close(&demand->conduit);
}

void demand_withdraw(struct demand *demand)
{
    if (demand->is_made)
        uplink_leave(demand->conduit.uplink, &demand->conduit.outlet);
    demand->is_made = false;
}

enum alder_status demand_make(struct demand *demand, const struct topic_ref *topic, struct control_want want,
                              uint64_t deadline_ms, struct alder_error *err)
{
    demand_withdraw(demand);
    uint64_t sequence = demand->want.sequence + 1;
    demand->want = message_about(CONTROL_WANT_FILE, topic);
    demand->want.sequence = sequence;
    demand->want.want = want;
    demand->progress = (struct control_progress){.stage = FILE_SEEKING};
    demand->is_made = true;
    return conduit_enter(&demand->conduit, deadline_ms, err);
}

enum alder_status demand_hear(struct demand *demand, uint64_t deadline_ms, struct alder_error *err)
{
    if (!demand->is_made)
        return ALDER_OK;
    struct control_message news;
    enum alder_status status;
    while ((status = conduit_next(&demand->conduit, &news, deadline_ms, err)) == ALDER_OK) {
        if (news.type == CONTROL_FAILED)
            demand->progress.stage = FILE_FAILED;
        else if (news.type == CONTROL_FILE_PROGRESS && news.sequence == demand->want.sequence)
            demand->progress = news.progress;
        else
            continue;
        if (demand->progress.stage == FILE_FAILED || demand->progress.stage == FILE_NO_ROOM)
            control_failure(&news, &demand->cause);
    }
    return end_is_ok(status);
}
