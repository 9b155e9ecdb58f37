/* What becomes of kept writes (tables/kept_writes.h): taking one from elsewhere, deletion, expiry, and whether it
 * counts. Each call brings the write's slots in line. A write that counts goes as soon as no slot needs it. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_KEPT_VALUES_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_KEPT_VALUES_H

#include "topic/history/graph/writer.h"
#include "topic/history/tables/kept_writes.h"

struct offered_write {
    size_t index;
    enum write_fate fate;
    struct slice content;
    uint64_t expires_ms; /* 0 unless the seal has a ttl. */
    bool counts;
};

/* Takes writes of one seal. The caller has checked the seal, the hashes of the events and the tombstones, has stored
 * the descriptor that the seal names, and has seen to the quota. It judges the events, and erases those that a standing
 * deletion covers. Of a write that is kept already it takes only an event that is lacking, a tombstone, or an earlier
 * expiry. An index without an entry is passed over. */
enum alder_status kept_values_take(struct history *h, const struct seal *seal, const struct offered_write *writes,
                                   size_t count, struct alder_error *err);
/* A write that was dropped here counts until this says otherwise. ALDER_END if there is no such write. */
enum alder_status kept_values_set_counting(struct history *h, uint64_t arrival, size_t index, bool counts,
                                           struct alder_error *err);
/* Offers the writes of a kept seal again, and describes afresh those that hold a slot. Adds to *spent what it read. */
enum alder_status kept_values_offer_again(struct history *h, uint64_t arrival, uint64_t *spent,
                                          struct alder_error *err);

/* As erasure.c does for a seal of the history: the deletion has come to stand or been withdrawn, or with `outright`
 * counts as if it stood. */
enum alder_status kept_values_review(struct history *h, uint64_t arrival, const struct deletion *deletion,
                                     bool outright, uint64_t *spent, struct alder_error *err);
/* Leaves a deleted write lacking, since its tombstone counts no longer. */
enum alder_status kept_values_drop_tombstone(struct history *h, uint64_t arrival, size_t index,
                                             struct alder_error *err);
/* A bounded step. */
enum alder_status kept_values_expire(struct history *h, uint64_t now_ms, struct alder_error *err);

static inline uint64_t kept_values_deadline_ms(const struct history *h)
{
    return h->view.state.values.expires_ms != 0 ? h->view.state.values.expires_ms : MOMENT_NEVER;
}

#endif
