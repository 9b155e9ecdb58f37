/* The inside of an open history, and its plainest reads and writes. Only topic/history looks at its members. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_WRITER_H
#define ALDER_TOPIC_HISTORY_GRAPH_WRITER_H

#include "topic/history/graph/keying.h"
#include "topic/history/graph/node.h"
#include "topic/history/graph/progress.h"
#include "topic/history/tables/seal_records.h"

struct history {
    struct history_node *node;
    struct history_view view; /* On the overlay. Its state is the live one, and transaction_finish saves it. */
    struct descriptor *current;
    struct branches branches;
    struct audience audience;
    struct descriptor *other; /* The last descriptor used that is not current. */
    struct keying keying;
    struct verified_requests verified_requests;
    struct past_readers past_readers;
    struct seal_record tip; /* A copy of the tip's record, which nearly every new seal needs. Arrival 0 is none. */
    struct buffer scratch;
    bool changed;     /* Something has been written since transaction_begin. */
    bool is_outdated; /* See write/newer.h. */
    bool stale;       /* A change failed, so these members may differ from the overlay until history_reload. */

    /* How far upkeep has got.  */
    struct settling settling;
    struct restating restating;
    bool rules_tended;          /* See owner_must_merge, */
    uint64_t tended_identities; /* and the keyring's changes then. */
    struct recount recount;
    struct leaps leaps;
    struct spreading spreading;
    struct backlog backlog;
    struct valuing valuing;
    /* A seek would step over every row deleted since the last commit, so these two say where to start. */
    struct seal_key least_wanted; /* No wanted seal is less. */
    struct key merged_to;         /* Joining surplus heads has come down to this one. */
    uint64_t expiry_due_ms;
    uint64_t crowded_due_ms; /* See erasure.h. */
    uint64_t retention_due_ms;
    uint64_t retry_ms;  /* No tick is due before this, after one has failed. */
    bool has_deletions; /* Some seal may list one, so new seals have to be held against them. */
    bool reviews_due;   /* See erasure.h. */
    struct revoking revoking;
    struct worker last_worker; /* With the next, a copy of its row. */
    uint64_t last_worker_clock;
    bool syncing;      /* See history_set_syncing. */
    bool change_begun; /* Settling has started under the current descriptor, so a sync round no longer delays it. */
};

/* Added to the arrival in the key of a crowded review, which so sorts after the others. */
#define REVIEWS_CROWDED ARRIVAL_LIMIT

/* Frees what a sweep holds. */
void writer_forget_sweep(struct history *h);

/* These report no failure: one spoils the overlay, and transaction_finish returns it. */
void writer_put(struct history *h, struct key key, const void *value, size_t len);
void writer_delete(struct history *h, struct key key);
/* For a change that erases words which lie in no bundle, so that the store scrubs its files all the same. */
void writer_ask_scrub(struct history *h);
void writer_save_state(struct history *h);
void writer_put_number(struct history *h, struct key key, uint64_t value);
void writer_put_bundle(struct history *h, struct seal_record *record, struct slice seal, struct slice descriptor,
                       struct dag_list bodies);
/* What a bundle of that many bytes and events will add to state.bytes. */
uint64_t writer_cost(size_t bundle_bytes, size_t events);
/* ALDER_LIMIT if the topic has no room for that much more. */
enum alder_status writer_check_quota(const struct history *h, uint64_t bytes, struct alder_error *err);

enum alder_status writer_read_record(struct history *h, uint64_t arrival, struct seal_record *out,
                                     struct alder_error *err);
/* The record of the topic's seal with this CID, or ALDER_END. */
enum alder_status writer_find_seal(struct history *h, const struct cid *cid, struct seal_record *out,
                                   struct alder_error *err);
/* The stored descriptor with that CID, lent until the next call. NULL if the CID is none. */
enum alder_status writer_descriptor(struct history *h, const struct cid *cid, struct descriptor **out,
                                    struct alder_error *err);

/* Gives a new record its place at the end of the log of arrivals. The caller saves it. */
void writer_append(struct history *h, struct seal_record *record);
/* Only for a change that affects no count and no shelf. Otherwise use filing_change. */
void writer_save_record(struct history *h, const struct seal_record *record);
/* Takes a record, and its bundle if it has one, out of the log. */
enum alder_status writer_delete_record(struct history *h, uint64_t arrival, struct alder_error *err);
void writer_put_setting(struct overlay *overlay, const char *name, uint64_t value);

static inline uint64_t writer_number(const struct history *h)
{
    return h->view.state.number;
}

static inline struct key_holder writer_key_holder(struct history *h)
{
    return (struct key_holder){&h->keying.opened, &h->view, h->node->keyring};
}

#endif
