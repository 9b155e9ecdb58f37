/* Hands a publisher's messages to its topic's replica, and their results back. A replica whose queue is full stalls the
 * conduit, and the library then holds further messages back. */
#ifndef ALDER_NODE_HOST_PUBLISHERS_H
#define ALDER_NODE_HOST_PUBLISHERS_H

#include "node/host/joined.h"
#include "node/host/sent.h"

struct publishers {
    struct joined *topics;
    struct sent sent;

    /* Consecutive results for one publisher leave as one frame: the first one's sequence, and their digests. */
    struct caller *run_caller;
    uint64_t run_start;
    struct buffer run;
};

/* After every caller has been forgotten. */
void publishers_free(struct publishers *publishers);

enum alder_status publishers_open(struct publishers *publishers, struct caller *caller,
                                  const struct control_message *message, struct alder_error *err);
enum alder_status publishers_publish(struct publishers *publishers, struct caller *caller,
                                     const struct control_message *message, struct alder_error *err);
/* Cuts the lingering short: of the caller's messages, if it is a publisher, or of everyone's. */
void publishers_flush(const struct caller *caller);
void publishers_flush_all(const struct callers *callers);
void publishers_forget(struct publishers *publishers, struct caller *caller);

/* For the core's port. */
void publishers_result(struct publishers *publishers, const struct cid *topic, const struct replica_result *result);
void publishers_send_results(struct publishers *publishers);

#endif
