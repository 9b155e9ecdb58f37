/* What a rebuild works with, and what it has to report. */
#ifndef ALDER_TOPIC_HISTORY_REPAIR_REBUILD_PLAN_H
#define ALDER_TOPIC_HISTORY_REPAIR_REBUILD_PLAN_H

#include "event/file.h"
#include "topic/history/history.h"

struct rebuild_plan {
    struct store *from;        /* Every record in it can be read, and any may be false or missing. */
    struct history_node *node; /* On an empty store. */
    struct moment now;
    /* Commits the node's overlay. */
    enum alder_status (*commit)(void *context, struct alder_error *err);
    /* What the folder holds of a file. */
    void (*measure_file)(void *context, const struct file_ref *file, uint64_t *held_bytes, bool *is_whole);
    void *context;

    uint64_t topics_rejoined; /* Out: those whose membership and local retention were lost. */
    uint64_t events_unplaced; /* Out: those whose place or whose topic is lost, as far as is known. */
};

#endif
