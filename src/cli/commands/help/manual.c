/* The manual page, in the man macros of roff. */
#include <ctype.h>

#include "cli/commands/help/help.h"
#include "cli/io/output.h"
#include "cli/options/command.h"

/* `between` is the request to put between lines, or NULL. */
static void print_roff(const char *text, const char *between)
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

static void print_paragraphs(const char *request, const char *text)
{
    output_line("%s", request);
    print_roff(text, ".PP");
    output_end_line();
}

static void print_example(const char *lines)
{
    output_line(".IP");
    output_line(".EX");
    print_roff(lines, NULL);
    output_end_line();
    output_line(".EE");
}

static void print_option(const struct option *option)
{
    output_line(".TP");
    if (option->letter)
        output_text("\\fB\\-%c\\fR, ", option->letter);
    output_text("\\fB\\-\\-");
    print_roff(option->name, NULL);
    output_text("\\fI ");
    print_roff(option->value ? option->value : "", NULL);
    output_line("\\fR");
    output_text("%c", toupper((unsigned char)option->help[0]));
    print_roff(option->help + 1, NULL);
    output_line(".%s%s", option->repeats ? " Repeatable." : "", option->in_config ? " Also a key of alder.ini." : "");
}

static void print_command(const struct command *command)
{
    output_text(".SS alder ");
    print_roff(command->name, NULL);
    output_line(" %s", command->arguments ? command->arguments : "");
    output_text("%c", toupper((unsigned char)command->summary[0]));
    print_roff(command->summary + 1, NULL);
    output_line(".");
    if (command->details)
        print_paragraphs(".PP", command->details);
    print_example(command->example);
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(command, i, false)); i++)
        print_option(option);
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    (void)err;
    output_line(".TH ALDER 1 \"\" \"alder %s\" \"User Commands\"", alder_version());
    output_line(".SH NAME");
    output_line("alder \\- peer-to-peer pub/sub with signed rules and a verified history");
    print_paragraphs(".SH SYNOPSIS", "alder [OPTION]... COMMAND [ARGUMENT]...");
    print_paragraphs(".SH DESCRIPTION", help_introduction);
    print_example(help_example);
    print_paragraphs(".PP", help_notation);
    print_paragraphs(".SH OPTIONS", "Options go before or after the command; -- ends them. Every command takes these.");
    for (const struct option *option = common_options; option->name; option++)
        print_option(option);
    output_line(".SH COMMANDS");
    for (const struct command *const *each = cli->commands; *each; each++)
        print_command(*each);
    print_paragraphs(".SH EXIT STATUS", help_exit_codes);
    print_paragraphs(".SH ENVIRONMENT", "Without --data, the data folder is $ALDER_DATA, else $XDG_DATA_HOME/alder, "
                                        "else ~/.local/share/alder.");
    print_paragraphs(".SH FILES", "alder.ini in the data folder sets options as lines of 'key = value'. The command "
                                  "line wins over it.");
    return ALDER_OK;
}

const struct command command_manual = {
    .name = "manual",
    .summary = "print the manual page",
    .example = "alder manual > alder.1",
    .run = run,
    .no_folder = true,
};
