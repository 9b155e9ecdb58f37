/* The alder command: parse, open the node, run, and turn the outcome into a message and an exit code. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands/all.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/config.h"
#include "cli/options/parse.h"
#include "cli/text/values.h"
#include "platform/memory.h"
#include "platform/process.h"
#include "platform/thread.h"

static int exit_code(enum alder_status status)
{
    switch (status) {
    case ALDER_OK:
    case ALDER_END:
        return EXIT_DONE;
    case ALDER_INVALID:
        return EXIT_USAGE;
    case ALDER_MALFORMED:
    case ALDER_REJECTED:
    case ALDER_LIMIT:
    case ALDER_CONFLICT:
        return EXIT_REFUSED;
    case ALDER_TIMEOUT:
        return EXIT_TIMED_OUT;
    case ALDER_UNKNOWN:
        return EXIT_UNKNOWN;
    default:
        return EXIT_FAILED;
    }
}

/* If a standard stream were closed, the database could get its number, and output would overwrite it. Each stand-in
 * is open the wrong way round, so that using it fails as the closed stream would. */
static bool occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) != fd)
            return false;
    return true;
}

/* What alder.ini says is for whichever process hosts the node. It is no reason to refuse one that runs already. */
static uint64_t untyped_host_options(const struct cli *cli)
{
    return (cli_typed(cli, "listen") ? 0U : ALDER_IF_HOSTING_LISTEN) |
           (cli_typed(cli, "topic-quota") ? 0U : ALDER_IF_HOSTING_QUOTA) |
           (cli_typed(cli, "fanout-on-write-limit") ? 0U : ALDER_IF_HOSTING_FANOUT);
}

static enum alder_status open_node(struct cli *cli, struct alder_error *err)
{
    uint32_t fanout = cli_number32(cli, "fanout-on-write-limit", 0);
    struct alder_options options = {
        .size = sizeof options,
        .folder = cli->folder,
        .as = cli_text(cli, "as"),
        .peers = cli_texts(cli, "peer"),
        .listen = cli_text(cli, "listen"),
        /* The library reads the one in alder.ini itself, as the folder's owner. */
        .network_key_file = cli_typed(cli, "network-key"),
        .lan = cli_has(cli, "lan"),
        .offline = cli_has(cli, "offline"),
        .serve = cli->command->serves,
        .keep_bytes = cli->command->serves ? cli_number(cli, "keep", 0) : 0,
        .keep_for = cli->command->serves ? cli_texts(cli, "keep-for") : (struct alder_strings){0},
        .relay_rate = cli->command->serves ? cli_number(cli, "relay", 0) : 0,
        .vet_requests = cli->command->serves && cli_has(cli, "approve"),
        .topic_quota_bytes = cli_number(cli, "topic-quota", 0),
        /* The library takes 0 for its default. A limit of 1 sends no pointers either. */
        .fanout_on_write_limit = fanout == 0 ? cli_has(cli, "fanout-on-write-limit") : fanout,
        .if_hosting = untyped_host_options(cli),
    };
    TRY(cli_exclude(cli, "offline", "lan", err));
    if (options.serve)
        process_raise_files_max();
    return alder_open(&cli->node, &options, err);
}

static void print_notices(struct alder_node *node, int timeout_ms)
{
    for (struct alder_notice *notice; alder_notice_next(node, &notice, timeout_ms, NULL) == ALDER_OK;
         alder_free(notice))
        output_note("%s%s%s", notice->topic ? notice->topic : "", notice->topic ? ": " : "", notice->message);
}

static void *follow_notices(void *node)
{
    print_notices(node, ALDER_FOREVER);
    return NULL;
}

static enum alder_status run_with_notices(struct cli *cli, struct alder_error *err)
{
    pthread_t thread;
    TRY(thread_start(&thread, "alder-notices", follow_notices, cli->node, err));
    enum alder_status status = cli->command->run(cli, err);
    print_notices(cli->node, 0);
    alder_interrupt(cli->node);
    pthread_join(thread, NULL);
    return status;
}

/* As after a mistyped --data, or with a disk that is not mounted. Opening the folder reports any other trouble. */
static bool is_missing_or_empty(const char *folder)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return errno == ENOENT;
    const struct dirent *entry = readdir(directory);
    while (entry && entry->d_name[0] == '.')
        entry = readdir(directory);
    bool is_empty = !entry;
    closedir(directory);
    return is_empty;
}

static enum alder_status run_command(struct cli *cli, struct alder_error *err)
{
    const struct command *command = cli->command;
    TRY(stop_install(err));
    if (cli_has(cli, "timeout"))
        (command->times_itself ? stop_soon_after : stop_after)(cli_number(cli, "timeout", 0));
    if (command->no_folder)
        return command->run(cli, err);
    if (!cli_has(cli, "data") && alder_default_folder(&cli->default_folder, err) != ALDER_OK)
        return error_wrap(err, err->status, "no --data is given");
    cli->folder = cli->default_folder ? cli->default_folder : cli_text(cli, "data");
    if (command->needs_data && is_missing_or_empty(cli->folder))
        return error_set(err, ALDER_NOT_FOUND, "there is no data folder at %s; name one with --data", cli->folder);
    TRY(config_apply(cli, err));
    enum alder_status status = open_node(cli, err);
    if (status != ALDER_OK) /* A stop can be the cause, as in reading a key from a pipe. */
        return stop_requested() ? stop_check(err) : status;
    stop_watch_node(cli->node);
    return command->shows_notices ? run_with_notices(cli, err) : command->run(cli, err);
}

static int run(struct cli *cli)
{
    struct alder_error err = {0};
    enum alder_status status = run_command(cli, &err);
    if (exit_code(status) == EXIT_DONE)
        status = output_flush(&err);
    else
        output_flush(NULL);
    bool timed_out = status == ALDER_INTERRUPTED && stop_timed_out();
    if (timed_out && cli_has(cli, "timeout"))
        status = error_set(&err, ALDER_TIMEOUT, "timed out after %s; a longer --timeout may help",
                           value_duration_text(cli_number(cli, "timeout", 0)).text);
    else if (timed_out)
        status = error_set(&err, ALDER_TIMEOUT, "timed out: the node on this folder does not answer");
    bool dies = status == ALDER_INTERRUPTED && stop_requested();
    if (dies)
        output_transient(NULL);
    else if (exit_code(status) != EXIT_DONE)
        output_note("%s", err.message);
    stop_settle(exit_code(status));
    stop_watch_node(NULL);
    alder_close(cli->node);
    if (dies)
        stop_die();
    return exit_code(status);
}

int main(int argc, char **argv)
{
    /* glibc's own thresholds follow the largest block freed: they give back, again and again, the pages that a flood is
     * about to use, and keep every copy of an 8 MiB payload. */
    memory_map_blocks_from(4 << 20);
    if (!occupy_standard_streams())
        return EXIT_FAILED;
    struct cli cli = {.commands = all_commands};
    struct alder_error err = {0};
    enum alder_status status = parse_command_line(&cli, argc, argv, &err);
    int code = status == ALDER_OK ? run(&cli) : exit_code(status);
    if (status != ALDER_OK) {
        output_note("%s", err.message);
        output_plain_note("See 'alder %s%s--help'.", cli.command ? cli.command->name : "", cli.command ? " " : "");
    }
    cli_free(&cli);
    return code;
}
