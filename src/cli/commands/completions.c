/* Shell completions. Each shell gets a few lines that hand the words typed so far to `alder completions SHELL --
 * WORD...`, so that the knowledge of commands and options stays in one place, and in step with the installed program.
 */
#include <string.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/options/parse.h"

/* The answer that asks the shell to complete a path itself. */
#define PATHS ":paths"

static const struct {
    const char *shell;
    const char *script;
} scripts[] = {
    {"bash", "_alder() {\n"
             "    mapfile -t COMPREPLY < <(\"$1\" completions bash -- \"${COMP_WORDS[@]:1:COMP_CWORD}\" |\n"
             "        cut -f1)\n"
             "    if [[ ${COMPREPLY[0]-} == " PATHS " ]]; then\n"
             "        COMPREPLY=()\n"
             "        compopt -o default\n"
             "    fi\n"
             "}\n"
             "complete -F _alder alder\n"},
    {"zsh", "#compdef alder\n"
            "_alder() {\n"
            "    local -a found\n"
            "    found=(${(f)\"$($words[1] completions zsh -- \"${(@)words[2,CURRENT]}\")\"})\n"
            "    if [[ $found[1] == " PATHS " ]]; then\n"
            "        _files\n"
            "    else\n"
            "        found=(${found/$'\\t'/:})\n"
            "        _describe alder found\n"
            "    fi\n"
            "}\n"
            "if [[ $funcstack[1] == _alder ]]; then _alder \"$@\"; else compdef _alder alder; fi\n"},
    {"fish", "function __alder_complete\n"
             "    set -l words (commandline -opc)\n"
             "    set -l current (commandline -ct)\n"
             "    set -l found ($words[1] completions fish -- $words[2..] \"$current\")\n"
             "    if test \"$found[1]\" = " PATHS "\n"
             "        __fish_complete_path \"$current\"\n"
             "    else\n"
             "        string join \\n -- $found\n"
             "    end\n"
             "end\n"
             "complete -c alder -f -a '(__alder_complete)'\n"},
};

/* One a line: the word, a tab, and what it means. */
static void offer(const char *typed, const char *dashes, const char *word, size_t len, const char *meaning)
{
    const char *start = typed + strspn(typed, "-");
    if (strlen(start) > len || strncmp(start, word, strlen(start)) != 0)
        return;
    output_text("%s%.*s", dashes, (int)len, word);
    buffer_append_byte(output_buffer(), '\t');
    output_line("%s", meaning);
}

static void offer_choices(const char *typed, const char *choices)
{
    for (size_t len; *choices; choices += len + (choices[len] == '|')) {
        len = strcspn(choices, "|");
        offer(typed, "", choices, len, "");
    }
}

/* The members of a group, or with NULL the first words. */
static void offer_commands(const struct cli *cli, const char *typed, const char *group)
{
    const char *last = "";
    for (const struct command *const *each = cli->commands; *each; last = (*each++)->name) {
        const char *name = (*each)->name;
        size_t len = strcspn(name, " ");
        if (group && parse_is_in_group(*each, group))
            offer(typed, "", name + len + 1, strlen(name + len + 1), (*each)->summary);
        else if (!group && (strcspn(last, " ") != len || strncmp(last, name, len) != 0))
            offer(typed, "", name, len, name[len] ? "a group of commands" : (*each)->summary);
    }
}

static void complete(const struct cli *cli, const char *const *words, size_t count)
{
    static const struct command none = {0};
    const char *typed = words[count - 1];
    const char *names[2] = {0};
    size_t name_count = 0;
    const struct option *option = NULL; /* The one whose value comes next. */
    for (size_t i = 0; i + 1 < count; i++) {
        if (option) {
            option = strcmp(words[i], "=") == 0 ? option : NULL; /* bash splits --name=value in three. */
        } else if (words[i][0] == '-') {
            option = parse_option_awaiting_value(cli, words[i]);
        } else if (name_count++ < 2) {
            names[name_count - 1] = words[i];
        }
    }
    const struct command *command = names[0] ? parse_command_name(cli, names[0], names[1]) : NULL;
    if (option && option->kind == OPTION_CHOICE) {
        offer_choices(typed, option->value);
    } else if (option) {
        if (option->kind == OPTION_FILE || option->kind == OPTION_FOLDER)
            output_line(PATHS);
    } else if (typed[0] == '-') {
        for (size_t i = 0; (option = command_option_at(command ? command : &none, i, true)); i++)
            offer(typed, "--", option->name, strlen(option->name), option->help);
    } else if (command && command->arguments &&
               (strstr(command->arguments, "FILE") || strstr(command->arguments, "DIR"))) {
        output_line(PATHS);
    } else if (name_count < 2) {
        offer_commands(cli, typed, command && strcmp(command->name, "help") == 0 ? NULL : names[0]);
    }
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    for (size_t i = 0; i < sizeof scripts / sizeof scripts[0]; i++) {
        if (strcmp(cli_argument(cli, 0), scripts[i].shell) != 0)
            continue;
        if (cli->arguments.count > 1)
            complete(cli, cli->arguments.items + 1, cli->arguments.count - 1);
        else
            output_bytes(slice_from_text(scripts[i].script));
        return ALDER_OK;
    }
    return error_set(err, ALDER_INVALID, "no completions for '%.60s'; there are bash, zsh and fish",
                     cli_argument(cli, 0));
}

const struct command command_completions = {
    .name = "completions",
    .arguments = "SHELL [WORD]...",
    .summary = "print the completion script for bash, zsh or fish",
    .details = "The script calls this command again with the words typed so far, to get the candidates for the last.",
    .example = "alder completions bash > alder.bash",
    .run = run,
    .no_folder = true,
};
