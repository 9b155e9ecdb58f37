/* It drives the core's cycle of commits by itself, with no topic open. */
#include "node/client/tidy.h"

#include <unistd.h>

#include "core/commits.h"
#include "node/files/shelf.h"
#include "node/folder/groups.h"
#include "node/folder/lock.h"
#include "node/repair/scrub.h"
#include "node/repair/stray_files.h"
#include "topic/history/tables/files.h"
#include "topic/history/tables/layout.h"

/* Each failure but the first makes the steps smaller, down to one seal. */
enum { BATCH_BYTES = 8 << 20, FAILURES_MAX = 10 };

static bool has_work(const struct folder *folder, uint64_t now_ms)
{
    SCOPED(scope_close_database) struct database *database = NULL;
    struct database_options options = {.mode = DATABASE_READ, .limits_wait = true, .wait_ms = 0};
    if (folder_open_database(&database, folder, options, NULL) != ALDER_OK)
        return false;
    struct store *store = database_store(database);
    struct agenda_entry first = {0};
    return database_residue(database) != RESIDUE_NONE ||
           (agenda_seek(&first, store, STORE_AT_OR_AFTER, NULL) == ALDER_OK && first.due_ms <= now_ms) ||
           section_first(store, 0, SECTION_PURGES, &(uint64_t){0}, NULL) == ALDER_OK ||
           files_next_doomed(store, &(struct file_id){{0}}, NULL) == ALDER_OK;
}

static void take_batch(void *context, const struct store_batch *batch)
{
    *(const struct store_batch **)context = batch;
}

static enum alder_status commit_next(struct commits *commits, struct database *database, struct alder_error *err)
{
    const struct store_batch **batch = commits->driver->options.context;
    commits_set_room(commits, database_measure_room(database));
    commits->retry_ms = 0;
    TRY(commits_tick(commits, err));
    if (!commits->in_flight)
        return ALDER_OK;
    TRY(database_commit(database, *batch, err));
    commits_on_committed(commits);
    return ALDER_OK;
}

/* False once none is left, or some cannot be removed. */
static bool remove_files(const struct folder *folder, struct overlay *overlay)
{
    struct doomed_files doomed;
    if (doomed_files_gather(&doomed, overlay, NULL) != ALDER_OK)
        return false;
    bool removed = shelf_remove(folder, doomed.ids, doomed.count, NULL) == ALDER_OK;
    doomed_files_strike(&doomed, folder, overlay);
    return removed && doomed.count > 0;
}

static void erase_due(const struct folder *folder, struct database *database, struct moment now, struct random *random)
{
    static const struct core_port port = {.commit = take_batch};
    static const struct keyring no_keys;
    const struct store_batch *batch = NULL;
    struct store *store = database_store(database);
    struct core_options options = {
        .port = &port, .context = (void *)&batch, .store = store, .overlay_bytes_max = BATCH_BYTES};
    options.epoch = 1 + (uint32_t)random_below(random, UINT32_MAX);
    options.arrivals_used = group_furthest_arrival(store);
    struct driver driver = {.options = options, .now = now, .counters = &(struct core_counters){0}};
    struct history_node histories = {.overlay = overlay_new(store, BATCH_BYTES), .random = random, .keyring = &no_keys};
    struct commits commits = {.driver = &driver,
                              .overlay = histories.overlay,
                              .histories = &histories,
                              .replicas = &(struct replica_node){0}};
    if (!histories.overlay)
        return;
    struct alder_error err;
    bool goes_on = commits_open(&commits, &err) == ALDER_OK;
    /* A process that waits to host the folder does the rest. */
    while (goes_on && !lock_is_claimed(folder)) {
        enum alder_status status = commit_next(&commits, database, &err);
        if (status != ALDER_OK)
            commits_on_failed(&commits, &err);
        bool removed = remove_files(folder, histories.overlay);
        goes_on = status == ALDER_OK ? removed || commits_deadline_ms(&commits) <= now.steady_ms
                                     : status == ALDER_IO && commits.failures < FAILURES_MAX;
    }
    overlay_free(histories.overlay);
}

void tidy_folder(const struct folder *folder, const struct folder_clock *clock, struct random *random)
{
    int lock;
    if (!has_work(folder, folder_clock_now(clock).steady_ms) || lock_is_claimed(folder) ||
        lock_take_host(folder, &lock, NULL) != ALDER_OK)
        return;
    struct database *database = NULL;
    if (folder_open_database(&database, folder, (struct database_options){.mode = DATABASE_WRITE}, NULL) == ALDER_OK) {
        folder_clock_record(clock, folder, database, &(uint64_t){0}, NULL);
        database_migrate(database);
        erase_due(folder, database, folder_clock_now(clock), random);
        scrub_folder(folder, database, NULL);
    }
    database_close(database); /* Closing checkpoints too, so the lock outlasts it. */
    close(lock);
}
