#include "cli/commands.h"
#include "cli/display.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "cli/topic_argument.h"

static enum alder_status print_all(struct alder_reader *reader, struct display *display, struct alder_error *err)
{
    struct buffer *out = output_buffer();
    while (!output_failed()) {
        const struct alder_event *event;
        TRY(alder_reader_next(reader, &event, 0, err));
        if (event->kind == ALDER_EVENT)
            display_event(display, out, event);
        else
            display_notice(event);
        output_end_record();
    }
    return ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    const char *typed = cli_argument(cli, 0);
    struct alder_read_options options = {
        .size = sizeof options,
        .pattern = alder_is_pattern(typed),
        .recursive = cli_has(cli, "recursive"),
        .tail = cli_number(cli, "tail", 0),
        .since_us = cli_number(cli, "since", 0),
        .withdrawn = cli_has(cli, "withdrawn"),
    };
    char *topic = NULL;
    struct alder_reader *reader = NULL;
    struct display display;
    TRY(display_open(&display, cli, output_is_terminal(), err));
    display.shows_topic = options.pattern || options.recursive;
    enum alder_status status = options.pattern ? ALDER_OK : topic_argument_held(cli, typed, &topic, err);
    if (status == ALDER_OK)
        status = selection_open(&reader, cli, topic ? topic : typed, &options, alder_log, err);
    if (status == ALDER_OK && cli_number(cli, "tail", 1) > 0)
        status = print_all(reader, &display, err);
    alder_reader_close(reader);
    alder_free(topic);
    display_close(&display);
    return status;
}

static const struct option options[] = {
    {"tail", OPTION_NUMBER, "N", .help = "only the last N events"},
    {"since", OPTION_TIME, "TIME", .help = "only events dated from then on: 2026-12-25, '2026-12-25 08:00Z', '2h ago'"},
    {"withdrawn", OPTION_FLAG, .help = "the withdrawn events in place of the replay"},
    {0},
};

const struct command command_log = {
    .name = "log",
    .arguments = "TOPIC",
    .summary = "replay what is stored, without the network",
    .details = "The order is the same on every node that holds the same events. TOPIC may be a pattern over the names "
               "of held topics, such as 'sensors.*' or 'chat.#'.",
    .example = "alder log news --tail 10",
    .options = {options, selection_options},
    .run = run,
};
