/* The changes to a topic's rules that the current version has yet to take in.
 *
 * The current version and its ancestors by `parent` are the line. A version is accounted for if it is on the line, or
 * if one there names it in `merges`. Any other version makes a pending change, if it makes one and is entitled to. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_BRANCHES_H
#define ALDER_TOPIC_HISTORY_GRAPH_BRANCHES_H

#include "topic/history/tables/topic_state.h"
#include "topic/rules/change.h"

struct history;

typedef ARRAY_OF(struct descriptor_ref) version_list;

/* It holds its descriptors. */
struct branches {
    ARRAY_OF(struct version_change) pending; /* In ascending order. */
    version_list unfinished;                 /* Those versions, and the ones that a further cut could add to them. */
    struct descriptor *sound;                /* See soundness_find_sound. */
    bool is_fresh;
};

/* Lent until the next call that writes. */
enum alder_status history_branches(struct history *h, const struct branches **out, struct alder_error *err);
void branches_free(struct branches *branches);

/* Whether only the owner may repeat a change. */
enum alder_status branches_need_owner(const struct version_change *change, bool *needs, struct alder_error *err);

#endif
