/* What `pub` and `delete` wait for, under --timeout and --wait: the topic's rules before they write, and other members
 * afterwards. */
#ifndef ALDER_CLI_COMMANDS_PUB_OUTCOME_H
#define ALDER_CLI_COMMANDS_PUB_OUTCOME_H

#include "cli/options/command.h"

struct outcome {
    struct cli *cli;
    const char *topic; /* Canonical. */
    uint64_t deadline_ms;
};

void outcome_restart_clock(struct outcome *outcome);
bool outcome_is_ephemeral(const struct outcome *outcome);

/* Waits only with --timeout. Without it, a write fails as soon as it is clear that no member can send the rules. */
enum alder_status outcome_await_rules(struct outcome *outcome, struct alder_error *err);
/* For a write that has no result in time. ALDER_TIMEOUT with the cause, if that is a lack of publishers or of the
 * rules; otherwise ALDER_OK. */
enum alder_status outcome_explain_timeout(const struct outcome *outcome, size_t requests_kept, struct alder_error *err);
/* If the node has neither the rules nor a link, replaces the message: then the peers are to blame. */
void outcome_explain_isolation(const struct outcome *outcome, struct alder_error *err);
/* With --wait, has the node ask for receipts now. A reader may have gone by the time the input ends. */
void outcome_ask_early(const struct outcome *outcome);
/* After a write: waits for --wait nodes to store it, or for one unless a serving node will see to that. */
enum alder_status outcome_hand_over(struct outcome *outcome, struct alder_error *err);

#endif
