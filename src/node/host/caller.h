/* The host's end of one conduit: a handle of some process, or with conduit 0 that process's node as a whole. */
#ifndef ALDER_NODE_HOST_CALLER_H
#define ALDER_NODE_HOST_CALLER_H

#include <sys/queue.h>

#include "base/map.h"
#include "core/core.h"
#include "node/control/stream.h"

/* A publish's ticket holds its caller's number and its sequence number. */
enum { CALLER_NUMBER_BITS = 64 - SEQUENCE_BITS };

/* While this much waits in a process's connection, the process is sent no bus messages and its input is not read. */
enum { CALLER_UNSENT_MAX = 32 << 20 };

/* A join that the call in hand has made. The core would store it later if its commit failed, so it is taken back. */
struct join_in_hand {
    enum { JOIN_NONE, JOIN_AWAITED, JOIN_LOST } state;
    struct cid topic;
    bool was_held;
};

struct caller {
    struct callers *callers;
    struct caller *process; /* Conduit 0 of the same connection. */
    struct stream *stream;
    uint32_t conduit;
    uint32_t number; /* Unique in the host, and never 0. */
    size_t untaken;  /* Bytes sent that the handle has yet to use. */
    size_t used;     /* Bytes of the handle's frames that have been run, and not yet reported by a mark. */
    bool has_failed; /* Its further frames are ignored. */
    bool is_closing; /* The handle has gone, and its backlog is being tried for the last time. */
    bool is_greeted, has_bus, hears_notices; /* Of a process. */

    /* What the handle has set up. The module that sets each of these owns it. */
    struct publisher *publisher;
    struct follower *follower;
    struct audience *audience;
    struct want *want;
    struct cid works_in;        /* The topic of its worker, or none. */
    bool has_handled, has_sent; /* As a bus. */

    struct byte_queue backlog; /* Frames that wait for the first of them, or for the answer to the call before. */
    bool stalled;              /* The first of them has been tried, and has to wait. */
    size_t all_backlogs;       /* Of a process: the bytes in those of all its conduits. */
    bool is_busy;
    TAILQ_ENTRY(caller) in_busy;

    /* Of the call in hand. */
    struct buffer answer;
    uint64_t answer_serial; /* Unless 0, the answer waits for this batch to be committed. */
    bool awaits_purge;      /* And then for the rows of purged topics, and their files, to be deleted. */
    bool catches_up;        /* For an UPDATE. */
    struct join_in_hand join;
};

struct callers {
    struct core *core;
    struct map by_number;
    uint32_t last_number;
    struct caller *last_found;             /* Results come in runs. */
    TAILQ_HEAD(busy_callers, caller) busy; /* Those that a turn has to visit: with a backlog, or a call in hand. */
    bool stalls_may_end;                   /* Something has happened since the stalled frames were last tried. */
    bool removes_files;                    /* Erased files are on their way out of the folder. */
};

void callers_init(struct callers *callers, struct random *random);
/* NULL if that caller has closed. */
struct caller *callers_find(struct callers *callers, uint32_t number);
void callers_commit_failed(struct callers *callers, const struct alder_error *cause);

/* With no process, the caller is itself one. NULL if memory runs out. */
struct caller *caller_new(struct callers *callers, struct caller *process, struct stream *stream, uint32_t conduit);
void caller_free(struct caller *caller);
/* After a change to a caller's backlog or its call: puts it last among the busy ones, or takes it off that list. */
void caller_review(struct caller *caller);

void caller_send(struct caller *caller, struct control_message message);
/* Ends the call in hand, or else the conduit. */
void caller_fail(struct caller *caller, bool is_answer, const struct alder_error *cause);
/* For want of memory for a caller's news: ends the connection, so that the process comes back and asks again. */
void caller_cut_off(struct caller *caller);

/* Sets the answer to the call in hand, which is DONE otherwise. */
void caller_answer(struct caller *caller, struct control_message answer);
/* Holds the answer back until all that has been written so far is on disk. */
void caller_answer_when_durable(struct caller *caller);
void caller_answer_if_due(struct caller *caller);
/* After the operation for a frame has succeeded or failed. */
void caller_end_operation(struct caller *caller, bool is_call, enum alder_status status, struct alder_error *cause);

#endif
