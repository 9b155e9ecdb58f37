/* Taking data out of the folder and bringing it in: export, import and backup. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
#include "platform/destination.h"

static enum alder_status export_file(struct cli *cli, const char *topic, const char *typed, uint64_t *events,
                                     struct alder_error *err)
{
    struct destination file;
    if (destination_replaces_in(typed, cli->folder, "*.car"))
        return error_set(err, ALDER_INVALID, "%s is in the data folder, where an export replaces only a .car file",
                         typed);
    TRY(destination_open(&file, typed, err));
    return destination_finish(&file, alder_export(cli->node, topic, file.fd, events, err), err);
}

static enum alder_status run_export(struct cli *cli, struct alder_error *err)
{
    const char *path = cli_argument(cli, 1);
    bool to_stdout = destination_is_stdout(path);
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
