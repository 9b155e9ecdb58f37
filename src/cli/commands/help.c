/* --help and the manual page, which are both made from the list of commands. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/options/parse.h"

enum { WIDTH = 80, COLUMN = 28 };

static const char help_introduction[] =
    "alder is a peer-to-peer pub/sub node. A topic has signed rules; every subscriber checks them and replays the same "
    "history, with no server and no need to be online together.";

static const char help_notation[] =
    "A PEER is a peer id, or the name of an identity or contact. A TOPIC is @PEER/name, @open/name, an invite link, or "
    "a bare name: the one topic of that name that this node holds, or else the open topic, which anyone can read and "
    "write. A SIZE is like 500K, 20M or 1.5G, and a duration may name its unit: 500ms, 5min, 7d.";

static const char help_exit_codes[] =
    "0 done, 1 failed, 2 wrong usage, 3 refused by a topic's rules, a limit or verification, 4 timed out, "
    "5 unknown whether a write was stored.";

static const char help_example[] = "alder topic create news\nalder pub news 'hello, world'\nalder log news";

/* ---- The help ---- */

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

static void print_term(const char *term, const char *meaning)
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
    print_term(term, meaning);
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
    if (!group || parse_group(cli, group))
        print_heading(heading);
    for (const struct command *const *each = cli->commands; *each; each++) {
        if (group && !parse_is_in_group(*each, group))
            continue;
        char term[WIDTH];
        (void)snprintf(term, sizeof term, "%s%s%s", (*each)->name, (*each)->arguments ? " " : "",
                       (*each)->arguments ? (*each)->arguments : "");
        print_term(term, (*each)->summary);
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

static void print_command(const struct cli *cli, const struct command *command)
{
    output_line("Usage: alder %s%s%s [OPTION]...", command->name, command->arguments ? " " : "",
                command->arguments ? command->arguments : "");
    output_end_line();
    output_line("%c%s.", toupper((unsigned char)command->summary[0]), command->summary + 1);
    if (command->details)
        print_paragraphs(command->details);
    char keys[8 * WIDTH] = "";
    const struct option *option;
    for (size_t i = 0, len = 0; (option = command_option_at(command, i, command->serves)); i++, len = strlen(keys)) {
        if (i == 0)
            print_heading("Options");
        print_option(option);
        if (option->in_config)
            (void)snprintf(keys + len, sizeof keys - len, "%s%s", len ? ", " : "", option->name);
    }
    if (command->serves) {
        print_heading("Keys of DIR/alder.ini, each set as 'key = value'");
        print_wrapped(keys, 0, 2);
    }
    print_commands(cli, "Related commands", command->name);
    print_example(command->example);
    if (!command->serves)
        print_paragraphs("'alder --help' lists the options of every command, such as --data and --json.");
}

static enum alder_status run_help(struct cli *cli, struct alder_error *err)
{
    const char *first = cli_argument(cli, 0), *second = cli_argument(cli, 1);
    const struct command *command;
    if (!first) {
        print_overview(cli);
    } else if ((command = parse_command_name(cli, first, second))) {
        print_command(cli, command);
    } else if (!second && (command = parse_group(cli, first))) {
        output_line("Usage: alder %s COMMAND [ARGUMENT]... [OPTION]...", first);
        print_commands(cli, "Commands", first);
        print_example(command->example);
    } else {
        return parse_unknown_command(cli, first, second, err);
    }
    return ALDER_OK;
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

/* ---- The manual page, in the man macros of roff ---- */

/* `between` is the request to put between lines, or NULL. */
static void roff_text(const char *text, const char *between)
{
    output_text("\\&");
    for (; *text; text++) {
        if (*text == '\n') {
            output_end_line();
            if (between)
                output_line("%s", between);
            output_text("\\&");
        } else if (*text == '-' || *text == '\\' || *text == '\'') {
            output_text("%s", *text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq");
        } else {
            buffer_append_byte(output_buffer(), (uint8_t)*text);
        }
    }
}

static void roff_paragraphs(const char *request, const char *text)
{
    output_line("%s", request);
    roff_text(text, ".PP");
    output_end_line();
}

static void roff_example(const char *lines)
{
    output_line(".IP");
    output_line(".EX");
    roff_text(lines, NULL);
    output_end_line();
    output_line(".EE");
}

static void roff_option(const struct option *option)
{
    output_line(".TP");
    if (option->letter)
        output_text("\\fB\\-%c\\fR, ", option->letter);
    output_text("\\fB\\-\\-");
    roff_text(option->name, NULL);
    output_text("\\fI ");
    roff_text(option->value ? option->value : "", NULL);
    output_line("\\fR");
    output_text("%c", toupper((unsigned char)option->help[0]));
    roff_text(option->help + 1, NULL);
    output_line(".%s%s", option->repeats ? " Repeatable." : "", option->in_config ? " Also a key of alder.ini." : "");
}

static void roff_command(const struct command *command)
{
    output_text(".SS alder ");
    roff_text(command->name, NULL);
    output_line(" %s", command->arguments ? command->arguments : "");
    output_text("%c", toupper((unsigned char)command->summary[0]));
    roff_text(command->summary + 1, NULL);
    output_line(".");
    if (command->details)
        roff_paragraphs(".PP", command->details);
    roff_example(command->example);
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(command, i, false)); i++)
        roff_option(option);
}

static enum alder_status run_manual(struct cli *cli, struct alder_error *err)
{
    (void)err;
    output_line(".TH ALDER 1 \"\" \"alder %s\" \"User Commands\"", alder_version());
    output_line(".SH NAME");
    output_line("alder \\- peer-to-peer pub/sub with signed rules and a verified history");
    roff_paragraphs(".SH SYNOPSIS", "alder [OPTION]... COMMAND [ARGUMENT]...");
    roff_paragraphs(".SH DESCRIPTION", help_introduction);
    roff_example(help_example);
    roff_paragraphs(".PP", help_notation);
    roff_paragraphs(".SH OPTIONS", "Options go before or after the command; -- ends them. Every command takes these.");
    for (const struct option *option = common_options; option->name; option++)
        roff_option(option);
    output_line(".SH COMMANDS");
    for (const struct command *const *each = cli->commands; *each; each++)
        roff_command(*each);
    roff_paragraphs(".SH EXIT STATUS", help_exit_codes);
    roff_paragraphs(".SH ENVIRONMENT", "Without --data, the data folder is $ALDER_DATA, else $XDG_DATA_HOME/alder, "
                                       "else ~/.local/share/alder.");
    roff_paragraphs(".SH FILES", "alder.ini in the data folder sets options as lines of 'key = value'. The command "
                                 "line wins over it.");
    return ALDER_OK;
}

const struct command command_manual = {
    .name = "manual",
    .summary = "print the manual page",
    .example = "alder manual > alder.1",
    .run = run_manual,
    .no_folder = true,
};
