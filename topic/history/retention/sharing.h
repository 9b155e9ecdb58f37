/* Which seals made here another node has stored. One mark, state.shared_arrival, lies past every such seal and past
 * those that were carried or left behind (see write/carry.h). Retention drops none of ours beyond the mark. */
#ifndef ALDER_TOPIC_HISTORY_RETENTION_SHARING_H
#define ALDER_TOPIC_HISTORY_RETENTION_SHARING_H

#include "topic/history/graph/node.h"

struct own_seal {
    struct seal_key key;
    uint64_t arrival;
    bool is_copy; /* It carries an earlier seal. */
};

/* The first seal made here that arrived after `after`, up to and including `until`; or ALDER_END. */
enum alder_status history_next_own(const struct history *history, uint64_t after, uint64_t until, struct own_seal *out,
                                   struct alder_error *err);
/* Moves the mark up to this arrival. */
enum alder_status history_mark_shared(struct history *history, uint64_t arrival, struct alder_error *err);
/* Moves it back to this arrival, as far as the seals are still here and were neither carried nor left behind. */
enum alder_status history_unmark_shared(struct history *history, uint64_t arrival, struct alder_error *err);

/* The other side: from which key on this node has stored, at some time, all the ancestors of a seal that it holds. The
 * result lies past the seal itself if the node's window begins later. */
enum alder_status history_covers_from(const struct history_view *view, const struct seal_key *seal,
                                      struct seal_key *out, struct alder_error *err);

#endif
