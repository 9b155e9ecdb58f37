/* Taking data out of the folder to be carried by hand: export, and the inventory that keeps an export small. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/io/archives.h"
#include "cli/io/input.h"
#include "cli/io/output.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"
#include "platform/destination.h"

enum { INVENTORY_BYTES_MAX = 1 << 30 };

static enum alder_status check_not_terminal(const char *path, const char *what, struct alder_error *err)
{
    if (destination_is_stdout(path) && output_is_terminal())
        return error_set(err, ALDER_INVALID, "%s is binary; name a file, or redirect the output", what);
    return ALDER_OK;
}

static enum alder_status open_output(struct destination *out, const struct cli *cli, const char *path,
                                     const char *replaceable, struct alder_error *err)
{
    if (destination_replaces_in(path, cli->folder, replaceable))
        return error_set(err, ALDER_INVALID, "%s is in the data folder, where an %s replaces only a %s file", path,
                         cli->command->name, replaceable + 1);
    return destination_open(out, path, err);
}

static void print_report(const struct cli *cli, const char *topic, const char *path,
                         const struct alder_export_report *report)
{
    if (cli->json) {
        struct buffer *out = output_open_object();
        json_put_text(out, "topic", topic);
        if (cli_has(cli, "all"))
            json_put_text(out, "archive", path);
        json_put_uint(out, "events", report->events);
        if (report->files > 0)
            json_put_uint(out, "files", report->files);
        if (report->files_absent > 0)
            json_put_uint(out, "files_absent", report->files_absent);
        output_close_object();
    } else if (report->files > 0) {
        output_note("exported %s and %s of %s", value_count_text(report->events, "event").text,
                    value_count_text(report->files, "file").text, topic);
    } else {
        output_note("exported %s of %s", value_count_text(report->events, "event").text, topic);
    }
}

static void note_absent_files(const char *topic, const struct alder_export_report *report)
{
    if (report->files_absent > 0)
        output_note("%s: the archive lacks %s that this node has not fetched", topic,
                    value_count_text(report->files_absent, "file").text);
}

/* With skips_empty, ALDER_END and no file if the other folder lacks nothing of the topic. */
static enum alder_status export_to_file(struct cli *cli, const char *topic, const char *path,
                                        const struct alder_export_options *options, bool skips_empty,
                                        struct alder_error *err)
{
    SCOPED_RESULT struct alder_export_report *report = NULL;
    struct destination file;
    TRY(open_output(&file, cli, path, "*.car", err));
    enum alder_status status = alder_export_with(cli->node, topic, file.fd, options, &report, err);
    if (status == ALDER_OK)
        note_absent_files(topic, report);
    TRY(destination_finish(&file, status == ALDER_OK && skips_empty && report->is_empty ? ALDER_END : status, err));
    print_report(cli, topic, path, report);
    return ALDER_OK;
}

static enum alder_status export_one(struct cli *cli, const struct alder_export_options *options,
                                    struct alder_error *err)
{
    const char *path = cli_argument(cli, 1);
    TRY(check_not_terminal(path, "an archive", err));
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    if (!destination_is_stdout(path))
        return export_to_file(cli, topic, path, options, false, err);
    SCOPED_RESULT struct alder_export_report *report = NULL;
    TRY(alder_export_with(cli->node, topic, STDOUT_FILENO, options, &report, err));
    note_absent_files(topic, report);
    return ALDER_OK;
}

/* ---- Every topic ---- */

/* An earlier archive there may have what a new one leaves out, so none is replaced. */
static enum alder_status make_directory(const char *path, struct alder_error *err)
{
    if (destination_is_stdout(path))
        return error_set(err, ALDER_INVALID, "--all writes a file for each topic, so it needs a folder");
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return error_system(err, errno, "cannot make %s", path);
    SCOPED(archives_free) struct archives earlier = {0};
    TRY(archives_list(&earlier, path, err));
    return earlier.count > 0 ? error_set(err, ALDER_EXISTS, "%s has archives already; name a new folder", path)
                             : ALDER_OK;
}

/* A topic's name is its owner's text, so its id names the file. What is only kept for others stays here: any peer can
 * add to that, and an import would join it. */
static enum alder_status export_into(struct cli *cli, const char *topic, const char *directory,
                                     const struct alder_export_options *options, struct alder_error *err)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    TRY(alder_topic_info(cli->node, topic, &info, err));
    if (info->kept && !info->joined)
        return ALDER_END;
    char id[ALDER_CID_TEXT_SIZE];
    char path[PATH_MAX + sizeof id + sizeof "/.car"];
    alder_cid_text(id, &info->id);
    (void)snprintf(path, sizeof path, "%s/%s.car", directory, id);
    return export_to_file(cli, topic, path, options, true, err);
}

static enum alder_status export_all(struct cli *cli, const struct alder_export_options *options,
                                    struct alder_error *err)
{
    const char *directory = cli_text(cli, "all");
    SCOPED_RESULT struct alder_strings *topics = NULL;
    TRY(alder_topic_list(cli->node, NULL, &topics, err));
    TRY(make_directory(directory, err));
    size_t written = 0, failed = 0;
    for (size_t i = 0; i < topics->count; i++) {
        enum alder_status status = export_into(cli, topics->items[i], directory, options, err);
        written += status == ALDER_OK;
        if (status == ALDER_INTERRUPTED || status == ALDER_MALFORMED)
            return status;
        if (status != ALDER_OK && status != ALDER_END) {
            output_note("%s: %s", topics->items[i], err->message);
            failed++;
        }
    }
    if (failed > 0)
        return error_set(err, ALDER_IO, "%s could not be exported", value_count_text(failed, "topic").text);
    if (written == 0)
        output_note("there is nothing to export%s", options->inventory.len > 0 ? " that the other folder lacks" : "");
    return ALDER_OK;
}

/* ---- The commands ---- */

static enum alder_status read_inventory(struct input *input, const char *path, struct alder_bytes *out,
                                        struct alder_error *err)
{
    bool from_stdin = strcmp(path, "-") == 0;
    SCOPED_FD int fd = from_stdin ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && !from_stdin)
        return error_system(err, errno, "cannot read %s", path);
    struct slice bytes = {0};
    *input = (struct input){.fd = from_stdin ? STDIN_FILENO : fd, .record_max = INVENTORY_BYTES_MAX, .whole = true};
    enum alder_status status = input_wait(input, &bytes, err);
    if (status == ALDER_OK && bytes.len == 0)
        status = error_set(err, ALDER_MALFORMED, "it is empty");
    *out = (struct alder_bytes){bytes.data, bytes.len};
    return status == ALDER_OK ? ALDER_OK
                              : error_wrap(err, status, "--lacking takes a file from 'alder inventory': %s", path);
}

static enum alder_status run_export(struct cli *cli, struct alder_error *err)
{
    if (cli_has(cli, "all") && cli_argument(cli, 0))
        return error_set(err, ALDER_INVALID, "--all DIR takes the place of TOPIC and FILE");
    if (!cli_has(cli, "all") && !cli_argument(cli, 1))
        return error_set(err, ALDER_INVALID, "%s is missing: alder export TOPIC FILE, or alder export --all DIR",
                         cli_argument(cli, 0) ? "FILE" : "TOPIC");
    SCOPED(input_wipe_and_free) struct input inventory = {0};
    struct alder_export_options options = ALDER_OPTIONS(alder_export_options, .no_files = cli_has(cli, "no-files"));
    if (cli_has(cli, "lacking"))
        TRY(read_inventory(&inventory, cli_text(cli, "lacking"), &options.inventory, err));
    return cli_has(cli, "all") ? export_all(cli, &options, err) : export_one(cli, &options, err);
}

const struct command command_export = {
    .name = "export",
    .arguments = "[TOPIC] [FILE]",
    .summary = "write a topic's history and files to a CARv1 file",
    .details = "FILE may be - for stdout. A private topic's events and files stay encrypted.",
    .example = "alder export news news.car\nalder --data laptop inventory laptop.has\n"
               "alder export --all stick --lacking laptop.has",
    .options = {{"all", OPTION_FOLDER, "DIR", .help = "instead of TOPIC and FILE: every topic, each as a file in DIR"},
                {"lacking", OPTION_FILE, "INVENTORY", .help = "only what the folder that wrote this inventory lacks"},
                {"no-files", OPTION_FLAG, .help = "the events alone, without the files that they name"}},
    .shows_notices = true,
    .run = run_export,
};

static enum alder_status run_inventory(struct cli *cli, struct alder_error *err)
{
    const char *path = cli_argument(cli, 0);
    TRY(check_not_terminal(path, "an inventory", err));
    SCOPED_RESULT struct alder_bytes *inventory = NULL;
    TRY(alder_inventory(cli->node, &inventory, err));
    struct slice bytes = {inventory->data, inventory->len};
    if (destination_is_stdout(path)) {
        output_bytes(bytes);
        return ALDER_OK;
    }
    struct destination file;
    TRY(open_output(&file, cli, path, "*.has", err));
    int code = file_write_all(file.fd, bytes);
    return destination_finish(&file, code == 0 ? ALDER_OK : error_system(err, code, "cannot write %s", path), err);
}

const struct command command_inventory = {
    .name = "inventory",
    .arguments = "FILE",
    .summary = "list what this folder holds, for another's 'export --lacking'",
    .details = "FILE may be - for stdout. It has hashes, 12 bytes for each seal, and no names or content.",
    .example = "alder inventory laptop.has",
    .run = run_inventory,
};
