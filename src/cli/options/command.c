#include "cli/options/command.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/time.h>

#include "cli/text/values.h"

const struct option common_options[] = {
    {"data", OPTION_FOLDER, "DIR",
     .help = "the data folder, made on first use (default $ALDER_DATA, else $XDG_DATA_HOME/alder)", .letter = 'd'},
    {"json", OPTION_FLAG, .help = "print one JSON object a line"},
    {"as", OPTION_TEXT, "NAME", .help = "the identity that acts (default me)", .in_config = true},
    {"peer", OPTION_TEXT, "HOST:PORT", .help = "a node to join through; it is remembered and retried", .repeats = true,
     .in_config = true},
    {"listen", OPTION_TEXT, "HOST:PORT",
     .help = "where to listen (default 127.0.0.1:4817, or a free port; port 0 picks one)", .in_config = true},
    {"lan", OPTION_FLAG, .help = "listen on every interface, and find peers on the local network", .in_config = true},
    {"offline", OPTION_FLAG, .help = "use no network", .in_config = true},
    {"network-key", OPTION_FILE, "FILE", .help = "link only with nodes that hold this key; it is remembered",
     .in_config = true},
    {"topic-quota", OPTION_SIZE, "SIZE", .help = "the most disk that one topic may take here", .in_config = true},
    {"fanout-on-write-limit", OPTION_NUMBER, "N", .help = "send no inbox pointers in conversations with more members",
     .in_config = true},
    {"strict", OPTION_FLAG, .help = "never take a bare name for an open topic", .in_config = true},
    {"timeout", OPTION_SECONDS, "SECONDS",
     .help = "give up after this long; for pub, counted from the end of its input"},
    {"help", OPTION_FLAG, .help = "show how to use the command", .letter = 'h'},
    {"version", OPTION_FLAG, .help = "print the version", .letter = 'V'},
    {0},
};

const struct option *command_option_at(const struct command *command, size_t index, bool common)
{
    const struct option *lists[] = {command->options, command->shared_options, common ? common_options : NULL};
    for (size_t list = 0; list < sizeof lists / sizeof lists[0]; list++)
        for (const struct option *option = lists[list]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

const struct option *command_option(const struct command *command, const char *name)
{
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(command, i, true)); i++)
        if (strcmp(option->name, name) == 0)
            break;
    return option;
}

static struct setting *find_setting(const struct cli *cli, const char *name)
{
    assert(command_option(cli->command, name));
    for (size_t i = 0; i < cli->settings.count; i++)
        if (strcmp(cli->settings.items[i].option->name, name) == 0)
            return &cli->settings.items[i];
    return NULL;
}

bool cli_has(const struct cli *cli, const char *name)
{
    return find_setting(cli, name) != NULL;
}

const char *cli_text(const struct cli *cli, const char *name)
{
    struct alder_strings texts = cli_texts(cli, name);
    return texts.count > 0 ? texts.items[texts.count - 1] : NULL;
}

const char *cli_typed(const struct cli *cli, const char *name)
{
    const struct setting *setting = find_setting(cli, name);
    return setting && setting->typed_count > 0 ? cli_text(cli, name) : NULL;
}

uint64_t cli_number(const struct cli *cli, const char *name, uint64_t if_absent)
{
    const struct setting *setting = find_setting(cli, name);
    return setting ? setting->number : if_absent;
}

uint32_t cli_number32(const struct cli *cli, const char *name, uint32_t if_absent)
{
    return (uint32_t)min_u64(cli_number(cli, name, if_absent), UINT32_MAX);
}

struct alder_strings cli_texts(const struct cli *cli, const char *name)
{
    const struct setting *setting = find_setting(cli, name);
    return setting ? (struct alder_strings){setting->texts.items, setting->texts.count} : (struct alder_strings){0};
}

const struct alder_header *cli_pairs(const struct cli *cli, const char *name, size_t *count)
{
    const struct setting *setting = find_setting(cli, name);
    *count = setting ? setting->pairs.count : 0;
    return setting ? setting->pairs.items : NULL;
}

const char *cli_argument(const struct cli *cli, size_t index)
{
    return index < cli->arguments.count ? cli->arguments.items[index] : NULL;
}

enum alder_status cli_exclude(const struct cli *cli, const char *one, const char *other, struct alder_error *err)
{
    if (cli_has(cli, one) && cli_has(cli, other))
        return error_set(err, ALDER_INVALID, "--%s and --%s cannot go together; leave one out", one, other);
    return ALDER_OK;
}

enum alder_status cli_require(const struct cli *cli, const char *name, const char *needed, struct alder_error *err)
{
    if (cli_has(cli, name) && !cli_has(cli, needed))
        return error_set(err, ALDER_INVALID, "--%s needs --%s", name, needed);
    return ALDER_OK;
}

/* Takes LAST_SEEN for last-seen, since descriptors spell it so. */
static bool same_word(const char *choice, size_t len, const char *text)
{
    for (size_t i = 0; i < len; i++)
        if (strncasecmp(choice + i, text + i, 1) != 0 && !(choice[i] == '-' && text[i] == '_'))
            return false;
    return text[len] == '\0';
}

static enum alder_status parse_choice(uint64_t *out, const char *choices, const char *text, struct alder_error *err)
{
    *out = 0;
    for (const char *choice = choices; *choice; (*out)++) {
        size_t len = strcspn(choice, "|");
        if (same_word(choice, len, text))
            return ALDER_OK;
        choice += len + (choice[len] == '|');
    }
    return error_set(err, ALDER_INVALID, "'%.60s' is not one of %s", text, choices);
}

enum alder_status option_parse(uint64_t *number, const struct option *option, const char *text, struct alder_error *err)
{
    struct timeval now;
    switch (option->kind) {
    case OPTION_FLAG:
        return ALDER_OK;
    case OPTION_PAIR:
        return *text != '=' && strchr(text, '=') ? ALDER_OK
                                                 : error_set(err, ALDER_INVALID, "'%.60s' is not NAME=VALUE", text);
    case OPTION_CHOICE:
        return parse_choice(number, option->value, text, err);
    case OPTION_NUMBER:
        return value_number(number, text, err);
    case OPTION_PERCENT:
        return value_percent(number, text, err);
    case OPTION_SIZE:
        return value_size(number, text, err);
    case OPTION_RELAY_RATE:
        return value_relay_rate(number, text, err);
    case OPTION_SECONDS:
        return value_duration(number, text, 1000, err);
    case OPTION_MILLISECONDS:
        return value_duration(number, text, 1, err);
    case OPTION_TIME:
        gettimeofday(&now, NULL);
        return value_time(number, text, (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec, err);
    default: /* An empty value is nearly always an unset shell variable. */
        return *text ? ALDER_OK : error_set(err, ALDER_INVALID, "the value is empty; give %s", option->value);
    }
}

enum alder_status cli_set(struct cli *cli, const struct option *option, const char *text, bool from_config,
                          struct alder_error *err)
{
    uint64_t number = 0;
    TRY(option_parse(&number, option, text, err));
    struct setting *setting = find_setting(cli, option->name);
    if (!setting && !(setting = ARRAY_PUSH(&cli->settings)))
        return error_no_memory(err);
    setting->option = option;
    if (!from_config || setting->typed_count == 0)
        setting->number = number;
    const char **slot = ARRAY_INSERT(&setting->texts, setting->texts.count - (from_config ? setting->typed_count : 0));
    if (!slot)
        return error_no_memory(err);
    *slot = text;
    setting->typed_count += !from_config;
    if (option->kind != OPTION_PAIR)
        return ALDER_OK;
    struct alder_header *pair = ARRAY_PUSH(&setting->pairs);
    if (pair)
        *pair = (struct alder_header){strndup(text, strcspn(text, "=")), strchr(text, '=') + 1};
    return pair && pair->name ? ALDER_OK : error_no_memory(err);
}

void cli_free(struct cli *cli)
{
    for (size_t i = 0; i < cli->settings.count; i++) {
        struct setting *setting = &cli->settings.items[i];
        for (size_t j = 0; j < setting->pairs.count; j++)
            free((void *)setting->pairs.items[j].name);
        free(setting->texts.items);
        free(setting->pairs.items);
    }
    free(cli->settings.items);
    free(cli->arguments.items);
    alder_free(cli->default_folder);
    alder_free(cli->file);
    access_free(&cli->gateway.rules);
    free(cli->hosts.items);
    free(cli->origins.items);
}
