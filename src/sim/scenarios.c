#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/random.h"
#include "sim/sim.h"
#include "sim/story/plans.h"

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, KIB = 1 << 10 };

static const uint64_t day_ms = UINT64_C(86400000);

/* From 1 to most; or as often, 0. */
static uint64_t maybe(struct random *random, uint64_t most)
{
    return random_below(random, 2) == 0 ? 0 : 1 + random_below(random, most);
}

/* From 1 to most, one time in four; otherwise 0. */
static uint64_t seldom(struct random *random, uint64_t most)
{
    return random_below(random, 2) == 0 ? 0 : maybe(random, most);
}

/* About what one of the plan's events takes on a disk. */
static uint64_t event_bytes(const struct sim_plan *plan)
{
    return plan->size_bytes + KIB;
}

static void draw_keeping(struct sim_plan *plan, struct random *random)
{
    plan->is_private = seldom(random, 1);
    plan->retain_bytes = seldom(random, 10) * 2 * event_bytes(plan);
    plan->retain_ms = seldom(random, 1) * seldom(random, 120) * SECOND;
    plan->ttl_ms = seldom(random, 60) * SECOND;
    plan->deletions = maybe(random, 10);
    plan->removals = seldom(random, 3);
    plan->keepers = seldom(random, 2);
    plan->keep_bytes = (4 + random_below(random, 40)) * event_bytes(plan);
    plan->lying = seldom(random, 40);
    plan->absences = maybe(random, 3);
    plan->absence_ms = 1 + random_below(random, plan->duration_ms);
    plan->clock_jumps = maybe(random, 4);
    plan->restores = maybe(random, 3);
    plan->lost_receipts = seldom(random, 100);
}

static void draw_chaos(struct sim_plan *plan)
{
    struct random random;
    random_init_number(&random, plan->seed);
    plan->nodes = 2 + random_below(&random, 11);
    plan->topics = 1 + random_below(&random, 2);
    plan->members = maybe(&random, plan->nodes);
    plan->publishers = maybe(&random, 2);
    plan->ordered = random_below(&random, 3) == 0;
    plan->events = 5 + random_below(&random, 25);
    plan->size_bytes = random_below(&random, 16) == 0 ? 20000 : 100;
    plan->duration_ms = (1 + random_below(&random, 60)) * SECOND;
    plan->warmup = 0;
    plan->latency_ms = 1 + maybe(&random, 400);
    plan->jitter_ms = maybe(&random, plan->latency_ms);
    plan->bandwidth = maybe(&random, 20) * (64 << 10);
    plan->commit_ms = maybe(&random, 300);
    plan->skew_ms = maybe(&random, 40) * 365 * 24 * 60 * MINUTE;
    plan->undiallable = maybe(&random, 80);
    plan->silent = maybe(&random, 20);
    plan->withholding = maybe(&random, 20);
    plan->flooding = maybe(&random, 10);
    plan->vanish = maybe(&random, 50);
    plan->churn = maybe(&random, 50);
    plan->crashes = maybe(&random, 100);
    plan->broken_links = maybe(&random, 200);
    plan->splits = maybe(&random, 3);
    plan->split_ms = (1 + random_below(&random, 40)) * SECOND;
    plan->clones = maybe(&random, 2);
    if (random_below(&random, 4) > 0)
        draw_keeping(plan, &random);
    plan->random_ports = maybe(&random, 60);
    plan->resetting = maybe(&random, 40);
    plan->housemates = maybe(&random, 60);
    plan->mapping_ms = seldom(&random, 1) * (2 + random_below(&random, 20)) * SECOND;
    plan->bad_relays = seldom(&random, 50);
    plan->moves = maybe(&random, 100);
}

/* What the scenarios about keeping and deleting start from. */
static void make_small(struct sim_plan *plan, uint64_t nodes, uint64_t events, uint64_t duration_ms)
{
    plan->nodes = nodes;
    plan->events = events;
    plan->duration_ms = duration_ms;
    plan->warmup = 0;
}

enum scenario {
    BASIC,
    PULSARCAST,
    SCALE,
    LOOKUPS,
    CHURN,
    MASS_FAILURE,
    NAT,
    HOMES,
    REUNION,
    IDLE,
    CHAOS,
    MANY_TOPICS,
    SMALL_KEEPER,
    LEASE,
    LONG_ABSENCE,
    WRONG_CLOCKS,
    LOST_RECEIPTS,
    RESTORED_BACKUPS,
    DELETION_RACE,
    LIAR,
    THIEF_WINDOW,
    FIRST_STORY /* The others follow in the order of enum sim_story. */
};
static const char *const scenarios[] = {"basic",         "pulsarcast",
                                        "scale",         "lookups",
                                        "churn",         "mass-failure",
                                        "nat",           "homes",
                                        "reunion",       "idle",
                                        "chaos",         "many-topics",
                                        "small-keeper",  "lease",
                                        "long-absence",  "wrong-clocks",
                                        "lost-receipts", "restored-backups",
                                        "deletion-race", "liar",
                                        "thief-window",  "stolen-phone",
                                        "paper-root",    "two-roots",
                                        "restored-root", "absent-owner",
                                        "two-admins",    "stalling-keeper",
                                        "added-again",   "workers",
                                        "state"};

static void adjust(struct sim_plan *plan, enum scenario scenario)
{
    switch (scenario) {
    case BASIC:
        break;
    case PULSARCAST:
        plan->workload = SIM_PULSARCAST;
        plan->topics = 23;
        plan->events = 17611;
        plan->size_bytes = 79;
        plan->duration_ms = 5032 * SECOND;
        plan->warmup = 0;
        plan->latency_ms = 1;
        plan->jitter_ms = 0;
        break;
    case SCALE:
        plan->nodes = 10000;
        plan->events = 60;
        plan->lookups = 2000;
        break;
    case LOOKUPS:
        plan->nodes = 1000;
        plan->topics = plan->events = plan->warmup = 0;
        plan->lookups = 1000;
        break;
    case CHURN:
        plan->nodes = 1000;
        plan->duration_ms = 5 * MINUTE;
        plan->churn = 10;
        plan->undiallable = 70;
        plan->silent = 20;
        break;
    case MASS_FAILURE:
        plan->nodes = 1000;
        plan->duration_ms = 2 * MINUTE;
        plan->undiallable = 70;
        plan->silent = 20;
        plan->vanish = 50;
        break;
    case NAT:
        plan->nodes = 1000;
        plan->undiallable = 80;
        break;
    case HOMES:
        make_small(plan, 40, 100, 2 * MINUTE);
        plan->undiallable = 80;
        plan->topics = 10;
        plan->members = 2;
        plan->hidden = plan->is_private = 1;
        plan->bad_relays = 25;
        plan->crashes = plan->moves = 10;
        break;
    case REUNION:
        plan->nodes = 2;
        plan->history = 1000000;
        plan->events = 10;
        plan->warmup = 0;
        plan->splits = 1;
        plan->split_ms = plan->duration_ms;
        break;
    case IDLE:
        plan->topics = 20;
        plan->events = 0;
        plan->warmup = 60;
        plan->duration_ms = 30 * MINUTE;
        break;
    case CHAOS:
        draw_chaos(plan);
        break;
    case MANY_TOPICS:
        plan->nodes = 5;
        plan->topics = 1000;
        plan->events = 2000;
        break;
    case SMALL_KEEPER:
        make_small(plan, 2, 120, 10 * MINUTE);
        plan->size_bytes = 8 * KIB;
        plan->is_private = plan->keepers = 1;
        plan->keep_bytes = 100 * KIB;
        plan->turn_ms = MINUTE;
        plan->deletions = 10;
        plan->patience_ms = 2 * HOUR;
        break;
    case LEASE:
        make_small(plan, 2, 40, 40 * day_ms);
        plan->size_bytes = 8 * KIB;
        plan->is_private = plan->keepers = plan->absences = 1;
        plan->keep_bytes = 100 * KIB;
        plan->absence_ms = 39 * day_ms;
        break;
    case LONG_ABSENCE:
        make_small(plan, 5, 120, 2 * HOUR);
        plan->retain_bytes = 20 * event_bytes(plan);
        plan->absences = 3;
        plan->absence_ms = HOUR;
        break;
    case WRONG_CLOCKS:
        make_small(plan, 5, 120, 2 * HOUR);
        plan->retain_bytes = 20 * event_bytes(plan);
        plan->absences = 5;
        plan->absence_ms = 40 * MINUTE;
        plan->clock_jumps = 12;
        break;
    case LOST_RECEIPTS:
        make_small(plan, 4, 100, 10 * MINUTE);
        plan->retain_bytes = 20 * event_bytes(plan);
        plan->absences = 2;
        plan->absence_ms = 3 * MINUTE;
        plan->lost_receipts = 50;
        break;
    case RESTORED_BACKUPS:
        make_small(plan, 4, 60, 10 * MINUTE);
        plan->size_bytes = 8 * KIB;
        plan->is_private = plan->keepers = 1;
        plan->keep_bytes = 100 * KIB;
        plan->restores = 8;
        plan->deletions = 10;
        break;
    case DELETION_RACE:
        make_small(plan, 8, 80, 2 * MINUTE);
        plan->deletions = 20;
        plan->removals = 5;
        plan->splits = 2;
        break;
    case LIAR:
        make_small(plan, 8, 80, 2 * MINUTE);
        plan->lying = 25;
        plan->deletions = 20;
        plan->removals = 2;
        plan->absences = 3;
        break;
    case THIEF_WINDOW:
        story_draw_plan(plan, SIM_STOLEN_PHONE);
        plan->retain_bytes = 15 * event_bytes(plan);
        break;
    default:
        story_draw_plan(plan, (enum sim_story)(SIM_STOLEN_PHONE + (scenario - FIRST_STORY)));
    }
}

enum alder_status sim_scenario(struct sim_plan *out, const char *name, uint64_t seed, struct alder_error *err)
{
    *out = (struct sim_plan){.seed = seed,
                             .nodes = 100,
                             .topics = 1,
                             .events = 200,
                             .size_bytes = 200,
                             .duration_ms = MINUTE,
                             .warmup = 20,
                             .patience_ms = 10 * MINUTE,
                             .latency_ms = 50,
                             .jitter_ms = 5,
                             .commit_ms = 2,
                             .random_ports = 20,
                             .resetting = 10,
                             .housemates = 10,
                             .split_ms = 20 * SECOND,
                             .absence_ms = 20 * SECOND,
                             .keep_bytes = 1 << 20};
    char names[ALDER_ERROR_SIZE] = "";
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (name == NULL || strcasecmp(name, scenarios[i]) == 0) {
            adjust(out, (enum scenario)i);
            return ALDER_OK;
        }
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i > 0 ? ", " : "", scenarios[i]);
    }
    return error_set(err, ALDER_INVALID, "no scenario is called \"%.40s\"; there are %s", name, names);
}

enum alder_status sim_check_plan(const struct sim_plan *plan, struct alder_error *err)
{
    const struct {
        const char *what;
        uint64_t value, min, max;
    } bounds[] = {
        {"nodes", plan->nodes, plan->lookups > 0 ? 2 : 1, 100000},
        {"topics", plan->topics, plan->events > 0 || plan->warmup > 0, 100000},
        {"members", plan->members, 0, plan->nodes},
        {"events", plan->events, 0, 10000000},
        {"warmup", plan->warmup, 0, 100000},
        {"history", plan->history, 0, 10000000},
        {"lookups", plan->lookups, 0, 1000000},
        {"size, in bytes,", plan->size_bytes, 4, 8 << 20},
        {"duration, in ms,", plan->duration_ms, 1, 365 * day_ms},
        {"patience, in ms,", plan->patience_ms, 0, 30 * day_ms},
        {"latency, in ms,", plan->latency_ms, 0, 60000},
        {"jitter, in ms,", plan->jitter_ms, 0, 60000},
        {"commit-time, in ms,", plan->commit_ms, 0, 60000},
        {"skew, in ms,", plan->skew_ms, 0, 36600 * day_ms},
        {"undiallable", plan->undiallable, 0, 100},
        {"the sum of random-ports and resetting", plan->random_ports + plan->resetting, 0, 100},
        {"housemates", plan->housemates, 0, 100},
        {"mapping-time, in ms,", plan->mapping_ms, 0, 365 * day_ms},
        {"bad-relays", plan->bad_relays, 0, 100},
        {"moves", plan->moves, 0, 1000},
        {"silent", plan->silent, 0, 100},
        {"withholding", plan->withholding, 0, 100},
        {"flooding", plan->flooding, 0, 100},
        {"the sum of silent, withholding and flooding", plan->silent + plan->withholding + plan->flooding, 0, 100},
        {"vanish", plan->vanish, 0, 100},
        {"churn", plan->churn, 0, 1000},
        {"crashes", plan->crashes, 0, 1000},
        {"broken-links", plan->broken_links, 0, 1000},
        {"splits", plan->splits, 0, plan->duration_ms},
        {"clones", plan->clones, 0, 10000},
        {"retain-age, in ms,", plan->retain_ms, 0, 365 * day_ms},
        {"ttl, in ms,", plan->ttl_ms, 0, plan->patience_ms / 2},
        {"deletions", plan->deletions, 0, 1000000},
        {"removals", plan->removals, 0, 10000},
        {"keepers", plan->keepers, plan->turn_ms > 0, 1000},
        {"keep, in bytes,", plan->keep_bytes, 1, UINT64_C(1) << 40},
        {"lying", plan->lying, 0, 100},
        {"absences", plan->absences, 0, 100000},
        {"absence-time, in ms,", plan->absence_ms, 0, 365 * day_ms},
        {"turns, in ms,", plan->turn_ms, 0, 365 * day_ms},
        {"clock-jumps", plan->clock_jumps, 0, 100000},
        {"restores", plan->restores, 0, 10000},
        {"lost-receipts", plan->lost_receipts, 0, 100},
    };
    for (size_t i = 0; i < sizeof bounds / sizeof *bounds; i++)
        if (bounds[i].value < bounds[i].min || bounds[i].value > bounds[i].max)
            return error_set(err, ALDER_INVALID, "%s is %llu, and must be from %llu to %llu", bounds[i].what,
                             (unsigned long long)bounds[i].value, (unsigned long long)bounds[i].min,
                             (unsigned long long)bounds[i].max);
    if (plan->workload == SIM_PULSARCAST && (plan->members > 0 || plan->publishers > 0))
        return error_set(err, ALDER_INVALID,
                         "members and publishers must be 0: in the pulsarcast workload, any node posts and so joins");
    if (plan->hidden &&
        (sim_count_undiallable(plan) < max_u64(plan->members, 1) || plan->history > 0 || plan->workload != SIM_UNIFORM))
        return error_set(err, ALDER_INVALID,
                         "hidden needs an undiallable node for each member, the uniform workload, and no history");
    if (plan->history > 0 && plan->members > 0)
        return error_set(err, ALDER_INVALID, "members must be 0: with a history, every node starts as a member");
    if (plan->history > 0 &&
        (plan->is_private | plan->retain_bytes | plan->retain_ms | plan->removals | plan->lying) != 0)
        return error_set(err, ALDER_INVALID, "history must be 0 with private, retain, retain-age, removals or lying");
    if (plan->turn_ms > 0 && (plan->churn | plan->vanish | plan->clones | plan->restores) != 0)
        return error_set(err, ALDER_INVALID, "turns must be 0 with churn, vanish, clones or restores");
    return story_check_plan(plan, err);
}
