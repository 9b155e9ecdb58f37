/* From argv to a command, its arguments and its options. */
#ifndef ALDER_CLI_OPTIONS_PARSE_H
#define ALDER_CLI_OPTIONS_PARSE_H

#include "cli/options/command.h"

/* Fills a cli that has only its `commands`, and which then points into argv. A request for help or the version comes
 * out as that command. On ALDER_INVALID, cli->command is set if it got that far. */
enum alder_status parse_command_line(struct cli *cli, int argc, char *const *argv, struct alder_error *err);

/* The option, of any command, that this word names and whose value is the next word; or NULL. */
const struct option *parse_option_awaiting_value(const struct cli *cli, const char *word);
/* The command that the first word or two name, or NULL. second may be NULL. */
const struct command *parse_command_name(const struct cli *cli, const char *first, const char *second);
/* Whether the command's name is two words, and this is the first. */
bool parse_is_in_group(const struct command *command, const char *group);
/* The first such command, or NULL. */
const struct command *parse_group(const struct cli *cli, const char *word);
/* ALDER_INVALID, with the likeliest command. second may be NULL. */
enum alder_status parse_unknown_command(const struct cli *cli, const char *first, const char *second,
                                        struct alder_error *err);

#endif
