/* Saves positions of cursor groups. Only the holder of the host's lock may write the store, so a saver hands them to
 * the host; where none runs, it holds that lock for the length of one commit. It never starts the node. */
#ifndef ALDER_NODE_READ_SAVER_H
#define ALDER_NODE_READ_SAVER_H

#include "node/client/node.h"
#include "node/folder/groups.h"

struct saver {
    struct alder_node *node;
    struct conduit conduit;
    struct store_batch batch; /* Of the save that is under way, if any. */
};

/* The handle is woken when a save ends, and must outlive the saver. */
void saver_open(struct saver *saver, struct alder_node *node, struct alder_handle *handle);
/* Accepts a zeroed one. */
void saver_close(struct saver *saver);

/* Begins to write or delete all of the positions or none, in place of any save that is under way. */
enum alder_status saver_begin(struct saver *saver, const group_positions *positions, bool deleting,
                              struct alder_error *err);
/* ALDER_OK once they are durable, or if no save is under way. ALDER_TIMEOUT leaves it under way; after any other
 * failure they may still be committed. ALDER_BUSY if a longer wait has lasted a minute. An interrupt shortens the wait
 * without ending it, so that a reader that is being stopped can save its place. */
enum alder_status saver_await(struct saver *saver, uint64_t deadline_ms, struct alder_error *err);
/* Begins a save and waits for it, for a caller that has no handle. */
enum alder_status saver_commit_once(struct alder_node *node, const group_positions *positions, bool deleting,
                                    struct alder_error *err);

#endif
