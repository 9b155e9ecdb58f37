#include <errno.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/topics/argument.h"
#include "json/event.h"

static void close_state(struct alder_state **state)
{
    alder_state_close(*state);
}

/* The subject is always escaped, so the first tab of a line ends it. */
static void print_value(const struct cli *cli, const struct alder_event *value, struct json_event_cache *cache)
{
    struct buffer *out = output_buffer();
    struct slice payload = {value->payload.data, value->payload.len};
    if (cli->json) {
        json_put_event(out, value, cache);
    } else if (cli_has(cli, "raw")) {
        output_bytes(payload);
        return;
    } else {
        output_escape(out, slice_from_text(value->subject));
        if (value->kind == ALDER_EVENT)
            buffer_append_byte(out, '\t');
        if (output_is_terminal())
            output_escape(out, payload);
        else
            buffer_append(out, payload.data, payload.len);
    }
    output_end_line();
}

/* Watches stdout too, so that `| head -1` ends without waiting for a change. */
static enum alder_status wait_for_more(struct alder_state *state, struct alder_error *err)
{
    TRY(output_flush(err));
    struct pollfd fds[] = {{.fd = alder_state_fd(state), .events = POLLIN}, {.fd = STDOUT_FILENO}};
    if (fds[0].fd < 0)
        return error_system(err, errno, "cannot wait for changes");
    TRY(stop_poll(fds, 2, ALDER_FOREVER, err));
    return fds[1].revents ? ALDER_END : ALDER_OK;
}

static enum alder_status print_all(struct cli *cli, struct alder_state *state, struct alder_error *err)
{
    struct json_event_cache cache = {0};
    while (!output_failed()) {
        const struct alder_event *value;
        enum alder_status status = alder_state_next(state, &value, 0, err);
        if (status == ALDER_TIMEOUT) {
            TRY(wait_for_more(state, err));
            continue;
        }
        TRY(status);
        if (value->kind != ALDER_CAUGHT_UP) {
            print_value(cli, value, &cache);
            continue;
        }
        TRY(cli_has(cli, "follow") ? output_flush(err) : ALDER_END);
        output_plain_note("following %s", alder_is_invite(cli_argument(cli, 0)) ? value->topic : cli_argument(cli, 0));
    }
    return ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    TRY(cli_exclude(cli, "raw", "follow", err));
    const char *pattern = cli_argument(cli, 1);
    struct alder_state_options options =
        ALDER_OPTIONS(alder_state_options, .as = cli_typed(cli, "as"), .filter = pattern,
                      .follow = cli_has(cli, "follow") || cli_typed(cli, "peer"));
    SCOPED_RESULT char *topic = NULL;
    SCOPED(close_state) struct alder_state *state = NULL;
    TRY((options.follow ? topic_argument_to_join : topic_argument_held)(cli, cli_argument(cli, 0), &topic, err));
    if (pattern)
        topic_argument_note_foreign_wildcard(pattern, '/');
    TRY(alder_state_open(&state, cli->node, topic, &options, err));
    enum alder_status status = print_all(cli, state, err);
    return status == ALDER_END ? ALDER_OK : status;
}

const struct command command_state = {
    .name = "state",
    .arguments = "TOPIC [PATTERN]",
    .summary = "print the current value of each subject",
    .details = "Each line has a subject, a tab and its value, in the order of the subjects. It reads what is stored "
               "here; with --follow or --peer it joins the topic and catches up first.\n"
               "With --follow it then says 'following TOPIC' on stderr, and prints each change. A subject alone on "
               "its line has lost its value.",
    .example = "alder set prices tea 2.50\nalder state prices",
    .options = {{"follow", OPTION_FLAG, .help = "go on, and print each change of a value"},
                {"raw", OPTION_FLAG, .help = "only the values' bytes, with nothing between them"}},
    .shows_notices = true,
    .run = run,
};
