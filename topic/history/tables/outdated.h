/* A topic whose owner has named a feature that this release lacks. The store keeps that descriptor, so that a later
 * release can judge it again. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_OUTDATED_H
#define ALDER_TOPIC_HISTORY_TABLES_OUTDATED_H

#include "topic/history/tables/catalogue.h"

/* The feature's name, borrowed as a row is; ALDER_END if the topic needs none. */
enum alder_status outdated_find(struct slice *feature, const struct history_view *view, struct alder_error *err);
/* ALDER_UNSUPPORTED, saying what to do, if it needs one. */
enum alder_status outdated_check(const struct history_view *view, struct alder_error *err);
/* The same by id, where a topic that is not held needs none. */
enum alder_status outdated_check_topic(struct store *store, const struct cid *topic, struct alder_error *err);

#endif
