/* A worker's line to its replica in the host (see chores.h), and the events that it has in hand. A job can take
 * minutes, in which the program makes no call. So the line has a thread, which tells the host that the process lives,
 * and tells a new host what is in hand. */
#ifndef ALDER_NODE_READ_WORKER_LINE_H
#define ALDER_NODE_READ_WORKER_LINE_H

#include "node/client/node.h"
#include "topic/replicate/common/chores.h"

struct worker_line;

struct line_terms {
    struct topic_ref topic;
    const char *group;       /* Must outlive the line. */
    struct peer_id identity; /* None for any here that may work. */
    uint32_t capacity;
};

struct line_state {
    uint64_t session; /* Rises whenever the host has lost the offers. The counts begin again then. */
    uint64_t offers, cleared, settled;
    bool is_working; /* It has looked for the other workers. */
};

/* The handle is woken when there is news, and must outlive the line. */
enum alder_status line_open(struct worker_line **out, struct alder_node *node, struct alder_handle *handle,
                            const struct line_terms *terms, struct alder_error *err);
/* Gives up what is in hand, and waits a few seconds at most until what is finished is on disk, and with another node.
 * *last is the state then. */
void line_close(struct worker_line *line, struct line_state *last);

/* None of the rest waits. */
enum alder_status line_update(struct worker_line *line, struct line_state *out, struct alder_error *err);
/* Offers of an earlier session are dropped. */
enum alder_status line_offer(struct worker_line *line, uint64_t session, const struct chore *offers, size_t count,
                             struct alder_error *err);
/* Takes the next event to start in hand. ALDER_END if there is none. */
enum alder_status line_take_start(struct worker_line *line, struct chore *out, struct alder_error *err);
/* Undoes that. */
void line_put_back(struct worker_line *line);
bool line_has_in_hand(struct worker_line *line, const struct cid *event);
/* `step` is CHORE_FINISH or CHORE_FORGET. ALDER_NOT_FOUND if the event is not in hand. */
enum alder_status line_end(struct worker_line *line, const struct cid *event, enum chore_step step,
                           struct alder_error *err);
/* Finishes all that is in hand but those. */
enum alder_status line_finish_except(struct worker_line *line, const struct cid *held, size_t count,
                                     struct alder_error *err);

#endif
