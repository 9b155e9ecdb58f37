/* Publishing a command's input, and printing the CIDs. */
#ifndef ALDER_CLI_COMMANDS_PUB_PUBLISHING_H
#define ALDER_CLI_COMMANDS_PUB_PUBLISHING_H

#include "cli/options/command.h"

/* For `pub`, or with a write for `set` or `unset`. */
enum alder_status publishing_run(struct cli *cli, enum alder_write write, struct alder_error *err);

#endif
