#include "topic/replicate/sync/backoff.h"

enum {
    PAUSE_MS = 1000,
    PAUSE_MAX_MS = 30000,
    PAUSE_FOR_ROOM_MS = 10 * 60 * 1000,
    ROOM_AMPLE = 32 << 20, /* With this much, the disk's size is not why a commit failed. */
    ROOM_GAIN_MIN = 512 << 10,
    ROOM_LOOK_MS = 250,
};

void backoff_begin(struct backoff *backoff, const char *cause)
{
    if (backoff_is_on(backoff))
        return;
    if (backoff->env->now.steady_ms > backoff->resume_ms + PAUSE_MAX_MS)
        backoff->pause_ms = 0;
    if (backoff->pause_ms == 0)
        env_notify(backoff->env, REPLICA_NOTICE_NO_ROOM, "cannot store more, and will try again: %s", cause);
    backoff->pause_ms = min_u64(max_u64(2 * backoff->pause_ms, PAUSE_MS), PAUSE_MAX_MS);
    backoff->resume_ms = backoff->env->now.steady_ms + backoff->pause_ms;
}

static bool has_gained_room(const struct backoff *backoff)
{
    return backoff->env->node->room_bytes >= backoff->refused_room + ROOM_GAIN_MIN;
}

/* A first failure may be that of a batch which was sized before the disk filled. After a second with the same room,
 * fetching again would only waste the link. */
bool backoff_commit_failed(struct backoff *backoff, const char *cause)
{
    if (backoff_is_on(backoff))
        return false;
    uint64_t now_ms = backoff->env->now.steady_ms;
    bool repeats = backoff->lacked_room && now_ms < backoff->resume_ms + PAUSE_MAX_MS && !has_gained_room(backoff);
    backoff_begin(backoff, cause);
    backoff->refused_room = backoff->env->node->room_bytes;
    backoff->lacked_room = backoff->refused_room < ROOM_AMPLE;
    if (repeats && backoff->lacked_room)
        backoff->resume_ms = now_ms + PAUSE_FOR_ROOM_MS;
    return true;
}

void backoff_tick(struct backoff *backoff)
{
    if (!backoff->lacked_room || !backoff_is_on(backoff))
        return;
    if (has_gained_room(backoff))
        backoff->resume_ms = backoff->env->now.steady_ms;
    else
        env_wake(backoff->env, backoff->env->now.steady_ms + ROOM_LOOK_MS);
}
