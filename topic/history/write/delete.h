/* Deleting events on this node: what a deletion has to name, and the seal that lists it. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_DELETE_H
#define ALDER_TOPIC_HISTORY_WRITE_DELETE_H

#include "event/deletion.h"
#include "topic/history/graph/node.h"

/* What a deletion of an event, or of a request that has been sealed, is to name. An event that was made from a request
 * goes by the request's id, which covers every copy. ALDER_NOT_FOUND if no seal here lists it; ALDER_REJECTED unless
 * the deleter is its author, the topic's owner or an admin. *appointment is none unless the deletion needs one. */
enum alder_status history_name_target(struct history *history, const struct peer_id *deleter, const struct cid *cid,
                                      struct cid *target, struct appointment *appointment, struct alder_error *err);

/* Seals a deletion whose signature holds, and erases what it covers. The publisher is the owner, or one whom the
 * current descriptor allows. The seal's arrival goes to *arrival.
 *
 * A seal of format 1 does not say whose requests it holds, so only its publisher or the owner can delete those. This
 * adds the deletion of one of the two to that of the author. ALDER_NOT_FOUND if this node is neither. */
enum alder_status history_delete(struct history *history, const struct identity *publisher,
                                 const struct deletion *deletion, struct moment now, uint64_t *arrival,
                                 struct alder_error *err);

/* For a keeper that has no room for the seal that lists the deletion, which the caller has checked. Erases what it
 * covers among the events held now, and leaves none of those lacking. */
enum alder_status history_erase(struct history *history, const struct deletion *deletion, struct alder_error *err);

#endif
