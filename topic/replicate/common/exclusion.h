/* What this node has been told of not being a reader of a private topic. It is kept in the store, where readers in
 * other processes see it. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_EXCLUSION_H
#define ALDER_TOPIC_REPLICATE_COMMON_EXCLUSION_H

#include "topic/replicate/common/env.h"

/* Reads it from any view of the store. */
enum alder_status exclusion_read(struct exclusion *out, struct store *store, const struct topic_state *topic,
                                 struct alder_error *err);
/* ALDER_REJECTED, with a message for the user, unless the kind is EXCLUSION_NONE. */
enum alder_status exclusion_explain(enum exclusion_kind kind, struct alder_error *err);

/* Stores a change, and tells the operator of it. */
void exclusion_set(struct env *env, struct exclusion exclusion);
/* Tells the driver once a change is committed. */
void exclusion_tick(struct env *env);
void exclusion_commit_failed(struct env *env);

#endif
