#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "sim/sim.h"

/* X(option, member of the plan, kind, what its value is called, help) */
#define PLAN_OPTIONS(X)                                                                                                \
    X("seed", seed, OPTION_NUMBER, "N", "decides every random choice (default 1)")                                     \
    X("nodes", nodes, OPTION_NUMBER, "N", "how many nodes")                                                            \
    X("topics", topics, OPTION_NUMBER, "N", "how many topics")                                                         \
    X("members", members, OPTION_NUMBER, "N", "members of each topic; 0 for every node")                               \
    X("publishers", publishers, OPTION_NUMBER, "N", "publishers in each topic; 0 for every member")                    \
    X("workload", workload, OPTION_CHOICE, "uniform|pulsarcast", "how events are shared among topics and nodes")       \
    X("ordered", ordered, OPTION_FLAG, NULL, "only owners publish, and the others request")                            \
    X("events", events, OPTION_NUMBER, "N", "events in the measured time")                                             \
    X("size", size_bytes, OPTION_SIZE, "SIZE", "each event's payload")                                                 \
    X("duration", duration_ms, OPTION_SECONDS, "SECONDS", "the measured time, on the virtual clock")                   \
    X("warmup", warmup, OPTION_NUMBER, "N", "events before it, which let the tree settle")                             \
    X("history", history, OPTION_NUMBER, "N", "seals in each topic that all nodes hold from the start")                \
    X("lookups", lookups, OPTION_NUMBER, "N", "look-ups of a topic with one member")                                   \
    X("patience", patience_ms, OPTION_SECONDS, "SECONDS", "how long to wait afterwards for the last delivery")         \
    X("flood", flood, OPTION_FLAG, NULL, "push on every link: the baseline without a tree")                            \
    X("private", is_private, OPTION_FLAG, NULL, "topics are private, and list their members as readers")               \
    X("joined", hides_history, OPTION_FLAG, NULL, "in a story, readers get nothing from before they were added")       \
    X("retain", retain_bytes, OPTION_SIZE, "SIZE", "how much each topic retains; 0 for all")                           \
    X("retain-age", retain_ms, OPTION_SECONDS, "SECONDS", "how long each topic retains; 0 for ever")                   \
    X("ttl", ttl_ms, OPTION_SECONDS, "SECONDS", "after which every third event expires")                               \
    X("deletions", deletions, OPTION_NUMBER, "N", "events that their author or the owner deletes")                     \
    X("removals", removals, OPTION_NUMBER, "N", "members that the owner removes, just as they delete")                 \
    X("keepers", keepers, OPTION_NUMBER, "N", "keepers besides the nodes; each node is told of one")                   \
    X("keep", keep_bytes, OPTION_SIZE, "SIZE", "each keeper's room")                                                   \
    X("latency", latency_ms, OPTION_MILLISECONDS, "MS", "of each link, one way")                                       \
    X("jitter", jitter_ms, OPTION_MILLISECONDS, "MS", "how much more or less a message may take")                      \
    X("bandwidth", bandwidth, OPTION_SIZE, "SIZE", "what each node can send a second; 0 for no limit")                 \
    X("commit-time", commit_ms, OPTION_MILLISECONDS, "MS", "how long a commit takes, on average")                      \
    X("skew", skew_ms, OPTION_SECONDS, "SECONDS", "how far each wall clock may be off")                                \
    X("undiallable", undiallable, OPTION_PERCENT, "PERCENT", "nodes behind a router, which can only dial out")         \
    X("random-ports", random_ports, OPTION_PERCENT, "PERCENT", "of those, with a router that randomises ports")        \
    X("resetting", resetting, OPTION_PERCENT, "PERCENT", "of those, with one that answers stray SYNs with RST")        \
    X("housemates", housemates, OPTION_PERCENT, "PERCENT", "of those, behind another node's router")                   \
    X("mapping-time", mapping_ms, OPTION_SECONDS, "SECONDS", "after which routers forget an idle link; 0 for never")   \
    X("hidden", hidden, OPTION_FLAG, NULL, "only undiallable nodes are members of topics")                             \
    X("bad-relays", bad_relays, OPTION_PERCENT, "PERCENT", "diallable nodes that drop or garble what they relay")      \
    X("moves", moves, OPTION_PERCENT, "PERCENT", "nodes that change network, each minute; only undiallable ones do")   \
    X("silent", silent, OPTION_PERCENT, "PERCENT", "nodes that drop what they should forward")                         \
    X("withholding", withholding, OPTION_PERCENT, "PERCENT", "nodes that announce seals and never send them")          \
    X("flooding", flooding, OPTION_PERCENT, "PERCENT", "nodes that push everything everywhere, ten times")             \
    X("lying", lying, OPTION_PERCENT, "PERCENT", "nodes that lie about what was deleted")                              \
    X("vanish", vanish, OPTION_PERCENT, "PERCENT", "nodes that vanish at once, half-way through")                      \
    X("churn", churn, OPTION_PERCENT, "PERCENT", "nodes replaced by newcomers, each minute")                           \
    X("crashes", crashes, OPTION_PERCENT, "PERCENT", "nodes that crash and restart, each minute")                      \
    X("broken-links", broken_links, OPTION_PERCENT, "PERCENT", "nodes that lose a link, each minute")                  \
    X("splits", splits, OPTION_NUMBER, "N", "how often the network splits in two")                                     \
    X("split-time", split_ms, OPTION_SECONDS, "SECONDS", "how long a split lasts")                                     \
    X("clones", clones, OPTION_NUMBER, "N", "data folders that are copied and run beside the original")                \
    X("absences", absences, OPTION_NUMBER, "N", "how often a node is cut off or switched off")                         \
    X("absence-time", absence_ms, OPTION_SECONDS, "SECONDS", "how long an absence lasts")                              \
    X("turns", turn_ms, OPTION_SECONDS, "SECONDS", "nodes run one at a time, each for this long")                      \
    X("clock-jumps", clock_jumps, OPTION_NUMBER, "N",                                                                  \
      "how often a clock is set to 1970, 2038, an hour slow, or right")                                                \
    X("restores", restores, OPTION_NUMBER, "N", "data folders that are restored from an earlier backup")               \
    X("lost-receipts", lost_receipts, OPTION_PERCENT, "PERCENT", "receipts that are lost, along with their link")

#define OPTION_OF(option, member, its_kind, its_value, its_help)                                                       \
    {.name = (option), .kind = (its_kind), .value = (its_value), .help = (its_help)},
#define OFFSET_OF(option, member, kind, value, help) offsetof(struct sim_plan, member),

static const size_t plan_offsets[] = {PLAN_OPTIONS(OFFSET_OF)};
enum { PLAN_OPTION_COUNT = sizeof plan_offsets / sizeof plan_offsets[0] };
static const struct option plan_options[] = {
    PLAN_OPTIONS(OPTION_OF){"report", OPTION_FILE, "FILE", .help = "also write an HTML page with charts"}, {0}};

static void append_text(struct buffer *out, const char *lead, const char *text)
{
    buffer_append_text(out, lead);
    buffer_append_text(out, text);
}

/* Also writes the command line that repeats the run, as a C string. */
static enum alder_status read_plan(struct sim_plan *plan, struct buffer *command, const struct cli *cli,
                                   struct alder_error *err)
{
    TRY(sim_scenario(plan, cli_argument(cli, 0), cli_number(cli, "seed", 1), err));
    append_text(command, "alder sim ", cli_argument(cli, 0) != NULL ? cli_argument(cli, 0) : "basic");
    for (size_t i = 0; i < PLAN_OPTION_COUNT; i++) {
        const char *name = plan_options[i].name, *text = cli_text(cli, name);
        if (!text)
            continue;
        uint64_t value = *text ? cli_number(cli, name, 0) : 1; /* A flag has no text. */
        memcpy((char *)plan + plan_offsets[i], &value, sizeof value);
        const char *quote = strchr(text, ' ') != NULL ? "'" : "";
        append_text(command, " --", name);
        append_text(command, *text ? " " : "", quote);
        append_text(command, text, quote);
    }
    buffer_append_byte(command, '\0');
    return buffer_status(command, err);
}

static bool show_progress(const char *phase, uint64_t virtual_ms)
{
    static uint64_t shown_ms;
    if (stop_now_ms() - shown_ms >= 200) {
        char line[80];
        snprintf(line, sizeof line, "%s, at %s of virtual time", phase, sim_format(SIM_MS, (double)virtual_ms).text);
        output_transient(line);
        shown_ms = stop_now_ms();
    }
    return !stop_requested();
}

static void print_json(const struct sim_outcome *outcome, const char *command)
{
    struct buffer *out = output_open_object();
    json_put_text(out, "command", command);
    json_put_bool(out, "held", sim_first_broken(outcome) == NULL);
    for (size_t i = 0; i < outcome->figures.count; i++) {
        char number[32];
        snprintf(number, sizeof number, "%.15g", outcome->figures.items[i].value);
        json_put_json(out, outcome->figures.items[i].key, number);
    }
    json_put_open(out, "promises", '{');
    for (const struct sim_verdict *verdict = outcome->verdicts; verdict < outcome->verdicts + SIM_PROMISE_COUNT;
         verdict++) {
        json_put_open(out, verdict->key, '{');
        json_put_uint(out, "checks", verdict->checks);
        json_put_uint(out, "breaches", verdict->breaches);
        json_put_text(out, "first_breach", verdict->breaches > 0 ? verdict->first_breach : NULL);
        json_put_close(out, '}');
    }
    json_put_close(out, '}');
    json_put_open(out, "plan", '{');
    for (size_t i = 0; i < PLAN_OPTION_COUNT; i++)
        json_put_uint(out, plan_options[i].name,
                      *(const uint64_t *)(const void *)((const char *)&outcome->plan + plan_offsets[i]));
    json_put_close(out, '}');
    json_put_text(out, "caveat", sim_caveat);
    output_close_object();
}

static void print_table(const struct sim_outcome *outcome, const char *command)
{
    const struct sim_plan *plan = &outcome->plan;
    output_line("%s", command);
    output_line("nodes %s, topics %s, events %s in %s, links of %s, seed %llu",
                sim_format(SIM_COUNT, (double)plan->nodes).text, sim_format(SIM_COUNT, (double)plan->topics).text,
                sim_format(SIM_COUNT, (double)plan->events).text, sim_format(SIM_MS, (double)plan->duration_ms).text,
                sim_format(SIM_MS, (double)plan->latency_ms).text, (unsigned long long)plan->seed);
    for (size_t i = 0; i < outcome->figures.count; i++) {
        const struct sim_figure *figure = &outcome->figures.items[i];
        if (i == 0 || strcmp(figure->group, figure[-1].group) != 0) {
            output_end_line();
            output_line("%s", figure->group);
        }
        output_line("  %-50s %12s", figure->label, sim_format(figure->unit, figure->value).text);
    }
    output_end_line();
    output_line("Promises");
    for (const struct sim_verdict *verdict = outcome->verdicts; verdict < outcome->verdicts + SIM_PROMISE_COUNT;
         verdict++)
        output_line("  %-50s %12s", verdict->claim,
                    verdict->breaches > 0 ? "BROKEN"
                    : verdict->checks > 0 ? "held"
                                          : "not tried");
    output_end_line();
    output_line("%s", sim_caveat);
}

static enum alder_status write_report(int fd, const char *path, const struct sim_outcome *outcome, const char *command,
                                      struct alder_error *err)
{
    SCOPED(buffer_free) struct buffer page = {0};
    sim_write_report(&page, outcome, command);
    TRY(buffer_status(&page, err));
    return dprintf(fd, "%.*s", (int)page.len, page.data) < 0 ? error_system(err, errno, "cannot write %s", path)
                                                             : ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    struct sim_plan plan;
    SCOPED(buffer_free) struct buffer description = {0};
    TRY(read_plan(&plan, &description, cli, err));
    TRY(sim_check_plan(&plan, err));
    const char *command = (const char *)description.data, *path = cli_text(cli, "report");
    /* Opened first, so that a wrong path does not cost a long run. */
    SCOPED_FD int report = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    if (path && report < 0)
        return error_system(err, errno, "cannot write %s", path);
    SCOPED(sim_outcome_free) struct sim_outcome outcome = {0};
    enum alder_status status = sim_run(&plan, show_progress, &outcome, err);
    output_transient(NULL);
    TRY(status);
    (cli->json ? print_json : print_table)(&outcome, command);
    if (path)
        TRY(write_report(report, path, &outcome, command, err));
    const struct sim_verdict *broken = sim_first_broken(&outcome);
    if (broken == NULL)
        return ALDER_OK;
    return error_set(err, ALDER_REJECTED, "a promise was broken: %s; to see it again, run: %s", broken->first_breach,
                     command);
}

const struct command command_sim = {
    .name = "sim",
    .arguments = "[SCENARIO]",
    .summary = "run many nodes on a virtual network, and check alder's promises",
    .details =
        "Runs the real protocol on a virtual network, clock and disk; the same seed gives the same run. It exits 3 "
        "if a promise was broken.\n"
        "A scenario sets every option, and the options given change it: basic (the default; 100 nodes, one topic, "
        "50 ms links), pulsarcast (a published workload on 23 topics), scale (10,000 nodes), lookups, churn, "
        "mass-failure, reunion (two long histories that differ a little), idle, many-topics, small-keeper, lease, "
        "long-absence, wrong-clocks, lost-receipts, restored-backups, deletion-race, liar, and chaos (a few "
        "nodes, with faults drawn from the seed).\n"
        "These tell a story about a stolen device or a removed reader: stolen-phone, paper-root, two-roots, "
        "restored-root, absent-owner, thief-window, two-admins, stalling-keeper and added-again. The story state is "
        "about values.",
    .example = "alder sim --nodes 50 --churn 10 --undiallable 70 --report run.html",
    .shared_options = plan_options,
    .run = run,
    .no_folder = true,
};
