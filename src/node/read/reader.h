/* The handle behind alder_log and alder_subscribe. */
#ifndef ALDER_NODE_READ_READER_H
#define ALDER_NODE_READ_READER_H

#include "node/read/worker.h"
#include "topic/history/read/resume.h"

/* What led up to a subscription's bookmark, and to the event that was ahead of that. */
struct given_elsewhere {
    struct ancestry bookmarked, ahead;
};

struct alder_reader {
    struct merge merge;
    struct subscription subscription;  /* Zeroed for a log. */
    struct worker *worker;             /* NULL unless its group is shared. */
    struct given_elsewhere *elsewhere; /* NULL until alder_reader_repeats. */
    /* A log's. */
    uint64_t events_left;
};

#endif
