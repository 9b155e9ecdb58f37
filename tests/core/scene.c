#include "tests/core/scene.h"

#include <stdio.h>
#include <stdlib.h>

#include "topic/history/write/publish.h"

static struct cluster *cluster;

struct scene_log *scene_log(struct cluster_node *node)
{
    return node->machine.traits.context;
}

static void on_notice(void *node, enum core_notice kind, const struct cid *topic, const char *text)
{
    (void)topic;
    scene_log(node)->notices[kind]++;
    snprintf(scene_log(node)->last_notice[kind], ALDER_ERROR_SIZE, "%s", text);
}

static void on_result(void *node, const struct cid *topic, const struct replica_result *result)
{
    (void)topic;
    scene_log(node)->published += result->kind == REPLICA_PUBLISHED;
    scene_log(node)->publishes_failed += result->kind == REPLICA_FAILED;
}

static bool on_message(void *node, const struct core_letter *letter)
{
    assert_int_equal(bytes_get_uint(letter->body.data, 4), scene_log(node)->messages++);
    scene_log(node)->last_sender = letter->node;
    scene_log(node)->last_peer = letter->sender;
    return true;
}

static void on_sent(void *node, uint64_t ticket, const struct alder_error *cause)
{
    (void)ticket;
    scene_log(node)->sends_taken += cause == NULL;
    scene_log(node)->sends_failed += cause != NULL;
    if (cause)
        scene_log(node)->last_send_failure = cause->status;
}

/* ALDER_SEED plays the same tests with other ids and timings. */
int scene_set_up(void **state)
{
    (void)state;
    static const struct core_port application = {
        .notice = on_notice, .result = on_result, .service_message = on_message, .service_sent = on_sent};
    const char *seed = getenv("ALDER_SEED");
    cluster = cluster_new(&(struct cluster_options){.seed = seed ? strtoull(seed, NULL, 10) : 1,
                                                    .latency_ms = 5,
                                                    .jitter_ms = 2,
                                                    .commit_ms = 2,
                                                    .application = &application});
    return cluster ? 0 : -1;
}

int scene_tear_down(void **state)
{
    (void)state;
    for (size_t i = 0; i < cluster->network.nodes.count; i++) {
        cluster_stop(cluster->network.nodes.items[i], CLUSTER_VANISH);
        free(scene_log(cluster->network.nodes.items[i]));
    }
    cluster_free(cluster);
    return 0;
}

void scene_start(struct cluster_node *node)
{
    struct alder_error err;
    assert_ok(cluster_start(node, &err));
}

struct cluster_node *scene_node(struct cluster_node *peer, struct cluster_traits traits)
{
    struct alder_error err;
    traits.context = calloc(1, sizeof(struct scene_log));
    struct cluster_node *node = cluster_add(cluster, traits);
    scene_start(node);
    if (peer)
        assert_ok(cluster_introduce(node, peer, &err));
    return node;
}

struct core_status scene_status(struct cluster_node *node)
{
    return core_status(cluster_core(node));
}

void scene_run(uint64_t duration_ms)
{
    struct alder_error err;
    assert_ok(world_run(&cluster->world, duration_ms, &err));
}

uint64_t scene_now_ms(void)
{
    return cluster->world.now_us / 1000;
}

struct cid scene_join_owned(struct cluster_node *node, const struct cluster_node *owner, const char *name)
{
    struct alder_error err;
    struct topic_name decoded;
    struct cid id;
    assert_ok(name_decode(&decoded, slice_from_text(name), &err));
    assert_ok(
        core_join(cluster_core(node), owner ? &owner->identity.id : NULL, &decoded, &id, cluster_moment(node), &err));
    return id;
}

struct cid scene_join(struct cluster_node *node, const char *name)
{
    return scene_join_owned(node, NULL, name);
}

void scene_publish(struct cluster_node *node, const struct cid *topic, size_t payload_size)
{
    static const uint8_t payload[64 << 10];
    struct alder_error err;
    assert_in_range(payload_size, 0, sizeof payload);
    struct draft draft = {.payload = {payload, payload_size}};
    struct replica_publish publish = {.author = &node->identity, .draft = &draft};
    assert_ok(replica_publish(core_replica(cluster_core(node), topic), &publish, cluster_moment(node), &err));
}

struct replica_status scene_replica(struct cluster_node *node, const struct cid *topic)
{
    return replica_status(core_replica(cluster_core(node), topic), cluster_moment(node));
}

uint64_t scene_events(struct cluster_node *node, const struct cid *topic)
{
    struct history_view view;
    return history_view_open(&view, cluster_store(node), topic, NULL) == ALDER_OK ? view.state.events : 0;
}
