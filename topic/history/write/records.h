/* Adding signed records to a topic. Adding one that is held changes nothing. A refusal writes nothing, and is
 * ALDER_REJECTED if the topic does not take such a record, or not yet, and ALDER_LIMIT if a quota keeps it out.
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

/* The same two, for a caller that has begun a transaction. */
enum alder_status records_write(struct history *h, enum topic_record_kind kind, struct slice fields,
                                const struct identity *signer, struct cid *cid, struct alder_error *err);
enum alder_status records_add(struct history *h, const struct topic_record *record, enum record_origin origin,
                              struct alder_error *err);

#endif
