#include <unistd.h>

#include "cli/io/input.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"

enum { PATIENCE_MS = 30000 };

static void print_answer(bool json, const struct alder_bus_message *answer)
{
    struct slice body = {answer->body.data, answer->body.len};
    if (json) {
        struct buffer *out = output_open_object();
        if (answer->header_count > 0)
            json_put_headers(out, "headers", answer->headers, answer->header_count);
        json_put_payload(out, answer->body);
        output_close_object();
        return;
    }
    output_bytes(body);
    if (!output_is_terminal() && (body.len == 0 || body.data[body.len - 1] != '\n'))
        output_end_line();
}

/* ALDER_TIMEOUT comes with no message. */
static enum alder_status exchange(struct cli *cli, struct alder_bus *bus, const struct alder_bus_send *send,
                                  struct alder_error *err)
{
    const char *address = cli_argument(cli, 0);
    TRY(alder_bus_send(bus, address, send, err));
    const struct alder_bus_message *answer;
    do
        TRY(alder_bus_next(bus, &answer, ALDER_FOREVER, err));
    while (answer->kind != ALDER_BUS_REPLY && answer->kind != ALDER_BUS_FAILURE);
    if (answer->kind == ALDER_BUS_REPLY) {
        print_answer(cli->json, answer);
        return ALDER_OK;
    }
    if (answer->failure == ALDER_BUS_TIMEOUT)
        return ALDER_TIMEOUT;
    if (answer->failure == ALDER_BUS_NO_HANDLERS)
        return error_set(err, ALDER_NOT_FOUND,
                         "no handler for '%s' was found; start one with 'alder reply', or name its node with --peer",
                         address);
    int len = (int)min_size(answer->body.len, ALDER_ERROR_SIZE);
    if (answer->failure == ALDER_BUS_REJECTED)
        return error_set(err, ALDER_REJECTED, "%.*s", len, (const char *)answer->body.data);
    return error_set(err, ALDER_IO, "the handler of '%s' failed with code %d: %.*s", address, answer->failure_code, len,
                     len ? (const char *)answer->body.data : "");
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    struct alder_bus_send send = {.size = sizeof send, .wants_reply = true};
    send.timeout_ms = (uint32_t)max_u64(cli_number32(cli, "timeout", PATIENCE_MS), 1);
    send.headers = cli_pairs(cli, "header", &send.header_count);
    SCOPED(input_wipe_and_free)
    struct input input = {.fd = STDIN_FILENO, .record_max = ALDER_PAYLOAD_MAX, .whole = true};
    struct slice body = slice_from_text(cli_argument(cli, 1));
    if (!cli_argument(cli, 1)) {
        input_prompt("the message");
        TRY(input_wait(&input, &body, err));
    }
    send.body = (struct alder_bytes){body.data, body.len};
    if (!cli_has(cli, "timeout"))
        stop_after(PATIENCE_MS);
    struct alder_bus *bus;
    TRY(alder_bus_open(&bus, cli->node, err));
    enum alder_status status = exchange(cli, bus, &send, err);
    alder_bus_close(bus);
    if (status != ALDER_TIMEOUT && !(status == ALDER_INTERRUPTED && stop_timed_out()))
        return status;
    return error_set(err, ALDER_TIMEOUT, "timed out: no answer from '%s' within %s", cli_argument(cli, 0),
                     value_duration_text(send.timeout_ms).text);
}

const struct command command_request = {
    .name = "request",
    .arguments = "ADDRESS [TEXT]",
    .summary = "send a message to one handler, and print its answer",
    .details =
        "Without TEXT, stdin is the message. It is not stored. Any node can handle a bare ADDRESS. Only PEER can "
        "handle @PEER/ADDRESS, and is told who you are. With no handler, or one that fails, request exits 1; with no "
        "answer within --timeout (default 30 seconds), 4.",
    .example = "alder request shout hello --peer 127.0.0.1:4817",
    .options = {{"header", OPTION_PAIR, "NAME=VALUE", .help = "a header", .repeats = true}},
    .run = run,
    .shows_notices = true,
};
