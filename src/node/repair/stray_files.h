/* Removing from the folder the files that its store no longer names. */
#ifndef ALDER_NODE_REPAIR_STRAY_FILES_H
#define ALDER_NODE_REPAIR_STRAY_FILES_H

#include <stdatomic.h>

#include "event/file.h"
#include "node/folder/folder.h"
#include "topic/history/store/overlay.h"

enum { DOOMED_BATCH_FILES = 256 };

/* Some of the files that a commit has listed for removal. Zeroed is empty. */
struct doomed_files {
    size_t count;
    struct file_id ids[DOOMED_BATCH_FILES];
};

/* Those whose listing is committed, and has not been taken back since. */
enum alder_status doomed_files_gather(struct doomed_files *out, struct overlay *overlay, struct alder_error *err);
/* After shelf_remove: takes those that have gone off the list. */
void doomed_files_strike(const struct doomed_files *files, const struct folder *folder, struct overlay *overlay);

/* Removes what killed, failed and repeated publishes have left: the files that no topic names and nobody locks. A dead
 * client's publish can still be on its way, so it spares those that were put in place after that wall time. Once
 * *hurries is set it looks at only a few more. Any thread may call it. */
enum alder_status orphans_sweep(const struct folder *folder, uint64_t before_us, const atomic_bool *hurries,
                                struct alder_error *err);

#endif
