/* When a member of a private topic counts as in touch, on a whole core with its look-ups and links. */
#include "tests/core/scene.h"

#include "topic/history/history.h"

static struct alder_error err;

static bool is_linked_to_keeper(struct cluster_node *node)
{
    struct core_link_status link;
    for (size_t i = 0; core_link_at(cluster_core(node), i, &link); i++)
        if (link.keeper)
            return true;
    return false;
}

static struct cid create_group(struct cluster_node *owner, const struct cluster_node *reader)
{
    struct cid topic = scene_join_owned(owner, owner, "group");
    struct replica *replica = core_replica(cluster_core(owner), &topic);
    struct rules_change rules = {.add_readers = {&reader->identity.id, 1}};
    assert_ok(history_create(replica_history(replica), &rules, cluster_moment(owner), &err));
    replica_history_written(replica, cluster_moment(owner));
    return topic;
}

/* The keeper's silence also holds up the look-up, after which keepers are otherwise asked. */
static void a_keeper_that_stalls_after_its_greeting_is_awaited(void **state)
{
    (void)state;
    struct cluster_node *keeper = scene_node(NULL, (struct cluster_traits){.core.keep_bytes = 1 << 20});
    struct cluster_node *owner = scene_node(keeper, PLAIN), *reader = scene_node(keeper, PLAIN);
    struct cid topic = create_group(owner, reader);
    scene_join_owned(reader, owner, "group");
    scene_publish(owner, &topic, 10);
    assert_within(MINUTE_MS, scene_events(reader, &topic) == 1);
    cluster_stop(owner, CLUSTER_QUIT);
    cluster_stop(reader, CLUSTER_QUIT);
    scene_run(SECOND_MS);

    scene_start(owner);
    scene_publish(owner, &topic, 10);
    assert_within(MINUTE_MS, is_linked_to_keeper(owner));
    cluster_set_side(keeper, 1);
    scene_start(reader);
    assert_ok(cluster_introduce(reader, owner, &err));
    assert_within(MINUTE_MS, scene_events(reader, &topic) == 2);
    scene_run(2 * SECOND_MS);
    assert_true(scene_replica(owner, &topic).keys_unshared);

    cluster_set_side(keeper, 0);
    assert_within(MINUTE_MS, !scene_replica(owner, &topic).keys_unshared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(a_keeper_that_stalls_after_its_greeting_is_awaited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
