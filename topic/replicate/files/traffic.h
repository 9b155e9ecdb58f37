/* What all the topics of a node share in moving files: the driver's jobs, and each link's window.
 *
 * A window is how many bytes may be asked of a node and not have come. It follows delay, not loss: it grows while a
 * block's round trip stays near the least that the link has shown. So no queue on the way, be it the kernel's, a
 * router's or a relay's, gets long enough to hold up the link's events. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_TRAFFIC_H
#define ALDER_TOPIC_REPLICATE_FILES_TRAFFIC_H

#include "topic/replicate/common/env.h"

enum { ASKS_MAX = 128 }; /* Blocks that one topic asks of one node at a time. */

/* One replica's share in the node's struct block_traffic. */
struct traffic {
    struct env *env;
    bool waits; /* For a job or a block of any topic to end. */
    struct traffic *next_waiting;
};

/* The blocks that come from one node. */
struct flow {
    struct flow *next;
    struct node_id node;
    size_t users;
    uint64_t window_bytes, asked_bytes;
    uint64_t least_ms;    /* Of a full leaf's round trips, plus 1; 0 until there is one. */
    uint64_t on_time_ms;  /* When the window was last above its least, or a block last came without delay. */
    bool has_met_delay;   /* Until then the window doubles with each round trip. */
    struct traffic *turn; /* It has no block under way, and found the window full. No other asks before it has. */
};

void traffic_close(struct traffic *traffic);

/* Jobs. After a false answer there will be a tick when one has ended. */

/* Reads for other nodes leave room for those that this node's own transfers need. */
bool traffic_may_read(struct traffic *traffic, bool for_others);
bool traffic_may_write(const struct traffic *traffic);
/* Returns the job's tag, which is never used again; or 0 if the driver cannot take the job now. */
uint64_t traffic_start_job(struct traffic *traffic, enum block_job_kind kind, const struct file_ref *file,
                           struct file_block block, struct slice bytes);
void traffic_end_job(struct block_traffic *shared, const struct block_job *job);

/* Windows. */

/* NULL when memory runs out. */
struct flow *flow_join(struct traffic *traffic, const struct node_id *node);
void flow_leave(struct traffic *traffic, struct flow *flow);
/* Counts a block as asked for, if there is room. If not, there will be a tick when there may be. is_first says that
 * the caller has no other under way from that node. */
bool flow_take(struct traffic *traffic, struct flow *flow, size_t len, bool is_first);
/* The caller has nothing more to ask for, so it needs no turn. */
void flow_pass(struct traffic *traffic, struct flow *flow);
/* The block has come or will not, or nobody waits for it any more. */
void flow_give_back(struct traffic *traffic, struct flow *flow, size_t len);
/* Whether so much is asked for that the next block's round trip says something about the window. */
bool flow_is_busy(const struct flow *flow);
void flow_note_block(struct flow *flow, size_t len, bool was_busy, uint64_t asked_ms, uint64_t now_ms);
void flow_note_stall(struct flow *flow);
/* How long a block may take before it is asked of another node. */
uint64_t flow_patience_ms(const struct flow *flow);

#endif
