/* Runs a parsed command with what it needs around it: the data folder, alder.ini, the node and its notices. */
#ifndef ALDER_CLI_SESSION_H
#define ALDER_CLI_SESSION_H

#include "cli/options/command.h"

enum alder_status session_run(struct cli *cli, struct alder_error *err);
/* Closes the node that session_run has left open, whatever that returned. */
void session_close(struct cli *cli);

#endif
