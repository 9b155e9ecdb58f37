/* Deletions: a peer's signed word that an event is to be erased. A seal lists one to make it count, and a bundle holds
 * it in the place of the event, as a tombstone. */
#ifndef ALDER_EVENT_DELETION_H
#define ALDER_EVENT_DELETION_H

#include "event/appointment.h"
#include "event/dag.h"

/* Borrows from its encoding. */
struct deletion {
    struct slice encoded;
    struct cid topic;
    struct cid target; /* An event's CID, or the id of the request that it was made from. */
    struct peer_id deleter;
    struct peer_id device;          /* The one that signed; none for the root. */
    struct appointment appointment; /* None unless the deleter acts as an admin. */
    uint8_t signature[SIGNATURE_SIZE];
};

/* Appends the signed deletion. */
enum alder_status deletion_encode(struct buffer *out, const struct cid *topic, const struct cid *target,
                                  const struct identity *deleter, struct alder_error *err);
/* The same by an admin. With an appointment that is none it is deletion_encode. */
enum alder_status deletion_encode_appointed(struct buffer *out, const struct cid *topic, const struct cid *target,
                                            const struct identity *deleter, const struct appointment *appointment,
                                            struct alder_error *err);
/* Checks form and size. Leaves the signature to deletion_add_check. No event or request decodes as a deletion. */
enum alder_status deletion_decode(struct deletion *out, struct slice encoded, struct alder_error *err);
void deletion_add_check(struct signature_batch *batch, const struct deletion *deletion);
/* Appends a check of the appointment if it has one, and otherwise nothing. */
void deletion_add_appointment_check(struct signature_batch *batch, const struct deletion *deletion,
                                    const struct peer_id *owner);

static inline bool deletion_is_by_admin(const struct deletion *deletion)
{
    return !appointment_is_none(&deletion->appointment);
}

/* Takes the first off a copy of a decoded seal's list:
 * for (struct dag_list rest = seal.deletes; deletion_next(&rest, &deletion);) */
bool deletion_next(struct dag_list *rest, struct deletion *out);

#endif
