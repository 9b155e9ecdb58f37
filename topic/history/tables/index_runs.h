/* Inside the index: sorted runs of entries, and their merging.
 *
 * A run is a series of chunks in STORE_INDEX_RUNS, each keyed by the run and the chunk's last entry, so one seek finds
 * the chunk for a hash. A merge moves entries from the front of its inputs to the end of its output. Every entry is
 * therefore in exactly one sorted run at every commit, and a look-up need not know that a merge is under way. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_INDEX_RUNS_H
#define ALDER_TOPIC_HISTORY_TABLES_INDEX_RUNS_H

#include "topic/history/store/overlay.h"

/* Only this much of a hash is kept, so the caller confirms each match against the seal record. */
enum { INDEX_PREFIX_SIZE = 6 };
/* Stored as two big-endian numbers of six bytes. Two chunks just fit a page of 8 KiB. */
enum { INDEX_ENTRY_SIZE = 12, INDEX_CHUNK_ENTRIES = 332, INDEX_CHUNK_SIZE = INDEX_ENTRY_SIZE * INDEX_CHUNK_ENTRIES };

struct index_entry {
    uint64_t prefix;
    uint64_t tag; /* Twice the arrival, plus one for a removal, which then sorts right after the entry it undoes. */
};

static inline struct index_entry index_entry_read(const uint8_t *bytes)
{
    return (struct index_entry){bytes_get_uint(bytes, 4) << 16 | bytes_get_uint(bytes + 4, 2),
                                bytes_get_uint(bytes + 6, 2) << 32 | bytes_get_uint(bytes + 8, 4)};
}

static inline void index_entry_write(uint8_t *bytes, struct index_entry entry)
{
    bytes_put_uint(bytes, INDEX_PREFIX_SIZE, entry.prefix);
    bytes_put_uint(bytes + INDEX_PREFIX_SIZE, INDEX_ENTRY_SIZE - INDEX_PREFIX_SIZE, entry.tag);
}

static inline bool index_entry_before(struct index_entry a, struct index_entry b)
{
    return a.prefix != b.prefix ? a.prefix < b.prefix : a.tag < b.tag;
}

/* ALDER_CORRUPT unless it is one to INDEX_CHUNK_ENTRIES whole entries. */
enum alder_status index_chunk_check(struct slice chunk, struct alder_error *err);

/* Makes a run of sorted entries, and takes each merge a step further. */
enum alder_status index_runs_add(struct overlay *overlay, const struct index_entry *entries, size_t count,
                                 struct alder_error *err);

/* Lowers *least_tag to the least tag, from wanted.tag on, that any run has under wanted.prefix. */
enum alder_status index_runs_find(struct store *store, struct index_entry wanted, uint64_t *least_tag,
                                  struct alder_error *err);

#endif
