/* Requests to publish: an event with no publisher, signed by its author. Its id is the CID of those bytes, and can be
 * recovered from the event that a publisher makes of it. */
#ifndef ALDER_EVENT_REQUEST_H
#define ALDER_EVENT_REQUEST_H

#include "event/event.h"
#include "event/signature.h"

/* Who chooses an event's parent: the history, or the author. */
enum linking { LINKING_LAST_SEEN, LINKING_CUSTOM };

/* Appends the signed request. The event's author is the signer, and it has no publisher or author signature yet;
 * under LAST_SEEN it has no parent. */
enum alder_status request_encode(struct buffer *out, const struct event *event, const struct identity *author,
                                 struct alder_error *err);
/* event_decode, and that it is a request with no publisher. Leaves the signature to request_add_check. */
enum alder_status request_decode(struct event *out, struct slice encoded, struct alder_error *err);
/* Appends the event made from a request that request_decode accepted, unknown fields included. Under CUSTOM, pass
 * the request's own parent. */
enum alder_status request_publish(struct buffer *out, struct slice request, const struct peer_id *publisher,
                                  const struct cid *parent, struct alder_error *err);

/* Both take a request or an event made from one, encoded and decoded, and the linking rule of the descriptor that it
 * is judged by. */
void request_add_check(struct signature_batch *batch, struct slice encoded, const struct event *event,
                       enum linking linking);
enum alder_status request_id(struct cid *out, struct slice encoded, enum linking linking, struct alder_error *err);

#endif
