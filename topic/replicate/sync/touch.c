#include "topic/replicate/sync/touch.h"

#include "topic/history/write/keys/granting.h"

enum {
    /* A keeper that broke off may be the only one that knows of a removal. It may also never come back. */
    KEEPER_WAIT_MS = 10 * 60 * 1000,
    NEAR_MS = 500,
};

void touch_close(struct touch *touch)
{
    free(touch->awaited.items);
}

/* False without a link, or on one that has outlived its silence, as all have when a machine wakes. */
static bool hears(const struct touch *touch, const struct node_id *id, struct replica_counterpart *out)
{
    return touch->env->port->counterpart(touch->env->context, id, out) && !out->is_silent;
}

static bool is_level(const struct touch *touch, const struct neighbour *neighbour)
{
    return neighbour->phase == NEIGHBOUR_ACTIVE && !schedule_link(touch->schedule, neighbour)->unmet;
}

static bool hears_level_neighbour(const struct touch *touch)
{
    FOR_EACH_NEIGHBOUR (neighbour, touch->neighbours)
        if (is_level(touch, neighbour) && hears(touch, &neighbour->member.contact.id, &(struct replica_counterpart){0}))
            return true;
    return false;
}

static bool is_being_met(const struct neighbour *neighbour)
{
    return neighbour != NULL && neighbour->phase >= NEIGHBOUR_PROVING && neighbour->phase <= NEIGHBOUR_ACTIVE;
}

/* Adds the configured keepers that have answered, or with `all` everyone who is being met. False without memory. */
static bool await_nodes(struct touch *touch, bool all)
{
    for (size_t i = 0; i < touch->neighbours->all.count; i++) {
        const struct neighbour *neighbour = &touch->neighbours->all.items[i];
        struct replica_counterpart other;
        if (!is_being_met(neighbour) || is_level(touch, neighbour) ||
            !hears(touch, &neighbour->member.contact.id, &other))
            continue;
        struct awaited_node node = {neighbour->member.contact.id,
                                    .is_own_keeper = other.trusted && !peer_id_is_none(&other.keeper)};
        bool is_due = all || node.is_own_keeper;
        for (size_t j = 0; j < touch->awaited.count && is_due; j++)
            is_due = !node_id_equal(&touch->awaited.items[j].id, &node.id);
        if (is_due && ARRAY_APPEND(&touch->awaited, node, NULL) != ALDER_OK)
            return false;
    }
    return true;
}

/* A keeper that never accepted, and is gone while its link lasts, has declined. */
static bool is_still_awaited(struct touch *touch, struct awaited_node *node)
{
    const struct neighbour *neighbour = neighbours_find_any(touch->neighbours, &node->id);
    if (is_being_met(neighbour)) {
        node->lost_ms = 0;
        node->has_accepted |= neighbour->phase == NEIGHBOUR_ACTIVE;
        return !is_level(touch, neighbour);
    }
    if (!node->is_own_keeper ||
        (!node->has_accepted && node->lost_ms == 0 && hears(touch, &node->id, &(struct replica_counterpart){0})))
        return false;
    if (node->lost_ms == 0)
        node->lost_ms = touch->env->now.steady_ms + 1;
    return !env_due(touch->env, node->lost_ms + KEEPER_WAIT_MS);
}

/* What was heard before the silence counts for nothing. */
static void lose_touch(struct touch *touch)
{
    touch->state = TOUCH_OUT;
    FOR_EACH_NEIGHBOUR (neighbour, touch->neighbours) {
        if (is_level(touch, neighbour)) {
            schedule_link(touch->schedule, neighbour)->unmet = true;
            schedule_round(touch->schedule, neighbour, SYNC_AFRESH);
        }
    }
}

static void advance(struct touch *touch)
{
    bool has_neighbour = neighbours_next(touch->neighbours, NULL) != NULL;
    bool begins = touch->state == TOUCH_OUT && has_neighbour;
    if (!await_nodes(touch, begins))
        return;
    if (begins)
        touch->meeting_ms = touch->env->now.steady_ms;
    for (size_t i = touch->awaited.count; i-- > 0;)
        if (!is_still_awaited(touch, &touch->awaited.items[i]))
            ARRAY_REMOVE(&touch->awaited, i, 1);
    touch->state = has_neighbour ? TOUCH_MEETING : TOUCH_OUT;
    if (touch->awaited.count == 0 && hears_level_neighbour(touch))
        touch->state = TOUCH_IN;
}

void touch_tick(struct touch *touch)
{
    struct history *history = touch->env->history;
    const struct descriptor *held = history_descriptor(history), *judging = gate_rules(touch->neighbours->gate);
    if (judging != NULL && !descriptor_is_private(judging))
        return;
    if (touch->state == TOUCH_IN && !hears_level_neighbour(touch))
        lose_touch(touch);
    if (touch->state != TOUCH_IN)
        advance(touch);
    /* A member has shown a version whose seal is yet to come. */
    bool lags = held == NULL || descriptor_compare(judging, held) > 0;
    history_set_in_touch(history, touch->state == TOUCH_IN && !lags);
}

bool touch_is_near(struct touch *touch)
{
    const struct descriptor *held = history_descriptor(touch->env->history);
    return touch->state == TOUCH_MEETING && held != NULL && descriptor_is_private(held) &&
           !env_due(touch->env, touch->meeting_ms + NEAR_MS);
}
