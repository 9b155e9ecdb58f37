/* Adding, listing and revoking devices. */
#include <string.h>

#include "cli/commands/device/spread.h"
#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/display.h"
#include "json/info.h"

static enum alder_status run_request(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *line = NULL;
    TRY(alder_device_request(cli->node, NULL, &line, err));
    output_result(cli->json, "request", line);
    return ALDER_OK;
}

static enum alder_status run_add(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *line = NULL;
    TRY(alder_device_add(cli->node, NULL, cli_argument(cli, 0), cli_argument(cli, 1), &line, err));
    output_result(cli->json, "certificate", line);
    return spread_change(cli, NULL, SPREAD_ADDITION, err);
}

static enum alder_status run_accept(struct cli *cli, struct alder_error *err)
{
    struct alder_peer peer;
    TRY(alder_device_accept(cli->node, NULL, cli_argument(cli, 0), &peer, err));
    display_peer(cli->json, NULL, &peer);
    return spread_change(cli, NULL, SPREAD_ARRIVAL, err);
}

static enum alder_status run_list(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_devices *devices = NULL;
    TRY(alder_device_list(cli->node, NULL, &devices, err));
    /* A folder that has only just been given the root learns the devices from the inbox. */
    if (devices->count == 0 && cli_typed(cli, "peer")) {
        alder_free(devices);
        devices = NULL;
        TRY(spread_sync_inbox(cli, NULL, err));
        TRY(alder_device_list(cli->node, NULL, &devices, err));
    }
    if (devices->count == 0 && !cli->json)
        output_note("this node knows no device%s", cli_typed(cli, "peer") ? "" : "; with --peer it asks a keeper");
    for (size_t i = 0; i < devices->count; i++) {
        const struct alder_device *device = devices->items[i];
        if (cli->json) {
            json_put_device(output_buffer(), device);
            output_end_line();
        } else {
            output_line("%s  %s%s%s", value_peer_text(&device->id).text, device->name ? device->name : "-",
                        device->is_this ? "  (this one)" : "", device->revoked ? "  (revoked)" : "");
        }
    }
    return ALDER_OK;
}

/* The sync can bring word of a device to which another copy of the root has given the same name. */
static enum alder_status check_no_namesake(struct cli *cli, const char *name, struct alder_error *err)
{
    SCOPED_RESULT struct alder_devices *devices = NULL;
    TRY(alder_device_list(cli->node, NULL, &devices, err));
    for (size_t i = 0; i < devices->count; i++) {
        const struct alder_device *device = devices->items[i];
        if (!device->revoked && device->name && strcmp(device->name, name) == 0)
            return error_set(err, ALDER_EXISTS,
                             "another device named \"%s\", %s, was added elsewhere and is not revoked; repeat this "
                             "to revoke it too",
                             name, value_peer_text(&device->id).text);
    }
    return ALDER_OK;
}

static enum alder_status run_revoke(struct cli *cli, struct alder_error *err)
{
    enum alder_status status = alder_device_revoke(cli->node, NULL, cli_argument(cli, 0), err);
    /* A folder that has only just been given the root learns the names from the inbox. */
    if (status == ALDER_NOT_FOUND) {
        TRY(spread_sync_inbox(cli, NULL, err));
        status = alder_device_revoke(cli->node, NULL, cli_argument(cli, 0), err);
    }
    TRY(status);
    TRY(spread_change(cli, NULL, SPREAD_REVOCATION, err));
    return check_no_namesake(cli, cli_argument(cli, 0), err);
}

const struct command command_device_request = {
    .name = "device request",
    .summary = "on a new folder: make a device's key, and print its request",
    .details = "The line holds no secret. Give it to 'alder device add' where the identity's root key is.",
    .example = "alder --data phone device request",
    .run = run_request,
};

const struct command command_device_add = {
    .name = "device add",
    .arguments = "NAME REQUEST",
    .summary = "let a device act as you, and print its certificate",
    .details = "It needs the root key. The line holds no secret; give it to 'alder device accept' on the device. "
               "Whoever made the request can then read and write as you, so be sure that it is your own.",
    .example = "alder device add phone \"$(alder --data phone device request)\"",
    .run = run_add,
    .times_itself = true,
};

const struct command command_device_accept = {
    .name = "device accept",
    .arguments = "CERTIFICATE",
    .summary = "on the new folder: become that device, and print the peer id",
    .example = "request=$(alder --data tablet device request)\n"
               "alder --data tablet device accept \"$(alder device add tablet \"$request\")\"",
    .run = run_accept,
    .times_itself = true,
};

const struct command command_device_list = {
    .name = "device list",
    .summary = "list your devices",
    .details = "A folder that knows of none asks the network first, if you give --peer.",
    .example = "alder device list",
    .run = run_list,
    .times_itself = true,
};

const struct command command_device_revoke = {
    .name = "device revoke",
    .arguments = "NAME",
    .summary = "shut a device out, for good",
    .details = "It needs the root key, and exits 3 without it. NAME can also be the device's id. It then syncs "
               "your topics, and names those that no other node has taken. What the device writes to a topic after "
               "that sync is withdrawn.",
    .example = "alder device add watch \"$(alder --data watch device request)\"\nalder device revoke watch",
    .run = run_revoke,
    .times_itself = true,
};
