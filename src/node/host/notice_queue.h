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
typedef ARRAY_OF(struct queued_notice) notice_queue;

/* It only queues, so the core's callbacks may call it. The kind is a constant; topic can be NULL. */
void notice_queue_add(notice_queue *queue, const char *kind, const struct cid *topic, const char *text);
/* Sends all that is queued to a process. False if the process does not listen, or is too far behind. */
bool notice_queue_tell(const notice_queue *queue, struct caller *process, struct store *store);

#endif
