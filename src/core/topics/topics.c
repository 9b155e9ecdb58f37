#include "core/topics/topics.h"

#include <stdlib.h>

#include "core/links/sending.h"
#include "topic/history/graph/signers.h"
#include "topic/history/tables/outdated.h"
#include "topic/history/write/newer.h"

/* A topic and its parts, in one allocation that starts with the topic. */
struct entry {
    struct topic topic;
    struct discovery discovery;
    struct topic_port port;
    struct entry *next_due;
    uint64_t filed_ms; /* See tidying_file. */
    char name[];
};

static const uint64_t *find_filed_ms(void *context, const struct cid *id)
{
    const struct entry *entry = map_object(&((struct topics *)context)->all, id);
    return entry ? &entry->filed_ms : NULL;
}

static void on_tidied(void *context, const struct cid *id)
{
    struct kept *kept = ((struct topics *)context)->kept;
    if (kept_find(kept, id))
        kept_recount(kept, id);
}

void topics_init(struct topics *topics, const struct driver *driver, struct replica_node *replicas,
                 struct commits *commits, const struct peers *peers, struct kept *kept)
{
    *topics = (struct topics){.driver = driver, .replicas = replicas, .commits = commits, .peers = peers, .kept = kept};
    topics->ports = (struct topic_ports){.links = peers->links, .overlay = replicas->histories->overlay};
    commits->open = (struct open_topics){find_filed_ms, on_tidied, topics};
    map_init(&topics->ports.waiting, sizeof(struct cid), sizeof(uint64_t), driver->options.random);
    map_init(&topics->all, sizeof(struct cid), sizeof(struct topic *), driver->options.random);
}

static struct entry *entry_of(struct topic *topic)
{
    return (struct entry *)topic;
}

struct topic *topics_find(const struct topics *topics, const struct cid *id)
{
    return map_object(&topics->all, id);
}

static void set_for_others(struct topics *topics, struct topic *topic, bool for_others)
{
    topics->awake_for_others = topics->awake_for_others - topic->for_others + for_others;
    topic->for_others = for_others;
}

/* Counts the topic's present size against the keeper's quota, if it is kept only for others. */
static void count_kept(struct topics *topics, struct topic *topic)
{
    set_for_others(topics, topic, topic->kept && !topic->joined);
    /* Those who may only ask must not be able to take all of the topic's room. */
    replica_limit_request_bytes(topic->replica,
                                topic->for_others ? topics->driver->options.keep_bytes / 4 : UINT64_MAX);
    kept_count_awake(topics->kept, topic);
}

/* A keeper retains as the topic's rules say, whatever was once chosen on this node. */
static void follow_topic_retention(struct topic *topic)
{
    struct history *history = topic_history(topic);
    if (topic->for_others && retention_is_set(history_state(history)->local_retain) &&
        history_set_retention(history, (struct retention){0}, NULL) == ALDER_OK)
        replica_history_written(topic_touch(topic), topic->driver->now);
}

/* Opening and closing. */

static void stir(struct topics *topics, const struct cid *id)
{
    if (topics->driver->options.port->topics_changed)
        (void)ARRAY_APPEND(&topics->stirred, *id, NULL);
}

static void close_topic(struct topics *topics, struct topic *topic)
{
    struct entry *entry = entry_of(topic);
    set_for_others(topics, topic, false);
    map_remove(&topics->ports.waiting, &topic->id);
    if (topic->replica)
        tidying_file(topic_history(topic), &entry->filed_ms, topics->driver->now.steady_ms);
    commits_note_due(topics->commits, (struct agenda_entry){entry->filed_ms, topic->id});
    replica_close(topic->replica);
    discovery_stop(&entry->discovery);
    descriptor_release(topic->announced);
    topic_port_close(&entry->port);
    timers_remove(&topics->timers, &topic->timer);
    map_remove(&topics->all, &topic->id);
    stir(topics, &topic->id);
    free(entry);
}

void topics_close(struct topics *topics, struct topic *topic)
{
    struct cid id = topic->id;
    close_topic(topics, topic);
    kept_recount(topics->kept, &id);
}

static enum alder_status start_topic(struct topics *topics, struct entry *entry, struct alder_error *err)
{
    struct topic *topic = &entry->topic;
    struct history *history = NULL;
    entry->port = (struct topic_port){.all = &topics->ports, .topic = topic, .discovery = &entry->discovery};
    stir(topics, &topic->id);
    TRY(discovery_start(&entry->discovery, topics->peers, topic, err));
    TRY(history_open(&history, topics->replicas->histories, &topic->owner, topic->name, err));
    topic->joined = history_state(history)->joined;
    topic->kept = history_state(history)->kept;
    TRY(replica_open(&topic->replica, topics->replicas, history, &entry->port, topics->driver->now, err));
    discovery_check_descriptor(&entry->discovery);
    count_kept(topics, topic);
    follow_topic_retention(topic);
    topic_touch(topic);
    /* What was written while it was closed may not be committed yet. */
    if (topic->for_others)
        replica_history_written(topic->replica, topics->driver->now);
    return ALDER_OK;
}

enum alder_status topics_open(struct topic **out, struct topics *topics, const struct peer_id *owner, const char *name,
                              struct alder_error *err)
{
    struct cid id = topic_id_of(owner, name);
    *out = topics_find(topics, &id);
    if (*out)
        return ALDER_OK;
    TRY(name_check_owner(name, owner, err));
    TRY(outdated_check_topic(overlay_view(topics->commits->overlay), &id, err));
    size_t size = strlen(name) + 1;
    struct entry *entry = map_add_object(&topics->all, &id, sizeof *entry + size);
    if (!entry)
        return error_no_memory(err);
    struct topic *topic = &entry->topic;
    *topic = (struct topic){.driver = topics->driver,
                            .id = id,
                            .name = memcpy(entry->name, name, size),
                            .holder.owner = topic,
                            .timers = &topics->timers};
    entry->filed_ms = MOMENT_NEVER;
    if (owner)
        topic->owner = *owner;
    if (!timers_add(&topics->timers, &topic->timer, entry)) {
        map_remove(&topics->all, &id);
        free(entry);
        return error_no_memory(err);
    }
    enum alder_status status = start_topic(topics, entry, err);
    if (status != ALDER_OK) {
        topics_close(topics, topic);
        return status;
    }
    *out = topic;
    return ALDER_OK;
}

enum alder_status topics_load(struct topics *topics, struct alder_error *err)
{
    struct history_view view = {.store = topics->driver->options.store};
    enum alder_status status;
    while ((status = history_view_next(&view, NULL, err)) == ALDER_OK) {
        struct topic *topic = NULL;
        if (view.state.joined && outdated_check(&view, NULL) != ALDER_UNSUPPORTED)
            TRY(topics_open(&topic, topics, &view.state.owner, view.state.name.text, err));
        else if (view.state.kept && !view.state.joined && topics->driver->options.keep_bytes > 0 &&
                 !topics_find(topics, &view.state.id))
            TRY(kept_count_dormant(topics->kept, &view, err));
    }
    return end_is_ok(status);
}

void topics_free(struct topics *topics)
{
    while (topics->all.count > 0)
        close_topic(topics, map_object_at(&topics->all, topics->all.count - 1));
    map_free(&topics->all);
    map_free(&topics->ports.waiting);
    free(topics->stirred.items);
    timers_free(&topics->timers);
}

/* Membership. */

static enum alder_status store_membership(struct topics *topics, struct topic *topic, struct alder_error *err)
{
    struct history *history = topic_history(topic);
    if (history_state(history)->joined == topic->joined && history_state(history)->kept == topic->kept)
        return ALDER_OK;
    TRY(history_set_membership(history, topic->joined, topic->kept, err));
    commits_note_topics_changed(topics->commits);
    replica_history_written(topic_touch(topic), topics->driver->now);
    return ALDER_OK;
}

enum alder_status topics_set_membership(struct topics *topics, struct topic *topic, bool joined, bool kept,
                                        struct alder_error *err)
{
    topic->joined = joined;
    topic->kept = kept;
    enum alder_status status = store_membership(topics, topic, err);
    count_kept(topics, topic);
    follow_topic_retention(topic);
    if (!joined && !(kept && topics->driver->options.keep_bytes > 0))
        close_topic(topics, topic);
    return status;
}

enum alder_status topics_purge(struct topics *topics, struct topic *topic, struct alder_error *err)
{
    struct cid id = topic->id;
    close_topic(topics, topic);
    kept_forget(topics->kept, &id);
    return commits_purge(topics->commits, &id, err);
}

enum alder_status topics_join(struct topics *topics, const struct peer_id *owner, const char *name, struct cid *id,
                              struct alder_error *err)
{
    struct topic *topic = NULL;
    TRY(topics_open(&topic, topics, owner, name, err));
    *id = topic->id;
    discovery_hurry(&entry_of(topic)->discovery);
    return topics_set_membership(topics, topic, true, topic->kept, err);
}

/* Inputs. */

void topics_receive(struct topics *topics, struct remote *from, const struct cid *id, struct slice message)
{
    struct topic *topic = topics_find(topics, id);
    if (topic) {
        replica_receive(topic_touch(topic), &from->peer.contact, message, topics->driver->now);
        return;
    }
    struct slice reply = replica_stranger_reply(message);
    if (reply.len > 0)
        links_send_item(topics->ports.links, from, REPLICA_CONTROL, wire_head(WIRE_TOPIC, id->bytes), reply);
}

/* Backwards, since a replica can release the link as it is told. */
void topics_tell_holders(const struct topics *topics, const struct remote *remote,
                         void (*input)(struct replica *, const struct node_id *, struct moment))
{
    for (size_t i = remote->holders.count; i-- > 0;)
        input(topic_touch(remote->holders.items[i]->owner), &remote->peer.contact.id, topics->driver->now);
}

void topics_on_drained(const struct topics *topics, struct remote *remote)
{
    while (remote->stalled.count > 0) {
        struct link_holder *holder =
            *(struct link_holder *const *)map_key_at(&remote->stalled, remote->stalled.count - 1);
        map_remove(&remote->stalled, &holder);
        replica_link_drained(topic_touch(holder->owner), &remote->peer.contact.id, topics->driver->now);
    }
}

void topics_meet(struct topics *topics, const struct remote *remote)
{
    for (size_t i = 0; i < topics->all.count; i++)
        replica_add_member(topic_touch(map_object_at(&topics->all, i)), &remote->peer.contact, REPLICA_MEMBER_NAMED,
                           topics->driver->now);
}

void topics_on_commit_failed(struct topics *topics, const struct alder_error *cause)
{
    topic_ports_on_commit_failed(&topics->ports);
    for (size_t i = 0; i < topics->all.count; i++) {
        struct topic *topic = map_object_at(&topics->all, i);
        replica_commit_failed(topic_touch(topic), cause, topics->driver->now);
        entry_of(topic)->filed_ms = MOMENT_NEVER;
        store_membership(topics, topic, NULL);
        count_kept(topics, topic);
    }
}

/* The node leaves it, so that it takes no part in what it would misjudge. What a keeper holds of it stays counted. */
static void give_up_outdated(struct topics *topics, struct topic *topic)
{
    struct alder_error cause;
    if (outdated_check_topic(overlay_view(topics->commits->overlay), &topic->id, &cause) != ALDER_OK)
        driver_notify(topics->driver, CORE_NOTICE_OUTDATED, &topic->id, "%s", cause.message);
    topic->joined = false;
    store_membership(topics, topic, NULL);
    topics_close(topics, topic);
}

static void take_turn(struct topics *topics, struct entry *entry)
{
    struct topic *topic = &entry->topic;
    if (history_is_outdated(topic_history(topic))) {
        give_up_outdated(topics, topic);
        return;
    }
    topics->driver->counters->topic_turns++;
    discovery_tick(&entry->discovery);
    topic_port_tick(&entry->port);
    count_kept(topics, topic);
    tidying_file(topic_history(topic), &entry->filed_ms, topics->driver->now.steady_ms);
    timers_set(&topics->timers, &topic->timer,
               min_u64(replica_deadline_ms(topic->replica), discovery_deadline_ms(&entry->discovery)));
}

/* Each topic sees for itself whether a certificate or revocation that is new to the node concerns it. */
static void spread_facts(struct topics *topics)
{
    struct history_node *histories = topics->replicas->histories;
    bool has_new_keys = topics->keyring_changes != histories->keyring->changes;
    if (has_new_keys)
        signers_remember_own(histories, NULL); /* The store's failures are reported by its other users. */
    if (topics->last_fact == histories->last_fact && !has_new_keys)
        return;
    topics->last_fact = histories->last_fact;
    topics->keyring_changes = histories->keyring->changes;
    for (size_t i = 0; i < topics->all.count; i++)
        topic_touch(map_object_at(&topics->all, i));
}

/* Each topic has one turn, however much it has left to do, so that a busy one cannot starve the rest or the driver. */
void topics_tick(struct topics *topics)
{
    spread_facts(topics);
    struct entry *due = NULL;
    struct entry **end = &due;
    for (struct entry *entry; (entry = timers_take(&topics->timers, topics->driver->now.steady_ms));) {
        *end = entry;
        end = &entry->next_due;
    }
    *end = NULL;
    for (struct entry *entry = due, *next; entry; entry = next) {
        next = entry->next_due;
        take_turn(topics, entry);
    }
}

uint64_t topics_deadline_ms(const struct topics *topics)
{
    return topics->last_fact != topics->replicas->histories->last_fact ? 0 : timers_deadline_ms(&topics->timers);
}
