/* The commands that publish: pub, set and unset. */
#include "cli/commands/pub/file.h"
#include "cli/commands/pub/publishing.h"

static enum alder_status run_pub(struct cli *cli, struct alder_error *err)
{
    TRY(cli_require(cli, "name", "file", err));
    TRY(cli_require(cli, "type", "file", err));
    return cli_has(cli, "file") ? pub_file(cli, err) : publishing_run(cli, ALDER_NO_WRITE, err);
}

const struct command command_pub = {
    .name = "pub",
    .arguments = "TOPIC [TEXT]",
    .summary = "publish an event, and print its CID",
    .details =
        "Without TEXT, stdin is one event. Each CID is printed once its event is on disk, in input order. The "
        "first line that fails ends the input.\n"
        "Someone who may only ask sends a request. If no publisher answers within --timeout (default 10 "
        "seconds), the request is kept, and pub exits 4.\n"
        "When no node runs on the folder, pub stays until another member has stored the events, or says that "
        "they are stored here only.\n"
        "With --file, the CID is printed once the file is on disk too, and stdin is not the event's text. If pub "
        "stays, it does so for as long as a member is fetching the file.",
    .example = "alder pub news 'hello, world'\nseq 3 | alder pub news --lines",
    .options = {{"lines", OPTION_FLAG, .help = "each line of stdin is an event, byte for byte without its newline"},
                {"jsonl", OPTION_FLAG,
                 .help = "each line of stdin is an object with text or base64, and optional as, id, parent, subject, "
                         "headers, ttl, set, unset; or an event as --json prints it"},
                {"file", OPTION_FILE, "PATH", .help = "a file of any size for the event to name, or - for stdin"},
                {"name", OPTION_TEXT, "NAME", .help = "the file's name (default: the last part of PATH)"},
                {"type", OPTION_TEXT, "TYPE", .help = "its media type (default: by the name's extension)"},
                {"parent", OPTION_TEXT, "CID",
                 .help = "the event that this one answers, in a topic with custom linking"},
                {"subject", OPTION_TEXT, "SUBJECT", .help = "its address inside the topic, such as Stores/CA/42"},
                {"header", OPTION_PAIR, "NAME=VALUE", .help = "a header", .repeats = true},
                {"template", OPTION_TEXT, "TEMPLATE",
                 .help = "build the subject from a JSON payload's fields: 'Stores/{state}/{store}'"},
                {"hash", OPTION_TEXT, "FIELD:N", .help = "fill the template's {hash} with that field's bucket among N"},
                {"ttl", OPTION_SECONDS, "SECONDS", .help = "delete the event this long after it reaches each node"},
                {"id", OPTION_TEXT, "KEY",
                 .help = "a retry prints the first CID, and other content exits 3; lines get KEY:1, KEY:2"},
                {"linger", OPTION_MILLISECONDS, "MS",
                 .help = "hold an event this long, so that later ones share its disk write"},
                {"wait", OPTION_NUMBER, "N",
                 .help = "exit 4 unless N other nodes have stored the events within --timeout"}},
    .run = run_pub,
    .shows_notices = true,
    .times_itself = true,
};

static const struct option write_options[] = {
    {"header", OPTION_PAIR, "NAME=VALUE", .help = "a header", .repeats = true},
    {"ttl", OPTION_SECONDS, "SECONDS", .help = "delete the write this long after it reaches each node"},
    {"id", OPTION_TEXT, "KEY", .help = "a retry prints the first CID, and other content exits 3"},
    {"wait", OPTION_NUMBER, "N", .help = "exit 4 unless N other nodes have stored it within --timeout"},
    {0},
};

static enum alder_status run_set(struct cli *cli, struct alder_error *err)
{
    return publishing_run(cli, ALDER_SET, err);
}

const struct command command_set = {
    .name = "set",
    .arguments = "TOPIC SUBJECT [VALUE]",
    .summary = "write a subject's value, and print the CID of that event",
    .details = "Without VALUE, stdin is the value. It beats every value that this node has seen, and outlives "
               "retention. For many at once, give 'pub --jsonl' lines with \"set\": true.",
    .example = "alder set prices tea 2.50",
    .shared_options = write_options,
    .run = run_set,
    .shows_notices = true,
    .times_itself = true,
};

static enum alder_status run_unset(struct cli *cli, struct alder_error *err)
{
    return publishing_run(cli, ALDER_UNSET, err);
}

const struct command command_unset = {
    .name = "unset",
    .arguments = "TOPIC SUBJECT",
    .summary = "remove a subject's value, and print the CID of that event",
    .example = "alder unset prices tea",
    .shared_options = write_options,
    .run = run_unset,
    .shows_notices = true,
    .times_itself = true,
};
