/* A table of values by key that lasts for one import, for what would not fit in memory. It spills into a nameless file
 * where SQLite keeps its temporary ones. */
#ifndef ALDER_STORE_SCRATCH_H
#define ALDER_STORE_SCRATCH_H

#include "base/bytes.h"
#include "base/error.h"

struct scratch;

/* Call scratch_close whatever it returns. */
enum alder_status scratch_open(struct scratch **out, struct alder_error *err);
void scratch_close(struct scratch *scratch);

enum alder_status scratch_put(struct scratch *scratch, struct slice key, struct slice value, struct alder_error *err);
/* Both copy out a value of exactly that size, or give ALDER_END. */
enum alder_status scratch_get(struct scratch *scratch, struct slice key, void *value, size_t size,
                              struct alder_error *err);
/* The row after `key` among the keys of that length with the same first byte. Its key replaces `key`. */
enum alder_status scratch_next(struct scratch *scratch, uint8_t *key, size_t key_len, void *value, size_t size,
                               struct alder_error *err);

#endif
