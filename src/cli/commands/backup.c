#include "cli/io/output.h"
#include "cli/options/command.h"

static enum alder_status run_backup(struct cli *cli, struct alder_error *err)
{
    TRY(alder_backup(cli->node, cli_argument(cli, 0), err));
    output_note("copied %s to %s, secret keys included; use it with --data", cli->folder, cli_argument(cli, 0));
    return ALDER_OK;
}

const struct command command_backup = {
    .name = "backup",
    .arguments = "DIR",
    .summary = "copy the data folder, even while a node runs on it",
    .details = "DIR must be new or empty. The copy is a data folder, with the secret keys of your identities.",
    .example = "alder backup copy",
    .run = run_backup,
    .needs_data = true,
};
