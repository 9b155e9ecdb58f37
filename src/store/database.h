/* The store interface on SQLite. A database is one connection, used by one thread at a time. */
#ifndef ALDER_STORE_DATABASE_H
#define ALDER_STORE_DATABASE_H

#include "topic/history/store/store.h"

struct database;
struct overlay;

enum database_mode {
    DATABASE_READ, /* ALDER_NOT_FOUND if no writer has made it yet. Works in a read-only folder. */
    /* Makes it (mode 0600) if need be. Only this kind commits or checkpoints, and a file has one at a time: in any
     * process, the next gets ALDER_BUSY until the first has closed. */
    DATABASE_WRITE,
};

struct database_options {
    enum database_mode mode;
    const char *vfs;        /* The name of a registered SQLite VFS, for tests; NULL for the system's. */
    bool indexes_in_memory; /* A reader writes nothing to the -shm file. database_open resorts to it on a full disk. */
    bool limits_wait;       /* database_limit_wait with wait_ms holds for the opening too. */
    int wait_ms;
};

/* Every call here names the file and the cause: ALDER_IO for a full disk or a read-only folder, ALDER_CORRUPT for
 * damage, ALDER_UNSUPPORTED for a newer format, which is left untouched. */
enum alder_status database_open(struct database **out, const char *path, struct database_options options,
                                struct alder_error *err);
/* Accepts NULL. */
void database_close(struct database *database);
/* For SCOPED. */
void scope_close_database(struct database **variable);

/* The first read starts a read transaction, and all reads see that one snapshot until database_end_read. */
struct store *database_store(struct database *database);
/* Ends the snapshot and every borrowed row; costs nothing if there is none. Call it at the end of each turn, before
 * waiting for anything, and before overlay_committed: an open snapshot hides later commits and makes the WAL grow. */
void database_end_read(struct database *database);
/* How long reads wait for another connection's lock before they give ALDER_BUSY. Negative for the usual 30 s. */
void database_limit_wait(struct database *database, int wait_ms);

/* Durable when it returns ALDER_OK. After a failure reads see none of the batch, and a later commit may succeed.
 * Only after ALDER_UNKNOWN can the batch still turn up, if the database is opened again before another commit.
 * A batch that brings no new seal or request can draw on a reserve, so that deleting works on a full disk. */
enum alder_status database_commit(struct database *database, const struct store_batch *batch, struct alder_error *err);

/* The first commit to a file of format 1 makes it format 2. This makes such a commit at once, if it can. */
void database_migrate(struct database *database);

/* The record of the folder's clock goes with the next commit, so that no stored time is ever later than it. */
enum { DATABASE_CLOCK_MAX = 128 };
void database_note_clock(struct database *database, struct slice record);
/* ALDER_END if none has been stored. Borrowed as a row is. */
enum alder_status database_read_clock(struct database *database, struct slice *record, struct alder_error *err);

/* What the files may hold besides the rows. It is stored with the commit that causes it. */
enum residue {
    RESIDUE_NONE,
    RESIDUE_ERASED,    /* Events that were removed, in the log and in free pages. */
    RESIDUE_INHERITED, /* Whatever format 1 left, in any page. */
};

enum residue database_residue(const struct database *database);
/* Leaves none. It works on a full disk, but gives ALDER_BUSY while a reader holds an older snapshot. */
enum alder_status database_scrub(struct database *database, struct alder_error *err);

/* Moves the log into the file, if it has grown enough. The next commit would do so first; calling this once a commit
 * has been reported keeps the cost out of anyone's wait. A failure loses nothing, and lasts until the log has been
 * emptied. It warns that the log is growing towards its limit, at which commits are refused. */
enum alder_status database_checkpoint(struct database *database, struct alder_error *err);
/* Whether deletions have freed enough for database_give_back. It also follows by itself on a checkpoint, after more. */
bool database_has_space_to_give(const struct database *database);
/* Returns the space of free pages to the file system. It takes a checkpoint, so it is for when no commit is waiting. */
void database_give_back(struct database *database);
/* How many bytes commits can still use. UINT64_MAX if the file system does not say. Checkpoints then keep the log to a
 * share of that. */
uint64_t database_measure_room(struct database *database);

/* Ends the snapshot, and has the next reads go to the file, which may have been damaged since it was last read. */
void database_forget_pages(struct database *database);
/* Reads every page. ALDER_CORRUPT describes the first damage. */
enum alder_status database_check(struct database *database, struct alder_error *err);

/* For filling a new database: commits all that waits in an overlay on it. */
enum alder_status database_commit_overlay(struct database *database, struct overlay *overlay, struct alder_error *err);

/* Writes one snapshot to a new file, while others go on writing. The copy gets a store id of its own, because its
 * arrival numbers will part from the original's. ALDER_EXISTS if path is taken. The caller syncs its folder. */
enum alder_status database_backup(struct database *database, const char *path, struct alder_error *err);

#endif
