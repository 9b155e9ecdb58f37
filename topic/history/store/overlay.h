/* Uncommitted writes, laid over the committed store. One batch is in flight while the next fills, and a key that is
 * rewritten before its batch leaves is written once. */
#ifndef ALDER_TOPIC_HISTORY_STORE_OVERLAY_H
#define ALDER_TOPIC_HISTORY_STORE_OVERLAY_H

#include "topic/history/store/store.h"

struct overlay;

/* committed must outlive it. NULL when memory runs out. */
struct overlay *overlay_new(struct store *committed, size_t bytes_max);
void overlay_free(struct overlay *overlay);

/* The store as it will be once every write so far is committed. Validation reads this. */
struct store *overlay_view(struct overlay *overlay);
/* The store beneath. A batch in flight can show there, whole and durable, before overlay_committed is called. */
struct store *overlay_base(struct overlay *overlay);

/* Each copies what it is given. A write that runs out of memory spoils the overlay (see overlay_spoil), so several
 * writes in a row need one check, of the last or of overlay_status. */
enum alder_status overlay_put(struct overlay *overlay, enum store_table table, struct slice key, struct slice value,
                              struct alder_error *err);
enum alder_status overlay_delete(struct overlay *overlay, enum store_table table, struct slice key,
                                 struct alder_error *err);
/* Takes over value's memory without copying it, and leaves *value empty, also when it fails. A buffer that has failed
 * spoils the overlay. */
enum alder_status overlay_put_buffer(struct overlay *overlay, enum store_table table, struct slice key,
                                     struct buffer *value, struct alder_error *err);

/* For a change that failed half-way: until overlay_discard, writes and overlay_take_batch fail with this cause, so the
 * half never reaches the disk. */
void overlay_spoil(struct overlay *overlay, const struct alder_error *cause);
enum alder_status overlay_status(const struct overlay *overlay, struct alder_error *err);

/* Whether it holds bytes_max or more. Writes still succeed, so a change is never cut short; the caller pauses input. */
bool overlay_is_full(const struct overlay *overlay);
void overlay_set_bytes_max(struct overlay *overlay, size_t bytes_max);
/* Whether every write so far is committed. */
bool overlay_is_empty(const struct overlay *overlay);

/* The serial of the batch that holds the latest write: all written so far is durable once overlay_committed_serial
 * reaches it. A discard voids every serial above overlay_committed_serial. */
uint64_t overlay_written_serial(const struct overlay *overlay);
uint64_t overlay_committed_serial(const struct overlay *overlay);

/* Puts the waiting writes in flight. ALDER_END if there are none, or a batch is in flight already. Any other failure
 * is to be handled as a failed commit. *batch stays valid and unchanged until one of the two calls below. */
enum alder_status overlay_take_batch(struct overlay *overlay, const struct store_batch **batch,
                                     struct alder_error *err);
/* The batch in flight is durable, and reads of the committed store now see it. */
void overlay_committed(struct overlay *overlay);
/* After a failed commit: forgets the batch in flight and every later write, since they may rest on it. */
void overlay_discard(struct overlay *overlay);

#endif
