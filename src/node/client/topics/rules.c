/* Creating topics, changing their rules, and joining and leaving them. */
#include "event/limits.h"
#include "node/client/calls.h"
#include "node/client/result.h"
#include "node/client/topics/resolve.h"
#include "node/client/topics/settling.h"
#include "node/options.h"

/* all_bytes is the size that stands for ALDER_RETAIN_ALL. */
static enum alder_status translate_retention(struct control_rules *out, struct alder_retention retain,
                                             uint64_t all_bytes, struct alder_error *err)
{
    bool all = retain.bytes == ALDER_RETAIN_ALL;
    if (!all && (retain.bytes > OBJECT_NUMBER_MAX || retain.seconds > OBJECT_NUMBER_MAX / 1000))
        return error_set(err, ALDER_LIMIT, "retention is over the limit of 2^53 bytes or milliseconds");
    out->set_retain = retain.bytes > 0 || retain.seconds > 0;
    out->retain_bytes = all ? all_bytes : retain.bytes;
    out->retain_ms = all ? 0 : retain.seconds * 1000;
    return ALDER_OK;
}

static enum alder_status resolve_list(struct buffer *keys, struct slice *out, struct alder_node *node,
                                      struct alder_strings peers, struct alder_error *err)
{
    if (peers.count > PEER_LIST_MAX)
        return error_set(err, ALDER_LIMIT, "%zu peers in a list is over the limit of %d", peers.count, PEER_LIST_MAX);
    for (size_t i = 0; i < peers.count; i++) {
        struct peer_id peer;
        TRY(node_resolve_peer(node, peers.items[i], &peer, err));
        buffer_append(keys, &peer, sizeof peer);
    }
    *out = buffer_view(keys);
    return buffer_status(keys, err);
}

static enum alder_status name_actor(struct control_rules *out, struct alder_node *node, const char *as,
                                    struct alder_error *err)
{
    const struct identity *actor;
    if (!as)
        return ALDER_OK;
    TRY(node_identity(node, as, &actor, err));
    out->actor = actor->id;
    return ALDER_OK;
}

static enum alder_status check_audiences(const struct alder_rules *rules, struct alder_error *err)
{
    if (rules->publishing > ALDER_AUDIENCE_ANYONE || rules->requesting > ALDER_AUDIENCE_ANYONE ||
        rules->linking > ALDER_LINKING_CUSTOM || rules->history > ALDER_HISTORY_JOINED)
        return error_set(err, ALDER_INVALID, "an audience, or the rule for linking or history, is out of range");
    if (rules->publishing == ALDER_AUDIENCE_NOBODY && rules->publishers.count > 0)
        return error_set(err, ALDER_INVALID, "publishers are named, but the owner is to publish alone");
    if (rules->requesting == ALDER_AUDIENCE_LISTED && rules->requesters.count == 0)
        return error_set(err, ALDER_INVALID, "requests are to come from a list, but no peer is named");
    return ALDER_OK;
}

static enum alder_status send_rules(struct alder_node *node, enum control_type type, const struct topic_ref *topic,
                                    const struct alder_rules *rules, struct alder_error *err)
{
    struct topic_ref parent = {0};
    if (rules->under) {
        TRY(node_resolve_topic(node, rules->under, &parent, err));
        if (!peer_id_equal(&parent.owner, &topic->owner))
            return error_set(err, ALDER_REJECTED, "a sub-topic must have the same owner as %s",
                             topic_format(&parent.owner, parent.name.text).text);
    }
    TRY(check_audiences(rules, err));
    struct control_message message = message_about(type, topic);
    struct control_rules *out = &message.rules;
    *out = (struct control_rules){
        .owner_publishes_alone = rules->publishing == ALDER_AUDIENCE_NOBODY,
        .anyone_publishes = rules->publishing == ALDER_AUDIENCE_ANYONE,
        .anyone_requests = rules->requesting == ALDER_AUDIENCE_ANYONE,
        .nobody_requests = rules->requesting == ALDER_AUDIENCE_NOBODY,
        .make_private = rules->is_private,
        .ephemeral = rules->ephemeral,
        .set_linking = rules->linking != ALDER_LINKING_UNCHANGED,
        .custom_linking = rules->linking == ALDER_LINKING_CUSTOM,
        .set_history = rules->history != ALDER_HISTORY_UNCHANGED,
        .hides_history = rules->history == ALDER_HISTORY_JOINED,
        .under = slice_from_text(parent.name.text),
    };
    TRY(translate_retention(out, rules->retain, 0, err));
    SCOPED(buffer_free) struct buffer publishers = {0}, requesters = {0}, readers = {0}, admins = {0}, removed = {0};
    if (rules->publishing == ALDER_AUDIENCE_LISTED && rules->publishers.count == 0)
        buffer_append(&publishers, &topic->owner, sizeof topic->owner);
    TRY(resolve_list(&publishers, &out->publishers, node, rules->publishers, err));
    TRY(resolve_list(&requesters, &out->requesters, node, rules->requesters, err));
    TRY(resolve_list(&readers, &out->readers, node, rules->readers, err));
    TRY(resolve_list(&admins, &out->admins, node, rules->admins, err));
    TRY(name_actor(out, node, rules->as, err));
    TRY(resolve_list(&removed, &out->remove, node, rules->remove, err));
    return call_simply(node, message, err);
}

enum alder_status alder_topic_create(struct alder_node *node, const char *name, const struct alder_rules *rules,
                                     char **out, struct alder_error *err)
{
    struct alder_rules chosen;
    const struct identity *owner;
    struct topic_name normal;
    TRY(OPTIONS_READ(&chosen, rules, err));
    TRY(node_resolve_name(node, name, &normal, err));
    TRY(node_identity(node, chosen.as, &owner, err));
    TRY(name_check_owner(normal.text, &owner->id, err));
    struct topic_ref topic = topic_ref_of(&owner->id, &normal);
    TRY(send_rules(node, CONTROL_CREATE, &topic, &chosen, err));
    return out ? result_give_text(out, topic_format(&topic.owner, topic.name.text).text, err) : ALDER_OK;
}

enum alder_status alder_topic_update(struct alder_node *node, const char *topic, const struct alder_rules *rules,
                                     struct alder_error *err)
{
    struct alder_rules chosen;
    struct topic_ref ref;
    TRY(OPTIONS_READ(&chosen, rules, err));
    TRY(node_resolve_topic(node, topic, &ref, err));
    struct topic_text text = topic_format(&ref.owner, ref.name.text);
    if (peer_id_is_none(&ref.owner))
        return error_set(err, ALDER_REJECTED, "%s has no owner, so its rules cannot change", text.text);
    TRY(send_rules(node, CONTROL_UPDATE, &ref, &chosen, err));
    return settling_finish(node, &ref.id, err);
}

enum alder_status alder_topic_join(struct alder_node *node, const char *topic, const struct alder_join_options *options,
                                   struct alder_error *err)
{
    struct alder_join_options chosen;
    struct topic_ref ref;
    TRY(OPTIONS_READ(&chosen, options, err));
    TRY(node_resolve_topic(node, topic, &ref, err));
    struct control_message message = message_about(CONTROL_JOIN, &ref);
    TRY(translate_retention(&message.rules, chosen.retain, UINT64_MAX, err));
    TRY(name_actor(&message.rules, node, chosen.as, err));
    message.rules.files = chosen.files;
    return call_simply(node, message, err);
}

enum alder_status alder_topic_leave(struct alder_node *node, const char *topic, bool purge, struct alder_error *err)
{
    struct topic_ref ref;
    TRY(node_resolve_topic(node, topic, &ref, err));
    struct control_message call = {.type = CONTROL_LEAVE, .topic = ref.id, .purge = purge};
    struct alder_error cause;
    enum alder_status status = call_simply(node, call, &cause);
    /* On a full disk it may have shared its commit with new events. The commit after a failed one has none. */
    if (status == ALDER_IO)
        status = call_simply(node, call, &cause);
    if (status == ALDER_NOT_FOUND)
        return error_set(err, status, "this node does not hold %s", topic_format(&ref.owner, ref.name.text).text);
    return status == ALDER_OK ? ALDER_OK : error_set(err, status, "%s", cause.message);
}
