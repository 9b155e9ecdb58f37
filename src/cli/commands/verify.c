#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

static void print_json(const struct alder_verify_report *report)
{
    struct buffer *out = output_open_object();
    json_put_bool(out, "ok", report->faults == 0);
    json_put_uint(out, "topics", report->topics);
    json_put_uint(out, "seals", report->seals);
    json_put_uint(out, "events", report->events);
    if (report->files > 0)
        json_put_uint(out, "files", report->files);
    json_put_uint(out, "invalid_events", report->invalid_events);
    json_put_uint(out, "dangling_parents", report->dangling_parents);
    json_put_uint(out, "faults", report->faults);
    json_put_uint(out, "dropped", report->dropped);
    json_put_uint(out, "lost", report->lost);
    if (report->lost_files > 0)
        json_put_uint(out, "lost_files", report->lost_files);
    json_put_strings(out, "findings", report->findings);
    output_close_object();
}

static void print_text(const struct alder_verify_report *report)
{
    for (size_t i = 0; i < report->findings.count; i++)
        output_line("%s", report->findings.items[i]);
    output_line("checked %s in %s%s%s of %s: %s", value_count_text(report->events, "event").text,
                value_count_text(report->seals, "seal").text, report->files > 0 ? " and " : "",
                report->files > 0 ? value_count_text(report->files, "file").text : "",
                value_count_text(report->topics, "topic").text,
                report->faults                       ? value_count_text(report->faults, "fault").text
                : report->lost || report->lost_files ? "what is held is sound"
                                                     : "all is sound");
    if (report->lost > 0)
        output_line("%s: lost to damage, unless another member has a copy",
                    value_count_text(report->lost, "event").text);
    if (report->lost_files > 0)
        output_line("%s: lost to damage, and not known to be on another node; publish again from the original",
                    value_count_text(report->lost_files, "file").text);
    if (report->invalid_events > 0)
        output_line("%s: stored as sealed, and never delivered",
                    value_count_text(report->invalid_events, "invalid event").text);
    if (report->dangling_parents > 0)
        output_line("%s: named by an event, but not held here",
                    value_count_text(report->dangling_parents, "dangling parent").text);
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    SCOPED_RESULT struct alder_verify_report *report = NULL;
    enum alder_status status =
        cli_argument(cli, 0) ? topic_argument_held(cli, cli_argument(cli, 0), &topic, err) : ALDER_OK;
    if (status == ALDER_OK || status == ALDER_CORRUPT) /* If damage hides the name, all topics are checked. */
        status = alder_verify(cli->node, topic, cli_has(cli, "repair"), &report, err);
    if (status != ALDER_OK)
        return status == ALDER_CORRUPT ? ALDER_MALFORMED : status; /* Here, damage is a failed verification. */
    (cli->json ? print_json : print_text)(report);
    if (report->faults == 0)
        return ALDER_OK;
    if (!cli_has(cli, "repair"))
        return error_set(err, ALDER_MALFORMED, "%s ('alder verify --repair' mends what it can): %s",
                         value_count_text(report->faults, "fault").text,
                         report->findings.count > 0 ? report->findings.items[0] : "see the report");
    output_flush(NULL);
    if (report->dropped > 0)
        output_note("%s damaged; 'alder sync' or 'alder node' fetches what other members have",
                    report->dropped == 1 ? "1 seal is" : "some seals are");
    else
        output_note("repaired%s", report->lost_files > 0 ? ", apart from what is lost" : "");
    return ALDER_OK;
}

const struct command command_verify = {
    .name = "verify",
    .arguments = "[TOPIC]",
    .summary = "check every stored hash, signature and rule again",
    .details = "It exits 3, and names what is wrong, if it finds damage that it was not asked to repair.",
    .example = "alder verify news",
    .options = {{"repair", OPTION_FLAG, .help = "rebuild what can be, and have the rest fetched again"}},
    .run = run,
    .needs_data = true,
};
