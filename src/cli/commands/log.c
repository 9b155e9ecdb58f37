#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/topics/display.h"
#include "cli/topics/selection.h"

static enum alder_status print_all(struct alder_reader *reader, struct display *display, bool *printed,
                                   struct alder_error *err)
{
    struct buffer *out = output_buffer();
    while (!output_failed()) {
        const struct alder_event *event;
        TRY(alder_reader_next(reader, &event, 0, err));
        *printed |= event->kind == ALDER_EVENT;
        if (event->kind == ALDER_EVENT)
            display_event(display, out, event);
        else
            display_notice(display, event);
        output_end_record();
    }
    return ALDER_OK;
}

/* An empty result may be a slip in a pattern, so this shows what there is to match. */
static void explain_nothing(struct cli *cli, const char *topic, struct alder_read_options options)
{
    SCOPED_RESULT struct alder_strings *topics = NULL;
    if (options.pattern && alder_topic_list(cli->node, topic, &topics, NULL) == ALDER_OK && topics->count == 0)
        output_note(
            "no topic held here matches '%.200s'; levels of a name end at '.', and 'alder topic list' shows all",
            topic);
    SCOPED_READER struct alder_reader *reader = NULL;
    const struct alder_event *event;
    options.backward = true;
    if ((cli_has(cli, "filter") || cli_has(cli, "template")) &&
        alder_log(&reader, cli->node, topic, &options, NULL) == ALDER_OK &&
        alder_reader_next(reader, &event, 0, NULL) == ALDER_OK && event->kind == ALDER_EVENT) {
        if (event->subject)
            output_note(
                "no subject matches; the latest is '%s', where * stands for one level and a final # for any number",
                event->subject);
        else
            output_note("no subject matches; the latest event has none");
    }
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    struct alder_read_options options = {
        .size = sizeof options,
        .tail = cli_number(cli, "tail", 0),
        .since_us = cli_number(cli, "since", 0),
        .withdrawn = cli_has(cli, "withdrawn"),
    };
    SCOPED_RESULT char *topic = NULL;
    SCOPED_READER struct alder_reader *reader = NULL;
    SCOPED(display_close) struct display display = {0};
    TRY(display_open(&display, cli, output_is_terminal(), err));
    TRY(selection_open(&reader, &topic, cli, &options, false, err));
    bool printed = false;
    enum alder_status status = cli_number(cli, "tail", 1) > 0 ? print_all(reader, &display, &printed, err) : ALDER_OK;
    if (status == ALDER_END && !printed)
        explain_nothing(cli, topic ? topic : cli_argument(cli, 0), options);
    return status;
}

const struct command command_log = {
    .name = "log",
    .arguments = "TOPIC",
    .summary = "replay what is stored, without the network",
    .details = "The order is the same on every node that holds the same events. TOPIC may be a pattern over the names "
               "of held topics, such as 'sensors.*' or 'chat.#'.",
    .example = "alder log news --tail 10",
    .options = {{"tail", OPTION_NUMBER, "N", .help = "only the last N events"},
                {"since", OPTION_TIME, "TIME",
                 .help = "only events dated from then on: 2026-12-25, '2026-12-25 08:00Z', '2h ago'"},
                {"withdrawn", OPTION_FLAG, .help = "the withdrawn events in place of the replay"}},
    .shared_options = selection_options,
    .run = run,
};
