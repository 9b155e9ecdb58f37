/* A job on the blocks of a file, on its way between the host's threads. */
#ifndef ALDER_NODE_HOST_FILES_TASK_H
#define ALDER_NODE_HOST_FILES_TASK_H

#include <sys/queue.h>

#include "node/files/marks.h"
#include "topic/replicate/common/blocks.h"

/* It belongs to the thread that has it in its queue. */
struct disk_task {
    STAILQ_ENTRY(disk_task) in_queue;
    struct block_job job;
    bool forgets; /* In place of the job: job.file.id has been removed. */

    bool has_waited; /* Its slow part is done. */
    struct buffer bytes;
    struct marks *marks; /* What a sync covers. */
    uint64_t opening;    /* Of the handle that those are from. */
    bool is_counted;     /* The outcome's figure is good without a count. */
    struct block_outcome outcome;
    struct alder_error error;
};

STAILQ_HEAD(disk_tasks, disk_task);

#endif
