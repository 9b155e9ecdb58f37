/* Reads any number of topics as one sequence, in replay order or live order, and gives the events that the reader
 * selects. Logs, subscriptions and the lag of groups all read through it. */
#ifndef ALDER_NODE_READ_MERGE_H
#define ALDER_NODE_READ_MERGE_H

#include "base/map.h"
#include "base/timestamp.h"
#include "node/read/presenter.h"

/* One topic's part. */
struct source {
    struct topic_ref topic;
    struct topic_access access;
    /* The topic's state at the last refresh. */
    bool held, joined;
    uint64_t number;
    uint64_t last_arrival;
    struct replay_moment first_held; /* A log reads the topic as it was then. */

    bool enabled;
    /* All up to here has been given or passed over. */
    struct live_position cursor;
    struct replay_position after;
    bool has_after;
    /* Up to this arrival, what was sealed before merge->fresh_since is passed over. */
    uint64_t stale_until;

    struct replay *replay;
    enum {
        SOURCE_UNREAD,
        SOURCE_READY,  /* `item` is its next. */
        SOURCE_PARKED, /* The same, but the replay is closed, so only the item's places hold. */
        SOURCE_AT_END,
        SOURCE_KEYLESS, /* Live: its next event waits for rules that let us read it. */
    } state;
    bool after_notice;
    struct replay_item item;

    /* A subscription's own. */
    bool followed;
    bool caught_up;
    struct live_position acknowledged;
    struct live_position to_acknowledge; /* Within membership_ack. */
};

/* Where a source stood before it gave an item. */
struct step {
    struct source *source; /* NULL for an item that is not stored. */
    struct live_position from;
};

struct merge {
    struct presenter presenter;
    struct database *database;
    bool live, backward, withdrawn;
    bool awaits_mending; /* See replay_options. */

    bool has_root; /* The first source is a topic that was asked for by name. */
    char *pattern;
    bool recursive;
    ARRAY_OF(struct slice) filters; /* Owned. */
    uint32_t partition, partitions;
    struct timestamp since;        /* Empty for all events. */
    struct replay_position lowest; /* Reading backwards ends at or below this. */
    bool from_now;
    struct moment fresh_since;

    ARRAY_OF(struct source *) sources;
    struct map by_id;
    struct source *current; /* The one that gave the last item. */
    uint64_t horizon;       /* Live: up to this arrival, every source's news is known. */
    uint64_t now_ms;
    struct timestamp gap_end; /* Lent to the last gap notice. */

    /* See merge_limit_time. */
    bool limited;
    uint64_t deadline_ms, slice_end_ms;

    struct step given; /* Of the item that merge_next last gave. */
};

/* Takes the selecting options. `topic` may be NULL, to add sources oneself. Then set `database`, which the merge
 * closes. Call merge_free whatever it returns. */
enum alder_status merge_init(struct merge *merge, struct alder_node *node, const char *topic,
                             const struct alder_read_options *options, struct alder_error *err);
void merge_free(struct merge *merge);

/* The topic's source, added and not enabled if it is new. NULL when memory runs out. */
struct source *merge_add(struct merge *merge, const struct topic_ref *topic);
struct source *merge_find(const struct merge *merge, const struct cid *topic);
/* In one snapshot: adds the topics and sub-topics that are now selected, takes in new rules and moves the horizon.
 * A topic that it meets for the first time is not taken halfway through a change of standing. */
enum alder_status merge_refresh(struct merge *merge, struct alder_error *err);
/* Makes a source go on from its `cursor` or `after`, in the merge's present direction. */
void source_rewind(struct source *source);

enum { MERGE_SLICE_MS = 50 };
/* Until the next call of this, merge_next gives ALDER_TIMEOUT if it is passing over events at the deadline, but not
 * before it has done so for MERGE_SLICE_MS. It can be called again, and goes on from there. */
void merge_limit_time(struct merge *merge, uint64_t deadline_ms);

/* Fills presenter.event with the next event or notice. ALDER_END when there is none, up to the horizon if live.
 * It may leave a read transaction open. */
enum alder_status merge_next(struct merge *merge, struct alder_error *err);
/* The same for an item that is not stored: ALDER_END if it is not selected. */
enum alder_status merge_offer(struct merge *merge, struct source *source, struct replay_item *item,
                              struct alder_error *err);

#endif
