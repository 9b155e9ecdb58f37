/* A topic's subjects, in the order of their bytes in NFC. They are sorted in runs: short ones where the store has them
 * in order already, and one run of all in a private topic, whose subjects are not on the disk in plain text. */
#ifndef ALDER_NODE_READ_STATE_LISTING_H
#define ALDER_NODE_READ_STATE_LISTING_H

#include "node/read/state/reading.h"

struct subject_listing {
    const char *pattern, *after; /* Borrowed, and in NFC. */
    struct values_listing rows;
    bool has_all;        /* The run is the last. */
    struct buffer texts; /* The run's subjects, each with its NUL. */
    size_t count;
    const char **sorted; /* NULL while the run is being gathered. */
    size_t given;
};

/* Of the subjects that match the expanded pattern, those past `after`, which may be empty. */
void listing_start(struct subject_listing *listing, const char *pattern, const char *after);
void listing_free(struct subject_listing *listing);

/* Lends the next subject, which may be unset. *out is NULL after a bounded step of work that has found none yet.
 * ALDER_END after the last. */
enum alder_status listing_next(struct subject_listing *listing, struct value_reading *reading, const char **out,
                               struct alder_error *err);

#endif
