#include "node/host/rules.h"

#include <sodium.h>

#include "node/host/notices.h"
#include "node/host/state.h"
#include "node/host/topics.h"
#include "topic/history/history.h"
#include "topic/rules/topic_keys.h"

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
        .set_linking = rules->set_linking,
        .linking = rules->custom_linking ? LINKING_CUSTOM : LINKING_LAST_SEEN,
        .ephemeral = rules->ephemeral,
        .set_retain = rules->set_retain,
        .retain = {rules->retain_bytes, rules->retain_ms},
    };
}

/* NULL unless the topic is joined and its rules are here. Lent until that topic is next written to. */
static struct descriptor *current_rules(struct host *host, const struct topic_ref *topic)
{
    struct replica *replica = core_replica(host->core, &topic->id);
    return replica ? history_descriptor(replica_history(replica)) : NULL;
}

/* Joins, and gives ALDER_END until the topic has caught up, so that the new version follows the latest one. */
static enum alder_status await_catching_up(struct host *host, const struct topic_ref *topic, struct alder_error *err)
{
    struct replica *replica;
    TRY(topics_enter(host, topic, &replica, err));
    return replica_may_seal(replica) && !replica_is_catching_up(replica) ? ALDER_OK : ALDER_END;
}

static enum alder_status await_rules(struct host *host, const struct topic_ref *topic, struct alder_error *err)
{
    TRY(await_catching_up(host, topic, err));
    if (!current_rules(host, topic))
        return error_set(err, ALDER_NOT_FOUND, "%s has not been created, or its rules have not reached this node",
                         topic_format(&topic->owner, topic->name.text).text);
    return ALDER_OK;
}

typedef enum alder_status rules_writer(struct history *, const struct rules_change *, struct moment,
                                       struct alder_error *);

static enum alder_status write_version(struct host *host, const struct topic_ref *topic, rules_writer *write,
                                       const struct rules_change *change, struct alder_error *err)
{
    struct replica *replica;
    TRY(topics_enter(host, topic, &replica, err));
    struct history *history = replica_history(replica);
    struct descriptor *before = history_descriptor(history) ? descriptor_hold(history_descriptor(history)) : NULL;
    enum alder_status status = write(history, change, host->now, err);
    replica_history_written(replica, host->now);
    if (status == ALDER_OK)
        status =
            host->options.extension->rules_written(host->extension_state, before, history_descriptor(history), err);
    descriptor_release(before);
    return status;
}

static enum alder_status link_under(struct host *host, const struct topic_ref *parent, const struct topic_ref *child,
                                    struct alder_error *err)
{
    struct rules_change change = {.link_subtopic = current_rules(host, child)};
    return write_version(host, parent, history_update, &change, err);
}

/* Otherwise it is the parent that lags on this device, and following it would bring an old key back. */
static bool knows_key_of(struct host *host, const struct descriptor *parent, const struct descriptor *child)
{
    const struct identity *owner = keyring_find(&host->identities.keyring, &parent->owner);
    struct topic_keys keys = {0};
    struct cipher_key current;
    bool knows = topic_keys_open(&keys, &current, parent, owner, NULL) == ALDER_OK &&
                 topic_keys_find(&keys, child->readers.key_id.data) != NULL;
    sodium_memzero(&current, sizeof current);
    topic_keys_free(&keys);
    return knows;
}

/* Sub-topics that share a private topic's key must get each new one. Only a topic that lagged is descended into, and
 * it lags no longer, so links that form a cycle end too. */
static enum alder_status bring_subtopics_along(struct host *host, const struct topic_ref *topic, unsigned depth,
                                               struct alder_error *err)
{
    struct descriptor *parent = current_rules(host, topic);
    if (!descriptor_is_private(parent) || depth == NESTING_DEPTH_MAX)
        return ALDER_OK;
    descriptor_hold(parent);
    enum alder_status status = ALDER_OK;
    struct subtopic subtopic;
    for (struct dag_list rest = parent->subtopics; status == ALDER_OK && subtopic_next(&rest, &subtopic);) {
        struct topic_ref child = topic_ref_of(&topic->owner, &subtopic.name);
        const struct descriptor *rules = current_rules(host, &child);
        if (!rules || !descriptor_lags(rules, parent) || !knows_key_of(host, parent, rules))
            continue;
        status = write_version(host, &child, history_update, &(struct rules_change){.under = parent}, err);
        if (status == ALDER_OK)
            status = bring_subtopics_along(host, &child, depth + 1, err);
    }
    descriptor_release(parent);
    return status;
}

/* On a second device the sub-topics may not be joined, and a removed reader would keep their key. */
static enum alder_status await_subtopics(struct host *host, const struct topic_ref *topic, struct alder_error *err)
{
    const struct descriptor *rules = current_rules(host, topic);
    if (!descriptor_is_private(rules))
        return ALDER_OK;
    bool waiting = false;
    struct subtopic subtopic;
    for (struct dag_list rest = rules->subtopics; subtopic_next(&rest, &subtopic);) {
        struct topic_ref child = topic_ref_of(&topic->owner, &subtopic.name);
        enum alder_status status = await_catching_up(host, &child, err);
        if (status != ALDER_OK && status != ALDER_END)
            return status;
        waiting |= status == ALDER_END;
    }
    return waiting ? ALDER_END : ALDER_OK;
}

static enum alder_status create_typing_topic(struct host *host, const struct topic_ref *group, struct alder_error *err)
{
    struct topic_name name;
    if (name_split(group->name.text).kind != NAME_GROUP || !name_typing_of(&name, group->name.text))
        return ALDER_OK;
    struct topic_ref typing = topic_ref_of(&group->owner, &name);
    struct rules_change change = {.under = current_rules(host, group)};
    TRY(write_version(host, &typing, history_create, &change, err));
    return link_under(host, group, &typing, err);
}

struct job {
    struct topic_ref topic;
    const struct identity *owner;
    struct rules_change change;
    bool has_parent;
    struct topic_ref parent;
};

static enum alder_status read_job(struct job *job, struct host *host, const struct control_message *message,
                                  struct alder_error *err)
{
    *job = (struct job){.change = change_of(message), .has_parent = message->rules.under.len > 0};
    TRY(topic_ref_decode(&job->topic, &message->owner, message->name, err));
    enum alder_status status = host_find_identity(host, &message->owner, &job->owner, err);
    if (status == ALDER_NOT_FOUND)
        return error_set(err, ALDER_REJECTED, "only its owner can change the rules of %s",
                         topic_format(&job->topic.owner, job->topic.name.text).text);
    if (status != ALDER_OK || !job->has_parent)
        return status;
    TRY(topic_ref_decode(&job->parent, &message->owner, message->rules.under, err));
    if (cid_equal(&job->parent.id, &job->topic.id))
        return error_set(err, ALDER_INVALID, "a topic cannot be under itself");
    TRY(await_rules(host, &job->parent, err));
    job->change.under = current_rules(host, &job->parent);
    return ALDER_OK;
}

/* So that rules which cannot be leave no joined topic behind. */
static enum alder_status try_first_version(struct host *host, const struct job *job, struct alder_error *err)
{
    struct descriptor *trial;
    struct signing signing = {job->owner, host->now.wall_us, &host->random};
    TRY(descriptor_create(&trial, job->topic.name.text, &job->change, &signing, err));
    descriptor_release(trial);
    return ALDER_OK;
}

/* Waits while its first version is not on disk, since that may yet be lost. */
static enum alder_status refuse_existing(struct host *host, const struct topic_ref *topic, struct alder_error *err)
{
    struct history_view view;
    enum alder_status status = history_committed(&view, replica_history(core_replica(host->core, &topic->id)), err);
    if (status == ALDER_NOT_FOUND || (status == ALDER_OK && view.state.descriptor.version == 0))
        return ALDER_END;
    TRY(status);
    return error_set(err, ALDER_EXISTS, "%s exists already; update it to change its rules",
                     topic_format(&topic->owner, topic->name.text).text);
}

enum alder_status rules_create(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    struct host *host = connection->host;
    struct job job;
    TRY(read_job(&job, host, message, err));
    if (!core_is_joined(host->core, &job.topic.id))
        TRY(try_first_version(host, &job, err));
    topics_note_join(connection, &job.topic.id);
    if (!current_rules(host, &job.topic))
        TRY(await_catching_up(host, &job.topic, err));
    if (current_rules(host, &job.topic))
        return refuse_existing(host, &job.topic, err);
    TRY(write_version(host, &job.topic, history_create, &job.change, err));
    TRY(create_typing_topic(host, &job.topic, err));
    if (job.has_parent)
        TRY(link_under(host, &job.parent, &job.topic, err));
    connection_answer_when_durable(connection);
    return ALDER_OK;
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
static void start_catching_up(struct connection *connection, const struct job *job)
{
    struct host *host = connection->host;
    const struct descriptor *rules = current_rules(host, &job->topic);
    if (connection->catches_up || !rules || !may_exclude_a_publisher(rules, &job->change))
        return;
    connection->catches_up = true;
    core_catch_up(host->core, &job->topic.id, host->now);
    struct subtopic subtopic;
    for (struct dag_list rest = rules->subtopics; descriptor_is_private(rules) && subtopic_next(&rest, &subtopic);) {
        struct topic_ref child = topic_ref_of(&job->topic.owner, &subtopic.name);
        core_catch_up(host->core, &child.id, host->now);
    }
}

static enum alder_status update(struct connection *connection, const struct control_message *message,
                                struct alder_error *err)
{
    struct host *host = connection->host;
    struct job job;
    TRY(read_job(&job, host, message, err));
    struct replica *replica;
    TRY(topics_enter(host, &job.topic, &replica, err));
    start_catching_up(connection, &job);
    TRY(await_rules(host, &job.topic, err));
    TRY(await_subtopics(host, &job.topic, err));
    if (message->rules.owner_publishes_alone)
        TRY(check_owner_is_alone(current_rules(host, &job.topic), err));
    TRY(write_version(host, &job.topic, history_update, &job.change, err));
    if (job.has_parent)
        TRY(link_under(host, &job.parent, &job.topic, err));
    TRY(bring_subtopics_along(host, &job.topic, 0, err));
    connection_answer_when_durable(connection);
    return ALDER_OK;
}

enum alder_status rules_update(struct connection *connection, const struct control_message *message,
                               struct alder_error *err)
{
    enum alder_status status = update(connection, message, err);
    connection->catches_up &= status == ALDER_END;
    return status;
}

void rules_mark(struct host *host, const struct cid *topic)
{
    struct cid *marked = ARRAY_PUSH(&host->stored_topics);
    if (marked)
        *marked = *topic;
}

static void review(struct host *host, const struct cid *id)
{
    struct replica *replica = core_replica(host->core, id);
    const struct descriptor *rules = replica ? history_descriptor(replica_history(replica)) : NULL;
    if (!rules || !descriptor_is_private(rules) || rules->subtopics.count == 0 ||
        !keyring_find(&host->identities.keyring, &rules->owner))
        return;
    struct cid *reviewed = map_put(&host->reviewed_rules, id);
    if (!reviewed || cid_equal(reviewed, &rules->cid))
        return;
    *reviewed = rules->cid;
    struct alder_error err;
    struct topic_ref topic = topic_ref_of(&rules->owner, &rules->name);
    if (bring_subtopics_along(host, &topic, 0, &err) != ALDER_OK) {
        error_wrap(&err, err.status, "a sub-topic did not get the topic's new key");
        notices_add(host, CORE_NOTICE_STORE, id, err.message);
        mending_note_failure(host, err.status);
    }
}

void rules_review(struct host *host)
{
    while (host->stored_topics.count > 0) {
        struct cid topic = host->stored_topics.items[--host->stored_topics.count];
        review(host, &topic);
    }
}
