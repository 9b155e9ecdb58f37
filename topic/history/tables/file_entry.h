/* What the store keeps about one file. files.h reads it, and file_rows.c encodes it. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_FILE_ENTRY_H
#define ALDER_TOPIC_HISTORY_TABLES_FILE_ENTRY_H

#include "event/file.h"

enum { FILE_HOLDERS_MAX = 4, FILE_HOLDER_SIZE = 16 };

/* The same across a node's restarts, as in receipts for seals. */
struct file_holder {
    uint8_t bytes[FILE_HOLDER_SIZE];
};

struct file_entry {
    struct file_ref ref;
    uint64_t arrival;  /* Of the first seal that named it, or 0. */
    uint64_t names;    /* The events that name it, */
    uint64_t standing; /* and those of them that are neither withdrawn nor void. */
    uint64_t kept;     /* Those of these that are kept writes. */
    bool is_requested; /* A request of this node's names it. */
    bool is_own;       /* It was published from this node. */

    uint64_t held_bytes; /* Of its size. */
    bool is_whole;
    bool is_reserved;       /* Quotas count all of it, held or not. */
    uint64_t lent_until_ms; /* Unless 0, retention leaves it out until then: see retention/loans.h. */
    uint64_t lease;         /* Unless 0, a keeper may not drop it. The lease began at this arrival. */
    bool is_too_large;      /* A keeper ended the lease for that reason alone, so a larger quota can renew it. */

    uint64_t holder_count; /* For an own file, some of the nodes that have said that they hold all of it. */
    struct file_holder holders[FILE_HOLDERS_MAX];
};

/* Only such a file is served, fetched or spoken of. */
static inline bool file_entry_stands(const struct file_entry *file)
{
    return file->standing > 0;
}

static inline bool file_entry_is_pinned(const struct file_entry *file)
{
    return file->lease != 0 && file->standing > 0;
}

/* It was only here, and damage has taken some of it. */
static inline bool file_entry_is_lost(const struct file_entry *file)
{
    return file->is_own && !file->is_whole && file->holder_count == 0 && file->standing > 0;
}

static inline bool file_entry_is_only_here(const struct file_entry *file)
{
    return file->is_own && file->is_whole && file->holder_count == 0 && (file->standing > 0 || file->is_requested);
}

#endif
