#include "cli/options/config.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options/parse.h"
#include "cli/text/suggest.h"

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

enum alder_status config_apply(struct cli *cli, struct alder_error *err)
{
    gateway_settings_init(&cli->gateway_settings);
    SCOPED_RESULT struct alder_settings *settings = NULL;
    TRY(alder_settings(cli->folder, &settings, err));
    for (size_t i = 0; i < settings->count; i++) {
        const struct alder_setting *setting = settings->items[i];
        enum alder_status status = strcmp(setting->section, "node") == 0
                                       ? add_option(cli, setting, err)
                                       : gateway_settings_add(&cli->gateway_settings, setting, err);
        if (status != ALDER_OK)
            return error_wrap(err, status == ALDER_NO_MEMORY ? status : ALDER_INVALID, "%s/alder.ini, line %u",
                              cli->folder, setting->line);
    }
    return ALDER_OK;
}
