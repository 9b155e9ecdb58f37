#include <stdio.h>

#include "tests/core/scene.h"
#include "tests/topic/history/sample_records.h"

enum { QUOTA = 1 << 20, EVENT_SIZE = 32 << 10 };

#define DAY_MS (UINT64_C(24) * 60 * MINUTE_MS)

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

static void members_with_no_relay_between_them_are_told_so_and_meet_through_a_keeper(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, (struct cluster_traits){.core.relay_off = true});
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

static void a_full_keeper_says_so_once_drops_nothing_and_leaves_room_for_other_topics(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *member = scene_node(keeper, PLAIN);
    struct cid greedy = scene_join(member, "greedy");
    publish_many(member, &greedy, 2 * QUOTA);
    uint64_t held = scene_events(keeper, &greedy);
    assert_in_range(held * EVENT_SIZE, QUOTA * 7 / 10, QUOTA * 8 / 10);
    assert_int_equal(scene_replica(member, &greedy).copies, 0);
    assert_int_equal(scene_log(member)->notices[CORE_NOTICE_KEEPER], 1);
    assert_non_null(strstr(scene_log(member)->last_notice[CORE_NOTICE_KEEPER], "is full"));
    assert_int_equal(scene_log(keeper)->notices[CORE_NOTICE_KEEPER], 1);
    assert_non_null(strstr(scene_log(keeper)->last_notice[CORE_NOTICE_KEEPER], "has no room"));

    uint64_t received = scene_status(keeper).replicas.seals_received;
    scene_run(60 * MINUTE_MS);
    assert_int_equal(scene_status(keeper).replicas.seals_received, received);
    struct cid modest = scene_join(member, "modest");
    scene_publish(member, &modest, 1);
    assert_within(5 * SECOND_MS, scene_events(keeper, &modest) == 1);
    assert_int_equal(scene_events(keeper, &greedy), held);
}

static struct cid create_topic(struct cluster_node *owner, const char *name, struct rules_change rules)
{
    struct alder_error err;
    struct cid topic = scene_join_owned(owner, owner, name);
    struct replica *replica = core_replica(cluster_core(owner), &topic);
    assert_ok(history_create(replica_history(replica), &rules, cluster_moment(owner), &err));
    replica_history_written(replica, cluster_moment(owner));
    scene_run(5 * SECOND_MS);
    return topic;
}

static void one_identity_cannot_fill_a_keeper_with_many_topics(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *greedy = scene_node(keeper, BEHIND_NAT), *modest = scene_node(keeper, BEHIND_NAT);
    struct cid diary = create_topic(modest, "diary", (struct rules_change){0});
    for (char name[] = "a"; name[0] < 'g'; name[0]++) {
        struct cid topic = create_topic(greedy, name, (struct rules_change){0});
        publish_many(greedy, &topic, QUOTA / 2);
    }
    assert_in_range(scene_status(keeper).kept_pinned_bytes, QUOTA * 7 / 10, QUOTA * 8 / 10);
    publish_many(modest, &diary, QUOTA / 8);
    assert_int_equal(scene_events(keeper, &diary), QUOTA / 8 / EVENT_SIZE);
}

static void a_topic_that_all_its_readers_have_gives_way_only_when_room_is_needed(void **state)
{
    (void)state;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *owner = scene_node(keeper, BEHIND_NAT);
    struct cid diary = create_topic(owner, "diary", (struct rules_change){.make_private = true});
    publish_many(owner, &diary, 3 * QUOTA);
    assert_int_equal(scene_replica(owner, &diary).only_here, 0);
    assert_in_range(scene_status(keeper).kept_bytes, QUOTA - 2 * EVENT_SIZE, QUOTA);
    assert_int_equal(scene_status(keeper).kept_pinned_bytes, 4096);
    cluster_stop(owner, CLUSTER_QUIT);
    assert_within(MINUTE_MS, scene_status(keeper).topics_kept_awake == 0);

    struct cluster_node *other = scene_node(keeper, BEHIND_NAT);
    struct cid news = scene_join(other, "news");
    publish_many(other, &news, QUOTA / 2);
    assert_int_equal(scene_events(keeper, &news), QUOTA / 2 / EVENT_SIZE);
    assert_in_range(scene_status(keeper).kept_bytes, QUOTA - 2 * EVENT_SIZE, QUOTA);
    assert_int_equal(scene_status(keeper).topics_kept_awake, 1);
}

static uint64_t pinned_when_dormant(struct cluster_node *keeper)
{
    assert_within(MINUTE_MS, scene_status(keeper).topics_kept_awake == 0);
    return scene_status(keeper).kept_pinned_bytes;
}

static void visit(struct cluster_node *node)
{
    scene_start(node);
    scene_run(MINUTE_MS);
    cluster_stop(node, CLUSTER_QUIT);
}

static void a_record_is_pinned_until_the_readers_have_it_or_its_lease_ends(void **state)
{
    (void)state;
    struct alder_error err;
    struct cluster_node *keeper = start_keeper(NULL);
    struct cluster_node *owner = scene_node(keeper, BEHIND_NAT), *reader = scene_node(keeper, BEHIND_NAT);
    struct cid topic = create_topic(owner, "plans", (struct rules_change){.add_readers = {&reader->identity.id, 1}});
    scene_join_owned(reader, owner, "plans");
    scene_run(MINUTE_MS);
    cluster_stop(reader, CLUSTER_QUIT);
    cluster_stop(owner, CLUSTER_QUIT);
    assert_int_equal(pinned_when_dormant(keeper), 0);

    for (uint64_t reader_returns = 0; reader_returns <= 1; reader_returns++) {
        scene_start(owner);
        struct replica *replica = core_replica(cluster_core(owner), &topic);
        struct peer_id device = sample_key(1 + reader_returns);
        assert_ok(history_add_record(replica_history(replica), sample_certificate(&owner->identity, &device),
                                     RECORD_MADE_HERE, &err));
        replica_history_written(replica, cluster_moment(owner));
        scene_run(MINUTE_MS);
        cluster_stop(owner, CLUSTER_QUIT);
        cluster_stop(keeper, CLUSTER_QUIT);
        scene_start(keeper);
        scene_run(29 * DAY_MS);
        assert_int_not_equal(pinned_when_dormant(keeper), 0);
        if (reader_returns)
            visit(reader);
        else
            scene_run(2 * DAY_MS);
        assert_int_equal(pinned_when_dormant(keeper), 0);
    }
}

static void a_dormant_topic_is_found_through_the_dht(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *keeper = start_keeper(hub);
    struct cluster_node *a = scene_node(keeper, ONE_SHOT);
    struct cid topic = scene_join(a, "news");
    scene_publish(a, &topic, 1);
    assert_within(5 * SECOND_MS, scene_events(keeper, &topic) == 1);
    cluster_stop(a, CLUSTER_QUIT);
    scene_run(4 * 60 * MINUTE_MS);
    struct core_status status = scene_status(keeper);
    assert_true(status.topics_kept == 1 && status.topics == 0);

    struct cluster_node *b = scene_node(hub, BEHIND_NAT);
    assert_int_equal(core_watch(cluster_core(b), "news", cluster_moment(b), NULL), ALDER_OK);
    assert_within(10 * SECOND_MS, scene_events(b, &topic) == 1);
}

static void an_event_larger_than_the_quota_is_named_as_the_cause(void **state)
{
    (void)state;
    struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = EVENT_SIZE});
    struct cluster_node *member = scene_node(keeper, PLAIN);
    struct cid topic = scene_join(member, "news");
    scene_publish(member, &topic, EVENT_SIZE);
    assert_within(MINUTE_MS, scene_log(member)->notices[CORE_NOTICE_KEEPER] == 1);
    assert_non_null(strstr(scene_log(member)->last_notice[CORE_NOTICE_KEEPER], "larger than its whole quota"));
}

static struct cluster_node *start_author_without_publisher(struct cluster_node *keeper, struct cid *topic)
{
    struct cluster_node *owner = scene_node(keeper, BEHIND_NAT);
    *topic = create_topic(owner, "letters", (struct rules_change){.anyone_requests = true});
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

    uint64_t bytes = scene_status(keeper).kept_bytes;
    cluster_stop(author, CLUSTER_QUIT);
    cluster_stop(keeper, CLUSTER_QUIT);
    scene_start(keeper);
    scene_run(29 * DAY_MS);
    assert_int_equal(scene_status(keeper).kept_pinned_bytes, bytes);
    scene_run(3 * DAY_MS);
    assert_int_equal(scene_status(keeper).kept_pinned_bytes, 0);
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

static void empty_topics_count_too_and_give_way_once_they_are_dormant(void **state)
{
    (void)state;
    struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = 10 * 4096});
    for (int round = 0; round < 2; round++) {
        struct cluster_node *member = scene_node(keeper, BEHIND_NAT);
        for (int i = 0; i <= 8; i++) {
            assert_int_equal(scene_log(member)->notices[CORE_NOTICE_KEEPER], 0);
            char name[32];
            snprintf(name, sizeof name, "t%d.%d", round, i);
            scene_join(member, name);
            scene_run(SECOND_MS);
        }
        assert_non_null(strstr(scene_log(member)->last_notice[CORE_NOTICE_KEEPER], "no room for another topic"));
        cluster_stop(member, CLUSTER_QUIT);
        scene_run(MINUTE_MS);
    }
    assert_int_equal(scene_status(keeper).topics_kept, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(members_with_no_relay_between_them_are_told_so_and_meet_through_a_keeper),
        SCENE_TEST(a_keeper_carries_a_topic_across_its_restart),
        SCENE_TEST(a_full_keeper_says_so_once_drops_nothing_and_leaves_room_for_other_topics),
        SCENE_TEST(one_identity_cannot_fill_a_keeper_with_many_topics),
        SCENE_TEST(a_topic_that_all_its_readers_have_gives_way_only_when_room_is_needed),
        SCENE_TEST(a_record_is_pinned_until_the_readers_have_it_or_its_lease_ends),
        SCENE_TEST(a_dormant_topic_is_found_through_the_dht),
        SCENE_TEST(an_event_larger_than_the_quota_is_named_as_the_cause),
        SCENE_TEST(requests_count_towards_the_quota_and_cannot_fill_it),
        SCENE_TEST(a_keeper_holds_4096_requests_of_one_author),
        SCENE_TEST(empty_topics_count_too_and_give_way_once_they_are_dormant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
