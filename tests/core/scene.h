/* A simulated cluster for one test, with what its nodes told their application. A failure fails the test. */
#ifndef ALDER_TESTS_CORE_SCENE_H
#define ALDER_TESTS_CORE_SCENE_H

#include "tests/sim/meddling.h"
#include "tests/support/test.h"

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS };

struct scene_log {
    size_t notices[CORE_NOTICE_SUSPECT + 1];
    char last_notice[CORE_NOTICE_SUSPECT + 1][ALDER_ERROR_SIZE];
    size_t published;
    size_t publishes_failed;
    size_t messages; /* Of services. Each must start with its number, in 4 bytes. */
    struct node_id last_sender;
    struct peer_id last_peer;
    size_t sends_taken;
    size_t sends_failed;
    enum alder_status last_send_failure;
};

#define SCENE_TEST(function) cmocka_unit_test_setup_teardown(function, scene_set_up, scene_tear_down)
int scene_set_up(void **state);
int scene_tear_down(void **state);

/* A running node that has been told of one other, unless that is NULL. */
struct cluster_node *scene_node(struct cluster_node *peer, struct cluster_traits traits);
void scene_start(struct cluster_node *node);
struct scene_log *scene_log(struct cluster_node *node);
struct core_status scene_status(struct cluster_node *node);
void scene_run(uint64_t duration_ms);
uint64_t scene_now_ms(void);

/* Topics are open, unless an owner is given. */
struct cid scene_join(struct cluster_node *node, const char *name);
struct cid scene_join_owned(struct cluster_node *node, const struct cluster_node *owner, const char *name);
void scene_publish(struct cluster_node *node, const struct cid *topic, size_t payload_size);
struct replica_status scene_replica(struct cluster_node *node, const struct cid *topic);
/* As committed; 0 if the node does not hold the topic. */
uint64_t scene_events(struct cluster_node *node, const struct cid *topic);

#define assert_within(timeout_ms, condition)                                                                           \
    for (uint64_t end_ms = scene_now_ms() + (timeout_ms); !(condition); scene_run(10))                                 \
        if (scene_now_ms() >= end_ms)                                                                                  \
    fail_msg("not within %s: %s", #timeout_ms, #condition)

#define PLAIN ((struct cluster_traits){0})
#define BEHIND_NAT ((struct cluster_traits){.undiallable = true})
#define ONE_SHOT ((struct cluster_traits){.core.transient = true})

#endif
