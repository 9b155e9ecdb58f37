/* Sharing a topic among readers: the positions of groups, and the buckets of --hash. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

static void print_position(bool json, const struct alder_group_info *position)
{
    char partition[24];
    (void)snprintf(partition, sizeof partition, "%u/%u", position->partition, position->partitions);
    if (!json) {
        output_line("%s  %s  %s%slag %" PRIu64 "%s%s", position->group, position->topic,
                    position->partitions ? partition : "", position->partitions ? "  " : "", position->lag,
                    position->shared ? "  (shared)" : "", position->active ? "  (being read)" : "");
        return;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "group", position->group);
    json_put_text(out, "topic", position->topic);
    json_put_text(out, "partition", position->partitions ? partition : NULL);
    json_put_uint(out, "lag", position->lag);
    json_put_bool(out, "active", position->active);
    if (position->shared)
        json_put_bool(out, "shared", true);
    output_close_object();
}

static enum alder_status run_list(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_groups *groups = NULL;
    TRY(alder_group_list(cli->node, &groups, err));
    for (size_t i = 0; i < groups->count; i++)
        print_position(cli->json, groups->items[i]);
    return ALDER_OK;
}

static enum alder_status run_reset(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    if (cli_argument(cli, 1))
        TRY(topic_argument_held(cli, cli_argument(cli, 1), &topic, err));
    const char *to = cli_text(cli, "to");
    return alder_group_reset(cli->node, cli_argument(cli, 0), topic, to && strcmp(to, "start") == 0 ? NULL : to, err);
}

static enum alder_status run_delete(struct cli *cli, struct alder_error *err)
{
    return alder_group_delete(cli->node, cli_argument(cli, 0), err);
}

const struct command command_group_list = {
    .name = "group list",
    .summary = "list the positions of 'sub --group', with their lag",
    .details = "The lag is the number of stored events that the group has yet to read; for a shared group, that no "
               "worker is known to have finished.",
    .example = "alder group list",
    .run = run_list,
};

const struct command command_group_reset = {
    .name = "group reset",
    .arguments = "NAME [TOPIC]",
    .summary = "move a group, in one topic or all",
    .details = "For a shared group it moves only where this node's workers begin, and what is finished stays so.",
    .example = "alder sub news --group archive --count 1\nalder group reset archive --to now",
    .options = {{"to", OPTION_TEXT, "start|now|CURSOR", .help = "where it goes on from (default start)"}},
    .run = run_reset,
};

const struct command command_group_delete = {
    .name = "group delete",
    .arguments = "NAME",
    .summary = "forget a group's positions",
    .example = "alder sub news --group trial --count 1\nalder group delete trial",
    .run = run_delete,
};

static enum alder_status run_buckets(struct cli *cli, struct alder_error *err)
{
    uint64_t count;
    TRY(value_number(&count, cli_argument(cli, 0), err));
    if (count == 0 || count > UINT32_MAX)
        return error_set(err, ALDER_INVALID, "the number of buckets must be from 1 to %u", UINT32_MAX);
    for (uint32_t key = 0; key < count && !output_failed(); key++) {
        TRY(stop_check(err));
        char bucket[ALDER_BUCKET_TEXT_SIZE];
        alder_bucket_of_integer(bucket, key, (uint32_t)count);
        output_result(cli->json, "bucket", bucket);
    }
    return ALDER_OK;
}

const struct command command_buckets = {
    .name = "buckets",
    .arguments = "N",
    .summary = "list the values that {hash} takes with --hash FIELD:N",
    .example = "alder buckets 16",
    .run = run_buckets,
    .no_folder = true,
};
