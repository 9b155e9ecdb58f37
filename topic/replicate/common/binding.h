/* Signatures that hold on one link and for one end of it, so that they can be neither replayed nor reflected. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_BINDING_H
#define ALDER_TOPIC_REPLICATE_COMMON_BINDING_H

#include "event/signature.h"

enum { BINDING_HASH_SIZE = 32 };

/* A link, as this end of it sees it. */
struct link_binding {
    uint8_t hash[BINDING_HASH_SIZE]; /* Of the handshake: the same at both ends, and on no other link. */
    bool initiator;                  /* This end's role in the handshake. */
};

/* Signs the prefix, the subject, the hash and this end's role. */
enum alder_status binding_sign(uint8_t out[SIGNATURE_SIZE], const struct link_binding *binding, const char *prefix,
                               struct slice subject, const struct identity *signer, struct alder_error *err);
/* Appends to the batch one check of such a signature by the other end. */
void binding_add_check(struct signature_batch *batch, const struct link_binding *binding, const char *prefix,
                       struct slice subject, const struct peer_id *signer, const struct certificate *certificate,
                       const uint8_t signature[SIGNATURE_SIZE]);

#endif
