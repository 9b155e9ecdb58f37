/* The gateways of `alder node`, and `alder web`, which signs the owner in to their web page. */
#ifndef ALDER_CLI_COMMANDS_NODE_GATEWAYS_H
#define ALDER_CLI_COMMANDS_NODE_GATEWAYS_H

#include "cli/options/command.h"

struct gateways {
    struct gateway_options options;
    struct gateway *running; /* NULL if none is asked for. */
    int sign_in_fd;
};

/* Takes a struct that is zeroed but for a sign_in_fd of -1. Stop it whatever this returns. */
enum alder_status gateways_start(struct gateways *gateways, struct cli *cli, struct alder_error *err);
/* Their addresses: as members of the JSON object that is open in the output, or as lines. */
void gateways_announce(const struct gateways *gateways, bool json);
void gateways_stop(struct gateways *gateways);

#endif
