/* What a node tells its history about files: what it wants of them, what it holds, and what other nodes do. Each call
 * that takes an id gives ALDER_END if the topic has no such entry, and writes only if something changes. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_FILES_H
#define ALDER_TOPIC_HISTORY_WRITE_FILES_H

#include "topic/history/graph/node.h"
#include "topic/history/tables/files.h"

/* Room that was set aside for files which the policy does not take is free again. */
enum alder_status history_set_file_policy(struct history *history, uint64_t policy, struct alder_error *err);

/* Call it before a file is fetched unasked. It sets room aside for all of the file, or fails:
 *   ALDER_BUSY   the topic's quota or the keeper has no room for now. Try again in a few seconds.
 *   ALDER_LIMIT  the file is larger than the window or a quota. */
enum alder_status history_reserve_file(struct history *history, const struct file_id *id, struct alder_error *err);
/* Call it whenever the user asks for a file or a part of one. For a while after that, and after each progress, the file
 * does not count towards the window. ALDER_LIMIT, with the cause, if it does not fit the window or the quota. */
enum alder_status history_ask_for_file(struct history *history, const struct file_id *id, uint64_t now_ms,
                                       struct alder_error *err);
/* How many of the file's bytes are safely on disk, which can also be fewer than before. */
enum alder_status history_note_file_held(struct history *history, const struct file_id *id, uint64_t held_bytes,
                                         bool is_whole, uint64_t now_ms, struct alder_error *err);

/* Another node is fetching a file. If that is only here, retention spares it for a while, or until its receipt. */
enum alder_status history_note_file_taken(struct history *history, const struct file_id *id, uint64_t now_ms,
                                          struct alder_error *err);
/* Another node says that it holds all of a file, or that it does not. It counts only for own files. */
enum alder_status history_note_file_receipt(struct history *history, const struct file_id *id,
                                            const struct file_holder *holder, bool holds, struct alder_error *err);

/* For a request of this node's own, encoded, as it begins to wait and as that ends. Both do nothing if it names no
 * file. */
enum alder_status history_hold_requested_file(struct history *history, struct slice request, struct alder_error *err);
enum alder_status history_drop_requested_file(struct history *history, struct slice request, struct alder_error *err);

#endif
