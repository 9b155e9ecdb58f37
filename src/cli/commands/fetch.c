/* fetch: an event's file, to a path or to stdout. */
#include <string.h>

#include "cli/io/meter.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "platform/destination.h"
#include "json/event.h"

/* Without --timeout: how long to wait for the event, and for the file while nothing moves. */
enum { EVENT_PATIENCE_MS = 10000, FILE_PATIENCE_MS = 30000, TERMINAL_LINE_MAX = 64 << 10 };

struct fetch {
    struct cli *cli;
    struct alder_cid cid;
    const char *path; /* NULL for stdout. */
    struct alder_download *download;
    struct meter meter;
    uint64_t deadline_ms;
    uint64_t moved; /* Changes whenever the transfer does. */
    bool told_unavailable;
    struct buffer line; /* For a terminal: what follows the last newline. */
};

static void fetch_free(struct fetch *fetch)
{
    meter_end(&fetch->meter);
    alder_download_close(fetch->download);
    buffer_wipe_and_free(&fetch->line);
}

static bool can_meet_others(const struct cli *cli)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    if (cli_has(cli, "peer") || cli_has(cli, "lan") || alder_node_info(cli->node, &info, NULL) != ALDER_OK)
        return true;
    if (info->serving || (info->listen && !alder_is_host(cli->node)))
        return info->listen != NULL;
    /* A command's own node also has no address while it gives way to another host. */
    return !cli_has(cli, "offline") && (cli_has(cli, "listen") || info->remembered_peers.count > 0);
}

static enum alder_status open_download(struct fetch *fetch, struct alder_error *err)
{
    struct cli *cli = fetch->cli;
    uint64_t offset = 0, length = 0;
    if (cli_has(cli, "range") && value_range(&offset, &length, cli_text(cli, "range"), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "--range");
    const char *as = cli_typed(cli, "as");
    bool is_timed = cli_has(cli, "timeout");
    enum alder_status status = alder_download_open(&fetch->download, cli->node, &fetch->cid, as,
                                                   is_timed ? stop_ms_until(fetch->deadline_ms) : 0, err);
    if (status == ALDER_NOT_FOUND && !is_timed && can_meet_others(cli))
        status = alder_download_open(&fetch->download, cli->node, &fetch->cid, as, EVENT_PATIENCE_MS, err);
    if (status == ALDER_TIMEOUT && !is_timed)
        return error_set(err, ALDER_NOT_FOUND,
                         "this node does not hold %s, and no member has sent it; 'alder sync TOPIC' gets its topic",
                         value_cid_text(&fetch->cid).text);
    TRY(status);
    return alder_download_seek(fetch->download, offset, length, err);
}

/* A terminal is given whole lines, so that no character is cut in two before it is escaped. */
static enum alder_status print(struct fetch *fetch, struct slice bytes, struct alder_error *err)
{
    if (!output_is_terminal()) {
        output_bytes(bytes);
        return output_flush(err);
    }
    struct buffer *line = &fetch->line;
    buffer_append(line, bytes.data, bytes.len);
    TRY(buffer_status(line, err));
    size_t whole = line->len;
    while (whole > 0 && line->data[whole - 1] != '\n')
        whole--;
    if (bytes.len == 0 || line->len - whole > TERMINAL_LINE_MAX)
        whole = line->len;
    if (whole == 0)
        return ALDER_OK;
    output_bytes((struct slice){line->data, whole});
    line->len -= whole;
    memmove(line->data, line->data + whole, line->len);
    return output_flush(err);
}

/* ALDER_END once it is done, or the reader of stdout has gone. */
static enum alder_status step(struct fetch *fetch, int timeout_ms, struct alder_error *err)
{
    if (fetch->path) {
        TRY(alder_download_save(fetch->download, fetch->path, timeout_ms, err));
        return ALDER_END;
    }
    struct alder_bytes bytes = {0};
    enum alder_status status = alder_download_next(fetch->download, &bytes, timeout_ms, err);
    TRY(end_is_ok(status));
    TRY(print(fetch, (struct slice){bytes.data, bytes.len}, err));
    return status;
}

static enum alder_status follow_progress(struct fetch *fetch, struct alder_error *err)
{
    static const char *const doings[] = {[ALDER_DOWNLOAD_HERE] = "writing",
                                         [ALDER_DOWNLOAD_SEEKING] = "looking for the file",
                                         [ALDER_DOWNLOAD_FETCHING] = "fetching",
                                         [ALDER_DOWNLOAD_UNAVAILABLE] = "waiting for a member",
                                         [ALDER_DOWNLOAD_NO_ROOM] = "waiting for room"};
    const struct alder_download_progress *progress = alder_download_progress(fetch->download);
    if (progress->given + progress->here != fetch->moved && !cli_has(fetch->cli, "timeout"))
        fetch->deadline_ms = stop_now_ms() + FILE_PATIENCE_MS;
    fetch->moved = progress->given + progress->here;
    if (progress->state == ALDER_DOWNLOAD_UNAVAILABLE && !fetch->told_unavailable) {
        if (!cli_has(fetch->cli, "timeout") && !can_meet_others(fetch->cli))
            return error_set(err, ALDER_NOT_FOUND,
                             "the file is not all here, and this node is offline or knows no other; --peer names one");
        fetch->told_unavailable = true;
        output_note("no member that can be reached has the file; waiting for one");
    }
    uint64_t done = progress->state == ALDER_DOWNLOAD_HERE ? progress->given : progress->here;
    meter_show(&fetch->meter, doings[progress->state], done, progress->total);
    return ALDER_OK;
}

static enum alder_status transfer(struct fetch *fetch, struct alder_error *err)
{
    if (!cli_has(fetch->cli, "timeout"))
        fetch->deadline_ms = stop_now_ms() + FILE_PATIENCE_MS;
    for (;;) {
        int left_ms = stop_ms_until(fetch->deadline_ms);
        enum alder_status status = step(fetch, left_ms < METER_INTERVAL_MS ? left_ms : METER_INTERVAL_MS, err);
        if (status != ALDER_OK && status != ALDER_TIMEOUT)
            return end_is_ok(status);
        TRY(follow_progress(fetch, err));
        if (status == ALDER_TIMEOUT && stop_ms_until(fetch->deadline_ms) == 0)
            return error_wrap(err, status, "timed out");
    }
}

static void report(const struct fetch *fetch)
{
    struct buffer *out = output_open_object();
    json_put_cid(out, "cid", &fetch->cid);
    json_put_text(out, "output", fetch->path);
    json_put_uint(out, "bytes", alder_download_progress(fetch->download)->total);
    json_put_file(out, alder_download_file(fetch->download));
    output_close_object();
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    const char *output = cli_text(cli, "output");
    SCOPED(fetch_free)
    struct fetch fetch = {.cli = cli,
                          .path = output && !destination_is_stdout(output) ? output : NULL,
                          .meter = meter_start(),
                          .deadline_ms = stop_now_ms() + cli_number(cli, "timeout", 0)};
    if (alder_cid_parse(&fetch.cid, cli_argument(cli, 0), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "expected a whole CID, as pub prints it");
    TRY(open_download(&fetch, err));
    TRY(transfer(&fetch, err));
    if (cli->json && fetch.path)
        report(&fetch);
    return ALDER_OK;
}

const struct command command_fetch = {
    .name = "fetch",
    .arguments = "CID",
    .summary = "get an event's file",
    .details = "What is not here comes from any members that have it, and is kept, so a fetch that is cut off resumes. "
               "PATH is written whole or not at all; the file's own name never chooses it.\n"
               "It exits 4 if the file has not come within --timeout, or without that option after 30 seconds in "
               "which nothing has moved.",
    .example = "seq 1000 > list.txt\nalder fetch \"$(alder pub news --file list.txt)\" --output copy.txt",
    .options = {{"output", OPTION_FILE, "PATH", .help = "where to write it (default stdout)", .letter = 'o'},
                {"range", OPTION_TEXT, "FROM-TO",
                 .help = "only those bytes, counted from 0 with both ends included; FROM- goes to the end"}},
    .run = run,
    .shows_notices = true,
    .times_itself = true,
};
