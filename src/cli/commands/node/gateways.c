#include "cli/commands/node/gateways.h"

#ifdef ALDER_GATEWAY

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands/node/service.h"
#include "cli/commands/node/sign_in.h"
#include "cli/io/output.h"
#include "cli/text/values.h"

static void log_line(const char *line)
{
    output_note("%s", line);
}

enum alder_status gateways_start(struct gateways *gateways, struct cli *cli, struct alder_error *err)
{
    if (!cli_has(cli, "http") && !cli_has(cli, "bridge"))
        return ALDER_OK;
    struct gateway_options *options = &gateways->options;
    *options = cli->gateway_settings.options;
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
    const char *link = gateway_addresses(gateways->running)->sign_in;
    struct alder_error cause; /* A node has to start on a full disk too. */
    if (link[0] && sign_in_post(&gateways->sign_in_fd, cli, link, &cause) != ALDER_OK)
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

void gateways_announce(const struct gateways *gateways, bool json)
{
    if (!gateways->running)
        return;
    const struct gateway_addresses *addresses = gateway_addresses(gateways->running);
    announce(json, "http", "HTTP gateway on ", addresses->http);
    announce(json, "bridge", "event-bus bridge on ", addresses->bridge);
    /* The link's key is for a person at a terminal, or a script that asks with --json. Anything else may be a log. */
    if (json ? !service_logs_output() : output_is_terminal()) {
        announce(json, "web", "sign in to the web page at ", addresses->sign_in);
        return;
    }
    char page[GATEWAY_LINK_SIZE];
    (void)snprintf(page, sizeof page, "%.*s", (int)strcspn(addresses->sign_in, "#"), addresses->sign_in);
    announce(json, "web", "'alder web' prints a sign-in link for the web page at ", page);
}

void gateways_stop(struct gateways *gateways)
{
    sign_in_withdraw(gateways->sign_in_fd);
    uint64_t lost = gateway_stop(gateways->running);
    if (lost > 0)
        output_note("no other gateway took over the in-memory streams: %s lost",
                    value_count_text(lost, "message").text);
    alder_close(gateways->options.node);
}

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
