#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"
#include "cli/topics/progress.h"
#include "cli/topics/transfers.h"

enum { PATIENCE_MS = 30000, REQUEST_PATIENCE_MS = 3000, REQUEST_POLL_MS = 20 };

static uint64_t count_seals(struct cli *cli, const char *topic)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    return alder_topic_info(cli->node, topic, &info, NULL) == ALDER_OK ? info->seals + info->sync_done : 0;
}

/* Without --timeout, the wait lasts for as long as history keeps moving. *agreed tells how it ended. */
static enum alder_status wait_for_agreement(struct cli *cli, const char *topic, unsigned wanted, uint64_t end_ms,
                                            unsigned *agreed, struct alder_error *err)
{
    struct progress progress = progress_start(cli->node, topic);
    uint64_t deadline_ms = cli_has(cli, "timeout") ? end_ms : stop_now_ms() + PATIENCE_MS;
    uint64_t seals = count_seals(cli, topic);
    enum alder_status status;
    do {
        int left_ms = stop_ms_until(deadline_ms);
        int due_ms = progress_update(&progress);
        status = alder_sync(cli->node, topic, wanted, due_ms >= 0 && due_ms < left_ms ? due_ms : left_ms, agreed, err);
        if (status == ALDER_TIMEOUT && stop_ms_until(deadline_ms) == 0 && !cli_has(cli, "timeout")) {
            uint64_t before = seals;
            seals = count_seals(cli, topic);
            deadline_ms += seals != before ? PATIENCE_MS : 0;
        }
    } while (status == ALDER_TIMEOUT && stop_ms_until(deadline_ms) > 0);
    progress_end(&progress);
    return status == ALDER_TIMEOUT ? ALDER_OK : status;
}

/* A node that ends with the command would take its requests away before a publisher has had time to answer. It stays
 * while they dwindle. */
static enum alder_status wait_for_requests(struct cli *cli, const char *topic, uint64_t end_ms,
                                           struct alder_topic_info **info, struct alder_error *err)
{
    uint64_t fewest = UINT64_MAX, patience_ms = 0;
    while ((*info)->pending > 0 && (*info)->members > 0 && stop_ms_until(end_ms) > 0) {
        if ((*info)->pending < fewest) {
            fewest = (*info)->pending;
            patience_ms = stop_now_ms() + REQUEST_PATIENCE_MS;
        }
        if (stop_ms_until(patience_ms) == 0)
            break;
        TRY(stop_poll(NULL, 0, REQUEST_POLL_MS, err));
        alder_free(*info);
        *info = NULL;
        TRY(alder_topic_info(cli->node, topic, info, err));
    }
    if ((*info)->pending > 0)
        output_note("still waiting for a publisher: %s", value_count_text((*info)->pending, "request").text);
    return ALDER_OK;
}

static enum alder_status report(struct cli *cli, const struct alder_topic_info *info, unsigned wanted, unsigned agreed,
                                struct alder_error *err)
{
    if (agreed < wanted && info->members == 0)
        return error_set(err, ALDER_TIMEOUT,
                         "timed out: no other member of %s was reached; name a node with --peer HOST:PORT, use --lan, "
                         "or meet through a keeper ('alder node --keep')",
                         info->topic);
    if (agreed < wanted)
        return error_set(err, ALDER_TIMEOUT, "timed out: %u of the %u members wanted agree, with %s linked", agreed,
                         wanted, value_count_text(info->members, "member").text);
    if (info->left_behind > 0)
        output_note("that leaves out %s published here, too old for the other members to take",
                    value_count_text(info->left_behind, "event").text);
    if (!cli->json) {
        output_line("%s: %s, the same as on %s", info->topic, value_count_text(info->events, "event").text,
                    value_count_text(agreed, "other node").text);
        return ALDER_OK;
    }
    struct buffer *out = output_open_object();
    json_put_text(out, "topic", info->topic);
    json_put_uint(out, "events", info->events);
    json_put_uint(out, "agreed", agreed);
    output_close_object();
    return ALDER_OK;
}

/* *err holds the cause. The status is that of any other sync that ends without agreement. */
static enum alder_status report_no_room(struct cli *cli, const char *topic, struct alder_error *err)
{
    const struct alder_error cause = *err;
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    TRY(alder_topic_info(cli->node, topic, &info, err));
    if (info->only_here == 0)
        return error_set(err, ALDER_TIMEOUT, "%s; sync again later", cause.message);
    return error_set(err, ALDER_TIMEOUT, "%s; no other node is known to have %s published here; sync again later",
                     cause.message, value_count_text(info->only_here, "event").text);
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    unsigned wanted = cli_number32(cli, "wait", 1), agreed = 0;
    uint64_t end_ms = stop_now_ms() + cli_number(cli, "timeout", UINT32_MAX);
    SCOPED_RESULT char *topic = NULL;
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    TRY(topic_argument_to_join(cli, cli_argument(cli, 0), &topic, err));
    enum alder_status status = wait_for_agreement(cli, topic, wanted, end_ms, &agreed, err);
    if (status == ALDER_BUSY)
        return report_no_room(cli, topic, err);
    TRY(status);
    TRY(alder_topic_info(cli->node, topic, &info, err));
    if (!alder_is_served(cli->node))
        TRY(wait_for_requests(cli, topic, end_ms, &info, err));
    if (agreed >= wanted && info->files > 0) {
        TRY(transfers_await(cli->node, topic, true, cli_has(cli, "timeout") ? end_ms : UINT64_MAX, err));
        transfers_report(cli->node, topic, true);
    }
    return report(cli, info, wanted, agreed, err);
}

const struct command command_sync = {
    .name = "sync",
    .arguments = "TOPIC",
    .summary = "catch up both ways with other members, then exit",
    .details =
        "It exits 4 unless enough members hold the same history within --timeout. Without that option it gives "
        "up after 30 seconds in which nothing has moved, and in any case once a full keeper is all that it waits for.\n"
        "It also waits for the files that this node fetches unasked, if a member has them, and for those that another "
        "node is taking from it.",
    .example = "alder sync news --peer 127.0.0.1:4817",
    .options = {{"wait", OPTION_NUMBER, "N", .help = "how many other members must agree (default 1)"}},
    .run = run,
    .shows_notices = true,
    .times_itself = true,
};
