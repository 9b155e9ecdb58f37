/* Seals: a publisher's signature over a batch of events, and a vertex of the topic's history. */
#ifndef ALDER_EVENT_SEAL_H
#define ALDER_EVENT_SEAL_H

#include "event/deletion.h"
#include "event/limits.h"

/* Up to here a clock follows the wall clock; past it, it only counts up by one. */
#define SEAL_CLOCK_WALL_MAX (1ULL << 52)

/* A decoded seal, which borrows from its encoding. Its CID is cid_of(encoded). */
struct seal {
    struct slice encoded;
    struct cid topic;
    struct cid descriptor;
    struct peer_id publisher;
    struct peer_id device;  /* The one that signed; none for the root. */
    struct dag_list after;  /* In ascending order. Read with dag_link_at. */
    struct dag_list events; /* Likewise read. */
    uint64_t clock;
    uint64_t ttl_ms;          /* 0: the events do not expire. */
    struct dag_list requests; /* See seal_listed_event. */
    struct dag_list values;   /* See event/value_entry.h. */
    struct dag_list deletes;  /* Read with deletion_next. Their signatures are not checked. */
    struct cid carried;       /* The seal whose events this one lists again, or none. */
    bool unlinked; /* Its publisher could not tell which event LAST_SEEN demands as the first one's parent. */
    uint8_t signature[SIGNATURE_SIZE];
};

/* What a seal says of one of its events, which is enough to tell who may delete it. */
struct listed_event {
    struct cid cid;
    struct cid request;    /* None unless the seal lists the id of its request. */
    struct peer_id author; /* That request's, or else the seal's publisher. */
};

/* With this many events, all of them requests, a seal is within its size whatever its `after`. So it is while the items
 * of `events`, `requests` and `values` take no more than those would. */
enum {
    SEAL_REQUESTS_FIT = 120,
    SEAL_REQUEST_ITEM_SIZE = 3 + CID_SIZE + PEER_ID_SIZE,
    SEAL_ITEMS_SIZE_FIT = SEAL_REQUESTS_FIT * (DAG_LINK_SIZE + SEAL_REQUEST_ITEM_SIZE),
};

struct seal_draft {
    struct cid topic;
    struct cid descriptor;
    const struct cid *after; /* Distinct, in any order. */
    size_t after_count;
    const struct cid *events;
    size_t event_count;
    uint64_t clock;
    uint64_t ttl_ms;
    struct dag_list requests; /* From seal_write_request, or from another seal with the same events. */
    struct dag_list values;   /* Likewise, from value_entry_write. */
    struct dag_list deletes;
    struct cid carried;
    bool unlinked;
};

/* Appends one item of `requests`. Their indexes must ascend. */
void seal_write_request(struct buffer *out, size_t index, const struct cid *id, const struct peer_id *author);

/* Appends the signed seal. */
enum alder_status seal_encode(struct buffer *out, const struct seal_draft *draft, const struct identity *publisher,
                              struct alder_error *err);
/* Checks form and limits. Leaves the signature to seal_add_check. */
enum alder_status seal_decode(struct seal *out, struct slice encoded, struct alder_error *err);
void seal_add_check(struct signature_batch *batch, const struct seal *seal);

struct listed_event seal_listed_event(const struct seal *seal, size_t index);
/* Whether the deletion is of that event, and by its author or the topic's owner (none if there is no owner). */
bool listed_event_is_covered(const struct listed_event *event, const struct deletion *deletion,
                             const struct peer_id *owner);

/* In both, after_clock is the greatest clock among the `after` seals, or 0 with none. */
uint64_t seal_next_clock(uint64_t after_clock, uint64_t wall_us);
bool seal_clock_is_valid(uint64_t clock, uint64_t after_clock);

#endif
