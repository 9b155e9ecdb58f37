/* An SQLite VFS that gathers consecutive writes to the write-ahead log. SQLite makes two system calls for each page
 * that it logs, and those cost more than the rest of a commit. Other files are the underlying VFS's own.
 *
 * What is gathered is written before the log is read, measured, cut or synced. The connection must have synchronous
 * FULL, so that every commit ends in a sync before other connections hear of it.
 *
 * When a write or a sync fails, the transaction is cut off the log. SQLite would leave it there, where no reader looks
 * but the recovery after a crash would find it. */
#ifndef ALDER_STORE_GATHER_H
#define ALDER_STORE_GATHER_H

#include "store/space.h"

struct gather;

/* Registers a VFS for one connection, over the named one or the system's. NULL if memory runs out. */
struct gather *gather_new(const char *base_name);
/* Once the connection is closed. Accepts NULL. */
void gather_free(struct gather *gather);
const char *gather_vfs_name(const struct gather *gather);
/* From now on, each page that is logged is first given its blocks in the file. The space must outlive the connection.
 */
void gather_use_space(struct gather *gather, struct space *space);
/* Once a transaction has ended, either way. Accepts NULL. */
void gather_forget(struct gather *gather);
/* The errno value of the write or sync that has failed since, or 0. SQLite keeps none for a COMMIT. Accepts NULL. */
int gather_failure(const struct gather *gather);
/* Whether the log may hold the whole of the transaction under way, so that it could outlive a rollback. */
bool gather_may_have_committed(const struct gather *gather);

#endif
