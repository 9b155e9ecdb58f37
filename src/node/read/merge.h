/* Reads any number of topics as one sequence, in replay order or live order, and gives the events that the reader
 * selects. Logs, subscriptions and the lag of groups all read through it. */
#ifndef ALDER_NODE_READ_MERGE_H
#define ALDER_NODE_READ_MERGE_H

#include "base/map.h"
#include "base/timestamp.h"
#include "node/client/shared/read_pool.h"
#include "node/client/topics/report.h"
#include "node/client/uplink/conduit.h"
#include "node/read/presenter.h"
#include "topic/replicate/common/exclusion.h"

/* A merge keeps the sources that need work in lists, so that the work does not grow with the number of topics. */
enum source_list {
    SOURCES_STALE,  /* The topic may have changed since its last refresh. */
    SOURCES_UNREAD, /* It may have a next item that has not been looked at. */
    SOURCES_MOVED,  /* Its cursor has moved since a group last saved it. */
    SOURCE_LIST_COUNT
};

/* One topic's part. */
struct source {
    struct bundle_loader loader; /* First, so that the replay's calls find the source. */
    struct merge *merge;
    struct source *next[SOURCE_LIST_COUNT];
    bool is_listed[SOURCE_LIST_COUNT];

    struct cid id;
    struct peer_id owner;
    struct topic_access access;
    /* The topic's state at the last refresh. */
    bool held, joined;
    enum exclusion_kind exclusion; /* Read only if the merge has a root. */
    uint64_t number;
    uint64_t last_arrival;
    struct cid rules;
    struct replay_moment first_held; /* A log reads the topic as it was then. */
    /* Until it is held: whether a change of standing is half done, and where the host said that it was at rest. */
    bool is_half_changed, has_asked_host;
    uint64_t at_rest;

    bool enabled;
    /* All up to here has been given or passed over. */
    struct live_position cursor;
    struct replay_mark mark;
    struct replay_position after;
    bool has_after;
    /* Up to this arrival, what was sealed before merge->fresh_since is passed over. */
    uint64_t stale_until;

    struct replay *replay;
    const struct cached *seal; /* The replay's, if it came through the cache. */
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
    bool caught_up;
    struct live_position acknowledged;   /* Saved, or being saved. */
    struct live_position to_acknowledge; /* Within membership_ack. */

    char text[]; /* The topic's canonical spelling. */
};

/* Where a source stood before it gave an item. */
struct step {
    struct source *source; /* NULL for an item that is not stored. */
    struct live_position from;
};

/* What refresh.c knows of the store's topics, to tell from the log of arrivals which sources have changed. */
struct survey {
    bool is_current;         /* If not, the next refresh looks at every topic. */
    uint64_t arrival;        /* The store's last at the latest refresh. */
    uint64_t topics;         /* How many a pattern was last matched against. */
    uint64_t highest_number; /* Among those. */
    struct map by_number;    /* To a source, or to NULL for a later topic that is not selected. */
};

struct merge {
    struct presenter presenter;
    struct alder_handle *handle;
    struct conduit errands; /* For a subscription's calls to the host that can outlast a time-out, one at a time. */
    struct lease lease;
    bool rests; /* merge_rest has been called, so even a lone reader may need the same seal again. */
    bool live, backward, withdrawn;
    bool is_subscription; /* It has a host, and so waits for a damaged seal to be fetched again. */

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
    struct source *lists[SOURCE_LIST_COUNT];
    ARRAY_OF(struct source *) ready; /* Those that are READY or PARKED, sorted so that the next to give is last. */
    struct source *current;          /* The one that gave the last item. It is not in `ready`. */
    uint64_t horizon;                /* Live: up to this arrival, every source's news is known. */
    struct survey survey;
    struct source *settling;   /* The host is being asked to finish its change of standing. */
    struct damage_site damage; /* Where merge_next last gave ALDER_CORRUPT, as far as is known. */
    uint64_t now_ms;
    uint64_t recheck_ms;      /* When merge_recheck_seals next looks, on its own clock. */
    struct timestamp gap_end; /* Lent to the last gap notice. */

    /* See merge_limit_time. */
    uint64_t deadline_ms, slice_end_ms;

    struct step given; /* Of the item that merge_next last gave. */
};

/* Takes the selecting options. `topic` may be NULL, to add sources oneself. Then open `lease`, which the merge
 * closes. Call merge_free whatever it returns. */
enum alder_status merge_init(struct merge *merge, struct alder_node *node, const char *topic,
                             const struct alder_read_options *options, struct alder_error *err);
void merge_free(struct merge *merge);

/* The topic's source, added and not enabled if it is new. NULL when memory runs out. */
struct source *merge_add(struct merge *merge, const struct topic_ref *topic);
struct source *merge_find(const struct merge *merge, const struct cid *topic);

struct topic_ref source_topic(const struct source *source);
/* Does nothing if it is in that list. */
void source_enlist(struct source *source, enum source_list list);
/* Takes any source off the list, or gives NULL. */
struct source *merge_take(struct merge *merge, enum source_list list);
/* Has the merge read the source, or read on after it had come to its end. */
void source_enable(struct source *source);
void source_wake(struct source *source);
/* Makes a source, or all, go on from `cursor` or `after`, in the merge's present direction. */
void source_rewind(struct source *source);
void merge_rewind(struct merge *merge);
/* Lets go of the last item, and of the seals in hand. They are read again if they have more to give. */
void merge_rest(struct merge *merge);
/* Keeps a slow reader from being given events that were deleted or expired while their seal was in hand. It looks only
 * once in a while, so call it before each item. */
void merge_recheck_seals(struct merge *merge);

enum { MERGE_SLICE_MS = 50 };
/* Until the next call of this, merge_next gives ALDER_TIMEOUT if it is passing over events at the deadline, but not
 * before it has done so for MERGE_SLICE_MS. It can be called again, and goes on from there. Waits for the host end
 * at the deadline too. */
void merge_limit_time(struct merge *merge, uint64_t deadline_ms);

/* Fills presenter.event with the next event or notice. ALDER_END when there is none, up to the horizon if live.
 * It may leave a read transaction open. */
enum alder_status merge_next(struct merge *merge, struct alder_error *err);
/* The same for an item that is not stored: ALDER_END if it is not selected. */
enum alder_status merge_offer(struct merge *merge, struct source *source, struct replay_item *item,
                              struct alder_error *err);

#endif
