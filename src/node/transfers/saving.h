/* Writing a download to a path, over as many calls as it takes. */
#ifndef ALDER_NODE_TRANSFERS_SAVING_H
#define ALDER_NODE_TRANSFERS_SAVING_H

#include "node/client/node.h"

struct saving;

/* ALDER_INVALID for a terminal, and for a file of the data folder. */
enum alder_status saving_open(struct saving **out, struct alder_node *node, const char *path, struct alder_error *err);
bool saving_is_to(const struct saving *saving, const char *path);
/* Gives how many of the bytes it took. Only a pipe or a device can take fewer, or give ALDER_TIMEOUT. */
enum alder_status saving_write(struct saving *saving, struct slice bytes, size_t *taken, struct alder_handle *handle,
                               uint64_t deadline_ms, struct alder_error *err);
/* Frees it, and does as destination_finish. Accepts NULL. */
enum alder_status saving_finish(struct saving *saving, enum alder_status outcome, struct alder_error *err);
/* Whether a failure discards what was written. */
bool saving_is_atomic(const struct saving *saving);

#endif
