/* Cursor groups: durable positions in the store, each held by one reader at a time. See group_locks.h. */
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
    struct live_position cursor;
};

typedef ARRAY_OF(struct group_position) group_positions;

/* ALDER_INVALID or ALDER_LIMIT unless the name can be a group's. */
enum alder_status group_check_name(const char *name, struct alder_error *err);

/* The spelling under which the store has the group of a checked name, whichever way its accents are written. NFC for a
 * new group. */
enum alder_status group_spell(char out[GROUP_NAME_MAX + 1], struct store *store, const char *typed,
                              struct alder_error *err);

/* The position's byte in groups.lock. That file stays empty: a lock may lie past its end, so this is a hash. */
off_t group_lock_offset(const struct group_position *position);

/* Fills in position->cursor. ALDER_END if the position does not exist. */
enum alder_status group_load(struct store *store, struct group_position *position, struct alder_error *err);
/* Appends the positions of one group, or with NULL of all. The caller frees out->items in any case. */
enum alder_status group_load_all(struct store *store, const char *name, group_positions *out, struct alder_error *err);
/* The latest arrival that a position names, as far as they can be read. */
uint64_t group_furthest_arrival(struct store *store);
/* The batch that writes or deletes one or more positions. The caller frees out->writes. */
enum alder_status group_make_batch(struct store_batch *out, const group_positions *positions, bool deleting,
                                   struct alder_error *err);

#endif
