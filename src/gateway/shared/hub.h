/* What every protocol of the gateway stands on: the loop, its workers, access and the limits. The hub knows no
 * protocol. The loop's thread owns it and never waits. Calls that can wait run on workers, which may touch only
 * `options`, `metrics`, `health`, `payloads`, the calls of admit.h that are for them, and their own job. */
#ifndef ALDER_GATEWAY_SHARED_HUB_H
#define ALDER_GATEWAY_SHARED_HUB_H

#include "gateway/access/admit.h"
#include "gateway/shared/health.h"
#include "gateway/shared/metrics.h"
#include "gateway/shared/options.h"
#include "gateway/shared/payloads.h"

/* The tag of a library handle that the loop waits for; see alder_handle_watch. */
struct watch {
    void (*ready)(struct watch *watch); /* It only takes note, or starts a job or a timer. */
};

struct hub {
    struct gateway_options options; /* With its limits fitted to the process's descriptors. */
    uint64_t surplus_max;           /* Connections that may be open past the limit, in order to be refused. */
    _Atomic size_t metrics[METRIC_COUNT];
    struct health health;
    struct admission admission;
    struct payloads payloads;
    struct random random;
    uv_loop_t *loop;
    uv_poll_t ready; /* On the one descriptor of all watched handles. */
    /* Apart, so that publishes that wait for the network never keep a read from its thread. The followers are few,
     * since each may hold a large event while it reads. */
    struct workers readers, writers, followers;
    pthread_mutex_t working_lock; /* Any thread may use this list of the followers that are in shared groups. */
    LIST_HEAD(, follower) working;
    bool stopping;
    uint64_t log_again_ms;
    unsigned unprobed; /* Newcomers that may still be admitted before memory is probed again. */
};

/* Takes a zeroed hub. Close and free it even if this fails. */
enum alder_status hub_open(struct hub *hub, uv_loop_t *loop, const struct gateway_options *options,
                           struct alder_error *err);
/* Tells the watches of the handles that are ready. The loop does so by itself on its next turn. */
void hub_take_ready(struct hub *hub);
void hub_tick(struct hub *hub);
/* Whether no job runs and no subscription is open. */
bool hub_is_quiet(const struct hub *hub);
/* Once it is quiet. */
void hub_close(struct hub *hub);
/* Once the loop has ended. */
void hub_free(struct hub *hub);

/* Before a newcomer is given anything: ALDER_NO_MEMORY if too little would be left for the others and the node. */
enum alder_status hub_check_memory(struct hub *hub, struct alder_error *err);
/* Logs that a client was refused for want of room. A flood of refusals makes a line every few seconds. */
void hub_log_refusal(struct hub *hub, const char *why);
/* Logs the refusal of a connection past the limit, and gives ALDER_BUSY with the words for its client. */
enum alder_status hub_refuse_connection(struct hub *hub, struct alder_error *err);

#endif
