/* A seal packed with what it is admitted with: the same bytes in the store and on the wire. A bundle is one DAG-CBOR
 * value, [seal: bytes, descriptor: bytes, bodies: [* bytes]], so a message can hold it as FIELD_ANY or FIELD_BYTES. */
#ifndef ALDER_EVENT_BUNDLE_H
#define ALDER_EVENT_BUNDLE_H

#include "event/seal.h"

/* Borrows from its encoding. */
struct bundle {
    struct seal seal;
    struct slice descriptor; /* The one that the seal names, where the seal brings it in; otherwise empty. */
    struct dag_list bodies;  /* One for each of the seal's events, in order; or none at all, once they expired. */
};

/* Appends a bundle. Build `bodies` with dag_write_bytes, or take it from another bundle. */
void bundle_write(struct buffer *out, struct slice seal, struct slice descriptor, struct dag_list bodies);
/* Checks form and limits, the seal's included. Hashes nothing and decodes no event. */
enum alder_status bundle_decode(struct bundle *out, struct slice encoded, struct alder_error *err);
/* That the descriptor and each body hash to the CIDs in the seal; ALDER_MALFORMED names the first that does not. */
enum alder_status bundle_check_hashes(const struct bundle *bundle, struct alder_error *err);
bool bundle_bodies_are_sound(const struct bundle *bundle);

/* Takes the first body off a copy of a decoded bundle's list:
 * for (struct dag_list rest = bundle.bodies; bundle_next_body(&rest, &body);) */
bool bundle_next_body(struct dag_list *rest, struct slice *body);

static inline bool bundle_lacks_bodies(const struct bundle *bundle)
{
    return bundle->bodies.count < bundle->seal.events.count;
}

#endif
