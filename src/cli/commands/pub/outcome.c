#include "cli/commands/pub/outcome.h"

#include <string.h>

#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"

enum { PATIENCE_MS = 10000, RULES_POLL_MS = 50 };

void outcome_restart_clock(struct outcome *outcome)
{
    uint64_t timeout_ms = cli_number(outcome->cli, "timeout", PATIENCE_MS);
    outcome->deadline_ms = stop_now_ms() + timeout_ms;
    if (cli_has(outcome->cli, "timeout"))
        stop_soon_after(timeout_ms);
}

bool outcome_is_ephemeral(const struct outcome *outcome)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    return alder_topic_info(outcome->cli->node, outcome->topic, &info, NULL) == ALDER_OK && info->descriptor &&
           info->descriptor->ephemeral;
}

static bool lacks_rules(const struct outcome *outcome)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    return alder_topic_info(outcome->cli->node, outcome->topic, &info, NULL) == ALDER_OK && !info->descriptor;
}

void outcome_explain_isolation(const struct outcome *outcome, struct alder_error *err)
{
    SCOPED_RESULT struct alder_node_info *info = NULL;
    if (lacks_rules(outcome) && alder_node_info(outcome->cli->node, &info, NULL) == ALDER_OK && info->link_count == 0) {
        const char *cause = !info->listen                      ? "this node is offline"
                            : info->unreachable.count > 0      ? info->unreachable.items[0]
                            : info->remembered_peers.count > 0 ? "no peer has answered yet; a longer --timeout may help"
                                                               : "name one with --peer, or use an invite link";
        error_set(err, err->status, "%sno other node was reached, and this one does not have %s yet: %s",
                  err->status == ALDER_TIMEOUT ? "timed out: " : "", outcome->topic, cause);
    }
}

static enum alder_status explain_lack_of_rules(const struct outcome *outcome, struct alder_error *err)
{
    error_set(err, ALDER_TIMEOUT, "timed out before the rules of %s arrived; name a node that has them with --peer",
              outcome->topic);
    outcome_explain_isolation(outcome, err);
    return ALDER_TIMEOUT;
}

enum alder_status outcome_explain_timeout(const struct outcome *outcome, size_t requests_kept, struct alder_error *err)
{
    if (requests_kept > 0)
        return error_set(err, ALDER_TIMEOUT,
                         "no publisher of %s answered in time; %s kept, and will be offered whenever this node runs",
                         outcome->topic, requests_kept == 1 ? "the request is" : "the requests are");
    return lacks_rules(outcome) ? explain_lack_of_rules(outcome, err) : ALDER_OK;
}

enum alder_status outcome_await_rules(struct outcome *outcome, struct alder_error *err)
{
    if (!cli_has(outcome->cli, "timeout") || strncmp(outcome->topic, "@open/", strlen("@open/")) == 0)
        return ALDER_OK;
    TRY(alder_topic_join(outcome->cli->node, outcome->topic, NULL, err));
    for (outcome_restart_clock(outcome); lacks_rules(outcome);) {
        if (stop_ms_until(outcome->deadline_ms) == 0)
            return explain_lack_of_rules(outcome, err);
        TRY(stop_poll(NULL, 0, RULES_POLL_MS, err));
    }
    return ALDER_OK;
}

static uint64_t count_only_here(const struct outcome *outcome)
{
    SCOPED_RESULT struct alder_topic_info *info = NULL;
    return alder_topic_info(outcome->cli->node, outcome->topic, &info, NULL) == ALDER_OK ? info->only_here : 0;
}

/* Without --timeout, the wait goes on for as long as members keep taking the backlog. */
static enum alder_status wait_stored(struct outcome *outcome, unsigned nodes, unsigned *stored_by,
                                     struct alder_error *err)
{
    for (uint64_t backlog = count_only_here(outcome);; outcome_restart_clock(outcome)) {
        enum alder_status status = alder_wait_stored(outcome->cli->node, outcome->topic, nodes,
                                                     stop_ms_until(outcome->deadline_ms), stored_by, err);
        if (status != ALDER_TIMEOUT || cli_has(outcome->cli, "timeout"))
            return status;
        uint64_t before = backlog;
        backlog = count_only_here(outcome);
        if (backlog >= before)
            return status;
    }
}

void outcome_ask_early(const struct outcome *outcome)
{
    unsigned wanted = cli_number32(outcome->cli, "wait", 0);
    if (wanted > 0)
        alder_wait_stored(outcome->cli->node, outcome->topic, wanted, 0, NULL, NULL);
}

enum alder_status outcome_hand_over(struct outcome *outcome, struct alder_error *err)
{
    bool insists = cli_has(outcome->cli, "wait");
    unsigned wanted = cli_number32(outcome->cli, "wait", 0);
    if (insists ? wanted == 0 : alder_is_served(outcome->cli->node))
        return ALDER_OK;
    if (insists && outcome_is_ephemeral(outcome))
        return error_set(err, ALDER_TIMEOUT, "%s is ephemeral, so no node stores its events; leave out --wait",
                         outcome->topic);
    unsigned stored_by = 0;
    enum alder_status status = wait_stored(outcome, wanted, &stored_by, err);
    if (status != ALDER_TIMEOUT && status != ALDER_NOT_FOUND && !(status == ALDER_INTERRUPTED && stop_timed_out()))
        return status;
    if (insists)
        return error_set(
            err, ALDER_TIMEOUT,
            "timed out: stored here, and on %u of the %s wanted; 'alder sync' or 'alder node' passes it on", stored_by,
            value_count_text(wanted, "other node").text);
    output_note("stored here only, since no other member took it; 'alder sync' or 'alder node' passes it on later");
    return ALDER_OK;
}
