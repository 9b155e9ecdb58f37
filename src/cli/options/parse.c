#include "cli/options/parse.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/text/suggest.h"

enum { NAME_SIZE = 64 };

/* An option as typed. Which command it belongs to is known only once every word has been seen. */
struct typed_option {
    char name[NAME_SIZE];
    const char *value;
    const char *doubtful; /* The whole word, if it reads as -xVALUE and could as well be a text, such as "-done". */
};

struct scan {
    ARRAY_OF(struct typed_option) options;
    bool help, version;
};

bool parse_is_in_group(const struct command *command, const char *group)
{
    size_t len = strlen(group);
    return strncmp(command->name, group, len) == 0 && command->name[len] == ' ';
}

const struct command *parse_command_name(const struct cli *cli, const char *first, const char *second)
{
    const struct command *found = NULL;
    for (const struct command *const *each = cli->commands; *each; each++) {
        if (second && parse_is_in_group(*each, first) && strcmp((*each)->name + strlen(first) + 1, second) == 0)
            return *each;
        if (strcmp((*each)->name, first) == 0 && !strchr(first, ' '))
            found = *each;
    }
    return found;
}

static enum alder_status unknown_in_group(const struct cli *cli, const char *group, const char *second,
                                          struct alder_error *err)
{
    struct suggestion suggestion = {.typed = second ? second : ""};
    char members[ALDER_ERROR_SIZE] = "";
    for (const struct command *const *each = cli->commands; *each; each++) {
        if (!parse_is_in_group(*each, group))
            continue;
        const char *member = (*each)->name + strlen(group) + 1;
        size_t len = strlen(members);
        (void)snprintf(members + len, sizeof members - len, "%s%s", len ? ", " : "", member);
        suggest_offer(&suggestion, member, (*each)->name);
    }
    if (!second)
        return error_set(err, ALDER_INVALID, "'%s' needs one of: %s", group, members);
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown command '%s %.60s'; did you mean '%s'?", group, second,
                         suggestion.best);
    return error_set(err, ALDER_INVALID, "unknown command '%s %.60s'; '%s' has: %s", group, second, group, members);
}

const struct command *parse_group(const struct cli *cli, const char *word)
{
    const struct command *const *each = cli->commands;
    while (*each && !parse_is_in_group(*each, word))
        each++;
    return *each;
}

enum alder_status parse_unknown_command(const struct cli *cli, const char *first, const char *second,
                                        struct alder_error *err)
{
    if (parse_group(cli, first))
        return unknown_in_group(cli, first, second, err);
    struct suggestion suggestion = {.typed = first};
    for (const struct command *const *each = cli->commands; *each; each++) {
        char word[NAME_SIZE];
        size_t len = strcspn((*each)->name, " ");
        (void)snprintf(word, sizeof word, "%.*s", (int)len, (*each)->name);
        suggest_offer(&suggestion, word, (*each)->name);
    }
    for (const struct command *const *each = cli->commands; *each; each++)
        if (strchr((*each)->name, ' '))
            suggest_offer(&suggestion, strchr((*each)->name, ' ') + 1, (*each)->name);
    if (!suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown command '%.60s'", first);
    /* For a mistyped group, the group is the answer, and not its first member. */
    size_t len = strcspn(suggestion.best, " ");
    struct suggestion by_member = {.typed = first};
    suggest_offer(&by_member, suggestion.best + len + (suggestion.best[len] == ' '), "");
    return error_set(err, ALDER_INVALID, "unknown command '%.60s'; did you mean '%.*s'?", first,
                     (int)(by_member.best ? strlen(suggestion.best) : len), suggestion.best);
}

/* An option of any command, by name or else by letter. */
static const struct option *find_anywhere(const struct cli *cli, const char *name, char letter)
{
    const struct option *option;
    for (const struct command *const *each = cli->commands; *each; each++)
        for (size_t i = 0; (option = command_option_at(*each, i, true)); i++)
            if (name ? strcmp(option->name, name) == 0 : option->letter == letter)
                return option;
    return NULL;
}

/* A negative number, or a text that starts with a dash and a space, is an argument. */
static bool looks_like_option(const char *word)
{
    return word[0] == '-' && isalpha((unsigned char)word[word[1] == '-' ? 2 : 1]);
}

/* Splits --name, --name=value, -x and -xvalue, and gives the option if any command has it. */
static const struct option *split_option(const struct cli *cli, struct typed_option *typed, const char *word)
{
    const struct option *option = word[1] == '-' ? NULL : find_anywhere(cli, NULL, word[1]);
    const char *name = word + 1 + (word[1] == '-');
    size_t len = strcspn(name, "=");
    (void)snprintf(typed->name, sizeof typed->name, "%.*s", (int)len, name);
    typed->value = name[len] ? name + len + 1 : NULL;
    /* Some programs take -data for --data; here it must not become -d with the value "ata". */
    const struct option *by_name = find_anywhere(cli, typed->name, 0);
    if (by_name || !option)
        return by_name;
    (void)snprintf(typed->name, sizeof typed->name, "%s", option->name);
    typed->value = word[2] ? word + 2 + (word[2] == '=') : NULL;
    return option;
}

const struct option *parse_option_awaiting_value(const struct cli *cli, const char *word)
{
    struct typed_option typed;
    const struct option *option = looks_like_option(word) ? split_option(cli, &typed, word) : NULL;
    return option && option->kind != OPTION_FLAG && !typed.value ? option : NULL;
}

static enum alder_status scan_option(const struct cli *cli, struct scan *scan, char *const *argv, int *at,
                                     struct alder_error *err)
{
    struct typed_option *typed = ARRAY_PUSH(&scan->options);
    if (!typed)
        return error_no_memory(err);
    const char *word = argv[*at];
    split_option(cli, typed, word);
    if (cli->arguments.count > 0 && typed->value == word + 2 && isalpha((unsigned char)word[2]))
        typed->doubtful = word;
    const char *next = argv[*at + 1];
    bool next_is_option =
        next && looks_like_option(next) && next[1] == '-' && split_option(cli, &(struct typed_option){0}, next);
    if (parse_option_awaiting_value(cli, word) && next && !next_is_option)
        typed->value = argv[++*at];
    scan->help |= strcmp(typed->name, "help") == 0 && !typed->value;
    scan->version |= strcmp(typed->name, "version") == 0 && !typed->value;
    return ALDER_OK;
}

static enum alder_status scan_words(struct cli *cli, struct scan *scan, int argc, char *const *argv,
                                    struct alder_error *err)
{
    bool options_ended = false;
    for (int at = 1; at < argc; at++) {
        if (!options_ended && strcmp(argv[at], "--") == 0)
            options_ended = true;
        else if (!options_ended && looks_like_option(argv[at]))
            TRY(scan_option(cli, scan, argv, &at, err));
        else
            TRY(ARRAY_APPEND(&cli->arguments, argv[at], err));
    }
    return ALDER_OK;
}

static enum alder_status unknown_option(const struct cli *cli, const char *name, struct alder_error *err)
{
    const struct command *command = cli->command;
    struct suggestion suggestion = {.typed = name};
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(command, i, true)); i++)
        suggest_offer(&suggestion, option->name, option->name);
    const char *dashes = name[1] ? "--" : "-";
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown option '%s%s'; did you mean '--%s'?", dashes, name,
                         suggestion.best);
    for (const struct command *const *each = cli->commands; *each; each++)
        if (command_option(*each, name))
            return error_set(err, ALDER_INVALID, "'--%s' is an option of '%s', not of '%s'", name, (*each)->name,
                             command->name);
    return error_set(err, ALDER_INVALID, "unknown option '%s%s'; if it is an argument, put -- before it", dashes, name);
}

static enum alder_status apply_option(struct cli *cli, const struct typed_option *typed, struct alder_error *err)
{
    const struct option *option = command_option(cli->command, typed->name);
    if (!option)
        return unknown_option(cli, typed->name, err);
    const char *arguments = cli->command->arguments;
    bool lacks_text = arguments && strstr(arguments, "[TEXT]") && !cli_argument(cli, 1);
    bool lacks_value = arguments && strstr(arguments, "[VALUE]") && !cli_argument(cli, 2);
    if (typed->doubtful && (lacks_text || lacks_value))
        return error_set(err, ALDER_INVALID,
                         "'%.60s' reads as --%s; write that out or, if it is the %s, put -- before it", typed->doubtful,
                         option->name, lacks_text ? "TEXT" : "VALUE");
    if (option->kind == OPTION_FLAG && typed->value)
        return error_set(err, ALDER_INVALID, "--%s takes no value", option->name);
    if (option->kind != OPTION_FLAG && !typed->value)
        return error_set(err, ALDER_INVALID, "--%s needs a value: --%s %s", option->name, option->name, option->value);
    /* The last common option wins, so that a shell alias can set a default. Elsewhere a second value would be lost. */
    bool is_common = option == command_option(&(struct command){0}, option->name);
    const char *earlier = cli_text(cli, option->name);
    if (typed->value && earlier && !option->repeats && !is_common && strcmp(earlier, typed->value) != 0)
        return error_set(err, ALDER_INVALID, "--%s is given twice, and takes one value", option->name);
    enum alder_status status = cli_set(cli, option, typed->value ? typed->value : "", false, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "--%s", option->name);
}

static enum alder_status check_arguments(const struct cli *cli, struct alder_error *err)
{
    const struct command *command = cli->command;
    size_t index = 0;
    for (const char *name = command->arguments; name && *name; index++) {
        size_t len = strcspn(name, " ");
        if (index >= cli->arguments.count && *name != '[')
            return error_set(err, ALDER_INVALID, "%.*s is missing: alder %s %s", (int)len, name, command->name,
                             command->arguments);
        if (name[len - 1] == '.')
            return ALDER_OK;
        name += len + (name[len] == ' ');
    }
    const char *extra = cli_argument(cli, index);
    if (!extra)
        return ALDER_OK;
    if (index == 0 && parse_group(cli, command->name))
        return unknown_in_group(cli, command->name, extra, err);
    if (index == 0)
        return error_set(err, ALDER_INVALID, "unexpected argument '%.60s': '%s' takes none", extra, command->name);
    return error_set(err, ALDER_INVALID, "unexpected argument '%.60s': '%s' takes %s; quote one that has spaces", extra,
                     command->name, command->arguments);
}

static enum alder_status choose_command(struct cli *cli, const struct scan *scan, struct alder_error *err)
{
    const char *first = cli_argument(cli, 0);
    if (scan->help || scan->version || (!first && scan->options.count == 0)) {
        cli->command = parse_command_name(cli, scan->version && !scan->help ? "version" : "help", NULL);
        return ALDER_OK;
    }
    if (!first)
        return error_set(err, ALDER_INVALID, "no command is given");
    cli->command = parse_command_name(cli, first, cli_argument(cli, 1));
    if (!cli->command)
        return parse_unknown_command(cli, first, cli_argument(cli, 1), err);
    ARRAY_REMOVE(&cli->arguments, 0, strchr(cli->command->name, ' ') ? 2 : 1);
    for (size_t i = 0; i < scan->options.count; i++)
        TRY(apply_option(cli, &scan->options.items[i], err));
    cli->json = cli_has(cli, "json");
    return check_arguments(cli, err);
}

enum alder_status parse_command_line(struct cli *cli, int argc, char *const *argv, struct alder_error *err)
{
    struct scan scan = {0};
    enum alder_status status = scan_words(cli, &scan, argc, argv, err);
    if (status == ALDER_OK)
        status = choose_command(cli, &scan, err);
    free(scan.options.items);
    return status;
}
