/* A sound core breaks no promise, so each test here plays a clean run and then breaks one by hand. */
#include "tests/support/test.h"

#include <string.h>

#include "sim/run/disks.h"
#include "sim/run/run.h"
#include "topic/history/write/publish.h"

static struct alder_error err;
static struct sim_plan plan;
static struct sim_outcome outcome;
static struct run run;

static void make_plan(void)
{
    assert_ok(sim_scenario(&plan, "basic", 1, &err));
    plan.nodes = 2;
    plan.events = 4;
    plan.warmup = 0;
}

static void play(void)
{
    assert_ok(run_open(&run, &plan, &outcome, &err));
    assert_ok(run_play(&run, NULL, &err));
}

static int play_cleanly(void **state)
{
    make_plan();
    play();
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
    member->folder.cursor = (struct live_position){0};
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
    member->folder.cursor = first.cursor;
    memset(member->folder.events, 0, member->topic->events.count * sizeof *member->folder.events);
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

static struct member *other_than(const struct actor *actor)
{
    return run.cast.actors.items[actor == run.cast.actors.items[0]]->memberships.items[0];
}

static void an_event_that_is_dropped_without_cause_is_noticed(void **state)
{
    struct replica *replica = member_replica(*state);
    assert_ok(history_set_retention(replica_history(replica), (struct retention){.size_bytes = 1}, &err));
    replica_history_written(replica, cluster_moment(((struct member *)*state)->actor->node));
    assert_ok(world_run(run.stage.world, 10000, &err));
    assert_broken(SIM_KEPT, "lost event 0, for no cause");
}

/* Shows the bookkeeping a commit that deletes all the actor's seals. */
static void wipe(const struct actor *actor)
{
    uint8_t keys[64][STORE_NUMBER_SIZE];
    struct store_write writes[COUNT_OF(keys)];
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        writes[i] = (struct store_write){STORE_BODIES, .deletes = true, .key = store_number(keys[i], i)};
    disks_write(&run.chronicle, actor, &(struct store_batch){.writes = writes, .count = COUNT_OF(writes)});
}

static void a_keeper_may_drop_only_what_all_readers_have_had_or_the_lease_has_ended_for(void **state)
{
    static const struct {
        uint64_t is_private, absences, waited_days;
        bool may_drop;
    } cases[] = {{1, 0, 0, true}, {1, 1, 0, false}, {0, 0, 0, false}, {0, 0, 29, false}, {0, 0, 30, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_plan();
        plan.keepers = 1;
        plan.is_private = cases[i].is_private;
        plan.absences = cases[i].absences;
        plan.absence_ms = plan.duration_ms;
        plan.patience_ms = 0;
        play();
        assert_int_equal(outcome.verdicts[SIM_KEPT].breaches, 0);
        run.stage.world->now_us += cases[i].waited_days * 24 * 3600 * 1000000;
        wipe(run.cast.actors.items[plan.nodes]);
        assert_true(outcome.verdicts[SIM_KEPT].checks > 0);
        assert_int_equal(outcome.verdicts[SIM_KEPT].breaches == 0, cases[i].may_drop);
        close_run(state);
    }
}

/* A window has passed over the first events of a node that is still away. */
static void play_absence(void)
{
    make_plan();
    plan.events = 30;
    plan.retain_bytes = 4000;
    plan.absences = 1;
    plan.absence_ms = plan.duration_ms;
    plan.patience_ms = 0;
    play();
}

static void an_event_that_stays_on_its_node_is_noticed(void **state)
{
    (void)state;
    play_absence();
    assert_non_null(strstr(outcome.verdicts[SIM_KEPT].first_breach, "or any other"));
}

static void retention_is_no_cause_to_drop_the_only_copy(void **state)
{
    (void)state;
    play_absence();
    outcome.verdicts[SIM_KEPT].breaches = 0;
    wipe(run.workload.events[0].author);
    assert_non_null(strstr(outcome.verdicts[SIM_KEPT].first_breach, "lost event 0, which no other node had stored"));
}

static void a_copy_that_was_never_made_is_noticed(void **state)
{
    (void)state;
    run.workload.events[0].holders--;
    promises_check_now(&run.promises);
    assert_broken(SIM_COPIES, "counts 1 copies of event 0");
}

static void back_up_both(void *context, uint64_t unused)
{
    (void)context, (void)unused;
    faults_back_up(&run.faults, run.cast.actors.items[0]);
    faults_back_up(&run.faults, run.cast.actors.items[1]);
}

static void a_copy_that_a_neighbour_has_lost_is_noticed(void **state)
{
    (void)state;
    make_plan();
    assert_ok(run_open(&run, &plan, &outcome, &err));
    world_after(run.stage.world, 1000000, back_up_both, NULL, 0);
    assert_ok(run_play(&run, NULL, &err));
    assert_ok(world_run(run.stage.world, 10000, &err));
    plan.restores = 1;
    faults_restore(&run.faults, actor_number(other_than(run.workload.events[0].author)->actor));
    promises_check_end(&run.promises);
    assert_non_null(strstr(outcome.verdicts[SIM_COPIES].first_breach, "event 0 on a node that lacks it"));
}

static void delete_first_event(void)
{
    struct run_event *event = &run.workload.events[0];
    workload_delete(&run.workload, event, event->author->memberships.items[0]);
    assert_ok(world_run(run.stage.world, 1000, &err));
    promises_check_end(&run.promises);
}

static void a_deleted_event_that_is_still_held_is_noticed(void **state)
{
    cluster_set_side(((struct member *)*state)->actor->node, 1);
    delete_first_event();
    assert_non_null(strstr(outcome.verdicts[SIM_ERASED].first_breach, "still holds deleted event 0"));
}

static void a_subscriber_that_is_not_told_is_noticed(void **state)
{
    ((struct member *)*state)->read_due = true;
    delete_first_event();
    assert_broken(SIM_ERASED, "was not told of deleted event 0");
}

static void a_deleted_payload_in_any_table_is_noticed(void **state)
{
    struct store_write stray = {STORE_CHAT, .key = slice_from_text("stray"),
                                .value = workload_payload(&run.workload, 0)};
    struct memory_store *disk = ((struct member *)*state)->actor->node->machine.disk;
    assert_ok(memory_store_commit(disk, &(struct store_batch){.writes = &stray, .count = 1}, &err));
    delete_first_event();
    assert_broken(SIM_ERASED, "in its table chat");
}

/* The cores obey a deletion which, to the bookkeeping, neither the author nor the owner has signed. */
static void erasing_by_a_forged_deletion_is_noticed(void **state)
{
    (void)state;
    struct run_event *event = &run.workload.events[0];
    workload_delete(&run.workload, event, event->author->memberships.items[0]);
    event->deleter = NULL;
    event->topic->owner = event->author = other_than(event->author)->actor;
    run.cast.actors.items[0]->stopping = run.cast.actors.items[1]->stopping = true;
    assert_ok(world_run(run.stage.world, 1000, &err));
    assert_broken(SIM_KEPT, "lost event 0");
    assert_non_null(strstr(outcome.verdicts[SIM_ERASED].first_breach, "falsely told"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_altered_payload_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(an_acknowledgement_of_what_is_not_on_disk_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_second_delivery_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_delivery_before_its_parent_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_replay_that_differs_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(an_event_that_is_dropped_without_cause_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_copy_that_was_never_made_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_deleted_event_that_is_still_held_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_subscriber_that_is_not_told_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(a_deleted_payload_in_any_table_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_setup_teardown(erasing_by_a_forged_deletion_is_noticed, play_cleanly, close_run),
        cmocka_unit_test_teardown(an_event_that_stays_on_its_node_is_noticed, close_run),
        cmocka_unit_test_teardown(retention_is_no_cause_to_drop_the_only_copy, close_run),
        cmocka_unit_test_teardown(a_copy_that_a_neighbour_has_lost_is_noticed, close_run),
        cmocka_unit_test(a_keeper_may_drop_only_what_all_readers_have_had_or_the_lease_has_ended_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
