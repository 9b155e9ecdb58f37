#include <inttypes.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "json/info.h"

static void print_running(const struct alder_node_info *info)
{
    output_field("node", "%s for %s", info->serving ? "serving" : "hosted by another command",
                 value_duration_text(info->uptime_ms).text);
    output_field("node id", "%s", info->node_id);
    output_field("listen", "%s", info->listen ? info->listen : "nowhere: it is offline");
    output_field("links", "%zu", info->link_count);
    output_field("routing table", "%s", value_count_text(info->routing_table_size, "node").text);
}

static void print_status(const struct cli *cli, const struct alder_node_info *info)
{
    output_field("data", "%s, %s", cli->folder, value_size_text(info->store_bytes).text);
    if (info->running)
        print_running(info);
    else
        output_field("node", "not running; 'alder node' starts it");
    output_field("network", "%s%s", info->closed_network ? "closed by a key" : "open", info->lan ? ", with --lan" : "");
    for (size_t i = 0; i < info->remembered_peers.count; i++)
        output_field(i == 0 ? "remembered" : "", "%s", info->remembered_peers.items[i]);
    for (size_t i = 0; i < info->unreachable.count; i++)
        output_field(i == 0 ? "unreachable" : "", "%s", info->unreachable.items[i]);
    output_field("topics", "%" PRIu64, info->topics);
    if (info->keep_bytes > 0)
        output_field("keeper", "%s, within %s", value_count_text(info->kept_count, "topic").text,
                     value_size_text(info->keep_bytes).text);
    for (size_t i = 0; i < info->kept_count; i++)
        output_field(i == 0 ? "kept" : "", "%s  %s of its %s", info->kept[i]->topic,
                     value_size_text(info->kept[i]->bytes).text, value_size_text(info->kept[i]->share_bytes).text);
    for (size_t i = 0; i < info->counter_count; i++)
        output_field(i == 0 ? "counters" : "", "%-28s %" PRIu64, info->counters[i].name, info->counters[i].value);
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    TRY(alder_node_info(cli->node, &info, err));
    if (cli->json) {
        json_put_status(output_buffer(), info);
        output_end_line();
    } else {
        print_status(cli, info);
    }
    return ALDER_OK;
}

const struct command command_status = {
    .name = "status",
    .summary = "show the node's links, routing table, topics and counters",
    .example = "alder status",
    .run = run,
};
