#include "store/checkpoint.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    FRAME_HEADER_SIZE = 24,
    STEP_MAX = 4 << 20,
    STEP_MIN = 256 << 10,
    STEP_SHARE_OF_ROOM = 4,
    LOG_WARNING = 16 << 20,
    LOG_LIMIT = 24 << 20,
    /* The first wait outlasts a short read on a busy machine. If it fails, the read is a long one, such as a backup. */
    READERS_FIRST_WAIT_MS = 2000,
    READERS_LATER_WAIT_MS = 100,
    READERS_LAST_WAIT_MS = 5000, /* Before the first commit is refused. */
    GIVE_BACK_MIN = 256 << 10,
    /* Under load a commit would soon use the pages again, so only much more than that is given back. */
    GIVE_BACK_BUSY_MIN = 16 << 20,
    GIVE_BACK_BUSY_SHARE = 8,
    REWRITE_MAX = 8 << 20, /* A rewrite goes through memory, and holds commits up. */
    REWRITE_ROOM_FACTOR = 3,
};

static void note_length(struct database *database, int frames)
{
    uint64_t bytes = (uint64_t)frames * (FRAME_HEADER_SIZE + DATABASE_PAGE_SIZE);
    if (bytes < database->log.bytes)
        database->log = (struct log_state){.step_bytes = database->log.step_bytes};
    database->log.bytes = bytes;
}

static int on_commit(void *context, sqlite3 *sqlite, const char *name, int frames)
{
    (void)sqlite;
    (void)name;
    struct database *database = context;
    log_vfs_forget(database->vfs);
    note_length(database, frames);
    return SQLITE_OK;
}

void checkpoint_take_over(struct database *database)
{
    sqlite3_wal_hook(database->sqlite, on_commit, database);
    sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    database->log = (struct log_state){.bytes = space_log_size(database->space), .step_bytes = STEP_MAX};
}

uint64_t database_measure_room(struct database *database)
{
    uint64_t room = space_room(database->space), share = room / STEP_SHARE_OF_ROOM;
    database->log.step_bytes = min_u64(max_u64(share, STEP_MIN), STEP_MAX);
    return room;
}

/* The log starts again only at a moment when no reader is using it. Every mode but PASSIVE waits for one. */
static enum alder_status run(struct database *database, int mode, struct alder_error *err)
{
    struct log_state *log = &database->log;
    database_end_read(database);
    bool is_last_wait = log->bytes >= LOG_LIMIT && !log->was_held_at_limit;
    database->wait_max_ms = is_last_wait    ? READERS_LAST_WAIT_MS
                            : log->was_held ? READERS_LATER_WAIT_MS
                                            : READERS_FIRST_WAIT_MS;
    int frames = -1;
    int result = sqlite3_wal_checkpoint_v2(database->sqlite, "main", mode, &frames, NULL);
    database->wait_max_ms = DATABASE_WAIT_MAX_MS;
    if (frames >= 0)
        note_length(database, result == SQLITE_OK && mode != SQLITE_CHECKPOINT_PASSIVE ? 0 : frames);
    log->bytes_tried = log->bytes;
    log->trouble.status = ALDER_OK;
    if ((result & 0xff) == SQLITE_BUSY) {
        log->was_held = true;
        log->was_held_at_limit |= is_last_wait;
        error_set(&log->trouble, ALDER_BUSY,
                  "the log of %s has grown to %" PRIu64 " MiB, because another process is in the middle of a read; "
                  "is it suspended?",
                  database->path, log->bytes >> 20);
    } else if (result != SQLITE_OK) {
        error_wrap(&log->trouble, connection_error(database, result, &log->trouble), "cannot empty the log");
    }
    log_vfs_forget(database->vfs);
    space_measure(database->space);
    return result == SQLITE_OK ? ALDER_OK : error_set(err, log->trouble.status, "%s", log->trouble.message);
}

enum alder_status checkpoint_make_room(struct database *database, struct alder_error *err)
{
    TRY(run(database, SQLITE_CHECKPOINT_TRUNCATE, err));
    if (space_unreturned(database->space) > 0)
        space_give_back(database->space);
    return ALDER_OK;
}

enum alder_status checkpoint_wipe(struct database *database, struct alder_error *err)
{
    struct space *space = database->space;
    TRY(run(database, SQLITE_CHECKPOINT_TRUNCATE, err));
    /* Or the slack of cached pages would go into the log again. */
    sqlite3_db_release_memory(database->sqlite);
    int code = space_give_back(space);
    if (code == 0 && database->residue == RESIDUE_INHERITED)
        code = wipe_slack(space->file, space->size / DATABASE_PAGE_SIZE);
    if (code == 0 && fdatasync(space->file) != 0)
        code = errno;
    if (code == WIPE_BAD_FREE_LIST)
        return error_set(err, ALDER_CORRUPT, "%s is damaged: its list of free pages does not add up", database->path);
    return code == 0 ? ALDER_OK : error_system(err, code, "disk failure on %s", database->path);
}

bool database_has_space_to_give(const struct database *database)
{
    return space_unreturned(database->space) >= GIVE_BACK_MIN;
}

/* Holes leave the file as long as it was. When little of it is in use, it is cheap to make it short as well. */
static bool is_worth_rewriting(const struct space *space)
{
    uint64_t free_bytes = space->free_pages * DATABASE_PAGE_SIZE;
    uint64_t used = space->size > free_bytes ? space->size - free_bytes : 0;
    return used <= REWRITE_MAX && used <= free_bytes && used <= space_room(space) / REWRITE_ROOM_FACTOR;
}

void checkpoint_shorten(struct database *database)
{
    if (!is_worth_rewriting(database->space))
        return;
    if (connection_run(database, "VACUUM", NULL) == ALDER_OK)
        space_note_free_pages(database->space, 0);
    connection_roll_back(database, NULL);
    run(database, SQLITE_CHECKPOINT_TRUNCATE, NULL);
}

void database_give_back(struct database *database)
{
    if (checkpoint_make_room(database, NULL) == ALDER_OK)
        checkpoint_shorten(database);
}

static void run_if_due(struct database *database)
{
    const struct log_state *log = &database->log;
    const struct space *space = database->space;
    if (log->bytes - log->bytes_tried < log->step_bytes)
        return;
    if (space_unreturned(space) >= GIVE_BACK_BUSY_MIN + space->size / GIVE_BACK_BUSY_SHARE)
        checkpoint_make_room(database, NULL);
    else
        run(database, log->bytes < 2 * log->step_bytes ? SQLITE_CHECKPOINT_PASSIVE : SQLITE_CHECKPOINT_RESTART, NULL);
}

enum alder_status database_checkpoint(struct database *database, struct alder_error *err)
{
    const struct log_state *log = &database->log;
    run_if_due(database);
    if (log->trouble.status == ALDER_OK || (log->trouble.status == ALDER_BUSY && log->bytes < LOG_WARNING))
        return ALDER_OK;
    return error_set(err, log->trouble.status, "%s", log->trouble.message);
}

/* A backup reads for longer the larger the database is, so a reader may let the log grow as large as that. */
static bool is_at_limit(const struct database *database)
{
    const struct log_state *log = &database->log;
    return log->bytes >= LOG_LIMIT &&
           (log->trouble.status != ALDER_BUSY || log->bytes >= space_checkpointed_size(database->space));
}

enum alder_status checkpoint_admit_commit(struct database *database, struct alder_error *err)
{
    run_if_due(database);
    enum alder_status status = is_at_limit(database) ? run(database, SQLITE_CHECKPOINT_RESTART, err) : ALDER_OK;
    return status == ALDER_BUSY ? error_wrap(err, ALDER_IO, "cannot write") : status;
}
