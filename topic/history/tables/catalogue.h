/* The topics that a store holds, and where each stands. It only reads, so it serves any process. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_CATALOGUE_H
#define ALDER_TOPIC_HISTORY_TABLES_CATALOGUE_H

#include "topic/history/store/store.h"
#include "topic/history/tables/topic_state.h"

/* One topic in one store, as it was when the view was opened. It owns nothing: open it again after a commit. */
struct history_view {
    struct store *store;
    struct topic_state state;
};

/* ALDER_NOT_FOUND if the store does not hold the topic. */
enum alder_status history_view_open(struct history_view *out, struct store *store, const struct cid *topic,
                                    struct alder_error *err);
/* Moves a view to the next topic by (name, owner), or gives ALDER_END. With a name, only topics of that name.
 * Start from `struct history_view view = {.store = store}`. */
enum alder_status history_view_next(struct history_view *view, const char *name, struct alder_error *err);

/* The caller releases *out, which is NULL if ref names none. ALDER_CORRUPT if it is not held. */
enum alder_status history_load_descriptor(struct descriptor **out, struct store *store,
                                          const struct descriptor_ref *ref, struct alder_error *err);
/* Moves *ref, zeroed at first, to the next admitted descriptor by (rank, CID), or gives ALDER_END. */
enum alder_status history_next_version(const struct history_view *view, struct descriptor_ref *ref,
                                       struct alder_error *err);

static inline bool retention_is_set(struct retention retain)
{
    return retain.size_bytes != 0 || retain.age_ms != 0;
}

/* What retention is in force on this node. current may be NULL. */
struct retention history_retention(const struct topic_state *state, const struct descriptor *current);

/* No store gets this far, so an arrival from here up is damage. */
#define ARRIVAL_LIMIT (UINT64_C(1) << 46)

/* The greatest arrival number that the store has given out, in any topic: "now", as a cursor. */
enum alder_status history_last_arrival(struct store *store, uint64_t *arrival, struct alder_error *err);

#endif
