/* pub --file: one event, after its file has been copied into the folder. */
#ifndef ALDER_CLI_COMMANDS_PUB_FILE_H
#define ALDER_CLI_COMMANDS_PUB_FILE_H

#include "cli/options/command.h"

enum alder_status pub_file(struct cli *cli, struct alder_error *err);

#endif
