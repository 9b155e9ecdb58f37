/* A sound core breaks no promise, so each test here plays a clean run and then breaks one by hand. */
#include "tests/support/test.h"

#include <string.h>

#include "sim/run/run.h"
#include "topic/history/write/publish.h"

static struct alder_error err;
static struct sim_plan plan;
static struct sim_outcome outcome;
static struct run run;

static int play_cleanly(void **state)
{
    assert_ok(sim_scenario(&plan, "basic", 1, &err));
    plan.nodes = 2;
    plan.events = 4;
    plan.warmup = 0;
    assert_ok(run_open(&run, &plan, &outcome, &err));
    assert_ok(run_play(&run, NULL, &err));
    assert_null(sim_first_broken(&outcome));
    *state = run.cast.topics[0].members.items[0];
    return 0;
}

static int close_run(void **state)
{
    (void)state;
    run_close(&run);
    sim_outcome_free(&outcome);
    return 0;
}

static void assert_broken(enum sim_promise promise, const char *breach)
{
    assert_ptr_equal(sim_first_broken(&outcome), &outcome.verdicts[promise]);
    assert_non_null(strstr(outcome.verdicts[promise].first_breach, breach));
}

/* Stores an event on that member alone, behind the workload's back. */
static void plant(const struct member *member, struct slice payload)
{
    struct cluster_node *node = member->actor->node;
    cluster_set_side(node, 1);
    struct replica *replica = core_replica(cluster_core(node), &member->topic->id);
    struct publication publication = {.draft.payload = payload};
    size_t taken;
    assert_ok(history_publish(replica_history(replica), &node->identity, &publication, 1, 0, cluster_moment(node),
                              &taken, &err));
    replica_history_written(replica, cluster_moment(node));
    assert_ok(world_run(run.stage.world, 1000, &err));
}

static void an_altered_payload_is_noticed(void **state)
{
    (void)state;
    struct slice payload = workload_payload(&run.workload, 0);
    run.workload.scratch.data[payload.len - 1] ^= 1;
    plant(run.workload.events[0].author->memberships.items[0], payload);
    assert_broken(SIM_VERIFIED, "nobody published");
}

static void an_acknowledgement_of_what_is_not_on_disk_is_noticed(void **state)
{
    const struct member *member = *state;
    struct cid absent = cid_of(slice_from_text("absent"));
    workload_result(&run.workload, member->actor, &(struct replica_result){.kind = REPLICA_PUBLISHED, .cid = &absent});
    assert_broken(SIM_DURABLE, "not on its disk");
}

static void a_second_delivery_is_noticed(void **state)
{
    struct member *member = *state;
    member->cursor = (struct live_position){0};
    promises_read(&run.promises, member->index);
    assert_broken(SIM_ONCE, "twice");
}

static void a_delivery_before_its_parent_is_noticed(void **state)
{
    struct member *member = *state;
    struct replay *replay;
    struct replay_item first;
    struct replay_options live = {.live = true};
    assert_ok(replay_open(&replay, cluster_store(member->actor->node), &member->topic->id, &live, &err));
    assert_ok(replay_next(replay, 0, &first, &err));
    replay_close(replay);
    member->cursor = first.cursor;
    memset(member->holds, 0, member->topic->events * sizeof *member->holds);
    promises_read(&run.promises, member->index);
    assert_broken(SIM_ONCE, "before its parent");
}

static void a_replay_that_differs_is_noticed(void **state)
{
    struct member *member = *state;
    member->read_due = true; /* Its subscriber does not look. */
    plant(member, slice_from_text("only here"));
    promises_check_end(&run.promises);
    assert_broken(SIM_SAME_REPLAY, "differently");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_altered_payload_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(an_acknowledgement_of_what_is_not_on_disk_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_second_delivery_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_delivery_before_its_parent_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_replay_that_differs_is_noticed, play_cleanly, close_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
