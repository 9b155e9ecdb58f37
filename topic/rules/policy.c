#include "topic/rules/policy.h"

/* An inbox takes requests from anyone, so what they can leave there is kept small. */
enum { INBOX_PAYLOAD_SIZE_MAX = 4096 };

static bool rule_allows(const struct access_rule *rule, const struct peer_id *peer)
{
    return rule->access == ACCESS_ANYONE || peer_list_has(rule->peers, peer);
}

bool policy_may_read(const struct descriptor *descriptor, const struct peer_id *peer)
{
    return !descriptor_is_private(descriptor) || peer_list_has(descriptor->readers.peers, peer);
}

bool policy_may_publish(const struct descriptor *descriptor, const struct peer_id *peer)
{
    return rule_allows(&descriptor->publishers, peer) && policy_may_read(descriptor, peer);
}

bool policy_may_request(const struct descriptor *descriptor, const struct peer_id *peer)
{
    return rule_allows(&descriptor->requesters, peer) &&
           (descriptor->kind == NAME_INBOX || policy_may_read(descriptor, peer));
}

bool policy_stands(const struct descriptor *current, const struct peer_id *publisher)
{
    return descriptor_is_run_by(current, publisher) || policy_may_publish(current, publisher);
}

static enum alder_status refuse(const struct descriptor *descriptor, const struct peer_id *peer, const char *action,
                                struct alder_error *err)
{
    return error_set(err, ALDER_REJECTED, "%s is not allowed to %s \"%s\"%s", peer_id_format(peer).text, action,
                     descriptor->name.text, descriptor_is_derived(descriptor) ? "" : "; its owner can allow that");
}

enum alder_status policy_check_author(const struct descriptor *descriptor, const struct peer_id *author,
                                      bool *must_request, struct alder_error *err)
{
    *must_request = !policy_may_publish(descriptor, author);
    if (*must_request && !policy_may_request(descriptor, author))
        return refuse(descriptor, author, "publish to", err);
    return ALDER_OK;
}

enum alder_status policy_check_seal(const struct descriptor *descriptor, const struct seal *seal,
                                    struct alder_error *err)
{
    if (!cid_equal(&seal->topic, &descriptor->topic))
        return error_set(err, ALDER_REJECTED, "the seal names a descriptor of another topic");
    if (seal->events.count == 0 ? policy_stands(descriptor, &seal->publisher)
                                : policy_may_publish(descriptor, &seal->publisher))
        return ALDER_OK;
    return refuse(descriptor, &seal->publisher, "publish to", err);
}

/* What holds for a request and a published event alike. */
static enum alder_status check_common(const struct descriptor *descriptor, const struct event *event,
                                      const struct cid *last_seen, struct alder_error *err)
{
    if (!cid_equal(&event->topic, &descriptor->topic))
        return error_set(err, ALDER_REJECTED, "the event is of another topic");
    if (event_is_encrypted(event) != descriptor_is_private(descriptor))
        return error_set(err, ALDER_REJECTED, "%s",
                         event_is_encrypted(event) ? "the event is encrypted, but the topic is public"
                                                   : "the topic is private, but the event is not encrypted");
    if (descriptor->kind == NAME_INBOX && event->payload.len > INBOX_PAYLOAD_SIZE_MAX)
        return error_set(err, ALDER_REJECTED, "an inbox record of %zu bytes is over the limit of %d",
                         event->payload.len, INBOX_PAYLOAD_SIZE_MAX);
    if (descriptor->linking == LINKING_LAST_SEEN && !cid_equal(&event->parent, last_seen))
        return error_set(err, ALDER_REJECTED, "under LAST_SEEN linking the event's parent must be %s",
                         cid_is_none(last_seen) ? "null" : cid_format(last_seen).text);
    return ALDER_OK;
}

enum alder_status policy_check_event(const struct descriptor *descriptor, const struct seal *seal,
                                     const struct event *event, const struct cid *last_seen, struct alder_error *err)
{
    TRY(check_common(descriptor, event, last_seen, err));
    if (!peer_id_equal(&event->publisher, &seal->publisher))
        return error_set(err, ALDER_REJECTED, "the event's publisher is not its seal's");
    if (peer_id_equal(&event->author, &event->publisher))
        return ALDER_OK;
    if (!event_is_request(event))
        return error_set(err, ALDER_REJECTED, "the event's author is not its publisher, and has not signed it");
    return policy_may_request(descriptor, &event->author) ? ALDER_OK
                                                          : refuse(descriptor, &event->author, "send requests to", err);
}

enum alder_status policy_check_request(const struct descriptor *descriptor, const struct event *request,
                                       struct alder_error *err)
{
    if (!policy_may_request(descriptor, &request->author))
        return refuse(descriptor, &request->author, "send requests to", err);
    return check_common(descriptor, request, &(struct cid){{0}}, err);
}
