/* Checks signatures on several cores. Its threads start with the first batch that is worth sharing.
 * They are not libuv's, whose one pool belongs to the application, takes its signals, and answers only through a loop:
 * here the caller needs the answers within its turn, and works along. */
#ifndef ALDER_NODE_VERIFIER_POOL_H
#define ALDER_NODE_VERIFIER_POOL_H

#include "event/signature.h"

struct verifier_pool;

/* NULL when memory runs out. */
struct verifier_pool *verifier_pool_new(void);
/* Accepts NULL. */
void verifier_pool_free(struct verifier_pool *pool);
/* For one thread at a time, which does its share of the work. */
const struct verifier *verifier_pool_verifier(const struct verifier_pool *pool);

#endif
