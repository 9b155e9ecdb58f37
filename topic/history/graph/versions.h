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
enum alder_status versions_close_all_but_current(struct history *h, struct alder_error *err);
/* Whether this node holds the owner's identity and has versions to merge. */
bool versions_need_merging(const struct history *h);
enum alder_status versions_merge(struct history *h, struct moment now, struct alder_error *err);

/* Where history is retained, a version that was written while away can lie below every other member's floor. So while
 * later seals arrive that do not know of it, the owner dates an empty one past them, which carries it as a witness. It
 * waits twice as long each time, since a removed publisher can go on sending such seals. */
uint64_t versions_restate_deadline_ms(const struct history *h);
enum alder_status versions_restate(struct history *h, struct moment now, struct alder_error *err);

#endif
