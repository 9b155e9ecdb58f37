#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/io/archives.h"
#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"

static void report_import(const struct cli *cli, const struct alder_import_report *report)
{
    if (!cli->json) {
        output_line("%s: %" PRIu64 " new, %" PRIu64 " known, %" PRIu64 " withdrawn, %" PRIu64 " refused%s%s",
                    report->topic, report->added, report->known, report->withdrawn, report->refused,
                    report->files > 0 ? "; " : "",
                    report->files > 0 ? value_count_text(report->files, "new file").text : "");
        return;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "topic", report->topic);
    json_put_uint(out, "new", report->added);
    json_put_uint(out, "known", report->known);
    json_put_uint(out, "withdrawn", report->withdrawn);
    json_put_uint(out, "refused", report->refused);
    if (report->files > 0)
        json_put_uint(out, "files", report->files);
    output_close_object();
}

static enum alder_status import_file(struct cli *cli, const char *path, struct alder_error *err)
{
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

/* One bad archive does not hold up the others. The first failure gives the exit code. */
static enum alder_status import_directory(struct cli *cli, const char *directory, struct alder_error *err)
{
    SCOPED(archives_free) struct archives found = {0};
    TRY(archives_list(&found, directory, err));
    enum alder_status first_failure = ALDER_OK;
    size_t failed = 0;
    for (size_t i = 0; i < found.count; i++) {
        char path[PATH_MAX + NAME_MAX + 2];
        (void)snprintf(path, sizeof path, "%s/%s", directory, found.entries[i]->d_name);
        enum alder_status status = import_file(cli, path, err);
        if (status == ALDER_INTERRUPTED)
            return status;
        if (status != ALDER_OK) {
            output_note("%s", err->message);
            first_failure = failed++ == 0 ? status : first_failure;
        }
    }
    if (found.count == 0)
        output_note("%s has no .car file", directory);
    return failed == 0 ? ALDER_OK
                       : error_set(err, first_failure, "%zu of %s in %s failed", failed,
                                   value_count_text(found.count, "archive").text, directory);
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    const char *path = cli_argument(cli, 0);
    struct stat info;
    bool is_directory = strcmp(path, "-") != 0 && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
    return is_directory ? import_directory(cli, path, err) : import_file(cli, path, err);
}

const struct command command_import = {
    .name = "import",
    .arguments = "FILE",
    .summary = "verify a CAR file, or a folder of them, and add what is new",
    .details = "FILE is CARv1 or CARv2 with its blocks in any order, a folder of .car files, or - for stdin. It is "
               "checked as if a peer had sent it, and its topic is joined. A truncated or altered file exits 3 and "
               "names the block; what verified before that is kept.",
    .example = "alder export news news.car\nalder --data laptop import news.car",
    .run = run,
};
