/* What one descriptor allows. Signatures, and all that depends on the history, are the caller's to check. */
#ifndef ALDER_TOPIC_RULES_POLICY_H
#define ALDER_TOPIC_RULES_POLICY_H

#include "event/seal.h"
#include "topic/rules/descriptor.h"

/* Whether a peer's seals may list events. The owner has no such right unless the rule gives it. */
bool policy_may_publish(const struct descriptor *descriptor, const struct peer_id *peer);
bool policy_may_request(const struct descriptor *descriptor, const struct peer_id *peer);
bool policy_may_read(const struct descriptor *descriptor, const struct peer_id *peer);
/* Whether a peer's seals stand by themselves under the current descriptor: it is the owner or an admin, or may publish.
 */
bool policy_stands(const struct descriptor *current, const struct peer_id *publisher);

/* Whether a peer's deletions are taken: it may seal them itself, or ask a publisher to. Anyone may ask in an
 * inbox, but only its user deletes there. */
static inline bool policy_may_delete(const struct descriptor *current, const struct peer_id *peer)
{
    return policy_stands(current, peer) || (current->kind != NAME_INBOX && policy_may_request(current, peer));
}

/* The checks fail with ALDER_REJECTED and a message for the user.
 *
 * How an author gets an event into the topic: by itself, or else by a request. */
enum alder_status policy_check_author(const struct descriptor *descriptor, const struct peer_id *author,
                                      bool *must_request, struct alder_error *err);
/* That the descriptor which a seal names is of the seal's topic and allows its publisher. */
enum alder_status policy_check_seal(const struct descriptor *descriptor, const struct seal *seal,
                                    struct alder_error *err);
/* An event of a seal, by the descriptor that the seal names. last_seen is the parent that LAST_SEEN demands (none for
 * null), and is ignored under CUSTOM. If event_is_request, it is valid only if request_add_check holds too. */
enum alder_status policy_check_event(const struct descriptor *descriptor, const struct seal *seal,
                                     const struct event *event, const struct cid *last_seen, struct alder_error *err);
/* Whether a request that is not published yet would make a valid event. Its signature is not checked. */
enum alder_status policy_check_request(const struct descriptor *descriptor, const struct event *request,
                                       struct alder_error *err);

#endif
