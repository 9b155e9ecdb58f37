/* What this node's authors publish, from the call until the result. A lone event is sealed at the next tick; batches
 * form from what is waiting by then. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_QUEUE_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_QUEUE_H

#include "topic/replicate/broadcast/ephemeral.h"
#include "topic/replicate/broadcast/tree.h"
#include "topic/replicate/requests/ask.h"

/* A publish that waits to be sealed. The bytes of its slices follow one another in the queue's `bytes`, which can move,
 * so only the slices' lengths hold. */
struct queued {
    struct requester by;
    struct publication publication;
    size_t size;            /* Of the slices together. */
    uint64_t stops_session; /* Its session, if that stops at a failure; otherwise 0. */
    bool is_stopped;        /* By a failure ahead of it. */
};

/* A result that waits for its commit. */
struct unreported {
    uint64_t ticket;
    struct cid cid;
    uint64_t arrival;
    uint64_t batch;
    uint64_t stops_session;
    bool requested;
};

struct queue {
    struct env *env;
    struct changes *changes;
    struct tree *tree;
    struct ephemeral *ephemeral;
    struct requests *requests;
    ARRAY_OF(struct queued) waiting;
    struct buffer bytes;
    uint64_t due_ms;        /* When the first of those that wait stops lingering. */
    uint64_t held_until_ms; /* When sealing stops waiting for the topic to shrink to its window; 0 if not waiting. */
    uint64_t held_bytes;    /* The least that the topic has held during that wait. */
    ARRAY_OF(struct unreported) results;
};

/* As replica_publish and replica_flush. */
enum alder_status queue_add(struct queue *queue, const struct replica_publish *publish, struct alder_error *err);
void queue_flush(struct queue *queue);
/* Seals what is ripe. */
void queue_tick(struct queue *queue);
/* Gives the results that are now durable. */
void queue_report(struct queue *queue);
void queue_commit_failed(struct queue *queue, const struct alder_error *cause);
void queue_close(struct queue *queue, const struct alder_error *cause);

#endif
