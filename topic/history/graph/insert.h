/* Putting a valid seal into the history, whether it was admitted or made here. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_INSERT_H
#define ALDER_TOPIC_HISTORY_GRAPH_INSERT_H

#include "topic/history/graph/validity.h"

struct insertion {
    const struct seal *seal;
    struct seal_key key;
    const struct lineage *lineage;
    struct descriptor *named;
    struct dag_list bodies;
    struct event_marks marks;
    note_list *notes; /* Insertion adds those of twins, claims and deletions. */
    uint64_t ttl_left_ms;
    uint64_t age_ms;
    bool own;
    uint64_t replaces; /* The arrival of the witness or damaged seal that it fills in, or 0. */
};

enum alder_status insert_seal(struct history *h, const struct insertion *in, uint64_t now_ms,
                              struct seal_record *record, struct alder_error *err);

/* One step of that, which a rebuild repeats: files the notes on the seal's events, and takes in their times. */
enum alder_status insert_notes(struct history *h, const struct insertion *in, struct seal_record *record,
                               struct alder_error *err);

/* A witness's record, not saved yet and with no arrival. */
struct seal_record witness_record(const struct seal *seal, const struct seal_key *key, const struct descriptor *named);
enum alder_status insert_witness(struct history *h, struct seal_record *record, const struct seal *seal,
                                 struct alder_error *err);

/* Adds to the CID index, or removes from it, a seal's CID (unless seal is NULL) and those of its events. */
enum alder_status insert_index(struct overlay *overlay, const struct cid *seal, struct dag_list events,
                               uint64_t arrival, bool add, struct alder_error *err);

#endif
