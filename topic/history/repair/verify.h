/* Checking every stored hash, signature, rule and record of a topic again, in flat memory. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_VERIFY_H
#define ALDER_TOPIC_HISTORY_REPAIR_VERIFY_H

#include "topic/history/repair/audit.h"
#include "topic/history/repair/audit_records.h"

struct verify_counts {
    uint64_t seals;
    uint64_t events;
    uint64_t invalid_events;   /* Stored as their publisher sealed them. Not damage. */
    uint64_t dangling_parents; /* CUSTOM parents that are not held. Not damage. */
    uint64_t faults;
    uint64_t seals_lost, events_lost; /* To damage that a repair has found. No peer has sent them again. */
};

enum finding_kind {
    FINDING_REMARK,      /* No repair would change it. */
    FINDING_BUNDLE,      /* For repair_bundle. */
    FINDING_BOOKKEEPING, /* For a rebuild. */
};

enum verify_depth {
    VERIFY_SIGNATURES,
    VERIFY_HASHES,     /* Less: damage cannot spoil a seal's signature and leave its CID. */
    VERIFY_EVERYTHING, /* More: it also looks up every event's CID and publish key, which is slow. */
};

/* Fill in the first four members, zero the rest, and step until ALDER_END. */
struct verify_run {
    const struct verifier *verifier;
    void (*report)(void *context, enum finding_kind kind, const struct seal_key *seal, const char *finding);
    void *context;
    enum verify_depth depth;
    struct verify_counts counts;
    struct seal_key position;
    struct audit audit;
    struct record_audit records;
    uint64_t last_arrival, bytes, damaged; /* The topic's, at the last step. */
    bool has_changed;                      /* The topic changed between steps, so its totals may differ. */
    bool is_out_of_order;                  /* A seal's bookkeeping was at fault, so the totals will differ. */
};

/* Checks the next few hundred signed records or seals, or fewer large ones. Damage to a seal is reported; damage to the
 * topic as a whole ends the run with ALDER_CORRUPT. */
enum alder_status history_verify_step(const struct history_view *view, struct verify_run *run, struct alder_error *err);

#endif
