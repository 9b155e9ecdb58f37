/* The readers that have left a topic by their own word. It only reads, so it serves any process. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_LEAVINGS_H
#define ALDER_TOPIC_HISTORY_TABLES_LEAVINGS_H

#include "topic/history/tables/topic_records.h"
#include "topic/rules/change.h"

typedef ARRAY_OF(struct leaving) leaving_list;

/* Appends the leavings that count under that version, whether or not it still lists their peers. With a peer, only its
 * own. */
enum alder_status leavings_list(const struct history_view *view, const struct descriptor *current,
                                const struct peer_id *peer, leaving_list *out, struct alder_error *err);
enum alder_status leavings_has_left(const struct history_view *view, const struct descriptor *current,
                                    const struct peer_id *peer, bool *has_left, struct alder_error *err);
/* As records_next_of, but passes over the records of revoked devices. Only the record's own members stay valid, and not
 * its encoding. For a return, *leaving is the one that it names. */
enum alder_status leavings_next(const struct history_view *view, enum topic_record_kind kind,
                                const struct peer_id *peer, struct held_record *held, struct cid *leaving,
                                struct alder_error *err);

#endif
