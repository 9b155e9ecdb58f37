/* An SQLite VFS that stands between a writing connection and its write-ahead log.
 *
 * - When a write or a sync fails, it cuts the transaction off the log. SQLite would leave the transaction there, where
 *   no reader looks but the recovery after a crash would find it.
 * - It has each page given its disk blocks before the page is logged; space.h says why.
 * - It gathers consecutive writes, since SQLite makes two system calls a page. They go out before the log is read,
 *   measured, cut or synced. That takes synchronous FULL, which ends every commit with a sync, so it begins only
 *   with log_vfs_use_space.
 * - From then on it also wipes the gap of each page that goes from the log into the database: see page.h. */
#ifndef ALDER_STORE_LOG_VFS_H
#define ALDER_STORE_LOG_VFS_H

#include "store/space.h"

struct log_vfs;

/* Registers a VFS for one connection, over the named one or the system's. NULL if memory runs out. */
struct log_vfs *log_vfs_new(const char *base_name);
/* Once the connection is closed. Accepts NULL. */
void log_vfs_free(struct log_vfs *log);
const char *log_vfs_name(const struct log_vfs *log);
/* For a connection with synchronous FULL. The space must outlive it. */
void log_vfs_use_space(struct log_vfs *log, struct space *space);
/* Once a transaction has ended, either way. Accepts NULL. */
void log_vfs_forget(struct log_vfs *log);
/* The errno value of the write or sync that has failed since, or 0. SQLite keeps none for a COMMIT. Accepts NULL. */
int log_vfs_failure(const struct log_vfs *log);
/* Whether the log may hold the whole of the transaction under way, so that it could outlive a rollback. */
bool log_vfs_may_have_committed(const struct log_vfs *log);

#endif
