#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "sim/run/run.h"

static struct alder_error err;

static struct sim_plan plan_of(const char *scenario, uint64_t seed)
{
    struct sim_plan plan;
    assert_ok(sim_scenario(&plan, scenario, seed, &err));
    return plan;
}

static struct sim_outcome run_keeping_promises(const struct sim_plan *plan)
{
    struct sim_outcome outcome;
    assert_ok(sim_run(plan, NULL, &outcome, &err));
    if (sim_first_broken(&outcome) != NULL)
        fail_msg("seed %llu: %s", (unsigned long long)plan->seed, sim_first_broken(&outcome)->first_breach);
    return outcome;
}

static double figure(const struct sim_outcome *outcome, const char *key)
{
    for (size_t i = 0; i < outcome->figures.count; i++)
        if (strcmp(outcome->figures.items[i].key, key) == 0)
            return outcome->figures.items[i].value;
    fail_msg("there is no figure %s", key);
    return 0;
}

static void assert_between(const struct sim_outcome *outcome, const char *key, double min, double max)
{
    if (figure(outcome, key) < min || figure(outcome, key) > max)
        fail_msg("%s is %g, and should be from %g to %g", key, figure(outcome, key), min, max);
}

static void random_faults_break_no_promise(void **state)
{
    (void)state;
    size_t failures = 0;
    for (uint64_t seed = 1; seed <= test_seed_count(300, 10000); seed++) {
        struct sim_plan plan = plan_of("chaos", seed);
        struct sim_outcome outcome;
        const char *cause = sim_run(&plan, NULL, &outcome, &err) != ALDER_OK ? err.message : NULL;
        if (cause == NULL && sim_first_broken(&outcome) != NULL)
            cause = sim_first_broken(&outcome)->first_breach;
        if (cause != NULL)
            print_error("alder sim chaos --seed %llu: %s\n", (unsigned long long)seed, cause);
        failures += cause != NULL;
        sim_outcome_free(&outcome);
    }
    assert_int_equal(failures, 0);
}

static struct buffer report_of(uint64_t seed)
{
    struct sim_plan plan = plan_of("chaos", 1);
    plan.nodes = 12;
    plan.crashes = plan.churn = 50;
    plan.seed = seed;
    struct sim_outcome outcome = run_keeping_promises(&plan);
    struct buffer page = {0};
    outcome.plan.seed = 0;
    sim_write_report(&page, &outcome, "");
    sim_outcome_free(&outcome);
    return page;
}

static void the_seed_alone_decides_the_run(void **state)
{
    (void)state;
    struct buffer first = report_of(1), other = report_of(2), again = report_of(1);
    assert_true(slice_equal(buffer_view(&first), buffer_view(&again)));
    assert_false(slice_equal(buffer_view(&first), buffer_view(&other)));
    buffer_free(&first);
    buffer_free(&other);
    buffer_free(&again);
}

static void a_split_that_has_no_time_to_heal_breaks_completeness(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("reunion", 1);
    plan.history = plan.patience_ms = 0;
    struct sim_outcome outcome;
    assert_ok(sim_run(&plan, NULL, &outcome, &err));
    assert_ptr_equal(sim_first_broken(&outcome), &outcome.verdicts[SIM_COMPLETE]);
    assert_between(&outcome, "coverage_percent", 50, 50);
    sim_outcome_free(&outcome);
}

static void the_tree_sends_one_copy_where_flooding_sends_several(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("basic", 1);
    plan.nodes = 50;
    plan.events = 40;
    struct sim_outcome tree = run_keeping_promises(&plan);
    plan.flood = true;
    struct sim_outcome flood = run_keeping_promises(&plan);
    assert_between(&tree, "copies", 1, 1.1);
    assert_between(&flood, "copies", 2, 20);
    assert_between(&tree, "latency_p50_ms", (double)plan.latency_ms, 1000);
    assert_between(&tree, "latency_p99_ms", (double)plan.latency_ms, 1000);
    assert_between(&tree, "busiest_ratio", 1, 4);
    assert_int_equal(tree.tree.count, plan.nodes);
    assert_int_equal(tree.latencies_ms.count, plan.events * (plan.nodes - 1));
    sim_outcome_free(&tree);
    sim_outcome_free(&flood);
}

static void a_lone_publisher_shares_out_the_sending(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("basic", 1);
    plan.nodes = 30;
    plan.publishers = plan.latency_ms = 1;
    plan.jitter_ms = 0;
    plan.events = 300;
    plan.duration_ms = 5000;
    struct sim_outcome outcome = run_keeping_promises(&plan);
    assert_between(&outcome, "busiest_ratio", 1, 4);
    sim_outcome_free(&outcome);
}

/* With events this close together, many copies come before their ancestors, and wait or are dropped. */
static void copies_that_come_early_count_too(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("basic", 1);
    plan.nodes = 12;
    plan.warmup = 0;
    plan.events = 100;
    plan.duration_ms = 1000;
    plan.jitter_ms = plan.latency_ms;
    struct sim_outcome outcome;
    struct run run;
    assert_ok(run_open(&run, &plan, &outcome, &err));
    assert_ok(run_play(&run, NULL, &err));
    double needed_max = (double)(plan.events * (plan.nodes - 1));
    uint64_t received = cast_tally(&run.cast).seals_received - run.figures.before.seals_received;
    assert_between(&outcome, "copies", (double)received / needed_max, 20);
    run_close(&run);
    sim_outcome_free(&outcome);
}

static void a_newcomer_fetches_the_history_that_the_others_began_with(void **state)
{
    (void)state;
    for (uint64_t events = 0; events <= 10; events += 10) {
        struct sim_plan plan = plan_of("basic", 1);
        plan.nodes = 4;
        plan.history = 30;
        plan.warmup = 0;
        plan.events = events;
        plan.duration_ms = 1000;
        plan.churn = 1000;
        plan.clones = 1;
        struct sim_outcome outcome = run_keeping_promises(&plan);
        assert_int_equal(outcome.verdicts[SIM_SAME_REPLAY].checks, plan.nodes + plan.clones - 1);
        sim_outcome_free(&outcome);
    }
}

static void the_most_links_are_those_of_the_fullest_moment(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("basic", 1);
    plan.nodes = 6;
    plan.events = plan.warmup = 0;
    plan.vanish = 100;
    struct sim_outcome outcome = run_keeping_promises(&plan);
    assert_between(&outcome, "links_max", 5, 20);
    sim_outcome_free(&outcome);
}

static void each_scenario_meets_its_mark_when_small(void **state)
{
    (void)state;
    static const struct {
        const char *scenario;
        uint64_t nodes, events, duration_ms;
        const char *key;
        double min, max;
    } cases[] = {
        {"pulsarcast", 20, 200, 60000, "coverage_percent", 100, 100},
        {"lookups", 60, 0, 60000, "lookup_success_percent", 100, 100},
        {"churn", 50, 30, 120000, "coverage_percent", 100, 100},
        {"mass-failure", 50, 30, 60000, "coverage_percent", 100, 100},
        {"reunion", 2, 10, 60000, "settling_bytes", 1, 64 << 10},
        {"idle", 50, 0, 600000, "max_bytes_per_s", 1, 1024},
        {"many-topics", 2, 500, 30000, "coverage_percent", 100, 100},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct sim_plan plan = plan_of(cases[i].scenario, 1);
        plan.nodes = cases[i].nodes;
        plan.events = cases[i].events;
        plan.duration_ms = cases[i].duration_ms;
        plan.history /= 200;
        plan.lookups /= 20;
        struct sim_outcome outcome = run_keeping_promises(&plan);
        assert_between(&outcome, cases[i].key, cases[i].min, cases[i].max);
        sim_outcome_free(&outcome);
    }
}

/* An author keeps a copy of a sealed request for as long as new rules could withdraw the seal. */
static void a_request_leaves_its_author_when_its_event_expires(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("deletion-race", 1);
    plan.ordered = true;
    plan.ttl_ms = 10000;
    plan.patience_ms = 60000;
    plan.splits = 0;
    struct sim_outcome outcome = run_keeping_promises(&plan);
    assert_between(&outcome, "events_expired", 10, 30);
    sim_outcome_free(&outcome);
}

static void a_request_is_settled_when_its_event_comes_after_a_tombstone(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        struct sim_plan plan = plan_of("liar", seed);
        plan.ordered = true;
        plan.lying = 50;
        plan.ttl_ms = 30000;
        plan.duration_ms = 20000;
        plan.deletions = plan.removals = 0;
        struct sim_outcome outcome = run_keeping_promises(&plan);
        assert_between(&outcome, "lies", 1, 1e6);
        sim_outcome_free(&outcome);
    }
}

static void a_member_with_only_silent_neighbours_insists_on_one_that_is_full(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 2; seed++) {
        struct sim_plan plan = plan_of("basic", seed);
        plan.nodes = 24;
        plan.undiallable = 90;
        plan.silent = 40;
        plan.events = 5;
        plan.warmup = 0;
        plan.duration_ms = 5000;
        plan.patience_ms = 200000;
        struct sim_outcome outcome = run_keeping_promises(&plan);
        sim_outcome_free(&outcome);
    }
}

static void members_behind_routers_get_every_event_without_a_keeper(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= test_seed_count(3, 300); seed++) {
        struct sim_plan plan = plan_of("homes", seed);
        struct sim_outcome outcome = run_keeping_promises(&plan);
        assert_between(&outcome, "relayed_bytes", 1, 1e9);
        assert_between(&outcome, "links_moved", 1, 1e6);
        sim_outcome_free(&outcome);
    }
}

/* Each must also have met what it is about, which its figure counts. One with no seeds runs only in a soak. */
static void the_scenarios_of_keeping_and_deleting_break_no_promise(void **state)
{
    (void)state;
    static const struct {
        const char *scenario, *key;
        uint64_t seeds;
    } cases[] = {
        {"small-keeper", "events_released", 2},      {"lease", "events_released", 0},
        {"restored-backups", "events_released", 3},  {"long-absence", "events_carried", 4},
        {"wrong-clocks", "events_carried", 4},       {"lost-receipts", "receipts_lost", 2},
        {"deletion-race", "deletions_withdrawn", 5}, {"liar", "lies", 5},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double met = 0;
        for (uint64_t seed = 1; seed <= test_seed_count(cases[i].seeds, 1 + 20 * cases[i].seeds); seed++) {
            struct sim_plan plan = plan_of(cases[i].scenario, seed);
            struct sim_outcome outcome;
            assert_ok(sim_run(&plan, NULL, &outcome, &err));
            if (sim_first_broken(&outcome) != NULL)
                fail_msg("alder sim %s --seed %llu: %s", cases[i].scenario, (unsigned long long)seed,
                         sim_first_broken(&outcome)->first_breach);
            met += figure(&outcome, cases[i].key);
            sim_outcome_free(&outcome);
        }
        if (met == 0 && cases[i].seeds > 0)
            fail_msg("%s has no %s", cases[i].scenario, cases[i].key);
    }
}

static void a_small_keeper_does_not_fill_up_with_requests_that_wait_for_an_earlier_one(void **state)
{
    (void)state;
    struct sim_plan plan = plan_of("small-keeper", 4);
    plan.ordered = 1;
    plan.deletions = 0;
    struct sim_outcome outcome = run_keeping_promises(&plan);
    sim_outcome_free(&outcome);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_seed_alone_decides_the_run),
        cmocka_unit_test(a_small_keeper_does_not_fill_up_with_requests_that_wait_for_an_earlier_one),
        cmocka_unit_test(a_split_that_has_no_time_to_heal_breaks_completeness),
        cmocka_unit_test(the_tree_sends_one_copy_where_flooding_sends_several),
        cmocka_unit_test(a_lone_publisher_shares_out_the_sending),
        cmocka_unit_test(copies_that_come_early_count_too),
        cmocka_unit_test(a_newcomer_fetches_the_history_that_the_others_began_with),
        cmocka_unit_test(the_most_links_are_those_of_the_fullest_moment),
        cmocka_unit_test(each_scenario_meets_its_mark_when_small),
        cmocka_unit_test(a_request_leaves_its_author_when_its_event_expires),
        cmocka_unit_test(a_request_is_settled_when_its_event_comes_after_a_tombstone),
        cmocka_unit_test(a_member_with_only_silent_neighbours_insists_on_one_that_is_full),
        cmocka_unit_test(members_behind_routers_get_every_event_without_a_keeper),
        cmocka_unit_test(the_scenarios_of_keeping_and_deleting_break_no_promise),
        cmocka_unit_test(random_faults_break_no_promise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
