/* The descriptors of a topic, and which of them its owner has yet to merge.
 *
 * A version is open until a later one is brought in by a seal that descends from it. An owner's node merges every open
 * version that lost before it writes another, so that later one accounts for it, on whichever device it was written.
 * To find out without walking the history, each record lists the open versions among its ancestors: its rivals. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VERSIONS_H
#define ALDER_TOPIC_HISTORY_GRAPH_VERSIONS_H

#include "topic/history/graph/writer.h"

/* Stores a verified descriptor, which becomes current if it is the greatest. */
enum alder_status versions_add(struct history *h, struct descriptor *descriptor, struct alder_error *err);
/* For a new record: closes the open versions among its ancestors if it brings one in, and otherwise notes them. */
enum alder_status versions_inherit(struct history *h, struct seal_record *record, bool brings_version,
                                   struct alder_error *err);
enum alder_status versions_close(struct history *h, const struct cid *version, struct alder_error *err);
enum alder_status versions_close_all_but_current(struct history *h, struct alder_error *err);

#endif
