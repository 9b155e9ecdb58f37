/* Having the host fetch some leaves of a file, and hearing how that goes. A demand outlasts a change of host. */
#ifndef ALDER_NODE_TRANSFERS_DEMAND_H
#define ALDER_NODE_TRANSFERS_DEMAND_H

#include "node/client/node.h"
#include "topic/replicate/common/blocks.h"

/* It must not move. */
struct demand {
    struct conduit conduit; /* Its handle is woken by news. */
    bool is_made;
    struct control_message want;
    struct control_progress progress; /* The latest. */
    struct alder_error cause;         /* Of FILE_NO_ROOM and FILE_FAILED. */
};

/* Starts no node. Close it even if this fails. */
enum alder_status demand_open(struct demand *demand, struct alder_node *node, struct alder_error *err);
void demand_close(struct demand *demand);

/* In place of any earlier one. It starts the node without waiting, and borrows the topic. */
enum alder_status demand_make(struct demand *demand, const struct topic_ref *topic, struct control_want want,
                              uint64_t deadline_ms, struct alder_error *err);
void demand_withdraw(struct demand *demand);
/* Takes what the host has said since. It never waits: the deadline is as for conduit_enter. */
enum alder_status demand_hear(struct demand *demand, uint64_t deadline_ms, struct alder_error *err);

#endif
