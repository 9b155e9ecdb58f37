/* What two nodes show each other before they exchange a private topic, and what that proves. Identities are named by
 * hints, which mean something only to a node that knows the ids already. */
#ifndef ALDER_TOPIC_REPLICATE_MESH_CREDENTIALS_H
#define ALDER_TOPIC_REPLICATE_MESH_CREDENTIALS_H

#include "topic/replicate/mesh/mandates.h"
#include "topic/rules/peer_set.h"

enum { HINT_SIZE = 16, PROOFS_MAX = 64, REVOCATIONS_SHOWN_MAX = 8 };

/* The map on the wire. Slices are borrowed. */
struct credentials {
    struct dag_list proofs;
    struct dag_list mandates;
    uint8_t rules[HINT_SIZE]; /* Names the descriptor that the sender judges by. Zero if it has no owned one. */
    struct slice descriptor;  /* That descriptor, for a node that is proven and judges by another. */
    bool removed;             /* The sender has been told that it is no reader, so it vouches for nobody. */
    struct dag_list revoked;  /* Of bytes: the revocations of devices whose claims the receiver has just shown. */
};

struct proven_device {
    struct peer_id peer;
    struct certificate certificate;
};

typedef ARRAY_OF(struct proven_device) proven_devices;

/* The readers for whom a node has proven to act. Zeroed is none. */
struct credit {
    ARRAY_OF(struct peer_id) readers; /* It holds their keys. */
    ARRAY_OF(struct peer_id) givers;  /* It is their keeper. */
    proven_devices devices;           /* Those that signed for any of them. */
};

/* What every hint and proof between two nodes is tied to. */
struct venue {
    struct cid topic;
    struct replica_counterpart other;
};

void credit_free(struct credit *credit);
/* Empties it, and returns true, if one of its devices has been revoked. */
bool credit_end_if_revoked(struct credit *credit, const struct history_node *node);
bool credit_has_reader(const struct credit *credit, const struct peer_id *peer);
/* Whether the rules list one of its readers; and one of its readers or givers that is not removed. */
bool credit_is_reader(const struct credit *credit, const struct descriptor *rules);
bool credit_holds(const struct credit *credit, const struct descriptor *rules, const struct peer_set *removed);

/* The hint for a peer id, or for the digest in a CID. */
void credentials_hint(uint8_t out[HINT_SIZE], const struct venue *venue, const uint8_t named[PEER_ID_SIZE]);
void credentials_add_proof(struct message_list *proofs, const struct venue *venue, const struct identity *identity);
void credentials_add_mandate(struct message_list *mandates, const struct venue *venue, const struct mandate *mandate);
void credentials_write(struct buffer *out, const struct credentials *credentials);

/* Empty input is an empty map. */
enum alder_status credentials_decode(struct credentials *out, struct slice encoded, struct alder_error *err);
/* Adds to *out those of the readers whose proofs or mandates hold, and to *revoked the devices whose claims would, had
 * they not been revoked. One that does not hold is passed over, since a later release may sign in a way that this one
 * cannot check. */
enum alder_status credentials_check(struct credit *out, proven_devices *revoked, const struct credentials *credentials,
                                    const struct venue *venue, struct dag_list readers, const struct history_node *node,
                                    struct alder_error *err);

#endif
