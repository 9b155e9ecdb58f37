/* The link that signs the owner in to the web page. A running node keeps it in the data folder for `alder web`. */
#ifndef ALDER_CLI_COMMANDS_NODE_SIGN_IN_H
#define ALDER_CLI_COMMANDS_NODE_SIGN_IN_H

#include "cli/options/command.h"

/* The link counts for as long as *fd is open. */
enum alder_status sign_in_post(int *fd, struct cli *cli, const char *link, struct alder_error *err);
/* Empties the file and closes it. Accepts -1. */
void sign_in_withdraw(int fd);

#endif
