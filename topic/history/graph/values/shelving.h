/* Writing the rows of tables/kept_writes.h, and what follows from them: the CID index, the list of what expires, the
 * names of files, and the totals. It leaves the slots alone. */
#ifndef ALDER_TOPIC_HISTORY_GRAPH_VALUES_SHELVING_H
#define ALDER_TOPIC_HISTORY_GRAPH_VALUES_SHELVING_H

#include "topic/history/graph/writer.h"
#include "topic/history/tables/kept_writes.h"

/* Files a copy of the seal under a new arrival. A write of it must follow. */
enum alder_status shelving_add_seal(struct history *h, const struct seal *seal, const struct cid *cid,
                                    uint64_t *arrival, struct alder_error *err);
/* Saves a write, and sets its has_file. `before` is NULL for a new one, and only the size of its content is read. The
 * new content may not be borrowed from the table. */
enum alder_status shelving_save(struct history *h, const struct kept_write *before, struct kept_write *after,
                                struct alder_error *err);
/* Its seal goes with the last. */
enum alder_status shelving_remove(struct history *h, const struct kept_write *write, struct alder_error *err);
/* The same for a purged topic, whose other rows are swept anyway: only takes the first write that is left, and its
 * seal, out of their table and the CID index. ALDER_END if none is left. */
enum alder_status shelving_sweep(struct overlay *overlay, uint64_t topic_number, struct kept_write *last,
                                 struct alder_error *err);

#endif
