/* The inside of an open history, and the writes that all its parts share. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_WRITER_H
#define ALDER_TOPIC_HISTORY_GRAPH_WRITER_H

#include "topic/history/graph/node.h"
#include "topic/history/tables/seal_records.h"
#include "topic/rules/privacy.h"

/* How far standing has been worked out under the current descriptor. Zeroed is the start. */
struct settling {
    struct seal_key withdrawn; /* The seals withdrawn have been looked at up to here. */
    bool lowering;
    struct key head; /* The heads have been looked at from the greatest down to here. */
};

/* See owner_restate. */
struct restating {
    bool may_be_due;
    uint64_t not_before_ms;
    uint64_t wait_ms;
};

/* Release 0.1.0 counted every branch, so its topics are counted again, by arrival. The same pass finds their lead: see
 * times.h. Zeroed, that is done. */
struct recount {
    uint64_t next;     /* Seals from this arrival on are not counted yet. */
    bool had_branches; /* If not, the count stays 0, and only the predecessors are left to file. */
};

struct history {
    struct history_node *node;
    struct history_view view; /* On the overlay. Its state is the live one, and transaction_finish saves it. */
    struct descriptor *current;
    struct descriptor *other; /* The last one used that is not current. */
    struct topic_keys keys;
    struct verified_requests verified_requests;
    struct seal_record
        tip; /* A copy of a record that is read for nearly every new seal; its arrival is 0 if there is none. */
    struct buffer scratch;
    struct settling settling;
    struct restating restating;
    struct recount recount;
    /* Both spare a seek the records just deleted, which the overlay has to step over until they are committed. */
    struct seal_key least_wanted; /* No wanted seal is less. */
    struct key merged_to;         /* Merging many heads has come down to here. */
    uint64_t expiry_due_ms;
    uint64_t retention_due_ms;
    uint64_t retry_ms; /* After a tick failed. */
    bool syncing;
    bool
        change_begun; /* Some seals may have moved under the current descriptor, so a sync round no longer delays it. */
    bool changed;     /* Since transaction_begin. */
    bool stale;       /* Memory may differ from the overlay. */
};

/* A write that fails spoils the overlay, which transaction_finish reports. */
void writer_put(struct history *h, struct key key, const void *value, size_t len);
void writer_delete(struct history *h, struct key key);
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
/* Lent until the next call; NULL for none. */
enum alder_status writer_descriptor(struct history *h, const struct cid *cid, struct descriptor **out,
                                    struct alder_error *err);

/* Gives a new record its place at the end of the log of arrivals. The caller saves it. */
void writer_append(struct history *h, struct seal_record *record);
/* For a change that moves no count and no shelf; otherwise see filing_change. */
void writer_save_record(struct history *h, const struct seal_record *record);
/* Takes a record, and its bundle if it has one, out of the log. */
enum alder_status writer_delete_record(struct history *h, uint64_t arrival, struct alder_error *err);
void writer_put_setting(struct overlay *overlay, const char *name, uint64_t value);

static inline uint64_t writer_number(const struct history *h)
{
    return h->view.state.number;
}

#endif
