/* What must not wait behind the seals that a full keeper refuses: deletions, and the rules that remove a reader. The
 * refused member sends both without their seals. The keeper stores no seal for them, so its receipts stay as they were.
 */
#ifndef ALDER_TOPIC_REPLICATE_KEEPING_URGENT_H
#define ALDER_TOPIC_REPLICATE_KEEPING_URGENT_H

#include "topic/history/tables/layout.h"
#include "topic/replicate/keeping/confirm.h"
#include "topic/replicate/requests/requests.h"
#include "topic/replicate/sync/sync.h"

enum { ERASE_LIST_MAX = 256 };

/* A member's, about a keeper. The deletions go in passes over their table. */
struct urgent_link {
    bool is_full;  /* It has refused a seal of ours, and asked for none since. */
    bool is_stuck; /* And nothing has passed between us for a while that could give it room. */
    bool was_busy;
    uint64_t stirred_ms;
    struct cid shown_rules;
    /* The running pass and the next are for the seals from these arrivals on; 0 if there is none. */
    uint64_t from, due_from;
    struct key cursor;
    uint64_t resume_ms;
};

struct urgent {
    struct env *env;
    struct neighbours *neighbours;
    struct sync *sync;
    const struct confirm *confirm;
    struct requests *requests;
    size_t annex;
    struct buffer waiting; /* A keeper's: deletions that it has yet to look at, */
    size_t done_bytes;     /* after these. */
};

void urgent_on_refusal(struct urgent *urgent, const struct neighbour *keeper);
/* The neighbour asks for seals. */
void urgent_on_asked(struct urgent *urgent, const struct neighbour *from);
void urgent_on_change(struct urgent *urgent, const struct history_change *change);
void urgent_on_erase(struct urgent *urgent, const struct neighbour *from, const struct message *message,
                     struct dag_reader *items);
void urgent_tick(struct urgent *urgent);
/* As replica_status.full_keepers. */
size_t urgent_count_stuck(const struct urgent *urgent);

#endif
