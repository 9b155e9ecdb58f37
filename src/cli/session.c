#include "cli/session.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/config.h"

static enum alder_status choose_folder(struct cli *cli, struct alder_error *err)
{
    char *standard = NULL;
    if (!cli_has(cli, "data") && alder_default_folder(&standard, err) != ALDER_OK)
        return error_wrap(err, err->status, "no --data is given");
    cli->folder = strdup(standard ? standard : cli_text(cli, "data"));
    alder_free(standard);
    return cli->folder ? ALDER_OK : error_no_memory(err);
}

/* What alder.ini says is for whichever process hosts the node. It is no reason to refuse one that runs already. */
static uint64_t untyped_host_options(const struct cli *cli)
{
    return (cli_was_typed(cli, "listen") ? 0U : ALDER_IF_HOSTING_LISTEN) |
           (cli_was_typed(cli, "topic-quota") ? 0U : ALDER_IF_HOSTING_QUOTA) |
           (cli_was_typed(cli, "fanout-on-write-limit") ? 0U : ALDER_IF_HOSTING_FANOUT);
}

static enum alder_status open_node(struct cli *cli, struct alder_error *err)
{
    uint64_t fanout = cli_number(cli, "fanout-on-write-limit", 0);
    struct alder_options options = {
        .size = sizeof options,
        .folder = cli->folder,
        .as = cli_text(cli, "as"),
        .listen = cli_text(cli, "listen"),
        /* The library reads the one in alder.ini itself, as the folder's owner. */
        .network_key_file = cli_was_typed(cli, "network-key") ? cli_text(cli, "network-key") : NULL,
        .lan = cli_has(cli, "lan"),
        .offline = cli_has(cli, "offline"),
        .serve = cli->command->serves,
        .keep_bytes = cli->command->serves ? cli_number(cli, "keep", 0) : 0,
        .vet_requests = cli->command->serves && cli_has(cli, "approve"),
        .topic_quota_bytes = cli_number(cli, "topic-quota", 0),
        .fanout_on_write_limit = fanout > UINT32_MAX ? UINT32_MAX : (uint32_t)fanout,
        .if_hosting = untyped_host_options(cli),
    };
    TRY(cli_exclude(cli, "offline", "lan", err));
    TRY(cli_texts(cli, "peer", &options.peers, err));
    enum alder_status status = alder_open(&cli->node, &options, err);
    free((void *)options.peers.items);
    return status;
}

static void print_notices(struct alder_node *node, int timeout_ms)
{
    struct alder_notice *notice;
    while (alder_notice_next(node, &notice, timeout_ms, NULL) == ALDER_OK) {
        if (notice->topic)
            output_note("%s: %s", notice->topic, notice->message);
        else
            output_note("%s", notice->message);
        alder_free(notice);
    }
}

static void *follow_notices(void *node)
{
    print_notices(node, ALDER_FOREVER);
    return NULL;
}

static enum alder_status run_with_notices(struct cli *cli, struct alder_error *err)
{
    /* The thread inherits a mask that leaves signals to the main thread, whose system calls they must interrupt. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int code = pthread_create(&thread, NULL, follow_notices, cli->node);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0)
        return error_system(err, code, "cannot start a thread");
    enum alder_status status = cli->command->run(cli, err);
    print_notices(cli->node, 0);
    alder_interrupt(cli->node);
    pthread_join(thread, NULL);
    return status;
}

enum alder_status session_run(struct cli *cli, struct alder_error *err)
{
    const struct command *command = cli->command;
    TRY(stop_install(err));
    if (cli_has(cli, "timeout"))
        (command->times_itself ? stop_soon_after : stop_after)(cli_number(cli, "timeout", 0));
    if (command->no_folder)
        return command->run(cli, err);
    TRY(choose_folder(cli, err));
    TRY(config_apply(cli, err));
    enum alder_status status = open_node(cli, err);
    if (status != ALDER_OK && stop_requested()) /* Such as in reading a key from a pipe. */
        return error_set(err, ALDER_INTERRUPTED, "interrupted");
    stop_watch_node(cli->node);
    if (status == ALDER_OK)
        status = command->shows_notices ? run_with_notices(cli, err) : command->run(cli, err);
    return status;
}

void session_close(struct cli *cli)
{
    stop_watch_node(NULL);
    alder_close(cli->node);
    cli->node = NULL;
}
