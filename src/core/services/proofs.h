/* The signatures by which the provider of an owned service, and whoever sends to it, show which peer they act for.
 * Each holds for one service, in one part, from one end of one link. */
#ifndef ALDER_CORE_SERVICES_PROOFS_H
#define ALDER_CORE_SERVICES_PROOFS_H

#include "core/links/links.h"
#include "core/services/name.h"

enum proof_part { PROOF_PROVIDER, PROOF_SENDER };

/* These are its bytes on the wire, where a root's ends before the certificate. */
struct proof {
    struct peer_id peer;
    uint8_t signature[SIGNATURE_SIZE];
    struct certificate certificate;
};

struct proofs {
    const struct history_node *node;
    struct map signatures; /* Made or checked lately, by all that they cover: every message repeats its proof. */
};

void proofs_init(struct proofs *proofs, const struct history_node *node);
void proofs_free(struct proofs *proofs);

/* The identity with which this node acts for the peer. ALDER_REJECTED if it has none, or knows that it is revoked. */
enum alder_status proofs_find_signer(const struct proofs *proofs, const struct peer_id *peer,
                                     const struct identity **out, struct alder_error *err);
/* Whether the device is known to be revoked. None, which stands for the root, is not. */
bool proofs_is_revoked(const struct proofs *proofs, const struct peer_id *peer, const struct peer_id *device);

/* In both, the remote's link is up. NULL stands for this node, which proves itself to itself as to any other. */
enum alder_status proofs_make(struct proofs *proofs, struct proof *out, enum proof_part part,
                              const struct service_name *name, const struct remote *to, const struct peer_id *peer,
                              struct alder_error *err);
/* False too for a device that is known to be revoked. */
bool proofs_check(struct proofs *proofs, struct proof *out, enum proof_part part, const struct service_name *name,
                  const struct remote *from, struct slice encoded);

struct slice proof_view(const struct proof *proof);

#endif
