/* The handle behind alder_log and alder_subscribe. */
#ifndef ALDER_NODE_READ_READER_H
#define ALDER_NODE_READ_READER_H

#include "node/read/worker.h"
#include "topic/history/read/resume.h"

struct alder_reader {
    struct merge merge;
    struct subscription subscription; /* Zeroed for a log. */
    struct worker *worker;            /* NULL unless its group is shared. */
    /* alder_reader_repeats': what led up to a subscription's bookmark, and to the event that was ahead of that. */
    struct ancestry bookmarked, ahead;
    /* A log's. */
    uint64_t events_left;
};

#endif
