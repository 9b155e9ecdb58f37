/* Replaying what is stored, a page or all of it, in either direction. */
#ifndef ALDER_NODE_READ_LOG_H
#define ALDER_NODE_READ_LOG_H

#include "node/read/merge.h"

/* Opens the lease of a merge that is initialised, and places the merge at the log's first event. */
enum alder_status log_start(struct merge *merge, const struct alder_read_options *options, struct alder_error *err);
/* Fills merge->presenter.event, and counts an event off *events_left. */
enum alder_status log_next(struct merge *merge, uint64_t *events_left, struct alder_error *err);

#endif
