#include "cli/gateways.h"

const struct option gateways_options[] = {
    {"http", OPTION_TEXT, "HOST:PORT", .help = "serve the HTTP API, the event bus and the web page here",
     .in_config = true},
    {"bridge", OPTION_TEXT, "HOST:PORT", .help = "serve the Vert.x event bus over TCP here", .in_config = true},
    {0},
};

#ifdef ALDER_GATEWAY

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/gateway_settings.h"
#include "cli/output.h"
#include "cli/values.h"
#include "json/writer.h"

struct gateways {
    struct gateway_options options;
    struct gateway *gateway;
};

static enum alder_status start(struct gateways *gateways, struct cli *cli, struct alder_error *err)
{
    struct gateway_options *options = &gateways->options;
    *options = cli->gateway_settings->options;
    options->folder = cli->folder;
    options->http = cli_text(cli, "http");
    options->bridge = cli_text(cli, "bridge");
    /* A signal interrupts the command's handle, and the gateway needs a working one to hand its streams over. A key on
     * the command line wins over alder.ini's there too; it may have come from a pipe, but the folder remembers it. */
    char remembered_key[PATH_MAX];
    (void)snprintf(remembered_key, sizeof remembered_key, "%s/network.key", cli->folder);
    struct alder_options attaching =
        ALDER_OPTIONS(alder_options, .folder = cli->folder, .as = cli_text(cli, "as"),
                      .network_key_file = cli_was_typed(cli, "network-key") ? remembered_key : NULL);
    TRY(alder_open(&options->node, &attaching, err));
    return gateway_start(&gateways->gateway, options, err);
}

enum alder_status gateways_start(struct gateways **out, struct cli *cli, struct alder_error *err)
{
    *out = NULL;
    if (!cli_has(cli, "http") && !cli_has(cli, "bridge"))
        return ALDER_OK;
    struct gateways *gateways = calloc(1, sizeof *gateways);
    if (!gateways)
        return error_no_memory(err);
    enum alder_status status = start(gateways, cli, err);
    if (status == ALDER_OK)
        *out = gateways;
    else
        gateways_stop(gateways);
    return status;
}

static void announce(bool json, const char *key, const char *label, const char *value)
{
    if (value[0] && json)
        json_put_text(output_buffer(), key, value);
    else if (value[0])
        output_line("%s%s", label, value);
}

void gateways_announce(const struct gateways *gateways, bool json)
{
    if (!gateways)
        return;
    const struct gateway_addresses *addresses = gateway_addresses(gateways->gateway);
    announce(json, "http", "HTTP gateway on ", addresses->http);
    announce(json, "bridge", "event-bus bridge on ", addresses->bridge);
    announce(json, "web", "sign in to the web page at ", addresses->sign_in);
}

void gateways_stop(struct gateways *gateways)
{
    if (!gateways)
        return;
    uint64_t lost = gateway_stop(gateways->gateway);
    if (lost > 0)
        output_note("no other gateway took over the in-memory streams: %s lost",
                    value_count_text(lost, "message").text);
    alder_close(gateways->options.node);
    free(gateways);
}

#else

enum alder_status gateways_start(struct gateways **out, struct cli *cli, struct alder_error *err)
{
    *out = NULL;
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
