/* Forks: where one publisher's seals do not form a chain. Each seal has a predecessor, which is its publisher's latest
 * seal among its ancestors (SPEC.md has the exact rule). A publisher that writes from one folder never uses one twice,
 * whatever others write meanwhile, so each further standing seal with that publisher and predecessor is a fork. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_FORKS_H
#define ALDER_TOPIC_HISTORY_GRAPH_FORKS_H

#include "topic/history/graph/writer.h"

/* Marks a new topic as needing no recount. */
void forks_start(struct history *h);
enum alder_status forks_read_recount(const struct history_view *view, struct recount *out, struct alder_error *err);
/* A bounded step of the recount. */
enum alder_status forks_recount(struct history *h, struct alder_error *err);

/* Counts a seal that comes to stand; call it before the seal is linked to its parents. Sets or clears SEAL_FORKS, and
 * the caller saves the record. */
enum alder_status forks_join(struct history *h, struct seal_record *record, struct alder_error *err);
/* Takes a seal off the count when it stops standing or is dropped. */
enum alder_status forks_leave(struct history *h, const struct seal_record *record, struct alder_error *err);
/* Forgets the forks at a predecessor whose record is deleted. 0 stands for the start of the history. */
enum alder_status forks_forget(struct history *h, uint64_t predecessor, struct alder_error *err);

#endif
