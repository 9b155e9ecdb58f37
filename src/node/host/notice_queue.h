/* What the node's operator should hear. Every attached process is told. */
#ifndef ALDER_NODE_HOST_NOTICE_QUEUE_H
#define ALDER_NODE_HOST_NOTICE_QUEUE_H

#include "node/host/caller.h"

struct queued_notice {
    const char *kind;
    struct cid topic;
    char text[ALDER_ERROR_SIZE];
};

/* Zeroed is empty. */
struct notice_queue {
    ARRAY_OF(struct queued_notice) queued;
    ARRAY_OF(struct caller *) listeners;
};

void notice_queue_free(struct notice_queue *queue);
/* The `kind` of an alder_notice. */
const char *notice_kind_name(enum core_notice kind);
/* It only queues, so the core's callbacks may call it. The kind is a constant; topic can be NULL. */
void notice_queue_add(struct notice_queue *queue, const char *kind, const struct cid *topic, const char *text);
/* Keeps them while nobody listens, as when the host has just started. */
void notice_queue_send(struct notice_queue *queue, struct core *core, struct store *store);

/* For a caller on channel 0. */
enum alder_status notice_queue_listen(struct notice_queue *queue, struct caller *caller, struct alder_error *err);
void notice_queue_forget(struct notice_queue *queue, const struct caller *caller);

#endif
