/* The rules that make a seal and its events valid. Admission and verification both go by these. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALIDITY_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALIDITY_H

#include "topic/history/graph/notes.h"

/* What a seal inherits from its `after` seals. */
struct lineage {
    size_t count;
    struct cid cids[SEAL_AFTER_MAX];
    uint64_t arrivals[SEAL_AFTER_MAX];
    uint64_t clock;                   /* The greatest. */
    struct descriptor_ref descriptor; /* The greatest; with no parent, the derived one or none. */
    struct last_seen last_seen;
    bool any_withdrawn;
};

void lineage_start(struct lineage *lineage, const struct topic_state *state);
void lineage_add(struct lineage *lineage, const struct seal_record *parent);
/* What a seal with this lineage passes on. */
struct last_seen lineage_last_seen(const struct lineage *lineage, const struct seal_key *key, const struct seal *seal);

/* A seal by its lineage, apart from signatures. `named` is the descriptor that it names, and `inherited` the lineage's
 * (NULL for none). ALDER_REJECTED says which rule it breaks. */
enum alder_status validity_check_seal(const struct seal *seal, const struct lineage *lineage,
                                      const struct descriptor *named, const struct descriptor *inherited,
                                      struct alder_error *err);

struct event_marks {
    size_t invalid_count;
    struct event_set invalid;
    struct event_set files; /* Those that name a file. */
    struct slice latest;    /* The greatest `created`, borrowed from its event. */
};

void validity_mark_invalid(struct event_marks *marks, size_t index);
/* Marks the invalid ones among bodies that hash to their CIDs, passing over tombstones,
 * and adds a note (unless notes is NULL) for each valid
 * request. `verified` may be NULL. Fails only for lack of memory. */
enum alder_status validity_mark_events(const struct bundle *bundle, const struct descriptor *named,
                                       const struct last_seen *last_seen, const struct verifier *verifier,
                                       const struct verified_requests *verified, struct event_marks *marks,
                                       note_list *notes, struct alder_error *err);
/* One event that hashes to its CID, by every rule but that on its parent, which takes the seal's ancestors. */
enum alder_status validity_judge_alone(const struct seal *seal, size_t index, struct slice body,
                                       const struct descriptor *named, const struct verifier *verifier, bool *is_valid,
                                       struct alder_error *err);

#endif
