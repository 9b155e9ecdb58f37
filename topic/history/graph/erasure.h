/* Keeping stored events in line with the deletions that stand.
 *
 * An event that one covers is erased: the deletion takes its place in the bundle, as a tombstone. A tombstone that none
 * covers, because its deletion has not come yet or was withdrawn, leaves the event lacking, and any peer that has the
 * event may fill it in. When a seal that lists deletions comes to stand or is withdrawn, filing.c lists it for review.
 *
 * Anyone who may publish can list one event in many seals and delete it many times, which costs the product of the two.
 * So a review visits only the first few seals that list an event. One that finds more is crowded: it is done again in
 * full, at a slow pace, and nothing waits for it. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_ERASURE_H
#define ALDER_TOPIC_HISTORY_GRAPH_ERASURE_H

#include "topic/history/graph/writer.h"

/* For a seal that has just been saved, so that what is deleted never reaches the disk. It updates *record. */
enum alder_status erasure_enter(struct history *h, struct seal_record *record, struct alder_error *err);
/* A bounded step of reviewing what the listed seals delete. It does nothing unless h->reviews_due. */
enum alder_status erasure_review(struct history *h, struct alder_error *err);
/* The same for those that are crowded. It does nothing before h->crowded_due_ms. */
enum alder_status erasure_review_crowded(struct history *h, uint64_t now_ms, struct alder_error *err);
/* As history_erase. */
enum alder_status erasure_apply(struct history *h, const struct deletion *deletion, struct alder_error *err);

/* Takes the events that a held seal lacks from another bundle of it, whose hashes hold, and counts them. */
enum alder_status erasure_fill(struct history *h, uint64_t arrival, const struct bundle *other, uint64_t now_ms,
                               size_t *filled, struct alder_error *err);

#endif
