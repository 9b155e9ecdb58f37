/* Real cores behind the simulator's routers: which path each pairing gets, and what it survives. */
#include "tests/core/scene.h"

#define HOME(kind) ((struct cluster_traits){.undiallable = true, .router = (kind)})

static struct cluster_node *hub, *ann, *ben;
static struct cid topic;
static uint64_t published;

static void assert_both_hear(uint64_t within_ms)
{
    scene_publish(ann, &topic, 10);
    scene_publish(ben, &topic, 10);
    published += 2;
    assert_within(within_ms, scene_events(ann, &topic) == published && scene_events(ben, &topic) == published);
}

static void meet(struct cluster_traits anns, struct cluster_traits bens, bool are_housemates)
{
    hub = scene_node(NULL, PLAIN);
    ann = scene_node(hub, anns);
    bens.housemate = are_housemates ? ann : NULL;
    ben = scene_node(hub, bens);
    scene_run(SECOND_MS);
    topic = scene_join(ann, "garden");
    scene_join(ben, "garden");
    published = 0;
    assert_both_hear(2 * SECOND_MS);
}

static bool are_direct(void)
{
    return wire_find_end(ann, ben) != NULL;
}

static void each_pairing_gets_its_path(void **state)
{
    (void)state;
    const struct {
        const char *name;
        struct cluster_traits ann, ben;
        bool are_housemates, direct;
    } cases[] = {
        {"both keep ports", HOME(ROUTER_KEEPS_PORTS), HOME(ROUTER_KEEPS_PORTS), false, true},
        {"one randomises", HOME(ROUTER_KEEPS_PORTS), HOME(ROUTER_RANDOMISES_PORTS), false, false},
        {"both randomise", HOME(ROUTER_RANDOMISES_PORTS), HOME(ROUTER_RANDOMISES_PORTS), false, false},
        {"one is public", HOME(ROUTER_RANDOMISES_PORTS), PLAIN, false, true},
        {"one router", HOME(ROUTER_RANDOMISES_PORTS), HOME(ROUTER_RANDOMISES_PORTS), true, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        meet(cases[i].ann, cases[i].ben, cases[i].are_housemates);
        scene_run(5 * SECOND_MS);
        if (are_direct() != cases[i].direct)
            fail_msg("%s: the link is %s", cases[i].name, are_direct() ? "direct" : "relayed");
        if (cases[i].direct)
            cluster_stop(hub, CLUSTER_KILL);
        scene_run(MINUTE_MS);
        assert_both_hear(SECOND_MS);
    }
}

static void a_router_drops_or_resets_a_stray_dial(void **state)
{
    (void)state;
    struct cluster_node *dropped = scene_node(scene_node(NULL, HOME(ROUTER_KEEPS_PORTS)), PLAIN);
    struct cluster_node *reset = scene_node(scene_node(NULL, HOME(ROUTER_RESETS_STRAYS)), PLAIN);
    scene_run(100);
    assert_true(scene_status(dropped).counters.dials_failed == 0 && scene_status(reset).counters.dials_failed > 0);
    assert_true(scene_status(dropped).links == 0 && scene_status(reset).links == 0);
}

static void keep_alives_hold_a_mapping_and_one_that_lapses_heals(void **state)
{
    (void)state;
    struct cluster_traits forgetful = HOME(ROUTER_KEEPS_PORTS);
    forgetful.mapping_ms = 15 * SECOND_MS;
    meet(forgetful, forgetful, false);
    scene_run(MINUTE_MS);
    uint64_t number = wire_find_end(ann, ben)->wire->number;
    scene_run(10 * MINUTE_MS);
    assert_int_equal(wire_find_end(ann, ben)->wire->number, number);
    ann->machine.traits.mapping_ms = 1;
    assert_within(10 * SECOND_MS, wire_find_end(ann, ben)->wire->severed && wire_find_end(ann, hub)->wire->severed);
    ann->machine.traits.mapping_ms = 0;
    assert_both_hear(25 * SECOND_MS);
}

static void keep_alives_hasten_for_a_router_that_forgets_within_seconds(void **state)
{
    for (enum cluster_router router = ROUTER_RANDOMISES_PORTS; router <= ROUTER_KEEPS_PORTS; router++) {
        struct cluster_traits forgetful = HOME(router);
        forgetful.mapping_ms = 2 * SECOND_MS;
        meet(forgetful, forgetful, false);
        scene_run(45 * SECOND_MS);
        uint64_t opened = scene_status(ann).counters.links_opened;
        scene_run(5 * MINUTE_MS);
        assert_both_hear(SECOND_MS);
        assert_int_equal(scene_status(ann).counters.links_opened, opened);
        scene_tear_down(state);
        scene_set_up(state);
    }
}

static void a_change_of_network_heals_at_once_if_the_node_notices(void **state)
{
    (void)state;
    for (enum cluster_router router = ROUTER_RANDOMISES_PORTS; router <= ROUTER_KEEPS_PORTS; router++) {
        meet(HOME(router), HOME(router), false);
        scene_run(MINUTE_MS);
        cluster_move(ann, true);
        assert_both_hear(3 * SECOND_MS);
        scene_run(MINUTE_MS);
        cluster_move(ben, false);
        assert_both_hear(25 * SECOND_MS);
    }
}

static void a_relay_that_dies_or_lies_gives_way_to_another(void **state)
{
    (void)state;
    for (enum cluster_relaying relaying = RELAYING_HONESTLY; relaying <= RELAYING_WRONGLY; relaying++) {
        meet(BEHIND_NAT, BEHIND_NAT, false);
        scene_node(hub, PLAIN);
        scene_run(MINUTE_MS);
        hub->machine.traits.relaying = relaying;
        if (relaying == RELAYING_HONESTLY)
            cluster_stop(hub, CLUSTER_VANISH);
        for (int i = 0; i < 20; i++)
            assert_both_hear(30 * SECOND_MS);
    }
}

static void a_silent_node_is_silent_on_a_relayed_link_too(void **state)
{
    (void)state;
    meet(BEHIND_NAT, BEHIND_NAT, false);
    ann->machine.traits.conduct = CLUSTER_SILENT;
    scene_publish(ann, &topic, 10);
    scene_run(10 * SECOND_MS);
    assert_int_equal(scene_events(ben, &topic), published);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(each_pairing_gets_its_path),
        SCENE_TEST(a_router_drops_or_resets_a_stray_dial),
        SCENE_TEST(keep_alives_hasten_for_a_router_that_forgets_within_seconds),
        SCENE_TEST(keep_alives_hold_a_mapping_and_one_that_lapses_heals),
        SCENE_TEST(a_change_of_network_heals_at_once_if_the_node_notices),
        SCENE_TEST(a_relay_that_dies_or_lies_gives_way_to_another),
        SCENE_TEST(a_silent_node_is_silent_on_a_relayed_link_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
