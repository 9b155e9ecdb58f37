#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

static enum alder_status export_to(struct cli *cli, const char *topic, int fd, uint64_t *events,
                                   struct alder_error *err)
{
    if (fd >= 0)
        TRY(alder_export(cli->node, topic, fd, events, err));
    /* A stick may be pulled as soon as the command returns. Pipes have nothing to flush. */
    if (fd < 0 || (fsync(fd) != 0 && errno != EINVAL))
        return error_system(err, errno, "cannot write %s", cli_argument(cli, 1));
    return ALDER_OK;
}

/* Overwrites `path`. Some folders can be written but not read, so a failure here is none of the export. */
static void flush_folder_of(char *path)
{
    SCOPED_FD int fd = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        (void)fsync(fd);
}

/* Writes beside the file and renames, so that a failed export leaves an earlier archive whole, also behind a link. */
static enum alder_status export_file(struct cli *cli, const char *topic, const char *typed, uint64_t *events,
                                     struct alder_error *err)
{
    /* A link to a descriptor stands for the open file, whatever its name. */
    bool names_descriptor =
        strstr(typed, "/fd/") && (strncmp(typed, "/dev/", 5) == 0 || strncmp(typed, "/proc/", 6) == 0);
    SCOPED_MEMORY char *target = names_descriptor ? NULL : realpath(typed, NULL);
    const char *path = target ? target : typed;
    struct stat earlier;
    bool exists = lstat(path, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode)) {
        SCOPED_FD int fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_TRUNC, 0666);
        return export_to(cli, topic, fd, events, err);
    }
    char partial[PATH_MAX + 32];
    (void)snprintf(partial, sizeof partial, "%s.%d.part", path, (int)getpid());
    SCOPED_FD int fd = open(partial, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, exists ? 0600 : 0666);
    /* The new archive is open to those whom the earlier one was open to, or else to its maker alone. */
    if (fd >= 0 && exists &&
        (fchown(fd, earlier.st_uid, earlier.st_gid) == 0 || fchown(fd, (uid_t)-1, earlier.st_gid) == 0))
        (void)fchmod(fd, earlier.st_mode & 0777);
    enum alder_status status = export_to(cli, topic, fd, events, err);
    if (status == ALDER_OK && rename(partial, path) != 0)
        status = error_system(err, errno, "cannot write %s", typed);
    if (status == ALDER_OK)
        flush_folder_of(partial);
    else
        unlink(partial);
    return status;
}

static void report_export(const struct cli *cli, const char *topic, uint64_t events)
{
    if (!cli->json) {
        output_note("exported %s of %s", value_count_text(events, "event").text, topic);
        return;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "topic", topic);
    json_put_uint(out, "events", events);
    output_close_object();
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    const char *path = cli_argument(cli, 1);
    bool to_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    if (to_stdout && output_is_terminal())
        return error_set(err, ALDER_INVALID, "an archive is binary; name a file, or redirect the output");
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    if (to_stdout)
        return alder_export(cli->node, topic, STDOUT_FILENO, NULL, err);
    uint64_t events = 0;
    TRY(export_file(cli, topic, path, &events, err));
    report_export(cli, topic, events);
    return ALDER_OK;
}

const struct command command_export = {
    .name = "export",
    .arguments = "TOPIC FILE",
    .summary = "write a topic's history to a CARv1 file",
    .details = "FILE may be - for stdout. A private topic's events stay encrypted.",
    .example = "alder export news news.car",
    .shows_notices = true,
    .run = run,
};
