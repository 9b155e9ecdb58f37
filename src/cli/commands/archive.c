/* Taking data out of the folder and bringing it in: export, import and backup. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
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

static bool lies_in_data_folder(const struct cli *cli, const char *real_path)
{
    SCOPED_MEMORY char *folder = realpath(cli->folder, NULL);
    return folder && strncmp(real_path, folder, strlen(folder)) == 0 && real_path[strlen(folder)] == '/';
}

/* Writes beside the file and renames, so that a failed export leaves an earlier archive whole, also behind a link. */
static enum alder_status export_file(struct cli *cli, const char *topic, const char *typed, uint64_t *events,
                                     struct alder_error *err)
{
    /* A link to a descriptor stands for the open file, whatever its name. */
    bool names_descriptor =
        strstr(typed, "/fd/") && (strncmp(typed, "/dev/", 5) == 0 || strncmp(typed, "/proc/", 6) == 0);
    SCOPED_MEMORY char *target = names_descriptor ? NULL : realpath(typed, NULL);
    if (target && lies_in_data_folder(cli, target) && fnmatch("*.car", target, FNM_CASEFOLD) != 0)
        return error_set(err, ALDER_INVALID, "%s is in the data folder, where an export replaces only a .car file",
                         typed);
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
    if (status != ALDER_OK)
        unlink(partial);
    SCOPED_FD int folder = open(dirname(partial), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    (void)fsync(folder); /* Some folders can be written but not read, so a failure here is none of the export. */
    return status;
}

static enum alder_status run_export(struct cli *cli, struct alder_error *err)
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
    if (!cli->json) {
        output_note("exported %s of %s", value_count_text(events, "event").text, topic);
        return ALDER_OK;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "topic", topic);
    json_put_uint(out, "events", events);
    output_close_object();
    return ALDER_OK;
}

const struct command command_export = {
    .name = "export",
    .arguments = "TOPIC FILE",
    .summary = "write a topic's history to a CARv1 file",
    .details = "FILE may be - for stdout. A private topic's events stay encrypted.",
    .example = "alder export news news.car",
    .shows_notices = true,
    .run = run_export,
};

static void report_import(const struct cli *cli, const struct alder_import_report *report)
{
    if (!cli->json) {
        output_line("%s: %" PRIu64 " new, %" PRIu64 " known, %" PRIu64 " withdrawn, %" PRIu64 " refused", report->topic,
                    report->added, report->known, report->withdrawn, report->refused);
        return;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "topic", report->topic);
    json_put_uint(out, "new", report->added);
    json_put_uint(out, "known", report->known);
    json_put_uint(out, "withdrawn", report->withdrawn);
    json_put_uint(out, "refused", report->refused);
    output_close_object();
}

static enum alder_status run_import(struct cli *cli, struct alder_error *err)
{
    const char *path = cli_argument(cli, 0);
    bool from_stdin = strcmp(path, "-") == 0;
    SCOPED_FD int fd = from_stdin ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && !from_stdin)
        return error_system(err, errno, "cannot read %s", path);
    SCOPED_RESULT struct alder_import_report *report = NULL;
    enum alder_status status = alder_import(cli->node, from_stdin ? STDIN_FILENO : fd, &report, err);
    if (report && report->topic)
        report_import(cli, report);
    return status == ALDER_OK ? ALDER_OK : error_wrap(err, status, "%s", from_stdin ? "stdin" : path);
}

const struct command command_import = {
    .name = "import",
    .arguments = "FILE",
    .summary = "verify a CAR file, and add what is new",
    .details = "FILE is CARv1 or CARv2 with its blocks in any order, or - for stdin. It is checked as if a peer had "
               "sent it, and its topic is joined. A truncated or altered file exits 3 and names the block; what "
               "verified before that is kept.",
    .example = "alder export news news.car\nalder --data laptop import news.car",
    .run = run_import,
};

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
