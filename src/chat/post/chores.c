#include "chat/post/chores.h"

enum { HOLD_MS = 5000 };

static struct post_chore *chore_of(struct chores *chores, const struct cid *topic)
{
    struct post_chore *chore = map_get(&chores->by_topic, topic);
    if (!chore && (chore = map_put(&chores->by_topic, topic)))
        chore->due_ms = MOMENT_NEVER;
    return chore;
}

void chores_schedule(struct chores *chores, const struct cid *topic, uint64_t due_ms)
{
    struct post_chore *chore = chore_of(chores, topic);
    if (chore && due_ms < chore->due_ms)
        chore->due_ms = due_ms;
}

struct post_chore *chores_hold(struct chores *chores, const struct cid *topic)
{
    struct post_chore *chore = chore_of(chores, topic);
    if (chore) {
        chore->due_ms = 0;
        chore->hold_ends_ms = chores->now->steady_ms + HOLD_MS;
    }
    return chore;
}

void chores_release(struct chores *chores, const struct cid *topic)
{
    struct post_chore *chore = map_get(&chores->by_topic, topic);
    if (chore)
        *chore = (struct post_chore){.due_ms = chore->due_ms};
}

bool chores_hold_up(const struct chores *chores, const struct cid *topic)
{
    const struct post_chore *own = map_get(&chores->by_topic, topic);
    if (own && own->due_ms == 0)
        return true;
    for (size_t i = 0; i < chores->by_topic.count; i++)
        if (((const struct post_chore *)map_value_at(&chores->by_topic, i))->hold_ends_ms > chores->now->steady_ms)
            return true;
    return false;
}

uint64_t chores_deadline_ms(const struct chores *chores)
{
    uint64_t next_ms = MOMENT_NEVER;
    for (size_t i = 0; i < chores->by_topic.count; i++) {
        const struct post_chore *chore = map_value_at(&chores->by_topic, i);
        next_ms = min_u64(next_ms, min_u64(chore->due_ms, chore->hold_ends_ms ? chore->hold_ends_ms : MOMENT_NEVER));
    }
    return next_ms;
}
