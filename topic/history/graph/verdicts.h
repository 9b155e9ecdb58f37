/* What a verdict on a revoked device's work does to one seal: its events are marked or leave the replay, its deletions
 * stand no longer, and a seal that is void as a whole loses its own right to stand. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VERDICTS_H
#define ALDER_TOPIC_HISTORY_GRAPH_VERDICTS_H

#include "topic/history/graph/revoked.h"

/* For a record that is not saved yet: files who has work in it, and judges that of revoked devices. With `was_absent`
 * the seal is not new, or its events are, so it may lie below a cut's head. */
enum alder_status verdicts_enter(struct history *h, struct seal_record *record, const struct bundle *bundle,
                                 bool was_absent, struct alder_error *err);
/* Files only that it has work with that clock, as a kept write is. */
enum alder_status verdicts_note_worker(struct history *h, const struct worker *worker, uint64_t clock,
                                       struct alder_error *err);
/* ALDER_END unless the seal has work by the device, or may have had in events that are gone. */
enum alder_status verdicts_find_work(struct history *h, const struct seal_record *record, const struct worker *worker,
                                     struct alder_error *err);
/* Changes the verdict on the device's work in a held seal, and tells cursors. */
enum alder_status verdicts_set(struct history *h, const struct seal_record *before, const struct worker *worker,
                               enum work_state state, struct alder_error *err);

#endif
