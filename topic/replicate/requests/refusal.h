/* A publisher's signed word that it will not seal a request. */
#ifndef ALDER_TOPIC_REPLICATE_REQUESTS_REFUSAL_H
#define ALDER_TOPIC_REPLICATE_REQUESTS_REFUSAL_H

#include "event/cid.h"
#include "event/signature.h"

enum { REFUSAL_REASON_MAX = 256, REFUSAL_SIZE_MAX = 1024 };

struct refusal {
    struct cid topic;
    struct cid request;
    struct peer_id publisher;
    struct slice reason; /* Borrowed. */
    uint8_t signature[SIGNATURE_SIZE];
};

/* Appends it. The reason is cut to its longest beginning that is UTF-8 and within the limit. */
enum alder_status refusal_encode(struct buffer *out, const struct cid *topic, const struct cid *request,
                                 const char *reason, const struct identity *publisher, struct alder_error *err);
/* Leaves the signature to refusal_verify. */
enum alder_status refusal_decode(struct refusal *out, struct slice encoded, struct alder_error *err);
enum alder_status refusal_verify(const struct refusal *refusal, struct slice encoded, const struct verifier *verifier,
                                 struct alder_error *err);
/* ALDER_REJECTED, in words for the author. */
enum alder_status refusal_explain(const struct refusal *refusal, struct alder_error *err);

#endif
