/* The versions of a topic's descriptor. The open ones are where the search for changes to merge starts (branches.h): a
 * version is closed once another leads to it, or once nothing of it is left to merge.
 *
 * A merge of format 1 did not name what it merged. So a version that could be one closes every version that its seal
 * descends from. To do that without walking the history, each seal record lists the open ones among its ancestors, as
 * `rivals`. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VERSIONS_H
#define ALDER_TOPIC_HISTORY_GRAPH_VERSIONS_H

#include "topic/history/graph/writer.h"

/* Stores a verified descriptor, which becomes current if it is the greatest. */
enum alder_status versions_add(struct history *h, struct descriptor *descriptor, struct alder_error *err);
/* Stores one that a kept write names, and that is no greater than the current one. It opens no branch. */
enum alder_status versions_add_past(struct history *h, const struct descriptor *descriptor, struct alder_error *err);
/* ALDER_END unless the topic holds it. */
enum alder_status versions_find(const struct history *h, struct descriptor_ref ref, struct alder_error *err);
/* For a new record, and the version that its seal brings in, or NULL. */
enum alder_status versions_inherit(struct history *h, struct seal_record *record, const struct descriptor *brought,
                                   struct alder_error *err);
/* For when anything has happened that bears on the branches or the audience. */
void versions_touch(struct history *h);

/* Moves *ref, zeroed at first, to the next open version in no useful order, or gives ALDER_END. */
enum alder_status versions_next_open(const struct history *h, struct descriptor_ref *ref, struct alder_error *err);
/* Leaves open exactly the current version and these, which are in descending order. It changes no branch. */
enum alder_status versions_open_only(struct history *h, const version_list *versions, struct alder_error *err);
/* A version that another names. *out is NULL unless it is held and is a lesser one of the topic. */
enum alder_status versions_load_below(const struct history *h, const struct descriptor *above, const struct cid *cid,
                                      struct descriptor **out, struct alder_error *err);

/* A seal that brings in a version which a device signed. Retention may have dropped it since. */
struct bringer {
    struct descriptor_ref version;
    uint64_t arrival;
};

/* Moves *bringer to the next by version and arrival, or gives ALDER_END. */
enum alder_status versions_next_bringer(const struct history *h, struct bringer *bringer, struct alder_error *err);

#endif
