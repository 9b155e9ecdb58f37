#include "topic/replicate/sync/refill.h"

#include "topic/history/read/ranges.h"
#include "topic/replicate/common/row.h"

enum { PAUSE_MS = 1000, PAUSE_MAX_MS = 300000 };

bool refill_is_due(struct refill *refill, struct env *env)
{
    uint64_t lacking = history_count_wanting(history_state(env->history), history_descriptor(env->history));
    if (lacking > refill->lacking)
        refill->due_ms = refill->pause_ms = 0;
    refill->lacking = lacking;
    if (lacking == 0 || !env_due(env, refill->due_ms))
        return false;
    refill->pause_ms = min_u64(max_u64(2 * refill->pause_ms, PAUSE_MS), PAUSE_MAX_MS);
    refill->due_ms = env->now.steady_ms + refill->pause_ms;
    env_wake(env, refill->due_ms);
    return true;
}

void refill_write_fetch(struct env *env, struct seal_key *asked_through, struct message_list *out)
{
    /* With what is not committed yet, since the round may just have brought the deletions. */
    struct history_view view = {row_store(env), *history_state(env->history)};
    struct alder_error err;
    struct event_set events;
    for (; view.state.lacking > 0 && out->count < FETCH_RANGES_MAX &&
           env_check(env, history_next_lacking(&view, asked_through, &events, &err), &err);
         out->count++) {
        struct seal_key end = message_key_after(asked_through);
        dag_write_array(&out->items, 3);
        message_write_key(&out->items, asked_through);
        message_write_key(&out->items, &end);
        dag_write_bytes(&out->items, (struct slice){events.bits, sizeof events.bits});
    }
}
