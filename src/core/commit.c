#include "core/state.h"
#include "topic/history/read/epoch.h"

enum {
    RETRY_FIRST_MS = 100,
    RETRY_DOUBLINGS_MAX = 5,
    COMPLAIN_MS = 60000,
    /* A batch takes room in the log and again in the file, and the last message or seal can overfill it. */
    BATCH_SHARE_OF_ROOM = 8,
    BATCH_BYTES_MIN = 64 << 10,
    STEP_SHARE_OF_ROOM = 2,
    HALVINGS_PER_FAILURE = 2,
};

static void fit_to_room(struct core *core)
{
    uint64_t room = core->commits.room_bytes, share = room / BATCH_SHARE_OF_ROOM;
    unsigned halvings = core->commits.halvings;
    uint64_t allowed = share > BATCH_BYTES_MIN ? share : BATCH_BYTES_MIN, most = core->options.overlay_bytes_max;
    overlay_set_bytes_max(core->overlay, (size_t)((allowed < most ? allowed : most) >> halvings) + (halvings > 0));
    for (uint64_t step = HISTORY_STEP_BYTES; step > room / STEP_SHARE_OF_ROOM; step /= 2)
        halvings++;
    core->histories.step_halvings = halvings < HISTORY_STEP_HALVINGS_MAX ? halvings : HISTORY_STEP_HALVINGS_MAX;
    core->replicas.room_bytes = room;
}

void core_set_room(struct core *core, uint64_t room_bytes)
{
    if (room_bytes == core->commits.room_bytes)
        return;
    core->commits.room_bytes = room_bytes;
    fit_to_room(core);
}

struct overlay *core_overlay(struct core *core)
{
    return core->overlay;
}

enum alder_status commits_open(struct core *core, struct alder_error *err)
{
    struct commits *commits = &core->commits;
    commits->sweeping = true;
    core_set_room(core, UINT64_MAX);
    if (core->options.epoch == 0)
        return ALDER_OK;
    TRY(epoch_next_first(core->options.store, &commits->epoch_first, err));
    if (commits->epoch_first <= core->options.arrivals_used)
        commits->epoch_first = core->options.arrivals_used + 1;
    core->histories.last_arrival = commits->epoch_first - 1;
    return ALDER_OK;
}

/* The epoch goes to disk with its first arrival, so a start that stores nothing costs no write. */
static void record_epoch_if_due(struct core *core)
{
    uint64_t first = core->commits.epoch_first;
    if (first != 0 && core->histories.last_arrival >= first && !overlay_is_empty(core->overlay)) {
        epoch_begin(core->overlay, core->options.epoch, first);
        core->commits.epoch_in_flight = true;
    }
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
    /* One step for each commit, so that deleting never crowds out live writes. The purge itself goes first and
     * alone, since it is answered and needs next to no room. */
    return core->commits.sweeping && !core->commits.in_flight && core->commits.topics_serial == 0;
}

bool core_is_purging(const struct core *core)
{
    return core->commits.sweeping || core->commits.swept_serial > overlay_committed_serial(core->overlay);
}

bool core_batch_ends_purge(const struct core *core)
{
    return core_is_purging(core) && !core->commits.sweeping;
}

static void sweep(struct core *core)
{
    struct alder_error err;
    enum alder_status status = history_sweep(&core->histories, &err);
    core->commits.sweeping = status == ALDER_OK && history_has_sweeping(&core->histories);
    if (status == ALDER_OK && !core->commits.sweeping)
        core->commits.swept_serial = overlay_written_serial(core->overlay);
    if (status != ALDER_OK && status != ALDER_END)
        core_notify(core, status == ALDER_CORRUPT ? CORE_NOTICE_SUSPECT : CORE_NOTICE_STORE, NULL,
                    "cannot delete a purged topic: %s", err.message);
}

void commits_tick(struct core *core)
{
    if (!core->commits.in_flight && core->now.steady_ms >= core->commits.retry_ms) {
        if (may_sweep(core))
            sweep(core);
        record_epoch_if_due(core);
        const struct store_batch *batch = NULL;
        struct alder_error err;
        enum alder_status status = overlay_take_batch(core->overlay, &batch, &err);
        core->commits.in_flight = status == ALDER_OK;
        core->commits.took_clearing = core->replicas.clearing_until_ms != 0;
        core->replicas.clearing_until_ms = 0;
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
    if (commits->halvings > 0 && !commits->took_clearing) {
        commits->halvings--;
        fit_to_room(core);
    }
    if (commits->epoch_in_flight)
        commits->epoch_first = 0;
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
    if (commits->failures == 0 && now.steady_ms >= commits->quiet_ms) {
        commits->quiet_ms = now.steady_ms + COMPLAIN_MS;
        core_notify(core, CORE_NOTICE_STORE, NULL, "cannot write to the store, and will keep trying: %s",
                    cause->message);
    }
    commits->retry_ms = now.steady_ms + ((uint64_t)RETRY_FIRST_MS << min_u64(commits->failures, RETRY_DOUBLINGS_MAX));
    commits->failures++;
    commits->in_flight = commits->epoch_in_flight = false;
    commits->sweeping = true;
    bool changed_topics = commits->topics_serial != 0;
    commits->topics_serial = commits->swept_serial = 0;
    /* Never two in a row, or a disk that takes nothing would leave publishers with no answer. */
    core->replicas.clearing_until_ms = commits->took_clearing ? 0 : commits->retry_ms;
    if (commits->took_clearing && commits->halvings < HISTORY_STEP_HALVINGS_MAX) {
        commits->halvings += HALVINGS_PER_FAILURE;
        fit_to_room(core);
    }
    if (core->options.port->writes_lost)
        core->options.port->writes_lost(core->options.context, cause);
    overlay_discard(core->overlay);
    topics_on_commit_failed(core, cause);
    if (changed_topics)
        topics_load(core, NULL); /* A topic whose leaving was lost is still joined. */
    peers_store_all(core);
    commits_pace_input(core);
}
