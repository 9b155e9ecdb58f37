#include "sim/run/cast.h"

#include <stdlib.h>

#include "topic/history/tables/topic_keys.h"

bool actor_is_running(const struct actor *actor)
{
    return cluster_is_running(actor->node);
}

bool actor_is_reachable(const struct actor *actor)
{
    return actor_is_running(actor) && !actor->node->machine.traits.undiallable;
}

bool actor_is_honest(const struct actor *actor)
{
    return actor->node->machine.traits.conduct == CLUSTER_HONEST &&
           actor->node->machine.traits.relaying == RELAYING_HONESTLY && !actor->lies;
}

struct member *actor_member(const struct actor *actor, const struct run_topic *topic)
{
    for (size_t i = 0; i < actor->memberships.count; i++)
        if (actor->memberships.items[i]->topic == topic)
            return actor->memberships.items[i];
    return NULL;
}

const struct peer_id *actor_id(const struct actor *actor)
{
    return &actor->node->identity.id;
}

size_t actor_number(const struct actor *actor)
{
    return actor->node->machine.index;
}

struct replica *member_replica(const struct member *member)
{
    return actor_is_running(member->actor) ? core_replica(cluster_core(member->actor->node), &member->topic->id) : NULL;
}

void folder_copy(struct stage *stage, struct folder *to, const struct folder *from, const struct run_topic *topic)
{
    size_t size = topic->events.count * sizeof *to->events;
    struct holding *events = to->events != NULL ? to->events : stage_allocate(stage, size);
    if (events == NULL)
        return;
    free(to->seal_marks.items);
    *to =
        (struct folder){from->cursor, from->old_held, from->held, from->rules, memcpy(events, from->events, size), {0}};
    for (size_t i = 0; i < from->seal_marks.count; i++)
        STAGE_APPEND(stage, &to->seal_marks, from->seal_marks.items[i]);
}

static void add_core(struct tally *tally, const struct actor *actor)
{
    if (!actor_is_running(actor))
        return;
    struct core_status status = core_status(cluster_core(actor->node));
    tally->seals_received += status.replicas.seals_received;
    tally->seals_admitted += status.histories.seals_admitted;
    tally->sync_bytes += status.replicas.sync_bytes;
    tally->relayed_bytes += status.counters.relayed_bytes;
    tally->links_moved += status.counters.links_moved;
}

struct tally cast_tally(const struct cast *cast)
{
    struct tally tally = cast->stopped_cores;
    for (size_t i = 0; i < cast->actors.count; i++) {
        const struct actor *actor = cast->actors.items[i];
        add_core(&tally, actor);
        tally.traffic.messages += actor->node->traffic.messages;
        tally.traffic.bytes += actor->node->traffic.bytes;
        tally.traffic.packet_bytes += actor->node->traffic.packet_bytes;
    }
    return tally;
}

struct actor *cast_pick(struct cast *cast, bool (*fits)(const struct actor *actor))
{
    /* Fair draws while fitting actors are common; then a search, in case they are rare. */
    enum { DRAWS = 200 };
    size_t count = cast->actors.count, index = 0;
    for (size_t tries = 0; tries < DRAWS + count; tries++) {
        index = tries < DRAWS ? (size_t)random_below(cast->stage->random, count) : (index + 1) % count;
        if (fits(cast->actors.items[index]))
            return cast->actors.items[index];
    }
    return NULL;
}

struct actor *cast_add_actor(struct cast *cast, struct cluster_node *node)
{
    struct actor *actor = stage_has(cast->stage, node) ? stage_allocate(cast->stage, sizeof *actor) : NULL;
    if (actor == NULL || !STAGE_APPEND(cast->stage, &cast->actors, actor))
        return NULL;
    actor->node = node;
    uint64_t skew_us = 1000 * cast->stage->plan->skew_ms;
    node->machine.traits.clock_offset_us =
        (int64_t)random_below(cast->stage->random, 2 * skew_us + 1) - (int64_t)skew_us;
    return actor;
}

struct member *cast_add_member(struct cast *cast, struct actor *actor, struct run_topic *topic)
{
    struct member *member = actor_member(actor, topic);
    if (member != NULL)
        return member;
    struct stage *stage = cast->stage;
    member = stage_allocate(stage, sizeof *member + topic->events.count * sizeof *member->ever_had);
    struct holding *events = stage_allocate(stage, topic->events.count * sizeof *events);
    if (member == NULL || events == NULL)
        return NULL;
    *member = (struct member){.index = cast->members.count,
                              .actor = actor,
                              .topic = topic,
                              .joined_us = stage->world->now_us,
                              .folder.events = events};
    bool listed = STAGE_APPEND(stage, &cast->members, member) && STAGE_APPEND(stage, &topic->members, member) &&
                  STAGE_APPEND(stage, &actor->memberships, member);
    return listed ? member : NULL;
}

void cast_start(struct cast *cast, struct actor *actor)
{
    actor->stopping = false;
    if (!stage_check(cast->stage, cluster_start(actor->node, &cast->stage->err)))
        return;
    for (size_t i = 0; i < ACTOR_PEERS_MAX; i++)
        if (actor->peers[i] != NULL)
            stage_check(cast->stage, cluster_introduce(actor->node, actor->peers[i]->node, &cast->stage->err));
    if (actor->keeper != NULL)
        stage_check(cast->stage, cluster_introduce(actor->node, actor->keeper->node, &cast->stage->err));
}

void cast_stop(struct cast *cast, struct actor *actor, enum cluster_ending ending)
{
    add_core(&cast->stopped_cores, actor);
    actor->stopping = true;
    cluster_stop(actor->node, ending);
}

void cast_retire(struct actor *actor)
{
    actor->gone = true;
    for (size_t i = 0; i < actor->memberships.count; i++) {
        struct run_topic *topic = actor->memberships.items[i]->topic;
        size_t at = 0;
        while (topic->members.items[at]->actor != actor)
            at++;
        ARRAY_REMOVE(&topic->members, at, 1);
        topic->has_lost_member = true;
    }
}

static bool join(struct cast *cast, struct actor *actor, const struct run_topic *topic)
{
    struct cid id;
    return stage_check(cast->stage, core_join(cluster_core(actor->node), &topic->owner->node->identity.id, &topic->name,
                                              &id, cluster_moment(actor->node), &cast->stage->err));
}

void cast_join_topics(struct cast *cast, struct actor *actor)
{
    for (size_t i = 0; i < actor->memberships.count && actor_is_running(actor) && !actor->keeps; i++)
        join(cast, actor, actor->memberships.items[i]->topic);
}

bool cast_lists_members(const struct cast *cast)
{
    return cast->stage->plan->is_private || cast->stage->plan->removals > 0;
}

void cast_create_topic(struct cast *cast, const struct run_topic *topic)
{
    if (!join(cast, topic->owner, topic))
        return;
    struct moment now = cluster_moment(topic->owner->node);
    struct replica *replica = core_replica(cluster_core(topic->owner->node), &topic->id);
    const struct sim_plan *plan = cast->stage->plan;
    SCOPED_ARRAY ARRAY_OF(struct peer_id) ids = {0};
    for (size_t i = 0; i < topic->members.count && cast_lists_members(cast); i++)
        if (!topic->members.items[i]->actor->keeps && topic->members.items[i]->actor != topic->owner)
            STAGE_APPEND(cast->stage, &ids, *actor_id(topic->members.items[i]->actor));
    struct rules_change rules = {.make_private = plan->is_private,
                                 .set_retain = true,
                                 .retain = {.size_bytes = plan->retain_bytes, .age_ms = plan->retain_ms}};
    *(plan->ordered ? &rules.add_requesters : &rules.add_publishers) = (struct peer_ids){ids.items, ids.count};
    *(plan->ordered ? &rules.anyone_requests : &rules.anyone_publishes) = !cast_lists_members(cast);
    if (stage_check(cast->stage, history_create(replica_history(replica), &rules, now, &cast->stage->err)))
        replica_history_written(replica, now);
}

void cast_free(struct cast *cast)
{
    for (size_t i = 0; i < cast->actors.count; i++)
        free(cast->actors.items[i]->memberships.items);
    for (size_t i = 0; i < cast->members.count; i++)
        free(cast->members.items[i]->folder.seal_marks.items);
    free(cast->members.items);
    free(cast->actors.items);
    for (size_t i = 0; i < cast->stage->plan->topics && cast->topics != NULL; i++) {
        free(cast->topics[i].members.items);
        free(cast->topics[i].events.items);
        free(cast->topics[i].seals.items);
    }
}

bool actor_opens(const struct actor *actor, const struct cid *topic, struct key_id id, struct cipher_key *out)
{
    const struct machine *machine = &actor->node->machine;
    struct store *store = machine->core ? overlay_view(core_overlay(machine->core)) : memory_store_view(machine->disk);
    SCOPED(topic_keys_free) struct topic_keys opened = {0};
    struct history_view view;
    return history_view_open(&view, store, topic, NULL) == ALDER_OK &&
           topic_keys_find(&(struct key_holder){&opened, &view, &actor->node->keyring}, &id, NULL, out, NULL) ==
               ALDER_OK;
}
