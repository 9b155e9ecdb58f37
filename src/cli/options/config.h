/* The file alder.ini in the data folder. */
#ifndef ALDER_CLI_OPTIONS_CONFIG_H
#define ALDER_CLI_OPTIONS_CONFIG_H

#include "cli/options/command.h"

/* Checks every line. Adds the node's options to those of the command line, which win, and sets cli->gateway. */
enum alder_status config_apply(struct cli *cli, struct alder_error *err);

#endif
