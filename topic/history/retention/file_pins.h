/* When a keeper may drop a file. It is pinned, and its seal with it, until every listed reader has confirmed the file
 * or its lease ends. The seals around that one are released as if it named no file: see releasing.h. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_FILE_PINS_H
#define ALDER_TOPIC_HISTORY_RETENTION_FILE_PINS_H

#include "topic/history/graph/node.h"
#include "topic/history/tables/files.h"

/* One of the listed readers holds all of a file. ALDER_END if the topic has no such entry. */
enum alder_status history_confirm_file(struct history *history, const struct file_id *id, const struct peer_id *reader,
                                       struct dag_list readers, struct alder_error *err);
/* For when the list has changed: a bounded step of releasing the files that all who are left have confirmed. *cursor is
 * zeroed at first. ALDER_END once it is done. */
enum alder_status history_review_files(struct history *history, struct dag_list readers, struct file_entry *cursor,
                                       struct alder_error *err);
/* A bounded step of releasing the files whose lease began up to that arrival. It is done once
 * state.files.leased_from is 0 or later. */
enum alder_status history_release_files(struct history *history, uint64_t arrival, struct alder_error *err);

/* About how much of state.loose_bytes cannot be dropped all the same: the seals that name pinned files, and a stub for
 * each seal after them. It costs a few hundred small reads at most. After a failure *bytes is all of them. */
enum alder_status history_measure_held_back(const struct history_view *view, uint64_t *bytes, struct alder_error *err);

#endif
