/* The gateways of `alder node`: their options and their life. */
#ifndef ALDER_CLI_COMMANDS_NODE_GATEWAYS_H
#define ALDER_CLI_COMMANDS_NODE_GATEWAYS_H

#include "cli/options/command.h"

struct gateways;

extern const struct option gateways_options[];

/* Gives NULL if none is asked for. */
enum alder_status gateways_start(struct gateways **out, struct cli *cli, struct alder_error *err);
/* Their addresses: as members of the JSON object that is open in the output, or as lines. These two allow NULL. */
void gateways_announce(const struct gateways *gateways, bool json);
void gateways_stop(struct gateways *gateways);

#endif
