/* A seal packed with what it is admitted with: the same bytes in the store and on the wire. A bundle is one DAG-CBOR
 * value, [seal: bytes, descriptor: bytes, bodies: [* (bytes / deletion)]], so a message can hold it as FIELD_ANY or
 * FIELD_BYTES. */
#ifndef ALDER_EVENT_BUNDLE_H
#define ALDER_EVENT_BUNDLE_H

#include "event/seal.h"

/* Borrows from its encoding. */
struct bundle {
    struct seal seal;
    struct slice descriptor; /* The one that the seal names, where the seal brings it in; otherwise empty. */
    struct dag_list bodies;  /* One for each of the seal's events, in order; or none at all, once they expired. */
    size_t tombstones;       /* How many of those are a deletion in the place of its event. */
};

/* Appends a bundle. Build `bodies` with dag_write_bytes, or take it from another bundle. */
void bundle_write(struct buffer *out, struct slice seal, struct slice descriptor, struct dag_list bodies);
/* Checks form and limits, the seal's included. Hashes nothing and decodes no event. */
enum alder_status bundle_decode(struct bundle *out, struct slice encoded, struct alder_error *err);
/* That the descriptor and each body hash to the CIDs in the seal; ALDER_MALFORMED names the first that does not. */
enum alder_status bundle_check_hashes(const struct bundle *bundle, struct alder_error *err);
/* That each tombstone is signed, and covers its event in a topic with that owner; with NULL, anyone counts as the
 * owner. ALDER_MALFORMED. */
enum alder_status bundle_check_tombstones(const struct bundle *bundle, const struct peer_id *owner,
                                          const struct verifier *verifier, struct alder_error *err);
/* The same for one event's tombstone, whose signatures it only appends to the batch. */
enum alder_status tombstone_add_checks(struct signature_batch *signatures, struct slice tombstone,
                                       const struct seal *seal, size_t index, const struct peer_id *owner,
                                       struct alder_error *err);
/* For a bundle that passed both checks once: whether its events and tombstones are free of damage. */
bool bundle_bodies_are_sound(const struct bundle *bundle);

/* Takes the first body off a copy of a decoded bundle's list. It is empty where a tombstone lies.
 * for (struct dag_list rest = bundle.bodies; bundle_next_body(&rest, &body);) */
bool bundle_next_body(struct dag_list *rest, struct slice *body);
/* The same, and gives the encoded tombstone, or an empty one. */
bool bundle_next_entry(struct dag_list *rest, struct slice *body, struct slice *tombstone);

static inline bool bundle_lacks_bodies(const struct bundle *bundle)
{
    return bundle->bodies.count < bundle->seal.events.count;
}

#endif
