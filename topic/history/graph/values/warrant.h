/* Whether a kept write, or its tombstone, may count.
 *
 * In the history, what a removed publisher or a revoked device signed counts by what was built on it. A kept write has
 * lost that evidence, and its signer can date it as it likes. So it counts only while its signer still has the right,
 * or if a vouch lists it. write/vouching.h writes those, and goes through the kept writes when rights change. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_WARRANT_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_WARRANT_H

#include "topic/history/graph/values/write_source.h"
#include "topic/history/tables/topic_records.h"

/* A vouch that is lacking. */
struct wanted_vouch {
    struct cid object;
    enum { BY_PUBLISHER, BY_OWNER, BY_SURVIVOR } by;
    struct peer_id peer; /* The owner, or the one whose device has been cut. */
};

/* Zeroed is none. */
struct wanted_vouches {
    size_t count;
    struct wanted_vouch items[5];
};

/* Each appends to *wanted, and needs the topic's rules. They read neither kept writes nor bundles. */
enum alder_status warrant_check_write(const struct history *h, const struct write_source *source,
                                      const struct cid *seal, size_t index, struct wanted_vouches *wanted,
                                      struct alder_error *err);
enum alder_status warrant_check_tombstone(const struct history *h, struct slice tombstone,
                                          struct wanted_vouches *wanted, struct alder_error *err);
/* False if that much shows that none of the seal's writes wants a vouch. Their tombstones still may. */
bool warrant_is_in_question(const struct history *h, const struct seal_record *record);

/* For a vouch that has just been filed. */
void warrant_file_vouch(struct history *h, const struct held_record *held);

/* Has every write judged again, once the judging that is under way has ended. */
void warrant_ask_judging(struct history *h);
/* The same at once: for a change after which this node may have to vouch before anything is judged. */
void warrant_restart_judging(struct history *h);
/* Has the kept writes judged from that arrival on. */
void warrant_ask_judging_from(struct history *h, uint64_t arrival);

#endif
