#include "node/host/rules.h"

#include "topic/history/history.h"

static struct peer_ids peers_of(struct slice keys)
{
    return (struct peer_ids){(const struct peer_id *)keys.data, keys.len / PEER_ID_SIZE};
}

static struct rules_change change_of(const struct control_message *message)
{
    const struct control_rules *rules = &message->rules;
    return (struct rules_change){
        .add_publishers =
            rules->owner_publishes_alone ? (struct peer_ids){&message->owner, 1} : peers_of(rules->publishers),
        .anyone_publishes = rules->anyone_publishes,
        .add_requesters = peers_of(rules->requesters),
        .anyone_requests = rules->anyone_requests,
        .nobody_requests = rules->nobody_requests,
        .add_readers = peers_of(rules->readers),
        .make_private = rules->make_private,
        .remove = peers_of(rules->remove),
        .add_admins = peers_of(rules->admins),
        .set_history = rules->set_history,
        .hides_history = rules->hides_history,
        .set_linking = rules->set_linking,
        .linking = rules->custom_linking ? LINKING_CUSTOM : LINKING_LAST_SEEN,
        .ephemeral = rules->ephemeral,
        .set_retain = rules->set_retain,
        .retain = {rules->retain_bytes, rules->retain_ms},
    };
}

/* NULL unless the topic is joined and its rules are here. Lent until that topic is next written to. */
static struct descriptor *current_rules(struct joined *topics, const struct topic_ref *topic)
{
    struct replica *replica = core_replica(topics->engine->core, &topic->id);
    return replica ? history_descriptor(replica_history(replica)) : NULL;
}

/* Joins, and gives ALDER_END until the topic has caught up, so that the new version follows the latest one. */
static enum alder_status await_catching_up(struct joined *topics, const struct topic_ref *topic,
                                           struct alder_error *err)
{
    struct replica *replica;
    TRY(joined_enter(topics, topic, &replica, err));
    return replica_may_seal(replica) && !replica_is_catching_up(replica) ? ALDER_OK : ALDER_END;
}

static enum alder_status await_rules(struct joined *topics, const struct topic_ref *topic, struct alder_error *err)
{
    TRY(await_catching_up(topics, topic, err));
    if (!current_rules(topics, topic))
        return error_set(err, ALDER_NOT_FOUND, "%s has not been created, or its rules have not reached this node",
                         topic_format(&topic->owner, topic->name.text).text);
    return ALDER_OK;
}

typedef enum alder_status rules_writer(struct history *, const struct rules_change *, struct moment,
                                       struct alder_error *);

static enum alder_status write_version(struct joined *topics, const struct topic_ref *topic, rules_writer *write,
                                       const struct rules_change *change, struct alder_error *err)
{
    struct replica *replica;
    TRY(joined_enter(topics, topic, &replica, err));
    struct history *history = replica_history(replica);
    struct descriptor *before = history_descriptor(history) ? descriptor_hold(history_descriptor(history)) : NULL;
    enum alder_status status = write(history, change, topics->engine->now, err);
    replica_history_written(replica, topics->engine->now);
    if (status == ALDER_OK)
        status = topics->engine->extension->rules_written(topics->engine->extension_state, before,
                                                          history_descriptor(history), err);
    descriptor_release(before);
    return status;
}

static enum alder_status link_under(struct joined *topics, const struct topic_ref *parent,
                                    const struct topic_ref *child, struct alder_error *err)
{
    struct rules_change change = {.link_subtopic = current_rules(topics, child)};
    return write_version(topics, parent, history_update, &change, err);
}

static bool may_change(struct joined *topics, const struct descriptor *rules)
{
    return owner_find_signer(&topics->engine->identities.keyring, rules) != NULL;
}

/* The sub-topics of a private topic have its readers. One that is ahead of this node's copy of the parent is left
 * alone, unless the user has just changed that. Links may form a cycle, so only a topic that has changed is descended
 * into. */
static enum alder_status bring_subtopics_along(struct joined *topics, const struct topic_ref *topic, bool was_changed,
                                               unsigned depth, struct alder_error *err)
{
    struct descriptor *parent = current_rules(topics, topic);
    if (!descriptor_is_private(parent) || depth == NESTING_DEPTH_MAX)
        return ALDER_OK;
    descriptor_hold(parent);
    enum alder_status status = ALDER_OK;
    struct subtopic subtopic;
    for (struct dag_list rest = parent->subtopics; status == ALDER_OK && subtopic_next(&rest, &subtopic);) {
        struct topic_ref child = topic_ref_of(&topic->owner, &subtopic.name);
        const struct descriptor *rules = current_rules(topics, &child);
        if (!rules || !descriptor_lags(rules, parent) || !may_change(topics, rules) ||
            (!was_changed && descriptor_is_ahead(rules, parent)))
            continue;
        struct cid before = rules->cid;
        status = write_version(topics, &child, history_update, &(struct rules_change){.under = parent}, err);
        if (status == ALDER_OK && !cid_equal(&before, &current_rules(topics, &child)->cid))
            status = bring_subtopics_along(topics, &child, was_changed, depth + 1, err);
    }
    descriptor_release(parent);
    return status;
}

/* On a second device the sub-topics may not be joined, and a removed reader would stay in them. */
static enum alder_status await_subtopics(struct joined *topics, const struct topic_ref *topic, struct alder_error *err)
{
    const struct descriptor *rules = current_rules(topics, topic);
    if (!descriptor_is_private(rules))
        return ALDER_OK;
    bool waiting = false;
    struct subtopic subtopic;
    for (struct dag_list rest = rules->subtopics; subtopic_next(&rest, &subtopic);) {
        struct topic_ref child = topic_ref_of(&topic->owner, &subtopic.name);
        enum alder_status status = await_catching_up(topics, &child, err);
        if (status != ALDER_OK && status != ALDER_END)
            return status;
        waiting |= status == ALDER_END;
    }
    return waiting ? ALDER_END : ALDER_OK;
}

static enum alder_status create_typing_topic(struct joined *topics, const struct topic_ref *group,
                                             struct alder_error *err)
{
    struct topic_name name;
    if (name_split(group->name.text).kind != NAME_GROUP || !name_typing_of(&name, group->name.text))
        return ALDER_OK;
    struct topic_ref typing = topic_ref_of(&group->owner, &name);
    struct rules_change change = {.under = current_rules(topics, group)};
    TRY(write_version(topics, &typing, history_create, &change, err));
    return link_under(topics, group, &typing, err);
}

struct rules_order {
    struct topic_ref topic;
    struct rules_change change;
    bool has_parent;
    struct topic_ref parent;
};

/* So that a refusal leaves no joined topic behind, an admin's node must hold the rules already. */
static enum alder_status check_holds_rules(struct joined *topics, const struct topic_ref *topic,
                                           struct alder_error *err)
{
    struct history_view view;
    if (core_is_joined(topics->engine->core, &topic->id) ||
        history_view_open(&view, overlay_view(core_overlay(topics->engine->core)), &topic->id, NULL) == ALDER_OK)
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED, "only its owner, or an admin that has synced it, can change the rules of %s",
                     topic_format(&topic->owner, topic->name.text).text);
}

static enum alder_status read_order(struct rules_order *order, struct joined *topics,
                                    const struct control_message *message, struct alder_error *err)
{
    *order = (struct rules_order){.change = change_of(message), .has_parent = message->rules.under.len > 0};
    TRY(topic_ref_decode(&order->topic, &message->owner, message->name, err));
    const struct peer_id *actor = peer_id_is_none(&message->rules.actor) ? &message->owner : &message->rules.actor;
    enum alder_status status = engine_find_identity(topics->engine, actor, &order->change.signer, err);
    if (status != ALDER_OK && (status != ALDER_NOT_FOUND || !peer_id_is_none(&message->rules.actor)))
        return status;
    if (status != ALDER_OK)
        order->change.signer = NULL;
    bool by_owner = status == ALDER_OK && peer_id_equal(actor, &message->owner);
    if (!by_owner && (order->has_parent || message->type == CONTROL_CREATE))
        return error_set(err, ALDER_REJECTED, "only its owner can create %s, or link it under another topic",
                         topic_format(&order->topic.owner, order->topic.name.text).text);
    if (!by_owner)
        return check_holds_rules(topics, &order->topic, err);
    if (!order->has_parent)
        return ALDER_OK;
    TRY(topic_ref_decode(&order->parent, &message->owner, message->rules.under, err));
    if (cid_equal(&order->parent.id, &order->topic.id))
        return error_set(err, ALDER_INVALID, "a topic cannot be under itself");
    TRY(await_rules(topics, &order->parent, err));
    order->change.under = current_rules(topics, &order->parent);
    return ALDER_OK;
}

/* So that rules which cannot be leave no joined topic behind. */
static enum alder_status try_first_version(struct joined *topics, const struct rules_order *order,
                                           struct alder_error *err)
{
    struct descriptor *trial;
    struct signing signing = {order->change.signer, topics->engine->now.wall_us, &topics->engine->random};
    TRY(descriptor_create(&trial, order->topic.name.text, &order->change, &signing, err));
    descriptor_release(trial);
    return ALDER_OK;
}

/* Waits while its first version is not on disk, since that may yet be lost. */
static enum alder_status refuse_existing(struct joined *topics, const struct topic_ref *topic, struct alder_error *err)
{
    struct history_view view;
    enum alder_status status =
        history_committed(&view, replica_history(core_replica(topics->engine->core, &topic->id)), err);
    if (status == ALDER_NOT_FOUND || (status == ALDER_OK && view.state.descriptor.rank == 0))
        return ALDER_END;
    TRY(status);
    return error_set(err, ALDER_EXISTS, "%s exists already; update it to change its rules",
                     topic_format(&topic->owner, topic->name.text).text);
}

enum alder_status rules_create(struct joined *topics, struct caller *caller, const struct control_message *message,
                               struct alder_error *err)
{
    struct rules_order order;
    TRY(read_order(&order, topics, message, err));
    if (!core_is_joined(topics->engine->core, &order.topic.id))
        TRY(try_first_version(topics, &order, err));
    joined_note_join(caller, &order.topic.id);
    if (!current_rules(topics, &order.topic))
        TRY(await_catching_up(topics, &order.topic, err));
    if (current_rules(topics, &order.topic))
        return refuse_existing(topics, &order.topic, err);
    TRY(write_version(topics, &order.topic, history_create, &order.change, err));
    TRY(create_typing_topic(topics, &order.topic, err));
    return order.has_parent ? link_under(topics, &order.parent, &order.topic, err) : ALDER_OK;
}

static enum alder_status check_owner_is_alone(const struct descriptor *rules, struct alder_error *err)
{
    struct dag_list listed = rules->publishers.peers;
    if (listed.count > (peer_list_has(listed, &rules->owner) ? 1U : 0U))
        return error_set(err, ALDER_INVALID, "the topic lists other publishers; remove them by name");
    return ALDER_OK;
}

static bool may_exclude_a_publisher(const struct descriptor *rules, const struct rules_change *change)
{
    bool narrows = change->add_publishers.count > 0 || change->add_readers.count > 0 || change->make_private;
    return change->remove.count > 0 || change->under || (narrows && rules->publishers.access == ACCESS_ANYONE);
}

/* What an excluded publisher wrote stays only if the new version is built on it, so that is fetched first. A private
 * topic's sub-topics lose the same publishers. */
static void start_catching_up(struct joined *topics, struct caller *caller, const struct rules_order *order)
{
    const struct descriptor *rules = current_rules(topics, &order->topic);
    if (caller->catches_up || !rules || !may_exclude_a_publisher(rules, &order->change))
        return;
    caller->catches_up = true;
    core_catch_up(topics->engine->core, &order->topic.id, topics->engine->now);
    struct subtopic subtopic;
    for (struct dag_list rest = rules->subtopics; descriptor_is_private(rules) && subtopic_next(&rest, &subtopic);) {
        struct topic_ref child = topic_ref_of(&order->topic.owner, &subtopic.name);
        core_catch_up(topics->engine->core, &child.id, topics->engine->now);
    }
}

enum alder_status rules_update(struct joined *topics, struct caller *caller, const struct control_message *message,
                               struct alder_error *err)
{
    struct rules_order order;
    TRY(read_order(&order, topics, message, err));
    struct replica *replica;
    TRY(joined_enter(topics, &order.topic, &replica, err));
    start_catching_up(topics, caller, &order);
    TRY(await_rules(topics, &order.topic, err));
    if (may_change(topics, current_rules(topics, &order.topic)))
        TRY(await_subtopics(topics, &order.topic, err));
    if (message->rules.owner_publishes_alone)
        TRY(check_owner_is_alone(current_rules(topics, &order.topic), err));
    TRY(write_version(topics, &order.topic, history_update, &order.change, err));
    if (order.has_parent)
        TRY(link_under(topics, &order.parent, &order.topic, err));
    return bring_subtopics_along(topics, &order.topic, true, 0, err);
}

/* Whether the topic's rules are other ones than at the last review. */
static bool note_reviewed(struct rules_review *review, const struct descriptor *rules)
{
    struct cid *reviewed = map_put(&review->reviewed, &rules->topic);
    if (!reviewed || cid_equal(reviewed, &rules->cid))
        return false;
    *reviewed = rules->cid;
    return true;
}

static void review_subtopics(struct joined *topics, const struct cid *id)
{
    const struct descriptor *rules = current_rules(topics, &(struct topic_ref){.id = *id});
    if (!rules || !may_change(topics, rules))
        return;
    struct alder_error err;
    struct topic_ref topic = topic_ref_of(&rules->owner, &rules->name);
    if (bring_subtopics_along(topics, &topic, false, 0, &err) != ALDER_OK) {
        error_wrap(&err, err.status, "a sub-topic did not get the topic's new readers");
        engine_report(topics->engine, id, &err);
    }
}

static void review_topic(struct rules_review *review, struct joined *topics, const struct cid *id)
{
    const struct descriptor *rules = current_rules(topics, &(struct topic_ref){.id = *id});
    if (!rules || !descriptor_is_private(rules) || !may_change(topics, rules) || !note_reviewed(review, rules))
        return;
    struct cid parent = rules->readers.under;
    review_subtopics(topics, id);
    if (!cid_is_none(&parent))
        review_subtopics(topics, &parent);
}

void rules_review(struct rules_review *review, struct joined *topics)
{
    while (review->stored.count > 0) {
        struct cid topic = review->stored.items[--review->stored.count];
        review_topic(review, topics, &topic);
    }
}
