/* The store interface in memory, for simulations and tests. */
#ifndef ALDER_SIM_MEMORY_STORE_H
#define ALDER_SIM_MEMORY_STORE_H

#include "base/map.h"
#include "topic/history/store/overlay.h"

struct memory_store;

/* Stores that share a pool keep one copy of each large value between them, so that ten thousand simulated nodes can
 * hold the same events. After the last store, map_free releases the pool. */
void memory_pool_init(struct map *pool, struct random *random);
/* pool may be NULL; random gives the id. NULL when memory runs out. */
struct memory_store *memory_store_new(struct map *pool, struct random *random);
/* The same rows under the same id: a copied data folder. */
struct memory_store *memory_store_clone(const struct memory_store *memory);
void memory_store_free(struct memory_store *memory);

struct store *memory_store_view(struct memory_store *memory);
/* Copies the batch in, whole or not at all. */
enum alder_status memory_store_commit(struct memory_store *memory, const struct store_batch *batch,
                                      struct alder_error *err);

#endif
