/* A seal and the copies that carry it have one origin: their publisher, the first seal's CID, and the same events. The
 * seals of an origin are each other's siblings, and each event is in the replay for only one of them.
 *
 * A seal is filed under its origin only if it is a copy or a copy of it has been held, so other seals cost nothing. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_ORIGINS_H
#define ALDER_TOPIC_HISTORY_GRAPH_ORIGINS_H

#include "topic/history/graph/writer.h"

/* Files a record that is not saved yet, and sets its flags. Its events expire no later than a sibling's. */
enum alder_status origins_file(struct history *h, const struct seal *seal, struct seal_record *record,
                               struct alder_error *err);
/* For a seal that is being dropped. */
enum alder_status origins_forget(struct history *h, const struct seal_record *record, struct alder_error *err);
/* The record's nearest sibling that arrived before or after `from`, or ALDER_END. */
enum alder_status origins_step(const struct history_view *view, const struct seal_record *record, enum store_seek seek,
                               uint64_t from, struct seal_record *sibling, struct alder_error *err);
/* ALDER_OK if a later copy of the seal has come from another node, and stands; otherwise ALDER_END. */
enum alder_status origins_find_foreign(const struct history_view *view, const struct seal_record *record,
                                       struct alder_error *err);

#endif
