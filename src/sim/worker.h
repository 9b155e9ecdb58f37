/* A worker of a shared group on a simulated node: the reader that offers events, and a handler that takes its time. */
#ifndef ALDER_SIM_WORKER_H
#define ALDER_SIM_WORKER_H

#include "sim/cluster.h"
#include "topic/history/read/replay.h"

/* Fill in the first members, and zero the rest. It must stay where it is for as long as the world runs. */
struct sim_worker {
    struct cluster_node *node;
    struct cid topic;
    const char *group;
    uint64_t handling_ms;
    void (*on_start)(struct sim_worker *worker, const struct chore *chore);
    void (*on_finish)(struct sim_worker *worker, const struct chore *chore);
    bool (*selects)(const struct sim_worker *worker, const struct chore *chore); /* NULL for all. */
    void *context;
    bool is_frozen; /* As by SIGSTOP. */

    bool runs;
    uint64_t life; /* Tells its own agenda from that of an earlier start. */
    uint64_t nonce;
    struct worker_news news; /* The latest, without its pointers. */
    enum alder_status failure;
    struct live_position cursor;
    struct replay_mark mark;
    uint64_t read_arrival, offers, stepped_us;
    bool has_chore;
    struct chore chore;
    uint64_t done_us;
    ARRAY_OF(struct chore) unsaved;
};

/* As a new process, or as the same one after its node was started again. Either reads the topic from its start. */
void sim_worker_start(struct sim_worker *worker);
void sim_worker_resume(struct sim_worker *worker);
/* In good order, or as kill -9. */
void sim_worker_stop(struct sim_worker *worker, bool is_killed);
void sim_worker_free(struct sim_worker *worker);

/* For the port's worker_news, whose ticket is this. */
static inline uint64_t sim_worker_ticket(const struct sim_worker *worker)
{
    return worker->nonce;
}

void sim_worker_hear(struct sim_worker *worker, const struct worker_news *news);

#endif
