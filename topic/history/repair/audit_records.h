/* Checking a topic's signed records, and the facts that the node remembers, against all that is derived from them.
 * Each call gives ALDER_CORRUPT for the first thing that is wrong. A rebuild mends it, and sync brings what was lost.
 */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_AUDIT_RECORDS_H
#define ALDER_TOPIC_HISTORY_REPAIR_AUDIT_RECORDS_H

#include "topic/history/tables/topic_records.h"

/* Zeroed is the start. */
struct record_audit {
    uint64_t position;
    struct seal_sum sum;
    uint64_t bytes, revocations;
    bool is_done;
};

/* Checks the next few hundred, and after the last the totals. The view may be a later one each time. */
enum alder_status audit_records_step(struct record_audit *audit, const struct history_view *view,
                                     bool checks_signatures, const struct verifier *verifier, struct alder_error *err);
enum alder_status audit_facts(struct store *store, struct alder_error *err);

#endif
