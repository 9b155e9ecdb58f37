#include <stdio.h>

#include "tests/core/scene.h"

enum { QUOTA = 1 << 20, EVENT_SIZE = 32 << 10 };

static struct cluster_node *start_keeper(struct cluster_node *peer)
{
    return scene_node(peer, (struct cluster_traits){.core.keep_bytes = QUOTA});
}

static void publish_many(struct cluster_node *node, const struct cid *topic, size_t bytes)
{
    for (size_t i = 0; i < bytes / EVENT_SIZE; i++) {
        scene_publish(node, topic, EVENT_SIZE);
        scene_run(100);
    }
    scene_run(5 * SECOND_MS);
}

static void members_that_cannot_dial_each_other_are_told_so_and_meet_through_a_keeper(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT);
    struct cluster_node *b = scene_node(hub, BEHIND_NAT);
    scene_run(MINUTE_MS);
    struct cid topic = scene_join(a, "news");
    scene_join(b, "news");
    scene_publish(a, &topic, 1);
    assert_within(10 * SECOND_MS, scene_log(b)->notices[CORE_NOTICE_ALONE] == 1);
    assert_non_null(strstr(scene_log(b)->last_notice[CORE_NOTICE_ALONE], "cannot be dialled"));
    start_keeper(hub);
    assert_within(5 * MINUTE_MS, scene_events(b, &topic) == 1);
    scene_publish(b, &topic, 1);
    assert_within(200, scene_events(a, &topic) == 2);
}

static void a_keeper_carries_a_topic_across_its_restart(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *a = scene_node(keeper, ONE_SHOT);
    struct cid topic = scene_join(a, "news");
    scene_publish(a, &topic, 1);
    assert_within(300, scene_replica(a, &topic).copies == 1 && scene_log(a)->published == 1);
    cluster_stop(a, CLUSTER_QUIT);
    cluster_stop(keeper, CLUSTER_KILL);
    scene_start(keeper);
    assert_true(core_is_kept(cluster_core(keeper), &topic) && !core_is_joined(cluster_core(keeper), &topic));
    struct cluster_node *b = scene_node(keeper, BEHIND_NAT);
    scene_join(b, "news");
    assert_within(300, scene_events(b, &topic) == 1);
}

static void the_topic_that_outgrows_its_share_is_evicted_aloud(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *member = scene_node(keeper, PLAIN);
    struct cid modest = scene_join(member, "modest");
    struct cid greedy = scene_join(member, "greedy");
    publish_many(member, &modest, QUOTA / 4);
    publish_many(member, &greedy, QUOTA * 5 / 8);
    struct core_status status = scene_status(keeper);
    assert_true(status.topics_kept == 2 && status.counters.topics_evicted == 0);
    assert_in_range(status.kept_share_bytes, QUOTA / 2, QUOTA * 3 / 4);

    publish_many(member, &greedy, QUOTA / 4);
    scene_run(30 * MINUTE_MS);
    assert_true(scene_events(keeper, &greedy) == 0 && scene_events(keeper, &modest) == QUOTA / 4 / EVENT_SIZE);
    assert_int_equal(scene_status(keeper).counters.topics_evicted, 1);
    assert_non_null(strstr(scene_log(keeper)->last_notice[CORE_NOTICE_KEEPER], "evicted greedy"));
    assert_int_equal(scene_log(member)->notices[CORE_NOTICE_KEEPER], 1);
}

static void a_topic_with_retention_is_cut_down_and_not_evicted(void **state)
{
    (void)state;
    struct alder_error err;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *owner = scene_node(keeper, PLAIN);
    struct cid topic = scene_join_owned(owner, owner, "readings");
    struct replica *replica = core_replica(cluster_core(owner), &topic);
    struct rules_change rules = {.set_retain = true, .retain.size_bytes = 100 * QUOTA};
    assert_ok(history_create(replica_history(replica), &rules, cluster_moment(owner), &err));
    replica_history_written(replica, cluster_moment(owner));
    publish_many(owner, &topic, 3 * QUOTA);
    assert_int_equal(scene_status(keeper).counters.topics_evicted, 0);
    assert_in_range(scene_status(keeper).kept_bytes, QUOTA / 4, QUOTA);
    assert_int_equal(scene_replica(owner, &topic).only_here, 0);
    const struct history *kept = replica_history(core_replica(cluster_core(keeper), &topic));
    assert_int_equal(history_state(kept)->local_retain.size_bytes, QUOTA * 3 / 4);

    cluster_stop(keeper, CLUSTER_QUIT);
    keeper->machine.traits.core.keep_bytes = 10 * QUOTA;
    scene_start(keeper);
    publish_many(owner, &topic, 3 * QUOTA);
    assert_within(MINUTE_MS, scene_status(keeper).kept_bytes > 3 * QUOTA);
}

static struct cluster_node *start_author_without_publisher(struct cluster_node *keeper, struct cid *topic)
{
    struct alder_error err;
    struct cluster_node *owner = scene_node(keeper, BEHIND_NAT);
    *topic = scene_join_owned(owner, owner, "letters");
    struct replica *replica = core_replica(cluster_core(owner), topic);
    struct rules_change rules = {.anyone_requests = true};
    assert_ok(history_create(replica_history(replica), &rules, cluster_moment(owner), &err));
    replica_history_written(replica, cluster_moment(owner));
    scene_run(5 * SECOND_MS);
    cluster_stop(owner, CLUSTER_QUIT);

    struct cluster_node *author = scene_node(keeper, BEHIND_NAT);
    scene_join_owned(author, owner, "letters");
    return author;
}

static void requests_count_towards_the_quota_and_cannot_fill_it(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cid topic;
    struct cluster_node *author = start_author_without_publisher(keeper, &topic);
    publish_many(author, &topic, 2 * QUOTA);
    assert_in_range(scene_replica(keeper, &topic).requests_held, 1, QUOTA / 4 / EVENT_SIZE);
    assert_in_range(replica_request_bytes(core_replica(cluster_core(keeper), &topic)), QUOTA / 4 - 2 * EVENT_SIZE,
                    QUOTA / 4);
    assert_in_range(scene_status(keeper).kept_bytes, QUOTA / 8, QUOTA / 2);
    assert_int_equal(scene_status(keeper).counters.topics_evicted, 0);
}

static void a_keeper_holds_4096_requests_of_one_author(void **state)
{
    (void)state;
    struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = 64 * QUOTA});
    struct cid topic;
    struct cluster_node *author = start_author_without_publisher(keeper, &topic);
    scene_run(5 * SECOND_MS);
    for (int i = 0; i < 4097; i++) {
        scene_publish(author, &topic, 1);
        if (i % 256 == 0)
            scene_run(100);
    }
    scene_run(MINUTE_MS);
    assert_int_equal(scene_replica(keeper, &topic).requests_held, 4096);
}

static void a_keeper_takes_one_topic_and_one_more_for_each_16_kib(void **state)
{
    (void)state;
    static const struct {
        uint64_t quota;
        size_t topics;
    } cases[] = {{(64 << 10) - 1, 4}, {64 << 10, 5}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = cases[i].quota});
        struct cluster_node *member = scene_node(keeper, PLAIN);
        for (size_t count = 1; count <= cases[i].topics + 1; count++) {
            assert_int_equal(scene_log(member)->notices[CORE_NOTICE_KEEPER], 0);
            char name[32];
            snprintf(name, sizeof name, "t%zu", count);
            struct cid topic = scene_join(member, name);
            scene_publish(member, &topic, 1);
            scene_run(5 * SECOND_MS);
        }
        assert_int_equal(scene_status(keeper).topics_kept, cases[i].topics);
        assert_non_null(strstr(scene_log(member)->last_notice[CORE_NOTICE_KEEPER], "no room for another topic"));
    }
}

static void a_keeper_takes_4096_topics_whatever_its_quota(void **state)
{
    (void)state;
    struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = 1024 * QUOTA});
    struct cluster_node *member = scene_node(keeper, BEHIND_NAT);
    for (int i = 0; i < 4096; i++) {
        char name[16];
        snprintf(name, sizeof name, "t%d", i);
        scene_join(member, name);
    }
    assert_within(MINUTE_MS, scene_status(keeper).topics_kept == 4096);
    scene_run(SECOND_MS);
    assert_int_equal(scene_log(member)->notices[CORE_NOTICE_KEEPER], 0);
    scene_join(member, "one more");
    assert_within(MINUTE_MS, scene_log(member)->notices[CORE_NOTICE_KEEPER] == 1);
    assert_int_equal(scene_status(keeper).topics_kept, 4096);
}

static void a_keeper_holds_its_quota_to_the_byte(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *member = scene_node(keeper, ONE_SHOT);
    struct cid topic = scene_join(member, "news");
    publish_many(member, &topic, QUOTA / 8);
    cluster_stop(member, CLUSTER_QUIT);
    uint64_t bytes = scene_status(keeper).kept_bytes;
    for (uint64_t short_by = 0; short_by <= 1; short_by++) {
        cluster_stop(keeper, CLUSTER_QUIT);
        keeper->machine.traits.core.keep_bytes = bytes - short_by;
        scene_start(keeper);
        scene_run(MINUTE_MS);
        assert_int_equal(scene_status(keeper).counters.topics_evicted, short_by);
    }
}

static void an_evicted_topic_is_refused_for_an_hour(void **state)
{
    (void)state;
    struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = EVENT_SIZE});
    struct cluster_node *greedy = scene_node(keeper, ONE_SHOT);
    struct cid topic = scene_join(greedy, "news");
    scene_publish(greedy, &topic, EVENT_SIZE);
    assert_within(MINUTE_MS, scene_status(keeper).counters.topics_evicted == 1);
    uint64_t hour_ends_ms = scene_now_ms() + 60 * MINUTE_MS;
    cluster_stop(greedy, CLUSTER_QUIT);

    scene_run(hour_ends_ms - 5 * SECOND_MS - scene_now_ms());
    struct cluster_node *early = scene_node(keeper, ONE_SHOT);
    scene_join(early, "news");
    assert_within(4 * SECOND_MS, scene_log(early)->notices[CORE_NOTICE_KEEPER] == 1);
    assert_false(core_is_kept(cluster_core(keeper), &topic));
    scene_run(hour_ends_ms - scene_now_ms());
    scene_join(scene_node(keeper, ONE_SHOT), "news");
    assert_within(4 * SECOND_MS, core_is_kept(cluster_core(keeper), &topic));
}

static uint64_t cut_bytes(struct cluster_node *keeper, const struct cid *topic)
{
    return history_state(replica_history(core_replica(cluster_core(keeper), topic)))->local_retain.size_bytes;
}

static void a_cut_is_lifted_once_more_than_half_the_quota_is_free(void **state)
{
    (void)state;
    struct alder_error err;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *owner = scene_node(keeper, PLAIN);
    struct cid topic = scene_join_owned(owner, owner, "readings");
    struct replica *replica = core_replica(cluster_core(owner), &topic);
    struct rules_change rules = {.set_retain = true, .retain.size_bytes = 100 * QUOTA};
    assert_ok(history_create(replica_history(replica), &rules, cluster_moment(owner), &err));
    replica_history_written(replica, cluster_moment(owner));
    publish_many(owner, &topic, 2 * QUOTA);
    cluster_stop(owner, CLUSTER_QUIT);
    uint64_t bytes = scene_status(keeper).kept_bytes;
    for (uint64_t spare = 0; spare <= 1; spare++) {
        cluster_stop(keeper, CLUSTER_QUIT);
        keeper->machine.traits.core.keep_bytes = 2 * (bytes + spare);
        scene_start(keeper);
        scene_run(MINUTE_MS);
        assert_int_equal(cut_bytes(keeper, &topic), spare ? 0 : QUOTA * 3 / 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(members_that_cannot_dial_each_other_are_told_so_and_meet_through_a_keeper),
        SCENE_TEST(a_keeper_carries_a_topic_across_its_restart),
        SCENE_TEST(the_topic_that_outgrows_its_share_is_evicted_aloud),
        SCENE_TEST(a_topic_with_retention_is_cut_down_and_not_evicted),
        SCENE_TEST(requests_count_towards_the_quota_and_cannot_fill_it),
        SCENE_TEST(a_keeper_holds_4096_requests_of_one_author),
        SCENE_TEST(a_keeper_takes_one_topic_and_one_more_for_each_16_kib),
        SCENE_TEST(a_keeper_takes_4096_topics_whatever_its_quota),
        SCENE_TEST(a_keeper_holds_its_quota_to_the_byte),
        SCENE_TEST(an_evicted_topic_is_refused_for_an_hour),
        SCENE_TEST(a_cut_is_lifted_once_more_than_half_the_quota_is_free),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
