#include "cli/io/output.h"
#include "cli/options/command.h"

/* The same line under --json too, since it is the content of a key file. */
static enum alder_status run(struct cli *cli, struct alder_error *err)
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
    .run = run,
    .no_folder = true,
};
