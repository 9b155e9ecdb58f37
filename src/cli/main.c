/* The alder command: parse, run, and turn the outcome into a message and an exit code. */
#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "cli/commands/all.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/parse.h"
#include "cli/session.h"
#include "cli/text/values.h"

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

static enum alder_status explain_timeout(const struct cli *cli, struct alder_error *err)
{
    if (!cli_has(cli, "timeout"))
        return error_set(err, ALDER_TIMEOUT, "timed out: the node on this folder does not answer");
    return error_set(err, ALDER_TIMEOUT, "timed out after %s; a longer --timeout may help",
                     value_duration_text(cli_number(cli, "timeout", 0)).text);
}

static int run(struct cli *cli)
{
    struct alder_error err = {0};
    enum alder_status status = session_run(cli, &err);
    if (exit_code(status) == EXIT_DONE)
        status = output_flush(&err);
    else
        output_flush(NULL);
    if (status == ALDER_INTERRUPTED && stop_timed_out())
        status = explain_timeout(cli, &err);
    bool dies = status == ALDER_INTERRUPTED && stop_requested();
    if (dies)
        output_transient(NULL);
    else if (exit_code(status) != EXIT_DONE)
        output_note("%s", err.message);
    stop_settle(exit_code(status));
    session_close(cli);
    if (dies)
        stop_die();
    return exit_code(status);
}

/* glibc's own thresholds follow the largest block freed: they give back, again and again, the pages that a flood is
 * about to use, and keep every copy of an 8 MiB payload. */
static void tune_allocator(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
#endif
}

int main(int argc, char **argv)
{
    tune_allocator();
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
