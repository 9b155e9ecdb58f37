/* An owner's signed word that a peer is an admin of a topic. Descriptors list it, and an admin's deletions repeat it.
 */
#ifndef ALDER_EVENT_APPOINTMENT_H
#define ALDER_EVENT_APPOINTMENT_H

#include "event/cid.h"
#include "event/signature.h"

/* Zeroed is none. */
struct appointment {
    struct certificate certificate; /* Of the owner's device that signed; none for the root. */
    uint8_t signature[SIGNATURE_SIZE];
};

enum alder_status appointment_make(struct appointment *out, const struct cid *topic, const struct peer_id *admin,
                                   const struct identity *owner, struct alder_error *err);
/* Appends one check. */
void appointment_add_check(struct signature_batch *batch, const struct appointment *appointment,
                           const struct cid *topic, const struct peer_id *admin, const struct peer_id *owner);

static inline bool appointment_is_none(const struct appointment *appointment)
{
    return memcmp(appointment, &(const struct appointment){0}, sizeof *appointment) == 0;
}

#endif
