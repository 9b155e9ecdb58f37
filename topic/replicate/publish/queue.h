/* What this node's authors publish, from the call until the result. A lone event is sealed at the next tick; batches
 * form from what is waiting by then. */
#ifndef ALDER_TOPIC_REPLICATE_QUEUE_H
#define ALDER_TOPIC_REPLICATE_QUEUE_H

#include "topic/replicate/replica.h"

/* Its payload, subject, headers and key follow one another in the queue's bytes. */
struct queued {
    uint64_t ticket;
    const struct identity *author;
    struct cid parent;
    uint64_t ttl_ms, session, sequence;
    size_t payload_len, subject_len, headers_len, key_len;
    bool stops_at_conflict;
    bool is_stopped; /* By a conflict ahead of it. */
};

/* A result that waits for its commit. */
struct outcome {
    uint64_t ticket;
    struct cid cid;
    uint64_t arrival;
    uint64_t batch;
    bool requested;
};

struct queue {
    ARRAY_OF(struct queued) waiting;
    struct buffer bytes;
    uint64_t held_until_ms; /* While it waits for its window to shrink: when it gives up. Otherwise 0. */
    uint64_t held_bytes;    /* The least that the topic has held during that wait. */
    uint64_t due_ms;        /* When the first of them stops lingering. */
    ARRAY_OF(struct outcome) outcomes;
};

void queue_tick(struct replica *replica);
/* Gives the results that are now durable. */
void queue_report(struct replica *replica);
void queue_commit_failed(struct replica *replica, const struct alder_error *cause);
void queue_close(struct replica *replica, const struct alder_error *cause);
void queue_fail(struct replica *replica, uint64_t ticket, const struct alder_error *cause);

#endif
