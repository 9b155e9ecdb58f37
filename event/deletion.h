/* Deletions: a peer's signed word that an event is to be erased. A seal lists one to make it count, and a bundle holds
 * it in the place of the event, as a tombstone. */
#ifndef ALDER_EVENT_DELETION_H
#define ALDER_EVENT_DELETION_H

#include "event/dag.h"
#include "event/signature.h"

/* Borrows from its encoding. */
struct deletion {
    struct slice encoded;
    struct cid topic;
    struct cid target; /* An event's CID, or the id of the request that it was made from. */
    struct peer_id deleter;
    struct peer_id device; /* The one that signed; none for the root. */
    uint8_t signature[SIGNATURE_SIZE];
};

/* Appends the signed deletion. */
enum alder_status deletion_encode(struct buffer *out, const struct cid *topic, const struct cid *target,
                                  const struct identity *deleter, struct alder_error *err);
/* Checks form and size. Leaves the signature to deletion_add_check. No event or request decodes as a deletion. */
enum alder_status deletion_decode(struct deletion *out, struct slice encoded, struct alder_error *err);
void deletion_add_check(struct signature_batch *batch, const struct deletion *deletion);

/* Takes the first off a copy of a decoded seal's list:
 * for (struct dag_list rest = seal.deletes; deletion_next(&rest, &deletion);) */
bool deletion_next(struct dag_list *rest, struct deletion *out);

#endif
