/* topic join, topic leave and topic invite. */
#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

static enum alder_status run_join(struct cli *cli, struct alder_error *err)
{
    struct alder_join_options options = {.size = sizeof options};
    if (cli_has(cli, "retain") && value_retention(&options.retain, cli_text(cli, "retain"), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "--retain");
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_to_join(cli, cli_argument(cli, 0), &topic, err));
    TRY(alder_topic_join(cli->node, topic, &options, err));
    output_result(cli->json, "topic", topic);
    return ALDER_OK;
}

static enum alder_status leave(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    if (cli_has(cli, "purge"))
        return alder_topic_leave(cli->node, topic, true, err);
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
                 .help = "keep less or more here than the topic asks: 20M, 7d, or 'all'"}},
    .run = run_join,
};

const struct command command_topic_leave = {
    .name = "topic leave",
    .arguments = "TOPIC",
    .summary = "stop being a member of a topic",
    .example = "alder topic leave news --purge",
    .options = {{"purge", OPTION_FLAG, .help = "delete its history from this node too"}},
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
