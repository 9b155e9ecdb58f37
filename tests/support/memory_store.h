/* What tests need of a store in memory, beyond what the simulator does. */
#ifndef ALDER_TESTS_SUPPORT_MEMORY_STORE_H
#define ALDER_TESTS_SUPPORT_MEMORY_STORE_H

#include "sim/memory_store.h"

/* Commits whatever waits in an overlay on this store, at once. */
enum alder_status memory_store_drain(struct memory_store *memory, struct overlay *overlay, struct alder_error *err);
/* The size of its keys and values. */
uint64_t memory_store_bytes(struct memory_store *memory);

#endif
