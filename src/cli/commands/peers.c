#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "json/info.h"

static void print_link(const struct alder_link_info *link)
{
    output_line("%-22s %.12s  %s for %s, %s sent, %s received%s", link->address, link->node_id,
                link->outbound ? "out" : "in ", value_duration_text(link->age_ms).text,
                value_size_text(link->bytes_sent).text, value_size_text(link->bytes_received).text,
                link->keeper ? ", a keeper" : "");
}

static enum alder_status run_peers(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    TRY(alder_node_info(cli->node, &info, err));
    for (size_t i = 0; i < info->link_count; i++) {
        if (cli->json) {
            json_put_link(output_buffer(), info->links[i]);
            output_end_line();
        } else {
            print_link(info->links[i]);
        }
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
