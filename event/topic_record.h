/* The signed records that a topic has beside its seals. Certificates and revocations are facts about a peer, and are
 * the same bytes in every topic. Any other kind names its topic, and has further fields that its own module reads from
 * `encoded`, ignoring a record in which they lack their form. */
#ifndef ALDER_EVENT_TOPIC_RECORD_H
#define ALDER_EVENT_TOPIC_RECORD_H

#include "event/dag.h"
#include "event/signature.h"

enum topic_record_kind {
    RECORD_CERTIFICATE,
    RECORD_REVOCATION,
    RECORD_CUT,
    RECORD_GRANT,
    RECORD_WISH,
    RECORD_LEAVING,
    RECORD_RETURN,
    RECORD_DEVICE_NAME,
    RECORD_VOUCH,
    RECORD_UNKNOWN, /* And every later kind. */
};

/* Borrows from its encoding. */
struct topic_record {
    struct slice encoded;
    uint64_t kind;
    struct peer_id peer;
    struct peer_id device;          /* The one that signed; none for the root. */
    struct certificate certificate; /* That device's, or the one that a record of that kind holds. */
    struct peer_id revoked;         /* Of a revocation, or of a cut that has the field. */
    struct cid topic;               /* None in a fact. */
    uint8_t signature[SIGNATURE_SIZE];
};

static inline bool topic_record_is_fact(const struct topic_record *record)
{
    return record->kind <= RECORD_REVOCATION;
}

/* The root or device that signed. */
static inline const struct peer_id *topic_record_key(const struct topic_record *record)
{
    return peer_id_is_none(&record->device) ? &record->peer : &record->device;
}

/* Each appends a record. Ask buffer_status after the first two. */
void topic_record_write_certificate(struct buffer *out, const struct peer_id *peer,
                                    const struct certificate *certificate);
void topic_record_write_revocation(struct buffer *out, const struct identity *root, const struct peer_id *device);
/* For any kind but those two. `fields` is an encoded map of the further fields. */
enum alder_status topic_record_encode(struct buffer *out, uint64_t kind, const struct cid *topic, struct slice fields,
                                      const struct identity *signer, struct alder_error *err);

/* Checks form and size. Leaves the signature to topic_record_add_check. */
enum alder_status topic_record_decode(struct topic_record *out, struct slice encoded, struct alder_error *err);
/* Appends one check. */
void topic_record_add_check(struct signature_batch *batch, const struct topic_record *record);
/* Both of those: ALDER_MALFORMED unless the signature holds. */
enum alder_status topic_record_decode_verified(struct topic_record *out, struct slice encoded,
                                               const struct verifier *verifier, struct alder_error *err);

#endif
