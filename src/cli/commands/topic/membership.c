/* topic join, topic leave and topic invite. */
#include <string.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

#define GROUP_PREFIX "/chat.group."

enum { PATIENCE_MS = 10000 };

static enum alder_status run_join(struct cli *cli, struct alder_error *err)
{
    struct alder_join_options options = {.size = sizeof options, .as = cli_typed(cli, "as")};
    if (cli_has(cli, "retain") && value_retention(&options.retain, cli_text(cli, "retain"), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "--retain");
    if (cli_has(cli, "files") && value_file_policy(&options.files, cli_text(cli, "files"), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "--files");
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_to_join(cli, cli_argument(cli, 0), &topic, err));
    TRY(alder_topic_join(cli->node, topic, &options, err));
    output_result(cli->json, "topic", topic);
    return ALDER_OK;
}

/* ALDER_END if it is no group. */
static enum alder_status leave_group(struct cli *cli, const char *topic, struct alder_error *err)
{
    if (strncmp(strchr(topic, '/'), GROUP_PREFIX, strlen(GROUP_PREFIX)) != 0)
        return ALDER_END;
    enum alder_status status = alder_group_leave(cli->node, cli_typed(cli, "as"), topic, PATIENCE_MS, err);
    if (status == ALDER_TIMEOUT && cli_has(cli, "purge"))
        return error_set(err, status,
                         "you have left %s, but no member has heard yet, so its history stays; "
                         "repeat this when one can be reached, or add --local",
                         topic);
    if (status == ALDER_TIMEOUT)
        output_note("left %s, but no member has heard yet; 'alder sync' or 'alder node' tells them later", topic);
    else if (status == ALDER_OK && !cli_has(cli, "purge"))
        output_note("left %s; its history stays here until you leave with --purge", topic);
    return status == ALDER_TIMEOUT ? ALDER_OK : status;
}

static enum alder_status leave(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    enum alder_status told = cli_has(cli, "local") ? ALDER_END : leave_group(cli, topic, err);
    TRY(end_is_ok(told));
    if (cli_has(cli, "purge"))
        return alder_topic_leave(cli->node, topic, true, err);
    if (told == ALDER_OK)
        return ALDER_OK;
    SCOPED_RESULT struct alder_topic_info *before = NULL;
    TRY(alder_topic_info(cli->node, topic, &before, err));
    TRY(alder_topic_leave(cli->node, topic, false, err));
    output_note("%s %s; %s until you leave with --purge", before->joined ? "left" : "this node is no member of",
                before->topic, before->kept ? "it is kept for other nodes" : "its history stays here");
    return ALDER_OK;
}

static enum alder_status run_leave(struct cli *cli, struct alder_error *err)
{
    enum alder_status status = leave(cli, err);
    if (status != ALDER_CORRUPT)
        return status;
    TRY(alder_start(cli->node, err)); /* A node mends its list of topics as it starts. */
    return leave(cli, err);
}

static enum alder_status run_invite(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    SCOPED_RESULT char *link = NULL;
    TRY(alder_topic_invite(cli->node, topic, &link, err));
    output_result(cli->json, "invite", link);
    return ALDER_OK;
}

const struct command command_topic_join = {
    .name = "topic join",
    .arguments = "TOPIC",
    .summary = "make this node a member of a topic",
    .details = "It stays one across restarts. Events arrive while 'alder node', sub or sync runs. pub, sub and sync "
               "join by themselves.",
    .example = "alder topic join @open/weather --retain 20M",
    .options = {{"retain", OPTION_TEXT, "SIZE|AGE",
                 .help = "keep less or more here than the topic asks: 20M, 7d, or 'all'"},
                {"files", OPTION_TEXT, "all|none|SIZE",
                 .help = "which files this node fetches unasked: those up to SIZE (at first 1M)"}},
    .run = run_join,
};

const struct command command_topic_leave = {
    .name = "topic leave",
    .arguments = "TOPIC",
    .summary = "stop being a member of a topic",
    .details = "In a chat group it also tells the members, who then give you no more keys. While the group still "
               "lists you, 'topic join' takes that back.",
    .example = "alder topic leave news --purge",
    .options = {{"purge", OPTION_FLAG, .help = "delete its history from this node too"},
                {"local", OPTION_FLAG, .help = "only stop following a chat group here, and stay in it"}},
    .run = run_leave,
};

const struct command command_topic_invite = {
    .name = "topic invite",
    .arguments = "TOPIC",
    .summary = "print a link that names a topic and where to find it",
    .details = "Others use the link as their TOPIC. It holds no secret and grants no right.",
    .example = "alder topic invite news",
    .run = run_invite,
};
