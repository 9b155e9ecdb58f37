/* The files that a topic's events name: what this node holds of each, and who else does. The blocks lie outside the
 * store, under the file's id. This only reads, so it serves any process; write/files.h has the changes.
 *
 * A file has an entry for as long as a valid event that is held here names it, or a request that waits here for its
 * publisher. The commit that ends the entry lists the file for removal. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_FILES_H
#define ALDER_TOPIC_HISTORY_TABLES_FILES_H

#include "topic/history/tables/catalogue.h"
#include "topic/history/tables/file_entry.h"

/* A policy is the size of the largest file that a node fetches unasked, or one of these. */
#define FILES_POLICY_DEFAULT UINT64_C(0)
#define FILES_POLICY_NONE (UINT64_MAX - 1)
#define FILES_POLICY_ALL UINT64_MAX

enum { FILES_DEFAULT_SIZE_MAX = 1 << 20 };

/* ALDER_END if the topic has no such entry. */
enum alder_status files_find(const struct history_view *view, const struct file_id *id, struct file_entry *out,
                             struct alder_error *err);
/* Whether any topic of the store has one, also a purged one that is not swept yet. */
enum alder_status files_find_anywhere(struct store *store, const struct file_id *id, struct alder_error *err);

/* Each of these moves *file, zeroed at first, to the next, or gives ALDER_END. A step costs a seek and a read, and a
 * walk survives any change between its steps. */

/* All of them, by id. */
enum alder_status files_next(const struct history_view *view, struct file_entry *file, struct alder_error *err);
/* Those that stand, are not whole here, and are within the policy: the smallest first, and of equals the newest. */
enum alder_status files_next_wanted(const struct history_view *view, struct file_entry *file, struct alder_error *err);
enum alder_status files_count_wanted(const struct history_view *view, uint64_t *count, struct alder_error *err);
/* Own ones that stand and are whole: first those that are only here, then the others. Both newest first. */
enum alder_status files_next_own(const struct history_view *view, struct file_entry *file, struct alder_error *err);
/* Those that a keeper may not drop yet, whole or not, by the start of their leases. */
enum alder_status files_next_pinned(const struct history_view *view, struct file_entry *file, struct alder_error *err);

/* Lowers *clock to that of the seal which names the oldest file that is only here, if there is one. */
enum alder_status files_reach_back(const struct history_view *view, uint64_t *clock, struct alder_error *err);

/* The policy in force, never the default as such. A topic that is only kept for others takes all. */
uint64_t files_policy(const struct topic_state *state);
bool files_policy_takes(const struct topic_state *state, uint64_t size);
/* ALDER_LIMIT, with the cause, if a file of that size is larger than the topic's window here, or than the quota (0 is
 * none). current may be NULL. */
enum alder_status files_check_size(const struct topic_state *state, const struct descriptor *current,
                                   uint64_t quota_bytes, uint64_t size, struct alder_error *err);
/* About what a file takes on disk with that many of its bytes held. */
uint64_t files_cost(uint64_t held_bytes);

/* ALDER_OK if a listed reader has confirmed a pinned file to this keeper, and otherwise ALDER_END. */
enum alder_status files_find_confirmation(const struct history_view *view, const struct file_id *id,
                                          const struct peer_id *reader, struct alder_error *err);

/* Moves *id, zeroed at first, to the next file whose blocks are to be removed, or gives ALDER_END. */
enum alder_status files_next_doomed(struct store *store, struct file_id *id, struct alder_error *err);

#endif
