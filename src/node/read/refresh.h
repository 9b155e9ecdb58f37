/* Bringing a merge's sources up to date with the store. The work goes by what has changed, not by how many there are.
 */
#ifndef ALDER_NODE_READ_REFRESH_H
#define ALDER_NODE_READ_REFRESH_H

#include "node/read/merge.h"

/* In one snapshot: adds the topics and sub-topics that are now selected, takes in new rules and moves the horizon.
 * A topic that it meets for the first time is not taken halfway through a change of standing.
 * It finds new seals by itself. Of any other change it has to be told. */
enum alder_status merge_refresh(struct merge *merge, struct alder_error *err);
/* Has the next refresh look at a topic, which need not be a source yet, or with NULL at all. It may start a read. */
void merge_note_change(struct merge *merge, const struct cid *topic);

#endif
