/* Blocking people. */
#include <string.h>

#include "cli/options/command.h"
#include "cli/topics/display.h"

static enum alder_status run_block(struct cli *cli, struct alder_error *err)
{
    return alder_contact_block(cli->node, cli_argument(cli, 0), strcmp(cli->command->name, "contact block") == 0, err);
}

static enum alder_status run_blocked(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_names *names = NULL;
    SCOPED_RESULT struct alder_peers *blocked = NULL;
    TRY(alder_names(cli->node, &names, err));
    TRY(alder_contacts_blocked(cli->node, &blocked, err));
    for (size_t i = 0; i < blocked->count; i++)
        display_peer(cli->json, display_name(names, &blocked->items[i]), &blocked->items[i]);
    return ALDER_OK;
}

const struct command command_contact_block = {
    .name = "contact block",
    .arguments = "PEER",
    .summary = "hear no more from someone in chat",
    .details = "This node leaves the direct conversations with the peer, and takes none of its inbox pointers. The "
               "peer is not told. Blocks are kept on each device by itself.",
    .example = "alder contact block \"$(alder --data mallory id)\"",
    .run = run_block,
};

const struct command command_contact_unblock = {
    .name = "contact unblock",
    .arguments = "PEER",
    .summary = "lift a block",
    .details = "What the peer wrote in the meantime then arrives.",
    .example = "alder contact block \"$(alder --data dave id)\"\nalder contact unblock \"$(alder --data dave id)\"",
    .run = run_block,
};

const struct command command_contact_blocked = {
    .name = "contact blocked",
    .summary = "list the blocked peers",
    .example = "alder contact blocked",
    .run = run_blocked,
};
