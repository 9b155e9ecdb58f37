#include "sim/story/troupe.h"

#include "topic/history/graph/facts.h"
#include "topic/history/history.h"
#include "topic/history/write/records.h"
#include "topic/rules/policy.h"

const char *player_name(const struct player *player)
{
    static const char *const names[ROLE_COUNT] = {
        "the owner",      "Ann",          "Ben",        "Carol",           "Dave",      "the insider", "the newcomer",
        "the accomplice", "the stranger", "the keeper", "the root's copy", "the phone", "the tablet",  "the old phone"};
    return names[player->role];
}

const struct peer_id *player_id(const struct player *player)
{
    return &player->node->identity.id;
}

bool player_runs(const struct player *player)
{
    return cluster_is_running(player->node);
}

bool troupe_lists(const struct troupe *troupe, enum role peer)
{
    return troupe->added[peer].made_us != 0 || (peer < ROLE_NEWCOMER && troupe->removed[peer].made_us == 0);
}

bool troupe_only_requests(const struct troupe *troupe, enum role peer)
{
    return troupe->stage->plan->ordered && peer == ROLE_CAROL;
}

bool troupe_has_member(const struct troupe *troupe, const struct player *player)
{
    return player_runs(player) && !player->dishonest && troupe_lists(troupe, player->peer);
}

struct replica *troupe_replica(const struct troupe *troupe, const struct player *player)
{
    return player_runs(player) ? core_replica(cluster_core(player->node), &troupe->topic) : NULL;
}

/* ---- Nodes ---- */

bool troupe_open(struct troupe *troupe, struct stage *stage, void *context)
{
    *troupe = (struct troupe){.stage = stage, .name = {"group"}};
    uint64_t skew_us = 1000 * stage->plan->skew_ms;
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        struct cluster_traits traits = {
            .clock_offset_us = (int64_t)random_below(stage->random, 2 * skew_us + 1) - (int64_t)skew_us,
            /* The stranger offers to keep topics too, but nobody has chosen it. */
            .core.keep_bytes = role == ROLE_KEEPER || role == ROLE_STRANGER ? stage->plan->keep_bytes : 0,
            .context = context};
        troupe->players[role] = (struct player){
            .role = role,
            .peer = role,
            .node = cluster_add(stage->cluster, traits),
            .dishonest = role == ROLE_INSIDER || role == ROLE_ACCOMPLICE || role == ROLE_STRANGER,
        };
        if (troupe->players[role].node == NULL)
            return false;
    }
    troupe->topic = topic_id_of(player_id(&troupe->players[ROLE_OWNER]), troupe->name.text);
    return true;
}

static void renew_keyring(struct troupe *troupe, struct cluster_node *node)
{
    keyring_free(&node->keyring);
    stage_check(troupe->stage, keyring_add(&node->keyring, &node->identity, &troupe->stage->err));
}

void troupe_make_device(struct troupe *troupe, enum role device, enum role peer)
{
    const struct identity *root = &troupe->players[peer].node->identity;
    struct cluster_node *node = troupe->players[device].node;
    node->identity.certificate = certificate_make(root, &node->identity.id);
    node->identity.id = root->id;
    troupe->players[device].peer = peer;
    renew_keyring(troupe, node);
}

void troupe_copy_key(struct troupe *troupe, enum role to, enum role from)
{
    troupe->players[to].node->identity = troupe->players[from].node->identity;
    troupe->players[to].peer = troupe->players[from].peer;
    renew_keyring(troupe, troupe->players[to].node);
}

void troupe_start(struct troupe *troupe, enum role role)
{
    static const enum role known[] = {ROLE_ANN, ROLE_BEN, ROLE_CAROL, ROLE_INSIDER, ROLE_KEEPER};
    struct stage *stage = troupe->stage;
    struct cluster_node *node = troupe->players[role].node;
    if (cluster_is_running(node) || !stage_check(stage, cluster_start(node, &stage->err)))
        return;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i] != role && player_runs(&troupe->players[known[i]]))
            stage_check(stage, cluster_introduce(node, troupe->players[known[i]].node, &stage->err));
    if (role != ROLE_KEEPER)
        stage_check(stage, core_join(cluster_core(node), player_id(&troupe->players[ROLE_OWNER]), &troupe->name,
                                     &troupe->topic, cluster_moment(node), &stage->err));
}

void troupe_restore(struct troupe *troupe, enum role role, const struct memory_store *disk)
{
    struct cluster_node *node = troupe->players[role].node;
    struct memory_store *copy = memory_store_clone(disk);
    if (!stage_has(troupe->stage, copy))
        return;
    cluster_stop(node, CLUSTER_KILL);
    memory_store_free(node->machine.disk);
    node->machine.disk = copy;
    troupe_start(troupe, role);
}

/* ---- What users do ---- */

void troupe_create_topic(struct troupe *troupe, enum role by)
{
    struct stage *stage = troupe->stage;
    struct replica *replica = troupe_replica(troupe, &troupe->players[by]);
    struct moment now = cluster_moment(troupe->players[by].node);
    struct peer_id ids[ROLE_NEWCOMER];
    size_t publishers = 0, requesters = 0;
    for (enum role role = 0; role < ROLE_NEWCOMER; role++)
        ids[troupe_only_requests(troupe, role) ? ROLE_NEWCOMER - ++requesters : publishers++] =
            *player_id(&troupe->players[role]);
    struct rules_change rules = {.add_publishers = {ids, publishers},
                                 .add_requesters = {ids + publishers, requesters},
                                 .add_admins = {&ids[ROLE_ANN], 2},
                                 .make_private = stage->plan->is_private,
                                 .set_history = stage->plan->hides_history,
                                 .hides_history = stage->plan->hides_history,
                                 .set_retain = true,
                                 .retain = {stage->plan->retain_bytes, stage->plan->retain_ms}};
    if (replica != NULL && stage_check(stage, history_create(replica_history(replica), &rules, now, &stage->err)))
        replica_history_written(replica, now);
}

static void decide(struct troupe *troupe, enum role by, const struct rules_change *change, struct decision *out)
{
    struct stage *stage = troupe->stage;
    struct replica *replica = troupe_replica(troupe, &troupe->players[by]);
    struct moment now = cluster_moment(troupe->players[by].node);
    if (replica == NULL || !stage_check(stage, history_update(replica_history(replica), change, now, &stage->err)))
        return;
    *out = (struct decision){history_state(replica_history(replica))->descriptor, stage->world->now_us};
    replica_history_written(replica, now);
}

void troupe_add(struct troupe *troupe, enum role by, enum role peer)
{
    decide(troupe, by, &(struct rules_change){.add_publishers = {player_id(&troupe->players[peer]), 1}},
           &troupe->added[peer]);
}

void troupe_remove(struct troupe *troupe, enum role by, enum role peer)
{
    decide(troupe, by, &(struct rules_change){.remove = {player_id(&troupe->players[peer]), 1}},
           &troupe->removed[peer]);
}

static bool tell_fact(struct troupe *troupe, const struct player *player, const struct buffer *encoded)
{
    struct stage *stage = troupe->stage;
    struct replica *replica = troupe_replica(troupe, player);
    struct topic_record fact;
    if (replica == NULL || !stage_check(stage, buffer_status(encoded, &stage->err)) ||
        !stage_check(stage, topic_record_decode(&fact, buffer_view(encoded), &stage->err)) ||
        !stage_check(stage, facts_remember(replica_node(replica)->histories, &fact, &stage->err)))
        return false;
    replica_history_written(replica, cluster_moment(player->node));
    return true;
}

void troupe_certify(struct troupe *troupe, enum role by, enum role device)
{
    struct cluster_node *node = troupe->players[by].node;
    const struct certificate *certificate = &troupe->players[device].node->identity.certificate;
    SCOPED(buffer_free) struct buffer encoded = {0};
    topic_record_write_certificate(&encoded, &node->identity.id, certificate);
    if (tell_fact(troupe, &troupe->players[by], &encoded))
        stage_check(troupe->stage, core_grant_to_device(cluster_core(node), &node->identity, &certificate->device,
                                                        cluster_moment(node), &troupe->stage->err));
}

void troupe_revoke(struct troupe *troupe, enum role by, enum role device)
{
    SCOPED(buffer_free) struct buffer encoded = {0};
    topic_record_write_revocation(&encoded, &troupe->players[by].node->identity,
                                  identity_key(&troupe->players[device].node->identity));
    tell_fact(troupe, &troupe->players[by], &encoded);
}

/* ---- What a node knows ---- */

bool troupe_view(const struct troupe *troupe, const struct player *player, struct history_view *out)
{
    return history_view_open(out, cluster_store(player->node), &troupe->topic, NULL) == ALDER_OK;
}

struct descriptor *troupe_rules(const struct troupe *troupe, const struct player *player)
{
    struct history_view view;
    struct descriptor *rules = NULL;
    if (troupe_view(troupe, player, &view))
        stage_check(troupe->stage,
                    history_load_descriptor(&rules, view.store, &view.state.descriptor, &troupe->stage->err));
    return rules;
}

bool troupe_knows_decision(const struct troupe *troupe, const struct player *player, const struct decision *decision)
{
    struct history_view view;
    if (decision->made_us == 0 || !troupe_view(troupe, player, &view))
        return false;
    for (struct descriptor_ref ref = {0}; history_next_version(&view, &ref, NULL) == ALDER_OK;)
        if (cid_equal(&ref.cid, &decision->version.cid))
            return true;
    return false;
}

bool troupe_lets_publish(const struct troupe *troupe, const struct player *player, enum role peer)
{
    SCOPED_DESCRIPTOR struct descriptor *rules = troupe_rules(troupe, player);
    return rules != NULL && policy_may_publish(rules, player_id(&troupe->players[peer]));
}

bool player_knows_revocation(const struct player *player, const struct player *device)
{
    bool revoked;
    return devices_is_revoked(devices_of_node(cluster_store(player->node)), player_id(device),
                              &device->node->identity.certificate.device, &revoked, NULL) == ALDER_OK &&
           revoked;
}

bool troupe_knows_cut(const struct troupe *troupe, const struct player *player, const struct player *device)
{
    struct history_view view;
    if (!troupe_view(troupe, player, &view))
        return false;
    for (struct held_record held = {0}; records_next_of(&view, RECORD_CUT, player_id(device), &held, NULL) == ALDER_OK;)
        if (peer_id_is_none(&held.record.device) &&
            peer_id_equal(&held.record.revoked, identity_key(&device->node->identity)))
            return true;
    return false;
}
