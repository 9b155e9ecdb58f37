/* Identities, and contacts: the names of other people's, and blocking them. */
#include <string.h>
#include <unistd.h>

#include "cli/commands/device/spread.h"
#include "cli/io/input.h"
#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/topics/display.h"

enum { KEY_FILE_MAX = 4096 };

static enum alder_status run_id(struct cli *cli, struct alder_error *err)
{
    struct alder_peer peer;
    const char *new_name = cli_argument(cli, 0);
    TRY(new_name ? alder_identity_new(cli->node, new_name, &peer, err)
                 : alder_peer_resolve(cli->node, NULL, &peer, err));
    display_peer(cli->json, NULL, &peer);
    return ALDER_OK;
}

static enum alder_status run_list(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT struct alder_names *names = NULL;
    TRY(alder_names(cli->node, &names, err));
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i]->own == (strcmp(cli->command->name, "id list") == 0))
            display_peer(cli->json, names->items[i]->name, &names->items[i]->peer);
    return ALDER_OK;
}

/* The same line under --json too, so that `id import` reads whatever this writes. */
static enum alder_status run_export(struct cli *cli, struct alder_error *err)
{
    SCOPED_RESULT char *secret = NULL;
    TRY(alder_identity_export(cli->node, cli_argument(cli, 0), &secret, err));
    if (output_is_terminal())
        output_note("this is a secret key: whoever has it can act as you");
    output_result(false, NULL, secret);
    return ALDER_OK;
}

/* Leaves all of stdin in input->data, as a string. */
static enum alder_status read_key(struct input *input, struct alder_error *err)
{
    *input = (struct input){.fd = STDIN_FILENO, .record_max = KEY_FILE_MAX, .whole = true};
    buffer_reserve(&input->data, KEY_FILE_MAX + INPUT_READ_BYTES + 1); /* So that growing leaves no copy of the key. */
    struct slice text;
    input_prompt("the key that 'alder id export' printed");
    TRY(input_wait(input, &text, err));
    if (text.len == 0 || memchr(text.data, '\0', text.len))
        return error_set(err, ALDER_INVALID, "stdin is %s; give it the line that 'alder id export' printed",
                         text.len == 0 ? "empty" : "not UTF-8 text");
    buffer_append_byte(&input->data, '\0');
    return buffer_status(&input->data, err);
}

static enum alder_status run_import(struct cli *cli, struct alder_error *err)
{
    SCOPED(input_wipe_and_free) struct input input = {0};
    struct alder_peer peer;
    TRY(read_key(&input, err));
    TRY(alder_identity_import(cli->node, cli_argument(cli, 0), (const char *)input.data.data, &peer, err));
    display_peer(cli->json, NULL, &peer);
    return ALDER_OK;
}

static enum alder_status run_detach(struct cli *cli, struct alder_error *err)
{
    SCOPED(input_wipe_and_free) struct input input = {0};
    TRY(read_key(&input, err));
    TRY(alder_identity_detach(cli->node, cli_argument(cli, 0), (const char *)input.data.data, cli_text(cli, "name"),
                              err));
    output_note("this folder is now a device; only the line that you saved can add or revoke one");
    return spread_change(cli, cli_argument(cli, 0), SPREAD_ADDITION, err);
}

static enum alder_status run_contact_add(struct cli *cli, struct alder_error *err)
{
    return alder_contact_add(cli->node, cli_argument(cli, 0), cli_argument(cli, 1), err);
}

static enum alder_status run_contact_remove(struct cli *cli, struct alder_error *err)
{
    return alder_contact_remove(cli->node, cli_argument(cli, 0), err);
}

const struct command command_id = {
    .name = "id",
    .summary = "print your peer id",
    .details = "The identity 'me' is made on first use. --as names another.",
    .example = "alder id",
    .run = run_id,
};

const struct command command_id_new = {
    .name = "id new",
    .arguments = "NAME",
    .summary = "make another identity, and print its peer id",
    .example = "alder id new work",
    .run = run_id,
};

const struct command command_id_list = {
    .name = "id list",
    .summary = "list the identities in the data folder",
    .example = "alder id list",
    .run = run_list,
};

const struct command command_id_export = {
    .name = "id export",
    .arguments = "[NAME]",
    .summary = "print an identity's secret key",
    .details = "Whoever has the key can act as that identity. A copy cannot be revoked, so to use a second machine, "
               "prefer 'alder device request'.",
    .example = "(umask 077; alder id export > me.key)",
    .run = run_export,
};

const struct command command_id_import = {
    .name = "id import",
    .arguments = "NAME",
    .summary = "read a secret key from stdin, and keep it under a name",
    .details = "On a device of that identity, it brings the root back.",
    .example = "alder id export | alder --data laptop id import me",
    .run = run_import,
};

const struct command command_id_detach = {
    .name = "id detach",
    .arguments = "[NAME]",
    .summary = "make this folder a device, and erase the root key here",
    .details = "It reads the line that 'alder id export' printed from stdin, as proof that you have saved it. Without "
               "that line, no device can ever be added or revoked. 'alder id import' brings the root back.",
    .example =
        "(umask 077; alder --data desk id export > paper.key)\nalder --data desk id detach --name desk < paper.key",
    .options = {{"name", OPTION_TEXT, "NAME", .help = "what to call this device"}},
    .run = run_detach,
};

const struct command command_contact_add = {
    .name = "contact add",
    .arguments = "NAME PEER",
    .summary = "give someone's peer id a name on this node",
    .example = "alder contact add bob \"$(alder --data bob id)\"",
    .run = run_contact_add,
};

const struct command command_contact_list = {
    .name = "contact list",
    .summary = "list the contacts",
    .example = "alder contact list",
    .run = run_list,
};

const struct command command_contact_remove = {
    .name = "contact remove",
    .arguments = "NAME",
    .summary = "forget a contact's name",
    .example = "alder contact add carol \"$(alder --data carol id)\"\nalder contact remove carol",
    .run = run_contact_remove,
};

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
