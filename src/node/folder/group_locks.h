/* Who holds the positions of cursor groups. Holding one is a lock on a byte of the folder's groups.lock, which the
 * kernel releases however its holder ends. All of a node's holders share one descriptor, and any thread may use it. */
#ifndef ALDER_NODE_FOLDER_GROUP_LOCKS_H
#define ALDER_NODE_FOLDER_GROUP_LOCKS_H

#include "node/folder/groups.h"

struct group_locks;

/* NULL when memory runs out. free() releases it, once all of its holders have let go. */
struct group_locks *group_locks_new(const struct folder *folder);

/* `holder` is any pointer that stands for the caller. ALDER_BUSY if another has the position, in any process. */
enum alder_status group_take(struct group_locks *locks, const void *holder, const struct group_position *position,
                             struct alder_error *err);
/* Of all that the holder has taken. */
void group_let_go(struct group_locks *locks, const void *holder);
enum alder_status group_is_taken(struct group_locks *locks, const struct group_position *position, bool *out,
                                 struct alder_error *err);

#endif
