/* The store interface in memory, for simulations and tests. */
#ifndef ALDER_SIM_MEMORY_STORE_H
#define ALDER_SIM_MEMORY_STORE_H

#include "base/random.h"
#include "topic/history/store/overlay.h"

struct memory_store;
struct value_pool;

/* Stores that share a pool keep one copy of each large value between them. pool may be NULL; random gives the id.
 * NULL when memory runs out. */
struct memory_store *memory_store_new(struct value_pool *pool, struct random *random);
/* The same rows under the same id: a copied data folder. */
struct memory_store *memory_store_clone(const struct memory_store *memory);
void memory_store_free(struct memory_store *memory);

struct store *memory_store_view(struct memory_store *memory);
/* Copies the batch in, whole or not at all. */
enum alder_status memory_store_commit(struct memory_store *memory, const struct store_batch *batch,
                                      struct alder_error *err);
/* Commits whatever waits in an overlay on this store, at once. */
enum alder_status memory_store_drain(struct memory_store *memory, struct overlay *overlay, struct alder_error *err);
/* The size of its keys and values. */
uint64_t memory_store_bytes(const struct memory_store *memory);

#endif
