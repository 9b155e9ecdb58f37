/* What a keeper and its members tell each other of their histories. */
#ifndef ALDER_TOPIC_HISTORY_READ_HOLDINGS_H
#define ALDER_TOPIC_HISTORY_READ_HOLDINGS_H

#include "topic/history/tables/catalogue.h"

struct history_head {
    struct seal_key key;
    bool is_whole; /* It can be sent: it is neither damaged nor a stub. */
};

/* Gives up to `max` of the heads. */
enum alder_status history_read_heads(const struct history_view *view, struct history_head *out, size_t max,
                                     size_t *count, struct alder_error *err);
/* The standing seal of that publisher that was stored last, after that arrival. ALDER_END if none is among the latest
 * few thousand. */
enum alder_status history_last_published(const struct history_view *view, const struct peer_id *publisher,
                                         uint64_t after, struct seal_key *out, struct alder_error *err);
/* The clock at which the newest seals start that fit in `bytes`: at least one, and at most a few hundred. */
enum alder_status history_recent_start(const struct history_view *view, uint64_t bytes, uint64_t *clock,
                                       struct alder_error *err);
/* Whether the standing seal with that arrival is a stub: see retention/releasing.h. */
bool history_is_stub(const struct history_view *view, uint64_t arrival);

#endif
