/* Inside src/store: a connection, its prepared statements and its errors. */
#ifndef ALDER_STORE_CONNECTION_H
#define ALDER_STORE_CONNECTION_H

#include <limits.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "store/database.h"
#include "store/log_vfs.h"
#include "store/page.h"

/* Each table has these. The first four have the values of enum store_seek. */
enum table_query { QUERY_GET = STORE_BEFORE + 1, QUERY_PUT, QUERY_DELETE, QUERY_COUNT };

enum transaction_step { STEP_BEGIN_READ, STEP_BEGIN_WRITE, STEP_COMMIT, STEP_COUNT };

struct table_cursor {
    sqlite3_stmt *queries[QUERY_COUNT]; /* Prepared on first use. */
    /* The query that stands on the latest row read. That row is lent straight from SQLite's memory, and a seek for its
     * neighbour is one more step. */
    sqlite3_stmt *standing;
    struct slice key;
    uint8_t number[STORE_NUMBER_SIZE]; /* What key points to, in a numbered table. */
};

/* The write-ahead log, as checkpoint.c knows it. */
struct log_state {
    uint64_t bytes;       /* As the latest commit left it. */
    uint64_t bytes_tried; /* At the last checkpoint, unless the log has started again since. */
    uint64_t step_bytes;  /* From one checkpoint to the next. */
    bool was_held;        /* A reader has outlasted a wait since the log last started again. */
    bool was_held_at_limit;
    struct alder_error trouble; /* Why the last checkpoint did not empty it. */
};

struct database {
    struct store store;
    sqlite3 *sqlite;
    struct log_vfs *vfs; /* Only if it writes. */
    struct space *space; /* Likewise. */
    sqlite3_stmt *steps[STEP_COUNT];
    sqlite3_stmt *count_free_pages;
    struct table_cursor tables[STORE_TABLE_COUNT];
    sqlite3_stmt *find_last_bundle;
    int format;
    enum residue residue; /* As committed. A connection that only reads has it from its opening. */
    struct slice clock;   /* For the next commit, in `clock_bytes`. */
    uint8_t clock_bytes[DATABASE_CLOCK_MAX];
    bool reading;
    bool met_full_disk; /* In the latest failure. */
    int wait_max_ms;    /* For a lock that another connection holds. */
    struct log_state log;
    struct database *next_open; /* In this process, or in the one that it was forked from. */
    pid_t opener;
    struct stat file;
    char path[];
};

enum { DATABASE_WAIT_MAX_MS = 30000 };

/* Opens the file and reads nothing from it yet. */
enum alder_status connection_open(struct database **out, const char *path, struct database_options options,
                                  struct alder_error *err);
/* For reading and writing the file behind SQLite's back. Closing a descriptor of our own would drop the locks of every
 * connection that this process has to it. */
sqlite3_file *connection_file(struct database *database);
/* Turns an SQLite result, just returned on this connection, into a status and a cause. */
enum alder_status connection_error(struct database *database, int result, struct alder_error *err);
/* For statements that run too seldom to be worth keeping. */
enum alder_status connection_run(struct database *database, const char *sql, struct alder_error *err);
enum alder_status connection_step(struct database *database, enum transaction_step step, struct alder_error *err);
/* Within a transaction. */
enum alder_status connection_count_free_pages(uint64_t *out, struct database *database, struct alder_error *err);
/* Within a transaction: the greatest key of STORE_BODIES, or 0. */
enum alder_status connection_find_last_bundle(uint64_t *out, struct database *database, struct alder_error *err);
/* Ends any transaction, and keeps none of its writes. If that fails, the next one to begin tries again first. */
enum alder_status connection_roll_back(struct database *database, struct alder_error *err);
/* The query with key bound to it. It copies the key. */
enum alder_status connection_query(sqlite3_stmt **out, struct database *database, enum store_table table, int query,
                                   struct slice key, struct alder_error *err);

#endif
