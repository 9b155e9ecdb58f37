/* The stories about stolen devices, removed readers and state end as promised, and put each promise to the test. */
#include "tests/support/test.h"

#include <string.h>

#include "base/scope.h"
#include "sim/sim.h"

static struct alder_error err;

/* Over all the runs. */
static uint64_t checks[SIM_PROMISE_COUNT];
static struct {
    const char *key;
    double total;
} misdeeds[] = {{"events_before_cut", 0},
                {"events_after_cut", 0},
                {"versions_after_cut", 0},
                {"deletions_after_cut", 0},
                {"forks", 0},
                {"false_wishes", 0},
                {"proofs_replayed", 0},
                {"writes_kept", 0},
                {"writes_deleted", 0},
                {"forged_values", 0}};
enum { MISDEED_COUNT = sizeof misdeeds / sizeof *misdeeds };

static void add_up(const struct sim_outcome *outcome)
{
    for (size_t i = 0; i < SIM_PROMISE_COUNT; i++)
        checks[i] += outcome->verdicts[i].checks;
    for (size_t i = 0; i < outcome->figures.count; i++)
        for (size_t j = 0; j < MISDEED_COUNT; j++)
            if (strcmp(outcome->figures.items[i].key, misdeeds[j].key) == 0)
                misdeeds[j].total += outcome->figures.items[i].value;
}

static bool ends_well(const char *scenario, uint64_t seed)
{
    struct sim_plan plan;
    SCOPED(sim_outcome_free) struct sim_outcome outcome = {0};
    assert_ok(sim_scenario(&plan, scenario, seed, &err));
    const char *cause = sim_run(&plan, NULL, &outcome, &err) != ALDER_OK ? err.message : NULL;
    if (cause == NULL && sim_first_broken(&outcome) != NULL)
        cause = sim_first_broken(&outcome)->first_breach;
    if (cause != NULL)
        print_error("alder sim %s --seed %llu: %s\n", scenario, (unsigned long long)seed, cause);
    add_up(&outcome);
    return cause == NULL;
}

static void every_story_ends_as_promised(void **state)
{
    (void)state;
    static const char *const scenarios[] = {"stolen-phone", "paper-root",   "two-roots",  "restored-root",
                                            "absent-owner", "thief-window", "two-admins", "stalling-keeper",
                                            "added-again",  "workers",      "state"};
    static const enum sim_promise promises[] = {SIM_COMPLETE,    SIM_SAME_REPLAY, SIM_SECRET,    SIM_READABLE,
                                                SIM_STRANGERS,   SIM_CUT,         SIM_OVERRULED, SIM_WORKED,
                                                SIM_SAME_VALUES, SIM_LATEST,      SIM_UNREVIVED};
    size_t failures = 0;
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        uint64_t fewest = strcmp(scenarios[i], "state") == 0 ? 2 : 1; /* Its first seed keeps no write. */
        for (uint64_t seed = 1; seed <= max_u64(fewest, test_seed_count(4, 300)); seed++)
            failures += !ends_well(scenarios[i], seed);
    }
    assert_int_equal(failures, 0);
    for (size_t i = 0; i < sizeof promises / sizeof *promises; i++)
        assert_true(checks[promises[i]] > 0);
    for (size_t i = 0; i < MISDEED_COUNT; i++)
        if (misdeeds[i].total == 0)
            fail_msg("no story had any %s", misdeeds[i].key);
}

static void a_story_refuses_options_that_it_would_ignore(void **state)
{
    (void)state;
    struct sim_plan plan;
    assert_ok(sim_scenario(&plan, "stalling-keeper", 1, &err));
    assert_ok(sim_check_plan(&plan, &err));
    struct sim_plan wrong[] = {plan, plan, plan, plan, plan};
    wrong[0].churn = 1;
    wrong[1].nodes++;
    wrong[2].keepers = 0;
    wrong[3].size_bytes = 1 << 20;
    wrong[4].story = SIM_NO_STORY;
    wrong[4].hides_history = 1;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++)
        assert_int_equal(sim_check_plan(&wrong[i], &err), ALDER_INVALID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_story_ends_as_promised),
        cmocka_unit_test(a_story_refuses_options_that_it_would_ignore),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
