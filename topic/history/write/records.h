/* Adding signed records to a topic. Adding one that is held changes nothing. A refusal writes nothing, and is
 * ALDER_REJECTED if the topic does not take such a record, or not yet, and ALDER_LIMIT if this node has no room for it.
 * The record must not be borrowed from the store. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_RECORDS_H
#define ALDER_TOPIC_HISTORY_WRITE_RECORDS_H

#include "topic/history/graph/recording.h"

enum record_origin {
    RECORD_OF_OTHERS,
    RECORD_MADE_HERE, /* Receipts wait for it: see state.own_record. */
};

/* Signs a record of the topic and adds it. `fields` is an encoded map of its further fields. cid can be NULL. */
enum alder_status history_write_record(struct history *history, enum topic_record_kind kind, struct slice fields,
                                       const struct identity *signer, struct cid *cid, struct alder_error *err);
/* Adds a record whose signature holds. */
enum alder_status history_add_record(struct history *history, const struct topic_record *record,
                                     enum record_origin origin, struct alder_error *err);
/* The same for a neighbour's record, which is judged by `rules`: those by which the neighbour was admitted, or NULL. */
enum alder_status history_take_record(struct history *history, const struct descriptor *rules,
                                      const struct topic_record *record, struct alder_error *err);
/* Sets state.shared_record. */
enum alder_status history_mark_record_shared(struct history *history, uint64_t serial, struct alder_error *err);

/* The first two, for a caller that has begun a transaction. */
enum alder_status records_write(struct history *h, enum topic_record_kind kind, struct slice fields,
                                const struct identity *signer, struct cid *cid, struct alder_error *err);
enum alder_status records_add(struct history *h, const struct topic_record *record, enum record_origin origin,
                              struct alder_error *err);

#endif
