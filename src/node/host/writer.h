/* The writer thread: it commits one batch while the loop thread fills the next. */
#ifndef ALDER_NODE_HOST_WRITER_H
#define ALDER_NODE_HOST_WRITER_H

#include <uv.h>

#include "node/folder/clock.h"
#include "topic/history/store/store.h"

struct writer;

/* Makes the database if need be. `done` is signalled after each commit, and when the room changes or there is a
 * warning; all three must outlive the writer. */
enum alder_status writer_open(struct writer **out, const struct folder *folder, const struct folder_clock *clock,
                              uv_async_t *done, struct alder_error *err);
/* Waits for the commit in flight, and leaves *slot NULL, as it may be already. */
void writer_close(struct writer **slot);

/* One at a time. Once commits pause, what they erased is scrubbed from the files, and freed space goes back to the
 * file system. With gives_back that is done before this one is reported. */
void writer_commit(struct writer *writer, const struct store_batch *batch, bool gives_back);
/* True once for each commit that has ended; outcome->status is then ALDER_OK or its failure. */
bool writer_take_outcome(struct writer *writer, struct alder_error *outcome);
/* True once each time that checkpoints or scrubs have begun to fail. */
bool writer_take_warning(struct writer *writer, struct alder_error *warning);
/* As database_measure_room gave it: after the latest commit, and twice a second while there is little. */
uint64_t writer_room(const struct writer *writer);

#endif
