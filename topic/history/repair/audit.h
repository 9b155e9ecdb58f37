/* Checking a topic's bookkeeping against its seals' records: whatever a rebuild would work out again.
 * Each call gives ALDER_CORRUPT for the first thing that is wrong. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_AUDIT_H
#define ALDER_TOPIC_HISTORY_REPAIR_AUDIT_H

#include "topic/history/tables/seal_records.h"

/* What the seals add up to. Zeroed is the start. */
struct audit {
    uint64_t shelved[SHELF_COUNT];
    uint64_t events, damaged, lacking, bytes, heads;
    struct seal_key summed_to;
    struct seal_sum unsummed; /* The standing seals from there on. */
};

/* Call it for every seal, in order of key. */
enum alder_status audit_seal(struct audit *audit, const struct history_view *view, const struct seal_record *record,
                             struct alder_error *err);
/* Compares the seals given since the last call, in the same snapshot, with the sums that sync uses. */
enum alder_status audit_sums(struct audit *audit, const struct history_view *view, const struct seal_key *last,
                             struct alder_error *err);
/* Compares the totals with the topic's counts. Call it only if the topic has not changed since the first seal. */
enum alder_status audit_totals(const struct audit *audit, const struct topic_state *state, struct alder_error *err);
/* The topic's entry in the catalogue, its descriptors, its heads, its files and its publish keys. */
enum alder_status audit_topic(const struct history_view *view, bool thorough, struct alder_error *err);
/* That every topic with a state has a name, by which it is listed, and that the store can number its next arrival. */
enum alder_status audit_catalogue(struct store *store, struct alder_error *err);

#endif
