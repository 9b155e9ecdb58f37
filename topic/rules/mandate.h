/* A mandate: an identity's signed word that one keeper may hold one topic for it. */
#ifndef ALDER_TOPIC_RULES_MANDATE_H
#define ALDER_TOPIC_RULES_MANDATE_H

#include "event/cid.h"
#include "event/signature.h"

enum { MANDATE_SIZE_MAX = 4096 };

struct mandate {
    struct cid topic;
    struct peer_id keeper; /* Its lasting key. */
    struct peer_id giver;
    uint8_t signature[SIGNATURE_SIZE];
    struct certificate certificate; /* Of the giver's device that signed. */
};

/* Appends a signed one. */
enum alder_status mandate_write(struct buffer *out, const struct cid *topic, const struct peer_id *keeper,
                                const struct identity *giver, struct alder_error *err);
/* Does not check the signature. */
enum alder_status mandate_decode(struct mandate *out, struct slice encoded, struct alder_error *err);
/* Appends one check to the batch. */
void mandate_add_check(struct signature_batch *batch, const struct mandate *mandate);
/* Decodes one, and fails unless it is for that topic and keeper and its signature holds. */
enum alder_status mandate_decode_verified(struct mandate *out, struct slice encoded, const struct cid *topic,
                                          const struct peer_id *keeper, const struct verifier *verifier,
                                          struct alder_error *err);

#endif
