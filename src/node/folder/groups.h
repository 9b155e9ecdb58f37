/* Cursor groups: durable positions in the store, each held by one reader at a time unless it is shared. */
#ifndef ALDER_NODE_FOLDER_GROUPS_H
#define ALDER_NODE_FOLDER_GROUPS_H

#include "node/folder/folder.h"
#include "topic/history/read/replay.h"

enum { GROUP_NAME_MAX = 200 };

struct group_position {
    char group[GROUP_NAME_MAX + 1];
    struct cid topic;
    uint32_t partitions; /* 0 for the whole topic. */
    uint32_t partition;
    bool is_shared;
    uint64_t filters; /* Of a shared one: a hash of its readers' filters. */
    struct live_position cursor;
};

typedef ARRAY_OF(struct group_position) group_positions;

/* ALDER_INVALID or ALDER_LIMIT unless the name can be a group's. */
enum alder_status group_check_name(const char *name, struct alder_error *err);

/* The spelling under which the store has the group of a checked name, whichever way its accents are written. NFC for a
 * new group. */
enum alder_status group_spell(char out[GROUP_NAME_MAX + 1], struct store *store, const char *typed,
                              struct alder_error *err);

/* Fills in position->cursor. ALDER_END if the position does not exist. */
enum alder_status group_load(struct store *store, struct group_position *position, struct alder_error *err);
/* Appends the positions of one group, or with NULL of all. The caller frees out->items in any case. */
enum alder_status group_load_all(struct store *store, const char *name, group_positions *out, struct alder_error *err);
/* The latest arrival that a position names, as far as they can be read. */
uint64_t group_furthest_arrival(struct store *store);
/* The batch that writes or deletes one or more positions. The caller frees out->writes. */
enum alder_status group_make_batch(struct store_batch *out, const group_positions *positions, bool deleting,
                                   struct alder_error *err);

/* Who holds the positions of cursor groups. Holding one is a lock on a byte of the folder's groups.lock, which the
 * kernel releases however its holder ends. All of a node's holders share one descriptor, and any thread may use it. */

struct group_locks;

/* NULL when memory runs out. free() releases it, once all of its holders have let go. */
struct group_locks *group_locks_new(const struct folder *folder);

/* `holder` is any pointer that stands for the caller. ALDER_BUSY if another has the position, in any process. */
enum alder_status group_take(struct group_locks *locks, const void *holder, const struct group_position *position,
                             struct alder_error *err);
/* Holds a shared position, beside its other readers, until *fd is closed. Close that whatever this returns. */
enum alder_status group_join(const struct folder *folder, const struct group_position *position, int *fd,
                             struct alder_error *err);
/* Of all that the holder has taken. */
void group_let_go(struct group_locks *locks, const void *holder);
/* As alder_reader_share_lock, for all that any holder here has taken. */
enum alder_status group_share_locks(struct group_locks *locks, int *fd, struct alder_error *err);
enum alder_status group_is_taken(struct group_locks *locks, const struct group_position *position, bool *out,
                                 struct alder_error *err);

#endif
