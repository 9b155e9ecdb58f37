/* The parts that do what callers ask, and which of them takes each type of frame. */
#ifndef ALDER_NODE_HOST_OPERATIONS_H
#define ALDER_NODE_HOST_OPERATIONS_H

#include "node/host/feeds.h"
#include "node/host/file_upkeep.h"
#include "node/host/mending.h"
#include "node/host/network.h"
#include "node/host/publishers.h"
#include "node/host/router.h"
#include "node/host/rules.h"
#include "node/host/waits.h"
#include "node/host/wants.h"

struct parts {
    struct engine *engine;
    struct network network;
    struct joined topics;
    struct publishers publishers;
    struct feeds feeds;
    struct waits waits;
    struct wants wants;
    struct router router;
    struct mending mending;
    struct file_upkeep file_upkeep;
    struct rules_review review;
    bool topics_changed; /* The set of topics, since the last turn. */
};

/* It starts nothing: the network and the vetting are opened later. */
void operations_init(struct parts *parts, struct engine *engine);
/* After the core has closed. */
void operations_free(struct parts *parts);

/* Does what a frame asks. ALDER_END means "not yet": the same frame comes again each turn, so an operation changes
 * nothing first that cannot be done twice. A call is answered with DONE unless it gives caller_answer another. */
enum alder_status operations_run(struct parts *parts, struct caller *caller, const struct control_message *message,
                                 struct alder_error *err);
/* Ends all that the caller has set up, and frees it. */
void operations_close_caller(struct parts *parts, struct caller *caller);

#endif
