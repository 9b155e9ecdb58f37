#include "cli/commands/pub/outcome.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"
#include "cli/topics/argument.h"

static enum alder_status delete_here(struct outcome *outcome, struct alder_publisher *publisher,
                                     const struct alder_cid *cid, struct alder_error *err)
{
    TRY(outcome_await_rules(outcome, err));
    outcome_restart_clock(outcome);
    TRY(alder_publisher_delete(publisher, cid, NULL, false, err));
    enum alder_status status = alder_publisher_next(publisher, NULL, stop_ms_until(outcome->deadline_ms), err);
    if (status == ALDER_NOT_FOUND)
        outcome_explain_isolation(outcome, err);
    if (status != ALDER_TIMEOUT)
        return status;
    if (alder_publisher_requests_kept(publisher) > 0)
        return error_set(err, ALDER_TIMEOUT,
                         "no publisher of %s answered in time; the deletion is kept, and will be offered whenever "
                         "this node runs",
                         outcome->topic);
    TRY(outcome_explain_timeout(outcome, 0, err));
    return error_set(err, ALDER_TIMEOUT, "timed out with the deletion unconfirmed; it is safe to try again");
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    struct alder_cid cid;
    if (alder_cid_parse(&cid, cli_argument(cli, 1), err) != ALDER_OK)
        return error_wrap(err, ALDER_INVALID, "expected a whole CID, as pub prints it");
    SCOPED_RESULT char *topic = NULL;
    TRY(topic_argument_held(cli, cli_argument(cli, 0), &topic, err));
    struct outcome outcome = {.cli = cli, .topic = topic};
    struct alder_publisher *publisher;
    TRY(alder_publisher_open(&publisher, cli->node, cli_argument(cli, 0), NULL, err));
    enum alder_status status = delete_here(&outcome, publisher, &cid, err);
    alder_publisher_close(publisher);
    TRY(status);
    if (cli->json) {
        output_result(true, "deleted", value_cid_text(&cid).text);
        output_flush(NULL);
    }
    if (!cli_has(cli, "timeout"))
        outcome_restart_clock(&outcome);
    return outcome_hand_over(&outcome, err);
}

const struct command command_delete = {
    .name = "delete",
    .arguments = "TOPIC CID",
    .summary = "have every node erase an event",
    .details = "Only the event's author and the topic's owner may; anyone else exits 3. Deleting twice succeeds. CID "
               "may also be the id of a request of yours that still waits.\n"
               "The deletion travels as pub's events do: someone who may only ask needs a publisher to answer, and "
               "when no node runs on the folder, delete stays until another member has stored it.",
    .example = "alder delete news \"$(alder pub news oops)\"",
    .options = {{"wait", OPTION_NUMBER, "N",
                 .help = "exit 4 unless N other nodes have stored the deletion within --timeout"}},
    .run = run,
    .shows_notices = true,
    .times_itself = true,
};
