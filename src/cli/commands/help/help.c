#include "cli/commands/help/help.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/options/parse.h"

enum { WIDTH = 80, COLUMN = 28 };

const char help_introduction[] =
    "alder is a peer-to-peer pub/sub node. A topic has signed rules; every subscriber checks them and replays the same "
    "history, with no server and no need to be online together.";

const char help_notation[] =
    "A PEER is a peer id, or the name of an identity or contact. A TOPIC is @PEER/name, @open/name, an invite link, or "
    "a bare name: the one topic of that name that this node holds, or else the open topic, which anyone can read and "
    "write. A SIZE is like 500K, 20M or 1.5G, and a duration may name its unit: 500ms, 5min, 7d.";

const char help_exit_codes[] =
    "0 done, 1 failed, 2 wrong usage, 3 refused by a topic's rules, a limit or verification, 4 timed out, "
    "5 unknown whether a write was stored.";

const char help_example[] = "alder topic create news\nalder pub news 'hello, world'\nalder log news";

/* Continues a line that has reached `column`, and starts further lines at `indent`. */
static void print_wrapped(const char *text, size_t column, size_t indent)
{
    for (bool starts_line = true; *text; starts_line = false) {
        size_t len = strcspn(text, " \n");
        if (!starts_line && (column + 1 + len > WIDTH || text[-1] == '\n')) {
            output_end_line();
            if (text[-1] == '\n')
                output_end_line();
            column = 0;
        }
        size_t gap = column < indent ? indent - column : column > 0 && !starts_line;
        output_text("%*s%.*s", (int)gap, "", (int)len, text);
        column += gap + len;
        text += len + (text[len] != '\0');
    }
    output_end_line();
}

static void print_row(const char *term, const char *meaning)
{
    size_t column = strlen(term) + 2;
    output_text("  %s", term);
    if (column + 2 > COLUMN) {
        output_end_line();
        column = 0;
    }
    print_wrapped(meaning, column, COLUMN);
}

static void print_heading(const char *heading)
{
    output_end_line();
    output_line("%s:", heading);
}

static void print_paragraphs(const char *text)
{
    output_end_line();
    print_wrapped(text, 0, 0);
}

static void print_option(const struct option *option)
{
    char term[WIDTH];
    char meaning[4 * WIDTH];
    char letter[] = {'-', option->letter, ',', ' ', '\0'};
    (void)snprintf(term, sizeof term, "%s--%s%s%s", option->letter ? letter : "", option->name,
                   option->value ? " " : "", option->value ? option->value : "");
    (void)snprintf(meaning, sizeof meaning, "%s%s", option->help, option->repeats ? "; repeatable" : "");
    print_row(term, meaning);
}

static void print_example(const char *lines)
{
    print_heading("Example");
    for (size_t len; *lines; lines += len + (lines[len] == '\n')) {
        len = strcspn(lines, "\n");
        output_line("  %.*s", (int)len, lines);
    }
}

/* All commands, or those of one group. */
static void print_commands(const struct cli *cli, const char *heading, const char *group)
{
    bool any = false;
    for (const struct command *const *each = cli->commands; *each; each++) {
        if (group && !parse_is_in_group(*each, group))
            continue;
        if (!any)
            print_heading(heading);
        any = true;
        char term[WIDTH];
        (void)snprintf(term, sizeof term, "%s%s%s", (*each)->name, (*each)->arguments ? " " : "",
                       (*each)->arguments ? (*each)->arguments : "");
        print_row(term, (*each)->summary);
    }
}

static void print_overview(const struct cli *cli)
{
    output_line("Usage: alder [OPTION]... COMMAND [ARGUMENT]...");
    print_paragraphs(help_introduction);
    print_commands(cli, "Commands", NULL);
    print_heading("Options of every command");
    for (const struct option *option = common_options; option->name; option++)
        print_option(option);
    print_paragraphs(help_notation);
    print_heading("Exit codes");
    print_wrapped(help_exit_codes, 0, 2);
    print_example(help_example);
    print_paragraphs("'alder COMMAND --help' describes one command.");
}

static void print_config_keys(const struct command *command)
{
    char keys[8 * WIDTH] = "";
    const struct option *option;
    for (size_t i = 0, len = 0; (option = command_option_at(command, i, true)); i++, len = strlen(keys))
        if (option->in_config)
            (void)snprintf(keys + len, sizeof keys - len, "%s%s", len ? ", " : "", option->name);
    print_heading("Keys of DIR/alder.ini, each set as 'key = value'");
    print_wrapped(keys, 0, 2);
}

static void print_command(const struct cli *cli, const struct command *command)
{
    output_line("Usage: alder %s%s%s [OPTION]...", command->name, command->arguments ? " " : "",
                command->arguments ? command->arguments : "");
    output_end_line();
    output_line("%c%s.", toupper((unsigned char)command->summary[0]), command->summary + 1);
    if (command->details)
        print_paragraphs(command->details);
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(command, i, command->serves)); i++) {
        if (i == 0)
            print_heading("Options");
        print_option(option);
    }
    if (command->serves)
        print_config_keys(command);
    print_commands(cli, "Related commands", command->name);
    print_example(command->example);
    if (!command->serves)
        print_paragraphs("'alder --help' lists the options of every command, such as --data and --json.");
}

static enum alder_status run_help(struct cli *cli, struct alder_error *err)
{
    const char *first = cli_argument(cli, 0);
    if (!first) {
        print_overview(cli);
        return ALDER_OK;
    }
    const struct command *command = parse_command_name(cli, first, cli_argument(cli, 1));
    if (command) {
        print_command(cli, command);
        return ALDER_OK;
    }
    for (const struct command *const *each = cli->commands; *each && !cli_argument(cli, 1); each++) {
        if (parse_is_in_group(*each, first)) {
            output_line("Usage: alder %s COMMAND [ARGUMENT]... [OPTION]...", first);
            print_commands(cli, "Commands", first);
            print_example((*each)->example);
            return ALDER_OK;
        }
    }
    return parse_unknown_command(cli, first, cli_argument(cli, 1), err);
}

const struct command command_help = {
    .name = "help",
    .arguments = "[COMMAND]...",
    .summary = "show how to use alder, or one command",
    .example = "alder help topic create",
    .run = run_help,
    .no_folder = true,
};

static enum alder_status run_version(struct cli *cli, struct alder_error *err)
{
    (void)err;
    if (!cli->json)
        output_text("alder ");
    output_result(cli->json, "version", alder_version());
    return ALDER_OK;
}

const struct command command_version = {
    .name = "version",
    .summary = "print the version",
    .example = "alder version",
    .run = run_version,
    .no_folder = true,
};
