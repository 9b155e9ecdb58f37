/* The parts of files that callers wait for, one for each conduit at most, and their progress. */
#ifndef ALDER_NODE_HOST_WANTS_H
#define ALDER_NODE_HOST_WANTS_H

#include "node/host/joined.h"
#include "topic/replicate/common/blocks.h"

struct wants {
    struct joined *topics;
    LIST_HEAD(, want) with_news;
};

/* For WANT_FILE. */
enum alder_status wants_start(struct wants *wants, struct caller *caller, const struct control_message *message,
                              struct alder_error *err);
void wants_forget(struct wants *wants, struct caller *caller);

/* For the core's port. */
void wants_progress(struct wants *wants, uint64_t ticket, const struct file_progress *progress);
/* Sends each caller the latest. One that does not read is sent it once it does. */
void wants_send_news(struct wants *wants);

#endif
