/* A whole simulation: a plan goes in; figures, and a verdict on each of alder's promises, come out. The same plan gives
 * the same outcome. */
#ifndef ALDER_SIM_SIM_H
#define ALDER_SIM_SIM_H

#include "base/array.h"
#include "base/bytes.h"

enum sim_workload {
    SIM_UNIFORM,    /* Each event goes to a random topic, from a random publisher of it. */
    SIM_PULSARCAST, /* Topics are as unequal as in Pulsarcast's evaluation. A node joins those that it posts in. */
};

/* A scripted run about who can be trusted, in place of a workload with random faults. */
enum sim_story {
    SIM_NO_STORY,
    SIM_STOLEN_PHONE,
    SIM_PAPER_ROOT,
    SIM_TWO_ROOTS,
    SIM_RESTORED_ROOT,
    SIM_ABSENT_OWNER,
    SIM_TWO_ADMINS, /* From here on no device is stolen, and a reader is removed. */
    SIM_STALLING_KEEPER,
    SIM_ADDED_AGAIN,
    SIM_WORKERS,
    SIM_STATE,
};

/* Every member is a number, so that one table of options can set them all. docs/simulator.md describes each. */
struct sim_plan {
    uint64_t seed;
    uint64_t story; /* Only a scenario sets it. */
    uint64_t nodes;
    uint64_t topics;
    uint64_t members;    /* Of each topic; 0 for every node. */
    uint64_t publishers; /* Of each topic; 0 for every member. */
    uint64_t workload;
    uint64_t ordered; /* The owner alone publishes, and the others request. */
    uint64_t events;
    uint64_t size_bytes;
    uint64_t duration_ms; /* The measured time, over which events, faults and look-ups are spread. */
    uint64_t warmup;      /* Events before that, which are checked but not measured. */
    uint64_t history;     /* Seals in each topic that every node holds from the start. */
    uint64_t lookups;
    uint64_t patience_ms; /* After the measured time, for every member to get every event. */
    uint64_t flood;       /* The baseline without a broadcast tree. */

    uint64_t is_private;
    uint64_t hides_history;
    uint64_t retain_bytes;
    uint64_t retain_ms;
    uint64_t ttl_ms; /* Of every third event. */
    uint64_t deletions;
    uint64_t removals;
    uint64_t keepers; /* Besides the nodes. */
    uint64_t keep_bytes;

    uint64_t latency_ms;
    uint64_t jitter_ms;
    uint64_t bandwidth;
    uint64_t commit_ms;
    uint64_t skew_ms;

    /* Percentages of the nodes. */
    uint64_t undiallable;
    uint64_t silent;
    uint64_t withholding;
    uint64_t flooding;
    uint64_t lying;
    uint64_t vanish; /* At once, half-way through. */
    /* Percentages of the undiallable nodes. */
    uint64_t random_ports;
    uint64_t resetting;
    uint64_t housemates;
    uint64_t mapping_ms; /* After which their routers forget an idle connection; 0 for never. */
    uint64_t hidden;     /* Only they are members of topics. */
    uint64_t bad_relays; /* A percentage of the others. */
    /* Percentages of the nodes, each minute. */
    uint64_t moves;
    uint64_t churn;
    uint64_t crashes;
    uint64_t broken_links;

    uint64_t splits;
    uint64_t split_ms;
    uint64_t clones;
    uint64_t absences;
    uint64_t absence_ms;
    uint64_t turn_ms; /* Unless 0, one member runs at a time. */
    uint64_t clock_jumps;
    uint64_t restores;
    uint64_t lost_receipts; /* A percentage of the receipts. */
};

/* A named scenario's plan; NULL names the first. ALDER_INVALID lists the names. */
enum alder_status sim_scenario(struct sim_plan *out, const char *name, uint64_t seed, struct alder_error *err);

/* The first node is always diallable. */
static inline uint64_t sim_count_undiallable(const struct sim_plan *plan)
{
    return min_u64(plan->nodes * plan->undiallable / 100, plan->nodes - 1);
}

/* ALDER_INVALID names a value that is out of range. sim_run checks this too. */
enum alder_status sim_check_plan(const struct sim_plan *plan, struct alder_error *err);

enum sim_promise {
    SIM_VERIFIED,
    SIM_DURABLE,
    SIM_ONCE,
    SIM_COMPLETE,
    SIM_SAME_REPLAY,
    SIM_KEPT,
    SIM_COPIES,
    SIM_ERASED,
    SIM_SECRET,
    SIM_READABLE,
    SIM_STRANGERS,
    SIM_CUT,
    SIM_OVERRULED,
    SIM_WORKED,
    SIM_SAME_VALUES,
    SIM_LATEST,
    SIM_UNREVIVED,
    SIM_PROMISE_COUNT
};

struct sim_verdict {
    const char *key;
    const char *claim;
    uint64_t checks;
    uint64_t breaches;
    char first_breach[200];
};

enum sim_unit { SIM_COUNT, SIM_RATIO, SIM_PERCENT, SIM_MS, SIM_BYTES, SIM_BYTES_A_SECOND };

struct sim_figure {
    const char *group;
    const char *key;
    const char *label;
    enum sim_unit unit;
    double value;
};

/* A moment of the measured time, or of the wait after it. */
struct sim_sample {
    uint64_t at_ms;
    uint64_t owed; /* Events published so far, times the honest members that should have each. */
    uint64_t held;
    uint64_t bytes; /* Sent since the measured time began. */
};

/* A member of the first topic. Parents come before their children, and the first is the root. */
struct sim_branch {
    uint32_t parent;
    uint32_t depth;
    bool honest;
    bool diallable;
};

struct sim_outcome {
    struct sim_plan plan;
    struct sim_verdict verdicts[SIM_PROMISE_COUNT];
    ARRAY_OF(struct sim_figure) figures; /* Those that the plan gave a meaning to, by group. */
    ARRAY_OF(struct sim_sample) samples;
    ARRAY_OF(uint32_t) latencies_ms; /* Ascending. */
    ARRAY_OF(uint64_t) loads;        /* Messages that each node sent, descending. */
    ARRAY_OF(struct sim_branch) tree;
};

/* What a simulation leaves out, for every report to say. */
extern const char sim_caveat[];

/* Called often, if not NULL. Returning false ends the run with ALDER_INTERRUPTED. */
typedef bool sim_progress(const char *phase, uint64_t virtual_ms);

/* A broken promise is no failure of this call: see sim_first_broken. Free *out whatever it returns. */
enum alder_status sim_run(const struct sim_plan *plan, sim_progress *progress, struct sim_outcome *out,
                          struct alder_error *err);
void sim_outcome_free(struct sim_outcome *outcome);
/* NULL if every promise held. */
const struct sim_verdict *sim_first_broken(const struct sim_outcome *outcome);

struct sim_text {
    char text[32];
};

/* A value as people read it: "1.25 s", "17,611", "3.2 MiB". */
struct sim_text sim_format(enum sim_unit unit, double value);
/* Appends one self-contained HTML page. command is the command line that repeats the run. */
void sim_write_report(struct buffer *out, const struct sim_outcome *outcome, const char *command);

#endif
