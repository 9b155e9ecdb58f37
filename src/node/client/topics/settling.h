/* Seeing a change of standing through: the withdrawals and returns that follow new rules. The host makes them in
 * bounded steps, so the store can be halfway through one, for good if that host was killed. */
#ifndef ALDER_NODE_CLIENT_TOPICS_SETTLING_H
#define ALDER_NODE_CLIENT_TOPICS_SETTLING_H

#include "node/client/node.h"
#include "node/client/uplink/conduit.h"
#include "store/database.h"
#include "topic/history/tables/catalogue.h"

/* For a call that has changed the topic. Starts the node, and returns once all that follows from that is on disk. */
enum alder_status settling_finish(struct alder_node *node, const struct cid *topic, struct alder_error *err);
/* For a reader. Leaves a view of `database` as it is unless a change may be half done, and otherwise opens it again
 * once that is over. With no host running, an offline one does the work and stops. */
enum alder_status settling_await(struct alder_node *node, struct database *database, struct history_view *view,
                                 struct alder_error *err);
/* The same, but ALDER_END if the change is unfinished and no host is running. */
enum alder_status settling_await_if_running(struct alder_node *node, struct database *database,
                                            struct history_view *view, struct alder_error *err);
/* Likewise, for forks that an earlier release counted by its own rule. */
enum alder_status settling_await_forks(struct alder_node *node, struct database *database, struct history_view *view,
                                       struct alder_error *err);

/* For a reader that keeps its own view. Returns once the change is over or has been put off, with the topic's last
 * arrival at that moment. settling_failure says what its failure means for the reader. */
enum alder_status settling_ask(struct alder_node *node, const struct cid *topic, uint64_t *arrival,
                               struct alder_error *err);
/* The same for a subscription. After ALDER_TIMEOUT the call is still under way on the conduit, and this resumes it. */
enum alder_status settling_ask_over(struct conduit *conduit, const struct cid *topic, uint64_t deadline_ms,
                                    uint64_t *arrival, struct alder_error *err);
enum alder_status settling_failure(const char *topic, enum alder_status status, struct alder_error *err);

#endif
