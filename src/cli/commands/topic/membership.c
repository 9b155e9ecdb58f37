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
    char *topic;
    TRY(topic_argument_to_join(cli, cli_argument(cli, 0), &topic, err));
    enum alder_status status = alder_topic_join(cli->node, topic, &options, err);
    if (status == ALDER_OK)
        output_result(cli->json, "topic", topic);
    alder_free(topic);
    return status;
}

static void report_leaving(const struct alder_topic_info *before)
{
    const char *history = before->kept ? "it is kept for other nodes" : "its history stays here";
    if (before->joined)
        output_note("left %s; %s until you leave with --purge", before->topic, history);
    else
        output_note("this node is no member of %s; %s until you leave with --purge", before->topic, history);
}

static enum alder_status run_leave(struct cli *cli, struct alder_error *err)
{
    char *topic;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    bool purges = cli_has(cli, "purge");
    struct alder_topic_info *before = NULL;
    enum alder_status status = purges ? ALDER_OK : alder_topic_info(cli->node, topic, &before, err);
    if (status == ALDER_OK)
        status = alder_topic_leave(cli->node, topic, purges, err);
    if (status == ALDER_OK && before)
        report_leaving(before);
    alder_free(before);
    alder_free(topic);
    return status;
}

static enum alder_status run_invite(struct cli *cli, struct alder_error *err)
{
    char *topic;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    char *link = NULL;
    enum alder_status status = alder_topic_invite(cli->node, topic, &link, err);
    if (status == ALDER_OK)
        output_result(cli->json, "invite", link);
    alder_free(link);
    alder_free(topic);
    return status;
}

static const struct option join_options[] = {
    {"retain", OPTION_TEXT, "SIZE|AGE", .help = "keep less or more here than the topic asks: 20M, 7d, or 'all'"},
    {0},
};

static const struct option leave_options[] = {
    {"purge", OPTION_FLAG, .help = "delete its history from this node too"},
    {0},
};

const struct command command_topic_join = {
    .name = "topic join",
    .arguments = "TOPIC",
    .summary = "make this node a member of a topic",
    .details = "It stays one across restarts. Events arrive while 'alder node', sub or sync runs. pub, sub and sync "
               "join by themselves.",
    .example = "alder topic join @open/weather --retain 20M",
    .options = {join_options},
    .run = run_join,
};

const struct command command_topic_leave = {
    .name = "topic leave",
    .arguments = "TOPIC",
    .summary = "stop being a member of a topic",
    .example = "alder topic leave news --purge",
    .options = {leave_options},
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
