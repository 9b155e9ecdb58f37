/* When damage takes the only copy of a seal, no other node can admit that seal or any that descends from it. So they
 * are stranded: they leave the graph, and new seals build on what came before them. Readers here still get their
 * events, and they stand again if a peer turns out to have the damaged one. A stranded seal is filed as a witness. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_STRANDING_H
#define ALDER_TOPIC_HISTORY_GRAPH_STRANDING_H

#include "topic/history/graph/writer.h"

/* Whether a seal was made here, and no other node is known to have stored it. */
static inline bool stranding_is_due(const struct history *h, const struct seal_record *record)
{
    return record_has(record, SEAL_OWN) && record->arrival > h->view.state.shared_arrival;
}

/* Strands a damaged seal that stands, with its descendants. It does nothing if another node has built on one of them,
 * since that node holds them all, or if one of them brought in a descriptor. */
enum alder_status stranding_begin(struct history *h, const struct seal_record *damaged, struct alder_error *err);
/* Call it once a stranded seal has been filled in: the descendants that were waiting only for it stand again. */
enum alder_status stranding_lift(struct history *h, uint64_t filled_arrival, struct alder_error *err);

#endif
