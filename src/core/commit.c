#include "core/state.h"

enum { RETRY_FIRST_MS = 100, RETRY_DOUBLINGS_MAX = 5 };

struct overlay *core_overlay(struct core *core)
{
    return core->overlay;
}

void commits_pace_input(struct core *core)
{
    bool full = overlay_is_full(core->overlay);
    if (full == core->commits.paused)
        return;
    core->commits.paused = full;
    core->options.port->pause(core->options.context, full);
}

static bool may_sweep(const struct core *core)
{
    /* One step for each commit, so that deleting never crowds out live writes. */
    return core->commits.sweeping && !core->commits.in_flight;
}

static void sweep(struct core *core)
{
    struct alder_error err;
    enum alder_status status = history_sweep(&core->histories, &err);
    core->commits.sweeping = status == ALDER_OK;
    if (status != ALDER_OK && status != ALDER_END)
        core_notify(core, CORE_NOTICE_STORE, NULL, "cannot delete a purged topic: %s", err.message);
}

void commits_tick(struct core *core)
{
    if (!core->commits.in_flight && core->now.steady_ms >= core->commits.retry_ms) {
        if (may_sweep(core))
            sweep(core);
        const struct store_batch *batch = NULL;
        struct alder_error err;
        enum alder_status status = overlay_take_batch(core->overlay, &batch, &err);
        core->commits.in_flight = status == ALDER_OK;
        if (status == ALDER_OK)
            core->options.port->commit(core->options.context, batch);
        else if (status != ALDER_END)
            core_commit_failed(core, &err, core->now);
    }
    commits_pace_input(core);
}

uint64_t commits_deadline_ms(const struct core *core)
{
    bool due = may_sweep(core) || !overlay_is_empty(core->overlay) || overlay_status(core->overlay, NULL) != ALDER_OK;
    return due && !core->commits.in_flight ? core->commits.retry_ms : MOMENT_NEVER;
}

void core_committed(struct core *core, struct moment now)
{
    struct commits *commits = &core->commits;
    core->now = now;
    core->counters.commits++;
    commits->in_flight = false;
    commits->failures = 0;
    overlay_committed(core->overlay);
    topics_on_committed(core);
    commits_pace_input(core);
    if (commits->topics_serial == 0 || commits->topics_serial > overlay_committed_serial(core->overlay))
        return;
    commits->topics_serial = 0;
    if (core->options.port->topics_changed)
        core->options.port->topics_changed(core->options.context);
}

void core_commit_failed(struct core *core, const struct alder_error *cause, struct moment now)
{
    struct commits *commits = &core->commits;
    core->now = now;
    core->counters.commits_failed++;
    if (commits->failures == 0)
        core_notify(core, CORE_NOTICE_STORE, NULL, "cannot write to the store, and will keep trying: %s",
                    cause->message);
    commits->retry_ms =
        now.steady_ms + ((uint64_t)RETRY_FIRST_MS << earlier_ms(commits->failures, RETRY_DOUBLINGS_MAX));
    commits->failures++;
    commits->in_flight = false;
    commits->sweeping = true;
    if (core->options.port->writes_lost)
        core->options.port->writes_lost(core->options.context, cause);
    overlay_discard(core->overlay);
    topics_on_commit_failed(core, cause);
    peers_store_all(core);
    commits_pace_input(core);
}
