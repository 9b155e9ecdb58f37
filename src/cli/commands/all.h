/* The list of commands. Each is defined in the file or folder of its name, or of its group. */
#ifndef ALDER_CLI_COMMANDS_ALL_H
#define ALDER_CLI_COMMANDS_ALL_H

#include "cli/options/command.h"

/* In the order of the help. Ends with NULL. */
extern const struct command *const all_commands[];

#endif
