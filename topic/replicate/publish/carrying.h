/* Getting late seals of ours to the members: those that lie below the members' windows, after a long absence or because
 * of a wrong clock. Their events are listed again on top of the heads (see topic/history/write/carry.h).
 *
 * A floor alone does not make a seal late, since the neighbour may have stored the seal and dropped it. It takes a
 * receipt for a later seal that does not cover this one. If even our latest is too old for that, an empty seal is put
 * on top to ask about. Copies go in flights, each after the receipt for the last, so a window is not outrun. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_CARRYING_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_CARRYING_H

#include "topic/replicate/publish/receipts.h"

struct carrying {
    struct env *env;
    struct neighbours *neighbours;
    struct changes *changes;
    struct coverage *coverage;
    struct receipts *receipts;
    /* An attempt is an empty seal, or copies of copies. Attempts are ever further apart until one gets through, so that
     * a neighbour that lies cannot have this node write without end. */
    unsigned attempts;
    uint64_t next_attempt_ms;
    uint64_t attempt_until; /* The copies up to this arrival may be carried in the present attempt. */
    uint64_t refused_ms;    /* Since when some neighbours refuse the seal at the mark, while others are silent. */
    uint64_t written;       /* The arrival of the last seal written here. */
    uint64_t left_behind;   /* Events that the application has yet to be told of. */
};

void carrying_tick(struct carrying *carrying);
void carrying_commit_failed(struct carrying *carrying);

#endif
