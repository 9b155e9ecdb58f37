/* topic create and topic update. */
#include <strings.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

enum { PATIENCE_MS = 10000 };

/* Takes the words "anyone" and "none" out of a list of peers. */
static enum alder_status read_audience(enum alder_audience *audience, struct alder_strings *peers,
                                       const struct cli *cli, const char *option, struct alder_error *err)
{
    *peers = cli_texts(cli, option);
    for (size_t i = 0; i < peers->count; i++) {
        const char *word = peers->items[i];
        bool anyone = strcasecmp(word, "anyone") == 0;
        if (!anyone && strcasecmp(word, "none") != 0 && strcasecmp(word, "nobody") != 0)
            continue;
        if (peers->count > 1)
            return error_set(err, ALDER_INVALID, "--%s %s cannot go with another --%s", option, word, option);
        *audience = anyone ? ALDER_AUDIENCE_ANYONE : ALDER_AUDIENCE_NOBODY;
        peers->count = 0;
    }
    return ALDER_OK;
}

static enum alder_status read_rules(struct alder_rules *rules, char **under, struct cli *cli, struct alder_error *err)
{
    *rules = (struct alder_rules){.size = sizeof *rules,
                                  .as = cli_typed(cli, "as"),
                                  .is_private = cli_has(cli, "private"),
                                  .ephemeral = cli_has(cli, "ephemeral")};
    if (cli_has(cli, "linking"))
        rules->linking = cli_number(cli, "linking", 0) == 0 ? ALDER_LINKING_LAST_SEEN : ALDER_LINKING_CUSTOM;
    if (cli_has(cli, "retain") && value_retention(&rules->retain, cli_text(cli, "retain"), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "--retain");
    TRY(read_audience(&rules->publishing, &rules->publishers, cli, "allow", err));
    TRY(read_audience(&rules->requesting, &rules->requesters, cli, "requests", err));
    rules->readers = cli_texts(cli, "reader");
    rules->admins = cli_texts(cli, "admin");
    if (cli_has(cli, "history"))
        rules->history = cli_number(cli, "history", 0) == 0 ? ALDER_HISTORY_ALL : ALDER_HISTORY_JOINED;
    if (cli_has(cli, "under"))
        TRY(topic_argument_held(cli, cli_text(cli, "under"), under, err));
    rules->under = *under;
    return ALDER_OK;
}

static void explain_removal(struct cli *cli, const char *topic, struct alder_strings removed)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    alder_topic_info(cli->node, topic, &info, NULL);
    const struct alder_descriptor *rules = info ? info->descriptor : NULL;
    bool is_open = rules && rules->publishers.audience == ALDER_AUDIENCE_ANYONE && rules->readers.count == 0;
    for (size_t i = 0; i < removed.count; i++)
        output_note("%s is %s", removed.items[i],
                    is_open ? "off every list, but anyone may publish to this topic"
                            : "removed; what it published stays if this node holds it, or another publisher has built "
                              "on it, and the rest will be withdrawn, also where members have stored it");
    if (info && !is_open && info->members == 0)
        output_note("no other member could be reached to catch up with first; --allow brings back what is withdrawn");
}

/* With no node to carry on after this command, a removal would otherwise wait for the folder's next use.
 * The rules are on disk already, so nothing here is a failure. False if they are stored here only. */
static bool print_and_pass_on(struct cli *cli, const char *topic)
{
    output_result(cli->json, "topic", topic);
    if (alder_is_served(cli->node))
        return true;
    output_flush(NULL);
    unsigned agreed = 0;
    alder_sync(cli->node, topic, 0, PATIENCE_MS, &agreed, NULL);
    return agreed > 0;
}

static enum alder_status run_create(struct cli *cli, struct alder_error *err)
{
    struct alder_rules rules;
    SCOPED_RESULT char *under = NULL, *topic = NULL;
    TRY(read_rules(&rules, &under, cli, err));
    TRY(alder_topic_create(cli->node, cli_argument(cli, 0), &rules, &topic, err));
    print_and_pass_on(cli, topic);
    return ALDER_OK;
}

static enum alder_status run_update(struct cli *cli, struct alder_error *err)
{
    bool changes = false;
    const struct option *option;
    for (size_t i = 0; (option = command_option_at(cli->command, i, false)); i++)
        changes |= cli_has(cli, option->name);
    if (!changes)
        return error_set(err, ALDER_INVALID, "nothing to change; give an option such as --allow PEER or --remove PEER");
    struct alder_rules rules;
    SCOPED_RESULT char *under = NULL, *topic = NULL;
    TRY(read_rules(&rules, &under, cli, err));
    rules.remove = cli_texts(cli, "remove");
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    TRY(alder_topic_update(cli->node, topic, &rules, err));
    if (rules.remove.count > 0)
        explain_removal(cli, topic, rules.remove);
    if (!print_and_pass_on(cli, topic))
        output_note("the new rules are stored here only; 'alder sync' or 'alder node' passes them on later");
    return ALDER_OK;
}

static const struct option rule_options[] = {
    {"allow", OPTION_TEXT, "PEER", .help = "who publishes besides the owner: a peer, 'anyone' or 'none'",
     .repeats = true},
    {"requests", OPTION_TEXT, "PEER", .help = "who may ask a publisher to publish: a peer, 'anyone' or 'none'",
     .repeats = true},
    {"linking", OPTION_CHOICE, "last-seen|custom",
     .help = "an event's parent is the one before it (default), or its own choice"},
    {"private", OPTION_FLAG, .help = "encrypt events, so that only publishers and readers can read them"},
    {"reader", OPTION_TEXT, "PEER", .help = "who else reads it; implies --private", .repeats = true},
    {"history", OPTION_CHOICE, "all|joined", .help = "what a new reader gets; a chat group starts as joined"},
    {"admin", OPTION_TEXT, "PEER", .help = "who else may add and remove peers, and delete events", .repeats = true},
    {"ephemeral", OPTION_FLAG, .help = "deliver events to those who listen now, and store none"},
    {"retain", OPTION_TEXT, "SIZE|AGE", .help = "keep only this much history: 20M, 7d, or 'all'"},
    {"under", OPTION_TEXT, "TOPIC", .help = "link it as a sub-topic of another topic of yours"},
    {0},
};

const struct command command_topic_create = {
    .name = "topic create",
    .arguments = "NAME",
    .summary = "make a topic that you own, and print its full name",
    .details = "By default only the owner publishes, nobody may ask, and anyone may read.",
    .example = "alder topic create orders --requests anyone --retain 30d",
    .shared_options = rule_options,
    .run = run_create,
};

const struct command command_topic_update = {
    .name = "topic update",
    .arguments = "TOPIC",
    .summary = "change the rules of a topic as its owner or an admin",
    .details =
        "What you do not name stays as it is, and named peers are added to their list. Before a removal it catches up "
        "with the members that it can reach. A removed publisher keeps the events that this node then holds, and those "
        "that other publishers have built on; the rest are withdrawn. An admin only adds peers to the lists "
        "and removes them, and cannot remove the owner or an admin.",
    .example = "alder topic update news --allow \"$(alder id new editor)\"",
    .options = {{"remove", OPTION_TEXT, "PEER", .help = "take a peer off every list, that of admins too",
                 .repeats = true}},
    .shared_options = rule_options,
    .run = run_update,
};
