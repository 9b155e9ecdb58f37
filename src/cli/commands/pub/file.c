#include "cli/commands/pub/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands/pub/outcome.h"
#include "cli/commands/pub/source.h"
#include "cli/io/meter.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"
#include "cli/topics/transfers.h"

enum { READ_BYTES = 256 << 10 };

struct sending {
    struct cli *cli;
    const char *path; /* For messages. */
    int fd;
    struct alder_upload_options options;
    struct pub_source source;
    char *topic;
    struct outcome outcome;
    struct alder_upload *upload;
};

static void sending_free(struct sending *sending)
{
    alder_upload_close(sending->upload);
    pub_source_close(&sending->source);
    alder_free(sending->topic);
    scope_close_fd(&sending->fd);
}

static enum alder_status open_input(struct sending *sending, struct alder_error *err)
{
    const struct cli *cli = sending->cli;
    const char *typed = cli_text(cli, "file"), *slash = strrchr(typed, '/');
    bool is_stdin = strcmp(typed, "-") == 0;
    sending->path = is_stdin ? "stdin" : typed;
    sending->fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(typed, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat about;
    if (sending->fd < 0 || fstat(sending->fd, &about) != 0)
        return error_system(err, errno, "cannot read %s", sending->path);
    if (S_ISDIR(about.st_mode))
        return error_set(err, ALDER_INVALID, "%s is a folder; an event names one file, so pack it first, as with tar",
                         sending->path);
    /* The name of a pipe or a device says nothing of what comes out of it. */
    const char *own_name = is_stdin || !S_ISREG(about.st_mode) ? NULL : slash ? slash + 1 : typed;
    off_t at = S_ISREG(about.st_mode) ? lseek(sending->fd, 0, SEEK_CUR) : -1;
    sending->options = (struct alder_upload_options)ALDER_OPTIONS(
        alder_upload_options, .name = cli_has(cli, "name") ? cli_text(cli, "name") : own_name,
        .type = cli_text(cli, "type"),
        .expected_size = at >= 0 && at < about.st_size ? (uint64_t)(about.st_size - at) : 0);
    return ALDER_OK;
}

static enum alder_status open_upload(struct sending *sending, const struct alder_message *message,
                                     struct alder_error *err)
{
    struct outcome *outcome = &sending->outcome;
    TRY(outcome_await_rules(outcome, err));
    outcome_restart_clock(outcome);
    enum alder_status status = alder_upload_open(&sending->upload, sending->cli->node, sending->topic, message,
                                                 &sending->options, stop_ms_until(outcome->deadline_ms), err);
    if (status == ALDER_TIMEOUT || status == ALDER_NOT_FOUND)
        outcome_explain_isolation(outcome, err);
    return status;
}

/* As with any input, --timeout does not count the time that this takes. */
static enum alder_status copy(struct sending *sending, struct alder_error *err)
{
    SCOPED(buffer_wipe_and_free) struct buffer piece = {0};
    SCOPED(meter_end) struct meter meter = meter_start();
    if (!buffer_reserve(&piece, READ_BYTES))
        return error_no_memory(err);
    if (cli_has(sending->cli, "timeout"))
        stop_after(UINT64_MAX);
    if (isatty(sending->fd))
        input_prompt("the file");
    for (uint64_t copied = 0;;) {
        TRY(stop_poll(&(struct pollfd){.fd = sending->fd, .events = POLLIN}, 1, ALDER_FOREVER, err));
        ssize_t len = read(sending->fd, piece.data, READ_BYTES);
        if (len == 0)
            return alder_upload_finish(sending->upload, err);
        if (len < 0 && errno != EINTR && errno != EAGAIN)
            return error_system(err, errno, "cannot read %s", sending->path);
        if (len < 0)
            continue;
        TRY(alder_upload_write(sending->upload, (struct alder_bytes){piece.data, (size_t)len}, err));
        copied += (size_t)len;
        meter_show(&meter, "storing", copied, sending->options.expected_size);
    }
}

/* A node that ends with the command would take the file away from those who are fetching it. */
static enum alder_status hand_over(struct sending *sending, struct alder_error *err)
{
    struct cli *cli = sending->cli;
    TRY(outcome_hand_over(&sending->outcome, err));
    bool insists = cli_has(cli, "wait");
    if (insists ? cli_number(cli, "wait", 0) == 0 : alder_is_served(cli->node))
        return ALDER_OK;
    uint64_t end_ms = cli_has(cli, "timeout") ? sending->outcome.deadline_ms : UINT64_MAX;
    enum alder_status status = transfers_await(cli->node, sending->topic, false, end_ms, err);
    if (status == ALDER_TIMEOUT && !insists)
        status = ALDER_OK;
    if (status == ALDER_OK)
        transfers_report(cli->node, sending->topic, false);
    return status;
}

enum alder_status pub_file(struct cli *cli, struct alder_error *err)
{
    SCOPED(sending_free) struct sending sending = {.cli = cli, .fd = -1};
    const struct alder_message *message;
    TRY(cli_exclude(cli, "file", "lines", err));
    TRY(cli_exclude(cli, "file", "jsonl", err));
    TRY(pub_source_open(&sending.source, cli, err));
    TRY(pub_source_next(&sending.source, &message, err));
    TRY(open_input(&sending, err));
    TRY(topic_argument_to_join(cli, cli_argument(cli, 0), &sending.topic, err));
    sending.outcome = (struct outcome){.cli = cli, .topic = sending.topic};
    TRY(open_upload(&sending, message, err));
    TRY(copy(&sending, err));

    struct alder_cid cid;
    outcome_restart_clock(&sending.outcome);
    TRY(alder_upload_publish(sending.upload, stop_ms_until(sending.outcome.deadline_ms), &cid, err));
    output_result(cli->json, "cid", value_cid_text(&cid).text);
    output_flush(NULL);
    return hand_over(&sending, err);
}
