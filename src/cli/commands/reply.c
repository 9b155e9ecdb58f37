#include <inttypes.h>

#include "cli/io/child.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"

static enum alder_status send_back(struct alder_bus *bus, uint64_t reply_to, struct alder_bytes body,
                                   struct alder_error *err)
{
    struct alder_bus_send reply = ALDER_OPTIONS(alder_bus_send, .body = body);
    return reply_to ? alder_bus_reply(bus, reply_to, &reply, err) : ALDER_OK;
}

static enum alder_status echo(const struct cli *cli, struct alder_bus *bus, const struct alder_bus_message *message,
                              struct alder_error *err)
{
    struct buffer *out = output_buffer();
    if (cli->json) {
        json_put_open(out, NULL, '{');
        json_put_text(out, "address", message->address);
        if (message->sender)
            json_put_text(out, "sender", value_peer_text(message->sender).text);
        json_put_headers(out, "headers", message->headers, message->header_count);
        json_put_payload(out, message->body);
        json_put_close(out, '}');
    } else if (output_is_terminal()) {
        output_escape(out, (struct slice){message->body.data, message->body.len});
    } else {
        buffer_append(out, message->body.data, message->body.len);
    }
    output_end_line();
    TRY(output_flush(err));
    return send_back(bus, message->reply_to, message->body, err);
}

/* The first, the tenth, the hundredth and so on, since any peer can send more. Each sender hears its own cause. */
static void note_failure(const char *cause)
{
    static uint64_t count, next_noted = 1;
    if (++count < next_noted)
        return;
    next_noted *= 10;
    if (count == 1)
        output_note("a message failed: %s", cause);
    else
        output_note("%" PRIu64 " messages have failed, the latest: %s", count, cause);
}

static enum alder_status execute(struct child *child, struct alder_bus *bus, const struct alder_bus_message *message,
                                 struct alder_error *err)
{
    child_set(child, "ALDER_ADDRESS", message->address);
    child_set(child, "ALDER_SENDER", message->sender ? value_peer_text(message->sender).text : NULL);
    child_set_headers(child, message->headers, message->header_count);
    struct alder_error fault;
    enum alder_status status = child_run(child, (struct slice){message->body.data, message->body.len}, &fault);
    struct alder_bytes output = {child->output.data, child->output.len};
    if (status == ALDER_OK && child->exit_code != 0)
        child_reason(child, fault.message);
    else if (status == ALDER_OK && (status = send_back(bus, message->reply_to, output, &fault)) == ALDER_OK)
        return ALDER_OK;
    if (status != ALDER_INTERRUPTED)
        note_failure(fault.message);
    int32_t code = status == ALDER_OK ? child->exit_code : -1;
    return message->reply_to ? alder_bus_fail(bus, message->reply_to, code, fault.message, err) : ALDER_OK;
}

static enum alder_status handle_all(struct cli *cli, struct alder_bus *bus, struct child *child, uint64_t *handled,
                                    struct alder_error *err)
{
    TRY(alder_bus_register(bus, cli_argument(cli, 0), 1, err));
    output_plain_note("handling %s", cli_argument(cli, 0));
    while (*handled < cli_number(cli, "count", UINT64_MAX)) {
        const struct alder_bus_message *message;
        TRY(alder_bus_next(bus, &message, ALDER_FOREVER, err));
        if (message->kind != ALDER_BUS_MESSAGE)
            continue;
        enum alder_status status = child->command ? execute(child, bus, message, err) : echo(cli, bus, message, err);
        if (status != ALDER_NOT_FOUND) /* The sender has stopped waiting. */
            TRY(status);
        ++*handled;
    }
    return ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    struct alder_bus *bus;
    TRY(alder_bus_open(&bus, cli->node, err));
    SCOPED(child_free) struct child child = {.command = cli_text(cli, "exec"), .captures = true};
    uint64_t handled = 0;
    enum alder_status status = handle_all(cli, bus, &child, &handled, err);
    alder_bus_close(bus);
    if (status == ALDER_INTERRUPTED && !cli_has(cli, "count"))
        return ALDER_OK;
    if (status == ALDER_INTERRUPTED && stop_timed_out())
        return error_set(err, ALDER_TIMEOUT, "timed out with %" PRIu64 " of %" PRIu64 " messages", handled,
                         cli_number(cli, "count", 0));
    return status;
}

const struct command command_reply = {
    .name = "reply",
    .arguments = "ADDRESS",
    .summary = "handle the messages sent to an address",
    .details = "It says 'handling ADDRESS' on stderr once it is ready. CMD reads the message on stdin, and finds "
               "ALDER_ADDRESS and ALDER_HEADERS in its environment. Only your identity can handle @me/ADDRESS, and "
               "there ALDER_SENDER is the proven sender. If CMD fails, the sender gets its exit code and "
               "the first line that it printed. Without --exec, each message is printed and sent back.",
    .example = "alder reply shout --exec 'tr a-z A-Z'",
    .options = {{"exec", OPTION_SHELL, "CMD",
                 .help = "run this shell command for each message; what it prints is the answer"},
                {"count", OPTION_NUMBER, "N", .help = "exit after N messages; exit 4 if --timeout comes first"}},
    .run = run,
    .shows_notices = true,
};
