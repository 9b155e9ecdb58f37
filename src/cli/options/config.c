#include "cli/options/config.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options/parse.h"
#include "cli/text/suggest.h"
#include "cli/text/values.h"

static enum alder_status unknown_key(const struct command *node, const char *key, struct alder_error *err)
{
    struct suggestion suggestion = {.typed = key + strspn(key, "-")};
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(node, i, true)); i++)
        if (option->in_config)
            suggest_offer(&suggestion, option->name, option->name);
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown key '%s'; did you mean '%s'?", key, suggestion.best);
    return error_set(err, ALDER_INVALID, "unknown key '%s'; 'alder help node' lists the keys", key);
}

/* Otherwise a user could have root run any command, by waiting for it to start a node on that user's folder. */
static enum alder_status check_may_run(const struct cli *cli, struct alder_error *err)
{
    char path[PATH_MAX];
    struct stat file;
    (void)snprintf(path, sizeof path, "%s/alder.ini", cli->folder);
    if (geteuid() != 0 || (lstat(path, &file) == 0 && file.st_uid == 0))
        return ALDER_OK;
    return error_set(err, ALDER_INVALID, "root runs no command from a user's file; start the node as that user");
}

/* Asking for the network, or for none, on the command line overrules the opposite wish in the file. */
static bool is_overruled(const struct cli *cli, const char *name)
{
    static const char *const online[] = {"peer", "listen", "lan"};
    for (size_t i = 0; i < sizeof online / sizeof online[0]; i++)
        if ((strcmp(name, online[i]) == 0 && cli_typed(cli, "offline")) ||
            (strcmp(name, "offline") == 0 && cli_typed(cli, online[i])))
            return true;
    return false;
}

static enum alder_status add_option(struct cli *cli, const struct alder_setting *setting, struct alder_error *err)
{
    const struct command *node = parse_command_name(cli, "node", NULL);
    const struct option *option = command_option(node, setting->key);
    if (!option || !option->in_config)
        return unknown_key(node, setting->key, err);
    bool applies = command_option(cli->command, option->name) == option && !is_overruled(cli, option->name) &&
                   (option->kind != OPTION_FLAG || strcmp(setting->value, "true") == 0);
    enum alder_status status = applies ? cli_set(cli, option, setting->value, true, err)
                                       : option_parse(&(uint64_t){0}, option, setting->value, err);
    if (status == ALDER_OK && applies && option->kind == OPTION_SHELL && !cli_typed(cli, option->name))
        status = check_may_run(cli, err);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "%s", option->name);
}

/* ---- [gateway] and [access], which every command checks, in builds without the gateways too ---- */

enum { DAY_MS = 24 * 60 * 60 * 1000 };

static enum alder_status read_duration(uint64_t *ms, const char *text, struct alder_error *err)
{
    return value_duration(ms, text, 1000, err);
}

#define AT(member) offsetof(struct gateway_options, member)
static const struct number_key {
    const char *name;
    size_t offset;
    enum alder_status (*read)(uint64_t *out, const char *text, struct alder_error *err);
    uint64_t standard, min, max;
    const char *range;
} NUMBERS[] = {
    {"max-body", AT(limits.body_bytes), value_size, 12 << 20, 1, 12 << 20, "1 byte to 12 MiB"},
    {"max-file", AT(limits.file_bytes), value_size, UINT64_C(16) << 30, 1, UINT64_MAX, "1 byte up"},
    {"max-frame", AT(limits.frame_bytes), value_size, 12 << 20, 1, 12 << 20, "1 byte to 12 MiB"},
    {"max-connections", AT(limits.connections), value_number, 20000, 1, 1000000, "1 to 1,000,000"},
    {"max-subscriptions", AT(limits.subscriptions), value_number, 20000, 1, 100000, "1 to 100,000"},
    {"max-streams", AT(limits.streams), value_number, 100000, 1, 100000000, "1 to 100,000,000"},
    {"max-stream-memory", AT(limits.stream_bytes), value_size, 256 << 20, 1, UINT64_MAX, "1 byte up"},
    {"max-wait", AT(limits.wait_ms), read_duration, 3600000, 1000, DAY_MS, "1 second to 1 day"},
    {"bus-ttl", AT(bus_ttl_ms), read_duration, DAY_MS, 0, (uint64_t)36500 * DAY_MS, "0 to 100 years"},
    {0},
};

static uint64_t *number_in(struct gateway_options *options, const struct number_key *key)
{
    return (uint64_t *)(void *)((char *)options + key->offset);
}

/* A line may list several, with commas or blanks between them. It is cut up in place. */
static enum alder_status add_words(word_list *words, char *line, bool origins, struct alder_error *err)
{
    for (char *rest, *word = strtok_r(line, ", \t", &rest); word; word = strtok_r(NULL, ", \t", &rest)) {
        if (origins != (strstr(word, "://") != NULL))
            return error_set(err, ALDER_INVALID, "'%s' is not %s", word,
                             origins ? "an origin, such as https://app.example" : "a host name, such as hub.example");
        TRY(ARRAY_APPEND(words, word, err));
    }
    return ALDER_OK;
}

static enum alder_status set_number(struct cli *cli, const struct number_key *key, const struct alder_setting *setting,
                                    struct alder_error *err)
{
    for (const struct alder_setting *const *earlier = cli->file->items; *earlier != setting; earlier++)
        if (strcmp((*earlier)->key, key->name) == 0)
            return error_set(err, ALDER_INVALID, "'%s' is set twice; remove one", key->name);
    uint64_t *number = number_in(&cli->gateway, key);
    TRY(key->read(number, setting->value, err));
    if (*number < key->min || *number > key->max)
        return error_set(err, ALDER_INVALID, "%s goes from %s", key->name, key->range);
    return ALDER_OK;
}

static enum alder_status add_gateway_key(struct cli *cli, const struct alder_setting *setting, struct alder_error *err)
{
    const char *key = setting->key;
    bool origins = strcmp(key, "origin") == 0;
    if (origins || strcmp(key, "host") == 0)
        return add_words(origins ? &cli->origins : &cli->hosts, (char *)setting->value, origins, err);
    struct suggestion suggestion = {.typed = key};
    suggest_offer(&suggestion, "host", "host");
    suggest_offer(&suggestion, "origin", "origin");
    for (const struct number_key *known = NUMBERS; known->name; known++) {
        if (strcmp(key, known->name) == 0)
            return set_number(cli, known, setting, err);
        suggest_offer(&suggestion, known->name, known->name);
    }
    if (suggestion.best)
        return error_set(err, ALDER_INVALID, "unknown key '%s' under [gateway]; did you mean '%s'?", key,
                         suggestion.best);
    return error_set(err, ALDER_INVALID, "unknown key '%s' under [gateway]", key);
}

static enum alder_status add_setting(struct cli *cli, const struct alder_setting *setting, struct alder_error *err)
{
    if (strcmp(setting->section, "node") == 0)
        return add_option(cli, setting, err);
    if (strcmp(setting->section, "gateway") == 0)
        return add_gateway_key(cli, setting, err);
    bool allows = strcmp(setting->key, "allow") == 0;
    if (!allows && strcmp(setting->key, "deny") != 0)
        return error_set(err, ALDER_INVALID, "a rule is 'allow = …' or 'deny = …', not '%s'", setting->key);
    return access_add_rule(&cli->gateway.rules, allows, setting->value, err);
}

enum alder_status config_apply(struct cli *cli, struct alder_error *err)
{
    for (const struct number_key *key = NUMBERS; key->name; key++)
        *number_in(&cli->gateway, key) = key->standard;
    TRY(alder_settings(cli->folder, &cli->file, err));
    for (size_t i = 0; i < cli->file->count; i++) {
        enum alder_status status = add_setting(cli, cli->file->items[i], err);
        if (status != ALDER_OK)
            return error_wrap(err, status == ALDER_NO_MEMORY ? status : ALDER_INVALID, "%s/alder.ini, line %u",
                              cli->folder, cli->file->items[i]->line);
    }
    cli->gateway.hosts = (struct alder_strings){cli->hosts.items, cli->hosts.count};
    cli->gateway.origins = (struct alder_strings){cli->origins.items, cli->origins.count};
    return ALDER_OK;
}
