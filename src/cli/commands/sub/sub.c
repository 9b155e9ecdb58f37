#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "cli/commands/sub/handler.h"
#include "cli/commands/sub/handover.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/topics/display.h"
#include "cli/topics/progress.h"
#include "cli/topics/selection.h"

/* In a flood, a group's position is written once for this many events. */
enum { SETTLE_EVENTS = 4096 };
/* Notices are summed up once nothing has come for this long. */
enum { QUIET_MS = 1000 };
/* So many of a shared group's events may be printed and not yet read. */
enum { PRINTED_IN_HAND = 64 };

struct subscription {
    const char *shown_topic;
    struct alder_reader *reader;
    struct display display;
    struct progress progress;
    struct handler handler;
    bool executes;
    struct handover handover;
    bool has_new_notices;
    uint64_t delivered, wanted;
};

static void subscription_free(struct subscription *sub)
{
    alder_reader_close(sub->reader);
    free(sub->handover.ends.items);
    handler_free(&sub->handler);
    display_close(&sub->display);
}

static enum alder_status take_event(struct subscription *sub, const struct alder_event *event, struct alder_error *err)
{
    TRY(handover_begin(&sub->handover, err));
    if (sub->executes) {
        buffer_clear(&sub->handler.input);
        display_event(&sub->display, &sub->handler.input, event);
        TRY(handler_run(&sub->handler, sub->reader, event, err));
    } else {
        display_event(&sub->display, output_buffer(), event);
        output_end_record();
    }
    handover_end(&sub->handover);
    sub->delivered++;
    if (!sub->executes && sub->delivered % SETTLE_EVENTS != 0 && !output_failed())
        return ALDER_OK;
    TRY(handover_settle(&sub->handover, HANDOVER_NOW, err));
    progress_update(&sub->progress);
    return ALDER_OK;
}

static enum alder_status take_notice(struct subscription *sub, const struct alder_event *notice,
                                     struct alder_error *err)
{
    if (notice->kind == ALDER_CAUGHT_UP) {
        sub->handover.ack_due = true; /* Or the next run would be given the past that --from now has skipped. */
        TRY(handover_settle(&sub->handover, HANDOVER_BRIEFLY, err));
        progress_end(&sub->progress);
        output_plain_note("following %s", sub->shown_topic);
        return ALDER_OK;
    }
    TRY(handover_begin(&sub->handover, err));
    sub->has_new_notices = true;
    if (sub->display.form != DISPLAY_JSON || sub->executes)
        display_notice(&sub->display, notice);
    else if (json_put_event(output_buffer(), notice, &sub->display.cache))
        output_end_line();
    handover_end(&sub->handover);
    return ALDER_OK;
}

/* Watches stdout too, so that `alder sub news | head -1` ends without waiting for a second event. */
static enum alder_status wait_for_more(struct subscription *sub, struct alder_error *err)
{
    TRY(handover_settle(&sub->handover, HANDOVER_NOW, err));
    int due_ms = handover_due_ms(&sub->handover), progress_ms = progress_update(&sub->progress);
    bool all_taken = due_ms == ALDER_FOREVER;
    struct pollfd fds[] = {{.fd = alder_reader_fd(sub->reader), .events = POLLIN},
                           {.fd = sub->executes && all_taken ? -1 : STDOUT_FILENO}};
    if (fds[0].fd < 0)
        return error_system(err, errno, "cannot wait for events");
    int wait_ms = all_taken ? progress_ms : due_ms;
    bool sums_up = wait_ms == ALDER_FOREVER && sub->has_new_notices;
    TRY(stop_poll(fds, 2, sums_up ? QUIET_MS : wait_ms, err));
    if (sums_up && !fds[0].revents) {
        display_held_notices(&sub->display);
        sub->has_new_notices = false;
    }
    return fds[1].revents ? ALDER_END : ALDER_OK;
}

static enum alder_status follow(struct subscription *sub, struct alder_error *err)
{
    while (sub->delivered < sub->wanted) {
        TRY(stop_check(err));
        const struct alder_event *event;
        enum alder_status status = alder_reader_next(sub->reader, &event, 0, err);
        if (status == ALDER_TIMEOUT)
            status = wait_for_more(sub, err);
        else if (status == ALDER_OK)
            status = event->kind == ALDER_EVENT ? take_event(sub, event, err) : take_notice(sub, event, err);
        TRY(status);
    }
    return ALDER_OK;
}

static enum alder_status follow_to_the_end(struct subscription *sub, struct alder_error *err)
{
    enum alder_status status = follow(sub, err);
    progress_end(&sub->progress);
    if (status != ALDER_OK && status != ALDER_INTERRUPTED) {
        handover_settle(&sub->handover, HANDOVER_BRIEFLY, NULL);
        return status;
    }
    TRY(handover_settle(&sub->handover, HANDOVER_UNTIL_TAKEN, err));
    if (status == ALDER_OK || sub->wanted == UINT64_MAX)
        return ALDER_OK; /* Without --count, being stopped is the ordinary way to finish. */
    if (!stop_timed_out())
        return status;
    return error_set(err, ALDER_TIMEOUT, "timed out with %" PRIu64 " of %" PRIu64 " events", sub->delivered,
                     sub->wanted);
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    const char *typed = cli_argument(cli, 0);
    struct alder_read_options options =
        ALDER_OPTIONS(alder_read_options, .from = cli_text(cli, "from"), .group = cli_text(cli, "group"));
    SCOPED_RESULT char *topic = NULL;
    SCOPED(subscription_free)
    struct subscription sub = {
        .executes = cli_has(cli, "exec"),
        .wanted = cli_number(cli, "count", UINT64_MAX),
    };
    TRY(cli_require(cli, "shared", "group", err));
    if (cli_has(cli, "shared"))
        options.shared = sub.executes ? 1 : PRINTED_IN_HAND;
    TRY(display_open(&sub.display, cli, output_is_terminal() && !sub.executes, err));
    TRY(handler_open(&sub.handler, cli, err));
    TRY(selection_open(&sub.reader, &topic, cli, &options, true, err));
    TRY(handler_check(&sub.handler, cli, topic, err));
    sub.shown_topic = topic && alder_is_invite(typed) ? topic : typed;
    sub.progress = progress_start(cli->node, sub.executes ? NULL : topic);
    sub.handover = handover_start(options.group ? sub.reader : NULL, sub.executes);
    return follow_to_the_end(&sub, err);
}

const struct command command_sub = {
    .name = "sub",
    .arguments = "TOPIC",
    .summary = "print a topic's history, then its live events",
    .details =
        "Each event comes once, in the order in which it reached this node. Once caught up, it says 'following "
        "TOPIC' on stderr. TOPIC may be a pattern such as 'sensors.*' or 'chat.#'.\n"
        "CMD reads on stdin what a pipe would get for the event, and finds the rest in ALDER_CID, ALDER_TOPIC, "
        "ALDER_AUTHOR, ALDER_PUBLISHER, ALDER_PARENT, ALDER_CREATED, ALDER_SUBJECT, ALDER_HEADERS_FILE, ALDER_HEADERS, "
        "ALDER_CURSOR and ALDER_TRY; for a file, also in ALDER_FILE_SIZE, ALDER_FILE_NAME and ALDER_FILE_TYPE. A group "
        "moves "
        "past an event once CMD has exited 0, and what was printed for it has been read.",
    .example = "alder sub news --count 1\nalder sub news --count 1 --group archive --exec 'cat >> news.txt'",
    .options = {{"from", OPTION_TEXT, "now|CURSOR",
                 .help = "skip the history, or start after the event with that cursor"},
                {"count", OPTION_NUMBER, "N", .help = "exit after N events; exit 4 if --timeout comes first"},
                {"group", OPTION_TEXT, "NAME", .help = "resume where this group stopped on this node"},
                {"shared", OPTION_FLAG, .help = "share the events among the group's readers on all nodes"},
                {"exec", OPTION_SHELL, "CMD", .help = "run this shell command for each event, and stop if it fails"},
                {"retries", OPTION_NUMBER, "N", .help = "if CMD fails, run it up to N more times"},
                {"backoff", OPTION_MILLISECONDS, "TIME",
                 .help = "the pause before the first retry, which then doubles up to 30s (default 250ms)"},
                {"dead-letter", OPTION_TEXT, "TOPIC", .help = "if every try fails, publish the event there and go on"}},
    .shared_options = selection_options,
    .run = run,
    .shows_notices = true,
};
