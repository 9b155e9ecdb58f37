#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/io/output.h"
#include "cli/options/command.h"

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

static enum alder_status run(struct cli *cli, struct alder_error *err)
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
    .run = run,
};
