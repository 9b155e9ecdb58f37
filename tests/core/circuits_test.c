/* Relayed links, between real cores. */
#include "tests/core/scene.h"

#include "core/links/budget.h"
#include "core/parts.h"

static struct remote *link_of(struct cluster_node *node, const struct cluster_node *other)
{
    return links_find(&cluster_core(node)->links, &other->contact.id);
}

static void dial_through(struct cluster_node *node, struct cluster_node *relay, const struct node_id *target)
{
    struct core *core = cluster_core(node);
    core->driver.now = cluster_moment(node);
    assert_non_null(budget_dial_through(&core->links, link_of(node, relay), target));
}

static void two_hidden_nodes_share_a_topic_through_a_relay(void **state)
{
    (void)state;
    struct cluster_node *hub = scene_node(NULL, PLAIN);
    struct cluster_node *a = scene_node(hub, BEHIND_NAT), *b = scene_node(hub, BEHIND_NAT);
    struct cid topic = scene_join(a, "chat");
    scene_join(b, "chat");
    scene_run(SECOND_MS);
    assert_true(link_of(a, hub)->relays);
    dial_through(a, hub, &b->contact.id);
    assert_within(SECOND_MS, link_of(a, b) && link_of(b, a));
    replica_add_member(core_replica(cluster_core(a), &topic), &link_of(a, b)->peer.contact, REPLICA_MEMBER_NAMED,
                       cluster_moment(a));
    for (int i = 0; i < 40; i++)
        scene_publish(a, &topic, 60000);
    assert_within(6 * SECOND_MS, scene_events(b, &topic) == 40);
    scene_run(5 * MINUTE_MS);
    assert_true(link_of(b, a)->connection->relayed && scene_status(b).counters.links_opened == 2);
    assert_true(scene_events(hub, &topic) == 0 && !scene_status(b).dialable);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCENE_TEST(two_hidden_nodes_share_a_topic_through_a_relay)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
