/* An SQLite VFS that gathers consecutive writes to the write-ahead log. SQLite makes two system calls for each page
 * that it logs, and those cost more than the rest of a commit. Other files are the underlying VFS's own.
 *
 * What is gathered is written before the log is read, measured, cut or synced. The connection must have synchronous
 * FULL, so that every commit ends in a sync before other connections hear of it. */
#ifndef ALDER_STORE_GATHER_H
#define ALDER_STORE_GATHER_H

struct gather;

/* Registers a VFS for one connection, over the named one or the system's. NULL if memory runs out. */
struct gather *gather_new(const char *base_name);
/* Once the connection is closed. Accepts NULL. */
void gather_free(struct gather *gather);
const char *gather_vfs_name(const struct gather *gather);
/* After a rollback: that part of the log may be another writer's by the next write. Accepts NULL. */
void gather_forget(struct gather *gather);

#endif
