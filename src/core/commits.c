#include "core/commits.h"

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
    TIDY_ENTRIES_MAX = 256, /* In one batch. */
    TIDY_RETRY_MS = 10000,
};

static void fit_to_room(struct commits *commits)
{
    uint64_t room = commits->room_bytes;
    unsigned halvings = commits->halvings;
    uint64_t allowed =
        min_u64(max_u64(room / BATCH_SHARE_OF_ROOM, BATCH_BYTES_MIN), commits->driver->options.overlay_bytes_max);
    overlay_set_bytes_max(commits->overlay, (size_t)(allowed >> halvings) + (halvings > 0));
    for (uint64_t step = HISTORY_STEP_BYTES; step > room / STEP_SHARE_OF_ROOM; step /= 2)
        halvings++;
    commits->histories->step_halvings = halvings < HISTORY_STEP_HALVINGS_MAX ? halvings : HISTORY_STEP_HALVINGS_MAX;
    commits->replicas->room_bytes = room;
}

void commits_set_room(struct commits *commits, uint64_t room_bytes)
{
    if (room_bytes == commits->room_bytes)
        return;
    commits->room_bytes = room_bytes;
    fit_to_room(commits);
}

enum alder_status commits_open(struct commits *commits, struct alder_error *err)
{
    commits->sweeping = true;
    commits_set_room(commits, UINT64_MAX);
    if (commits->driver->options.epoch == 0)
        return ALDER_OK;
    TRY(epoch_next_first(commits->driver->options.store, &commits->epoch_first, err));
    if (commits->epoch_first <= commits->driver->options.arrivals_used)
        commits->epoch_first = commits->driver->options.arrivals_used + 1;
    commits->histories->last_arrival = commits->epoch_first - 1;
    return ALDER_OK;
}

/* The epoch goes to disk with its first arrival, so a start that stores nothing costs no write. */
static void record_epoch_if_due(struct commits *commits)
{
    uint64_t first = commits->epoch_first;
    if (first != 0 && commits->histories->last_arrival >= first && !overlay_is_empty(commits->overlay)) {
        epoch_begin(commits->overlay, commits->driver->options.epoch, first);
        commits->epoch_in_flight = true;
    }
}

void commits_pace_input(struct commits *commits)
{
    bool full = overlay_is_full(commits->overlay);
    if (full == commits->paused)
        return;
    commits->paused = full;
    DRIVER_CALL(commits->driver, pause, full);
}

static bool may_sweep(const struct commits *commits)
{
    /* One step for each commit, so that deleting never crowds out live writes. The purge itself goes first and
     * alone, since it is answered and needs next to no room. */
    return commits->sweeping && !commits->in_flight && commits->topics_serial == 0;
}

void commits_note_topics_changed(struct commits *commits)
{
    commits->topics_serial = overlay_written_serial(commits->overlay);
}

enum alder_status commits_purge(struct commits *commits, const struct cid *topic, struct alder_error *err)
{
    TRY(history_purge(commits->histories, topic, err));
    commits_note_topics_changed(commits);
    commits->sweeping = true;
    return ALDER_OK;
}

static void sweep(struct commits *commits)
{
    struct alder_error err;
    enum alder_status status = history_sweep(commits->histories, &err);
    commits->sweeping = status == ALDER_OK && history_has_sweeping(commits->histories);
    if (status == ALDER_OK && !commits->sweeping)
        commits->swept_serial = overlay_written_serial(commits->overlay);
    if (status != ALDER_OK && status != ALDER_END)
        driver_notify(commits->driver, status == ALDER_CORRUPT ? CORE_NOTICE_SUSPECT : CORE_NOTICE_STORE, NULL,
                      "cannot delete a purged topic: %s", err.message);
}

void commits_note_due(struct commits *commits, struct agenda_entry entry)
{
    if (entry.due_ms == MOMENT_NEVER)
        return;
    agenda_add(commits->overlay, entry);
    commits->agenda_ms = min_u64(commits->agenda_ms, entry.due_ms);
}

/* Takes its work off *left. False once the batch has enough, which it has if the entry's topic has more that is due. */
static bool tidy_entry(struct commits *commits, struct agenda_entry entry, size_t *left)
{
    const struct open_topics *open = &commits->open;
    const uint64_t *filed_ms = open->find_filed_ms ? open->find_filed_ms(open->context, &entry.topic) : NULL;
    if (filed_ms) {
        if (*filed_ms != entry.due_ms)
            agenda_remove(commits->overlay, entry);
        return true;
    }
    bool is_done;
    struct alder_error err;
    uint64_t now_ms = commits->driver->now.steady_ms;
    enum alder_status status = tidying_step(commits->histories, entry, now_ms, &is_done, &err);
    if (status == ALDER_OK) {
        --*left;
        if (open->tidied)
            open->tidied(open->context, &entry.topic);
        return is_done && !overlay_is_full(commits->overlay);
    }
    driver_notify(commits->driver, status == ALDER_CORRUPT ? CORE_NOTICE_SUSPECT : CORE_NOTICE_STORE, NULL,
                  "cannot erase what is due in a topic: %s", err.message);
    commits->agenda_ms = min_u64(commits->agenda_ms, now_ms + TIDY_RETRY_MS);
    return true;
}

static void tidy(struct commits *commits)
{
    uint64_t now_ms = commits->driver->now.steady_ms;
    struct agenda_entry entry = {0};
    enum store_seek seek = STORE_AT_OR_AFTER;
    struct alder_error err;
    enum alder_status status;
    commits->agenda_ms = MOMENT_NEVER;
    for (size_t left = TIDY_ENTRIES_MAX >> commits->histories->step_halvings;;) {
        status = agenda_seek(&entry, overlay_view(commits->overlay), seek, &err);
        if (status != ALDER_OK || entry.due_ms > now_ms || left == 0 || !tidy_entry(commits, entry, &left))
            break;
        seek = STORE_AFTER;
    }
    if (status == ALDER_CORRUPT)
        driver_notify(commits->driver, CORE_NOTICE_SUSPECT, NULL, "%s", err.message);
    if (status != ALDER_END)
        commits->agenda_ms = min_u64(commits->agenda_ms, status == ALDER_OK ? entry.due_ms : now_ms + TIDY_RETRY_MS);
}

enum alder_status commits_tick(struct commits *commits, struct alder_error *err)
{
    if (commits->in_flight || commits->driver->now.steady_ms < commits->retry_ms)
        return ALDER_OK;
    if (may_sweep(commits))
        sweep(commits);
    if (commits->agenda_ms <= commits->driver->now.steady_ms && commits->topics_serial == 0)
        tidy(commits);
    record_epoch_if_due(commits);
    const struct store_batch *batch = NULL;
    enum alder_status status = overlay_take_batch(commits->overlay, &batch, err);
    commits->in_flight = status == ALDER_OK;
    commits->took_clearing = commits->replicas->clearing_until_ms != 0;
    commits->replicas->clearing_until_ms = 0;
    if (status == ALDER_OK)
        DRIVER_CALL(commits->driver, commit, batch);
    return end_is_ok(status);
}

uint64_t commits_deadline_ms(const struct commits *commits)
{
    bool due =
        may_sweep(commits) || !overlay_is_empty(commits->overlay) || overlay_status(commits->overlay, NULL) != ALDER_OK;
    return commits->in_flight ? MOMENT_NEVER : max_u64(due ? 0 : commits->agenda_ms, commits->retry_ms);
}

void commits_on_committed(struct commits *commits)
{
    commits->driver->counters->commits++;
    commits->in_flight = false;
    commits->failures = 0;
    if (commits->halvings > 0 && !commits->took_clearing) {
        commits->halvings--;
        fit_to_room(commits);
    }
    if (commits->epoch_in_flight)
        commits->epoch_first = 0;
    overlay_committed(commits->overlay);
}

void commits_report_topics(struct commits *commits)
{
    if (commits->topics_serial == 0 || commits->topics_serial > overlay_committed_serial(commits->overlay))
        return;
    commits->topics_serial = 0;
    if (commits->driver->options.port->topics_changed)
        commits->driver->options.port->topics_changed(commits->driver->options.context);
}

bool commits_on_failed(struct commits *commits, const struct alder_error *cause)
{
    struct moment now = commits->driver->now;
    commits->driver->counters->commits_failed++;
    if (commits->failures == 0 && now.steady_ms >= commits->quiet_ms) {
        commits->quiet_ms = now.steady_ms + COMPLAIN_MS;
        driver_notify(commits->driver, CORE_NOTICE_STORE, NULL, "cannot write to the store, and will keep trying: %s",
                      cause->message);
    }
    commits->retry_ms = now.steady_ms + ((uint64_t)RETRY_FIRST_MS << min_u64(commits->failures, RETRY_DOUBLINGS_MAX));
    commits->failures++;
    commits->in_flight = commits->epoch_in_flight = false;
    commits->sweeping = true;
    commits->agenda_ms = 0;
    bool changed_topics = commits->topics_serial != 0;
    commits->topics_serial = commits->swept_serial = 0;
    /* Never two clearing batches in a row, or a disk that takes nothing would leave publishers with no answer. */
    commits->replicas->clearing_until_ms = commits->took_clearing ? 0 : commits->retry_ms;
    if (commits->took_clearing && commits->halvings < HISTORY_STEP_HALVINGS_MAX) {
        commits->halvings += HALVINGS_PER_FAILURE;
        fit_to_room(commits);
    }
    DRIVER_TELL(commits->driver, writes_lost, cause);
    overlay_discard(commits->overlay);
    return changed_topics;
}
