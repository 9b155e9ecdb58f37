/* Seals: a publisher's signature over a batch of events, and a vertex of the topic's history. */
#ifndef ALDER_EVENT_SEAL_H
#define ALDER_EVENT_SEAL_H

#include "event/dag.h"
#include "event/limits.h"
#include "event/signature.h"

/* Up to here a clock follows the wall clock; past it, it only counts up by one. */
#define SEAL_CLOCK_WALL_MAX (1ULL << 52)

/* A decoded seal, which borrows from its encoding. Its CID is cid_of(encoded). */
struct seal {
    struct slice encoded;
    struct cid topic;
    struct cid descriptor;
    struct peer_id publisher;
    struct dag_list after;  /* In ascending order. Read with dag_link_at. */
    struct dag_list events; /* Likewise read. */
    uint64_t clock;
    uint64_t ttl_ms; /* 0: the events do not expire. */
    uint8_t signature[SIGNATURE_SIZE];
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
};

/* Appends the signed seal. */
enum alder_status seal_encode(struct buffer *out, const struct seal_draft *draft, const struct identity *publisher,
                              struct alder_error *err);
/* Checks form and limits. Leaves the signature to seal_add_check. */
enum alder_status seal_decode(struct seal *out, struct slice encoded, struct alder_error *err);
void seal_add_check(struct signature_batch *batch, const struct seal *seal);

/* In both, after_clock is the greatest clock among the `after` seals, or 0 with none. */
uint64_t seal_next_clock(uint64_t after_clock, uint64_t wall_us);
bool seal_clock_is_valid(uint64_t clock, uint64_t after_clock);

#endif
