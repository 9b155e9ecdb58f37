/* The node's place in the network: status, peers and network-key. */
#include <inttypes.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "json/info.h"

enum { KEPT_SHOWN_MAX = 20 };

static void print_relay(const struct alder_node_info *info)
{
    struct value_text circuits = value_count_text(info->relay_circuits, "circuit");
    if (info->relay_rate == 0)
        output_field("relay", "off");
    else if (info->relay_rate == ALDER_RELAY_UNLIMITED)
        output_field("relay", "%s, at any rate", circuits.text);
    else
        output_field("relay", "%s, within %s/s", circuits.text, value_size_text(info->relay_rate).text);
}

static void print_status(const struct cli *cli, const struct alder_node_info *info)
{
    output_field("data", "%s, %s", cli->folder, value_size_text(info->store_bytes).text);
    if (info->running) {
        output_field("node", "%s for %s", info->serving ? "serving" : "hosted by another command",
                     value_duration_text(info->uptime_ms).text);
        output_field("node id", "%s", info->node_id);
        output_field("listen", "%s", info->listen ? info->listen : "nowhere: it is offline");
        output_field("links", "%zu", info->link_count);
        output_field("routing table", "%s", value_count_text(info->routing_table_size, "node").text);
        print_relay(info);
    } else {
        output_field("node", "not running; 'alder node' starts it");
    }
    output_field("network", "%s%s", info->closed_network ? "closed by a key" : "open", info->lan ? ", with --lan" : "");
    for (size_t i = 0; i < info->remembered_peers.count; i++)
        output_field(i == 0 ? "remembered" : "", "%s", info->remembered_peers.items[i]);
    for (size_t i = 0; i < info->unreachable.count; i++)
        output_field(i == 0 ? "unreachable" : "", "%s", info->unreachable.items[i]);
    output_field("topics", "%" PRIu64, info->topics);
    if (info->files > 0 || info->files_only_here > 0)
        output_field("files", "%" PRIu64 ", of which %s is here; %" PRIu64 " only here", info->files,
                     value_size_text(info->file_bytes).text, info->files_only_here);
    if (info->keep_bytes > 0)
        output_field("keeper", "%s, within %s: %s used, of which %s may not be dropped yet",
                     value_count_text(info->kept_topics, "topic").text, value_size_text(info->keep_bytes).text,
                     value_size_text(info->kept_bytes).text, value_size_text(info->kept_pinned_bytes).text);
    for (size_t i = 0; i < info->kept_count && i < KEPT_SHOWN_MAX; i++)
        output_field(i == 0 ? "kept" : "", "%s  %s", info->kept[i]->topic, value_size_text(info->kept[i]->bytes).text);
    for (size_t i = 0; i < info->counter_count; i++)
        output_field(i == 0 ? "counters" : "", "%-28s %" PRIu64, info->counters[i].name, info->counters[i].value);
}

static enum alder_status run_status(struct cli *cli, struct alder_error *err)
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
    .run = run_status,
};

static enum alder_status run_peers(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    TRY(alder_node_info(cli->node, &info, err));
    for (size_t i = 0; i < info->link_count; i++) {
        const struct alder_link_info *link = info->links[i];
        if (cli->json)
            json_put_link(output_buffer(), link);
        else
            output_text("%-22s %.12s  %s for %s, %s sent, %s received%s%s", link->address, link->node_id,
                        link->outbound ? "out" : "in ", value_duration_text(link->age_ms).text,
                        value_size_text(link->bytes_sent).text, value_size_text(link->bytes_received).text,
                        link->keeper ? ", a keeper" : "", link->relayed ? ", relayed by that address" : "");
        output_end_line();
    }
    for (size_t i = 0; !cli->json && i < info->remembered_peers.count; i++)
        output_line("%-22s remembered", info->remembered_peers.items[i]);
    for (size_t i = 0; !cli->json && i < info->routing_table.count; i++)
        output_line("%-22s in the routing table", info->routing_table.items[i]);
    for (size_t i = 0; i < info->unreachable.count; i++)
        output_note("%s", info->unreachable.items[i]);
    if (!info->running)
        output_note("no node is running on this folder, so there are no links; 'alder node' starts one");
    return ALDER_OK;
}

static enum alder_status run_forget(struct cli *cli, struct alder_error *err)
{
    return alder_peer_forget(cli->node, cli_argument(cli, 0), err);
}

const struct command command_peers = {
    .name = "peers",
    .summary = "list the running node's links, and the addresses it knows",
    .details = "With --json it prints the links; 'alder status --json' has the addresses.",
    .example = "alder peers",
    .run = run_peers,
};

const struct command command_peers_forget = {
    .name = "peers forget",
    .arguments = "[HOST:PORT]",
    .summary = "forget one remembered address, or all",
    .example = "alder peers forget",
    .run = run_forget,
};

/* The same line under --json too, since it is the content of a key file. */
static enum alder_status run_network_key(struct cli *cli, struct alder_error *err)
{
    (void)cli;
    char key[ALDER_KEY_TEXT_SIZE];
    TRY(alder_network_key_new(key, err));
    output_result(false, NULL, key);
    return ALDER_OK;
}

const struct command command_network_key = {
    .name = "network-key",
    .summary = "print a new secret for a closed network",
    .details = "Nodes started with --network-key FILE link only with nodes that hold the same key.",
    .example = "(umask 077; alder network-key > cluster.key)",
    .run = run_network_key,
    .no_folder = true,
};
