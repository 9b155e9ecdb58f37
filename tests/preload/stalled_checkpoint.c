/* Stalls SQLite where a checkpoint has read the log's header and not yet acted on it: a commit by another connection
 * in that time can be lost (sqlite.org/wal.html#walresetbug). Each checkpoint is reported on stderr.
 * It interposes two inner functions of SQLite, which Debian's library exports. */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { STALL_US = 40 * 1000 };

typedef int checkpoint_call(void *wal, void *db, int mode, void *busy, void *busy_context, int sync_flags, int size,
                            void *buffer, int *log_pages, int *copied_pages);
typedef int unfetch_call(void *file, int64_t offset, void *page);
checkpoint_call sqlite3WalCheckpoint;
unfetch_call sqlite3OsUnfetch;

static _Thread_local bool checkpointing;

int sqlite3WalCheckpoint(void *wal, void *db, int mode, void *busy, void *busy_context, int sync_flags, int size,
                         void *buffer, int *log_pages, int *copied_pages)
{
    checkpoint_call *real;
    *(void **)&real = dlsym(RTLD_NEXT, "sqlite3WalCheckpoint");
    dprintf(STDERR_FILENO, "checkpoint\n");
    checkpointing = true;
    int result = real(wal, db, mode, busy, busy_context, sync_flags, size, buffer, log_pages, copied_pages);
    checkpointing = false;
    return result;
}

int sqlite3OsUnfetch(void *file, int64_t offset, void *page)
{
    unfetch_call *real;
    *(void **)&real = dlsym(RTLD_NEXT, "sqlite3OsUnfetch");
    if (checkpointing)
        usleep(STALL_US);
    return real(file, offset, page);
}
