#include "cli/commands/node/gateways.h"

#ifdef ALDER_GATEWAY

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "cli/io/output.h"
#include "cli/text/values.h"

static void log_line(const char *line)
{
    output_note("%s", line);
}

/* For `alder web`, a running node keeps its sign-in link in this file of the data folder. */
#define LINK_FILE "%s/control.web"

/* The node holds a lock on the file, so that what a killed one leaves behind is known to be stale. */
static enum alder_status post_link(void *context, struct alder_error *err)
{
    struct gateways *gateways = context;
    const char *link = gateway_addresses(gateways->running)->sign_in;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, LINK_FILE, gateways->options.folder);
    unlink(path);
    int fd = gateways->sign_in_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0 && write(fd, link, strlen(link)) == (ssize_t)strlen(link))
        return ALDER_OK;
    return error_system(err, errno, "'alder web' will have no link: cannot write %s", path);
}

enum alder_status gateways_start(struct gateways *gateways, struct cli *cli, struct alder_error *err)
{
    if (!cli_has(cli, "http") && !cli_has(cli, "bridge"))
        return ALDER_OK;
    struct gateway_options *options = &gateways->options;
    *options = cli->gateway;
    options->folder = cli->folder;
    options->log = log_line;
    options->http = cli_text(cli, "http");
    options->bridge = cli_text(cli, "bridge");
    /* A signal interrupts the command's handle, and the gateway needs a working one to hand its streams over. A key on
     * the command line wins over alder.ini's there too; it may have come from a pipe, but the folder remembers it. */
    char remembered_key[PATH_MAX];
    (void)snprintf(remembered_key, sizeof remembered_key, "%s/network.key", cli->folder);
    struct alder_options attaching =
        ALDER_OPTIONS(alder_options, .folder = cli->folder, .as = cli_text(cli, "as"),
                      .network_key_file = cli_typed(cli, "network-key") ? remembered_key : NULL);
    TRY(alder_open(&options->node, &attaching, err));
    if (alder_peer_resolve(options->node, NULL, &(struct alder_peer){0}, err) == ALDER_NOT_FOUND)
        return error_wrap(err, ALDER_INVALID, "as");
    TRY(gateway_start(&gateways->running, options, err));
    struct alder_error cause; /* A node has to start on a full disk too. */
    if (gateway_addresses(gateways->running)->sign_in[0] &&
        alder_as_owner(cli->node, post_link, gateways, &cause) != ALDER_OK)
        output_note("%s", cause.message);
    return ALDER_OK;
}

static void announce(bool json, const char *key, const char *label, const char *value)
{
    if (value[0] && json) {
        json_put_text(output_buffer(), key, value);
    } else if (value[0]) {
        output_text("%s", label);
        output_result(false, NULL, value);
    }
}

/* A script's children inherit the variable whatever their stdout is, so it has to name this very stream. */
static bool output_is_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat out;
    if (!journal || fstat(STDOUT_FILENO, &out) != 0)
        return false;
    char own[48];
    (void)snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)out.st_dev, (uintmax_t)out.st_ino);
    return strcmp(journal, own) == 0;
}

void gateways_announce(const struct gateways *gateways, bool json)
{
    if (!gateways->running)
        return;
    const struct gateway_addresses *addresses = gateway_addresses(gateways->running);
    announce(json, "http", "HTTP gateway on ", addresses->http);
    announce(json, "bridge", "event-bus bridge on ", addresses->bridge);
    /* The link's key is for a person at a terminal, or a script that asks with --json. Anything else may be a log. */
    if (json ? !output_is_journal() : output_is_terminal()) {
        announce(json, "web", "sign in to the web page at ", addresses->sign_in);
        return;
    }
    char page[GATEWAY_LINK_SIZE];
    (void)snprintf(page, sizeof page, "%.*s", (int)strcspn(addresses->sign_in, "#"), addresses->sign_in);
    announce(json, "web", "'alder web' prints a sign-in link for the web page at ", page);
}

void gateways_stop(struct gateways *gateways)
{
    (void)!ftruncate(gateways->sign_in_fd, 0);
    scope_close_fd(&gateways->sign_in_fd);
    uint64_t lost = gateway_stop(gateways->running);
    if (lost > 0)
        output_note("no other gateway took over the in-memory streams: %s lost",
                    value_count_text(lost, "message").text);
    alder_close(gateways->options.node);
}

static enum alder_status print_link(void *context, struct alder_error *err)
{
    const struct cli *cli = context;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, LINK_FILE, cli->folder);
    SCOPED_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return error_system(err, errno, "cannot read %s", path);
    char link[GATEWAY_LINK_SIZE] = "";
    bool live = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && read(fd, link, sizeof link - 1) > 0;
    if (!live)
        return error_set(err, ALDER_NOT_FOUND, "no node serves the web page of %s; start one with --http HOST:PORT",
                         cli->folder);
    output_result(cli->json, "web", link);
    sodium_memzero(link, sizeof link);
    return ALDER_OK;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    return alder_as_owner(cli->node, print_link, cli, err);
}

const struct command command_web = {
    .name = "web",
    .summary = "print the link that signs you in to the running node's web page",
    .details = "Whoever opens the link acts as the node's owner until that node stops, so treat it as a password. The "
               "node needs --http.",
    .example = "alder web || echo 'first start alder node --http 127.0.0.1:8080'",
    .run = run,
};

#else

enum alder_status gateways_start(struct gateways *gateways, struct cli *cli, struct alder_error *err)
{
    (void)gateways;
    if (cli_has(cli, "http") || cli_has(cli, "bridge"))
        return error_set(err, ALDER_INVALID, "this alder was built without its gateways (ALDER_GATEWAY=OFF)");
    return ALDER_OK;
}

void gateways_announce(const struct gateways *gateways, bool json)
{
    (void)gateways, (void)json;
}

void gateways_stop(struct gateways *gateways)
{
    (void)gateways;
}

#endif
