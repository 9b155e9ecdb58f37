/* What a reader does when it meets damage. */
#ifndef ALDER_NODE_READ_DAMAGE_H
#define ALDER_NODE_READ_DAMAGE_H

#include "node/client/report.h"
#include "node/read/merge.h"

/* Where the merge has just given ALDER_CORRUPT, as far as is known. */
struct damage_site damage_site_of(const struct merge *merge);

typedef enum alder_status damage_read(void *context, bool refresh, uint64_t deadline_ms, struct alder_error *err);

/* For a subscription: calls `read` until that gives anything but ALDER_CORRUPT, having the host mend what it meets.
 * `read` is told whether to refresh the merge first. ALDER_END also while the host is fetching a seal again, of which
 * the feed will bring news. */
enum alder_status damage_read_through(struct merge *merge, damage_read *read, void *context, uint64_t deadline_ms,
                                      struct alder_error *err);

#endif
