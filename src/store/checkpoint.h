/* Inside src/store: the checkpoints that keep the write-ahead log short, and give free space back. */
#ifndef ALDER_STORE_CHECKPOINT_H
#define ALDER_STORE_CHECKPOINT_H

#include "store/connection.h"

/* From SQLite, for a connection that writes. */
void checkpoint_take_over(struct database *database);
/* Before a commit. Fails if the log is at its limit, and cannot be emptied. */
enum alder_status checkpoint_admit_commit(struct database *database, struct alder_error *err);
/* Gives the file system all that the log and the free pages take up, unless a reader or the disk prevents it. */
enum alder_status checkpoint_make_room(struct database *database, struct alder_error *err);
/* Cuts the log to nothing, and zeroes the file's residue. */
enum alder_status checkpoint_wipe(struct database *database, struct alder_error *err);
/* After either: rewrites the file short, if little of it is in use. */
void checkpoint_shorten(struct database *database);

#endif
