/* A publisher's messages, from being added until their results are collected. Each frame is kept until it is answered,
 * so that it can be sent again to a new host. It does no I/O. */
#ifndef ALDER_NODE_CLIENT_PIPELINE_WINDOW_H
#define ALDER_NODE_CLIENT_PIPELINE_WINDOW_H

#include "base/array.h"
#include "node/control/stream.h"

/* A host remembers at least twice as many of a session's publishes. */
enum { WINDOW_MESSAGES_MAX = 16384, WINDOW_BYTES_MAX = 4 << 20 };

struct window_slot {
    uint32_t frame_size; /* 0 once the frame has gone. */
    bool answered;
    bool request_kept;
    bool repeated; /* A host that has gone may have stored it. */
    enum alder_status status;
    char *cause;    /* Of a failure, memory permitting. */
    struct cid cid; /* The event's, or until then its kept request's. */
};

/* Zeroed is empty. Slot i has the sequence number forgotten + i + 1. */
struct window {
    ARRAY_OF(struct window_slot) slots;
    uint64_t forgotten;
    size_t collected; /* Slots before this one are done with. */
    size_t settled;   /* Slots before this one are answered, and their frames gone. */
    struct byte_queue frames;
    size_t sent; /* How many bytes of those the present host has been given. */
    size_t requests_kept;
};

void window_free(struct window *window);

/* ALDER_BUSY when it is full. */
enum alder_status window_add(struct window *window, const struct control_draft *draft, struct alder_error *err);
/* The first unsent frames: not so many that a host which has to keep them all would be burdened. */
struct slice window_unsent(const struct window *window);
/* For a new host: makes the unanswered frames, and no others, unsent. */
void window_rewind(struct window *window);

/* Takes a PUBLISHED, REQUESTED or REFUSED. */
void window_answer(struct window *window, const struct control_message *answer);
void window_fail_unanswered(struct window *window, const struct alder_error *cause);

/* The oldest uncollected message's result: ALDER_TIMEOUT, with err untouched, if it has none yet, and ALDER_END if
 * there is no such message. */
enum alder_status window_collect(struct window *window, struct cid *cid, struct alder_error *err);

#endif
