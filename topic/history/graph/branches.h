/* The changes to a topic's rules that the current version has yet to take in.
 *
 * The current version and its ancestors by `parent` are the line. A version is accounted for if it is on the line, or
 * if one there names it in `merges`. Any other version makes a pending change, if it makes one and is entitled to. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_BRANCHES_H
#define ALDER_TOPIC_HISTORY_GRAPH_BRANCHES_H

#include "topic/history/graph/progress.h"

struct history;

/* Lent until the next call that writes. */
enum alder_status history_branches(struct history *h, const struct branches **out, struct alder_error *err);
void branches_free(struct branches *branches);

/* Whether only the owner may repeat a change. */
enum alder_status branches_need_owner(const struct version_change *change, bool *needs, struct alder_error *err);

#endif
