/* The versions of a topic's descriptor, and which of them its owner has yet to merge (see write/owner.h).
 *
 * A version is open until a seal that descends from it brings in a later one. An owner's node merges every open version
 * that lost before it writes another, so the later version accounts for it, on whichever device it was written. To
 * close versions without walking the history, each seal record lists the open ones among its ancestors, as `rivals`. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VERSIONS_H
#define ALDER_TOPIC_HISTORY_GRAPH_VERSIONS_H

#include "topic/history/graph/writer.h"

/* Stores a verified descriptor, which becomes current if it is the greatest. */
enum alder_status versions_add(struct history *h, struct descriptor *descriptor, struct alder_error *err);
/* For a new record. If its seal brings in a version, closes the open versions among its ancestors. Otherwise copies
 * them into its `rivals`. */
enum alder_status versions_inherit(struct history *h, struct seal_record *record, bool brings_version,
                                   struct alder_error *err);
enum alder_status versions_close(struct history *h, const struct cid *version, struct alder_error *err);
enum alder_status versions_close_all_but_current(struct history *h, struct alder_error *err);

#endif
