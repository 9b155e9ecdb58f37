#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cli/commands/node/gateways.h"
#include "cli/io/child.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"

/* For the gateways to hand their streams over. */
enum { HAND_OVER_MS = 6000 };

static enum alder_status announce(struct cli *cli, const struct gateways *gateways, struct alder_error *err)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    TRY(alder_node_info(cli->node, &info, err));
    if (cli->json)
        json_put_text(output_open_object(), "listen", info->listen);
    else
        output_line("%s%s", info->listen ? "listening on " : "running offline", info->listen ? info->listen : "");
    gateways_announce(gateways, cli->json);
    if (cli->json)
        output_close_object();
    return end_is_ok(output_flush(err));
}

/* Tells systemd that the start has succeeded, if it waits to hear. The protocol of sd_notify(3) is one datagram, which
 * is not worth a dependency on libsystemd. */
static void report_ready(void)
{
    static const char ready[] = "READY=1";
    const char *name = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || !*name || strlen(name) >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, name, strlen(name));
    if (name[0] == '@')
        address.sun_path[0] = '\0';
    socklen_t len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(name));
    SCOPED_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&address, len) < 0)
        output_note("cannot report readiness to %s: %s", name, strerror(errno));
}

/* A request whose command cannot be run stays undecided, so a passing fault refuses nobody. */
static enum alder_status vet_one(struct alder_approver *approver, struct child *child, struct alder_error *err)
{
    const struct alder_event *request;
    TRY(alder_approver_next(approver, &request, ALDER_FOREVER, err));
    child_set_event(child, request);
    enum alder_status status = child_run(child, (struct slice){request->payload.data, request->payload.len}, err);
    if (status == ALDER_LIMIT)
        return alder_approver_decide(approver, err->message, err);
    TRY(status);
    if (child->exit_code == 126 || child->exit_code == 127)
        return error_set(err, ALDER_IO, "the shell cannot run the --approve command '%s'", child->command);
    char reason[ALDER_ERROR_SIZE];
    child_reason(child, reason);
    return alder_approver_decide(approver, child->exit_code == 0 ? NULL : reason, err);
}

static enum alder_status serve(struct cli *cli, struct alder_approver *approver, struct alder_error *err)
{
    SCOPED(child_free) struct child child = {.command = cli_text(cli, "approve"), .captures = true};
    SCOPED(gateways_stop) struct gateways gateways = {.sign_in_fd = -1};
    TRY(gateways_start(&gateways, cli, err));
    if (gateways.running)
        stop_allow(HAND_OVER_MS);
    TRY(announce(cli, &gateways, err));
    report_ready();
    enum alder_status status = ALDER_OK;
    while (status == ALDER_OK)
        status = approver ? vet_one(approver, &child, err) : stop_poll(NULL, 0, ALDER_FOREVER, err);
    return status;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    struct alder_approver *approver = NULL;
    if (cli_has(cli, "approve"))
        TRY(alder_approver_open(&approver, cli->node, NULL, err));
    enum alder_status status = serve(cli, approver, err);
    alder_approver_close(approver);
    return status == ALDER_INTERRUPTED ? ALDER_OK : status;
}

const struct command command_node = {
    .name = "node",
    .summary = "serve every joined topic until SIGINT or SIGTERM",
    .details = "Other commands on the same data folder go through this node. Its first line says where it listens, "
               "once it is ready.\n"
               "CMD reads a request's payload on stdin, and finds the rest in ALDER_TOPIC, ALDER_AUTHOR, ALDER_CID, "
               "ALDER_PARENT, ALDER_CREATED, ALDER_SUBJECT and ALDER_HEADERS. If it fails, the first line that it "
               "printed reaches the author as the reason.",
    .example = "alder node --listen 127.0.0.1:4817 --keep 1G",
    .options = {{"keep", OPTION_SIZE, "SIZE", .help = "be a keeper: hold topics for other nodes, within this much disk",
                 .in_config = true},
                {"keep-for", OPTION_TEXT, "PEER", .help = "keep topics only for this identity, and others so named",
                 .repeats = true, .in_config = true},
                {"relay", OPTION_RELAY_RATE, "RATE",
                 .help = "bytes a second to carry for other nodes, off or unlimited (default 1M)", .in_config = true},
                {"approve", OPTION_SHELL, "CMD", .help = "publish a request only if this shell command exits 0",
                 .in_config = true},
                {"http", OPTION_TEXT, "HOST:PORT", .help = "serve the HTTP API, the event bus and the web page here",
                 .in_config = true},
                {"bridge", OPTION_TEXT, "HOST:PORT", .help = "serve the Vert.x event bus over TCP here",
                 .in_config = true}},
    .run = run,
    .serves = true,
    .shows_notices = true,
};
