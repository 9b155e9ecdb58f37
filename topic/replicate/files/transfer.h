/* One file, or a range of its leaves, on its way here: who has it, and how far it has got. It goes through the segments
 * in order, with a few open at a time. */
#ifndef ALDER_TOPIC_REPLICATE_FILES_TRANSFER_H
#define ALDER_TOPIC_REPLICATE_FILES_TRANSFER_H

#include "topic/replicate/files/books.h"
#include "topic/replicate/files/parts.h"

enum { TRANSFER_PARTS_MAX = 2, SOURCES_MAX = 24 };

#define NO_GAP UINT32_MAX

struct source {
    struct trader *trader;
    enum stance stance; /* STANCE_SOME or more. */
};

struct transfer {
    struct file_ref file;
    uint64_t ticket; /* Of the want; 0 if the policy takes the file. */
    uint32_t first_leaf, end_leaf;
    uint32_t next_segment, end_segment;
    uint32_t gap_segment;                  /* The first that was closed incomplete. */
    uint32_t closed_leaves;                /* Wanted and held, in the segments that were closed. */
    struct part *open[TRANSFER_PARTS_MAX]; /* In order. */
    size_t open_count;
    ARRAY_OF(struct source) sources;
};

void transfer_init(struct transfer *transfer, const struct file_ref *file, const struct file_want *want);
/* Closes its parts and forgets its sources. */
void transfer_stop(struct transfer *transfer, struct parts *parts);

bool transfer_takes_all(const struct transfer *transfer);
bool transfer_is_complete(const struct transfer *transfer);
bool transfer_is_surveyed(const struct transfer *transfer);
/* The slots of an open part that it wants and does not have. */
struct slots transfer_lacks(const struct transfer *transfer, const struct part *part);
/* Fills in `leaves`, `ready_leaf` and `sources`. */
void transfer_measure(const struct transfer *transfer, struct file_progress *out);

/* Closes the parts that are complete, and opens the next. */
void transfer_advance(struct transfer *transfer, struct parts *parts);
/* Closes an open part that nobody can complete for now. */
void transfer_skip(struct transfer *transfer, struct parts *parts, size_t index);
/* Goes back to that segment, before which it has no gap. What the traders said of the open parts is forgotten. */
void transfer_rewind(struct transfer *transfer, struct parts *parts, uint32_t segment);
uint32_t transfer_first_segment(const struct transfer *transfer);

/* With a stance below STANCE_SOME the trader is no source. */
void transfer_note_source(struct transfer *transfer, struct trader *trader, enum stance stance);
size_t transfer_count_sources(const struct transfer *transfer, enum stance stance);

#endif
