/* Keeps the folder's files in line with the store: removes those that a commit has listed, sweeps orphans, and counts
 * what an import has put there. Unlinking can take seconds, so each job of that has a thread. */
#ifndef ALDER_NODE_HOST_FILE_UPKEEP_H
#define ALDER_NODE_HOST_FILE_UPKEEP_H

#include <pthread.h>

#include "node/host/engine.h"
#include "node/repair/stray_files.h"

enum file_job { FILE_JOB_NONE, FILE_JOB_REMOVE, FILE_JOB_SWEEP };

/* Set `engine` and zero the rest. */
struct file_upkeep {
    struct engine *engine;
    uint64_t doomed_seen; /* See core_files_doomed. */
    bool is_clear;        /* No file was listed then. */
    uint64_t retry_ms, sweep_ms;
    bool has_warned;

    /* The thread has these until it sets is_done. */
    enum file_job job;
    pthread_t thread;
    uint64_t began_ms, sweeps_before_us;
    struct doomed_files doomed;
    struct alder_error outcome;
    atomic_bool is_done, hurries;
};

/* Call it each turn, after the core's tick. Returns when it is next due. */
uint64_t file_upkeep_turn(struct file_upkeep *upkeep);
/* Waits for the job in hand. What is left stays listed, for whoever holds the folder next. */
void file_upkeep_close(struct file_upkeep *upkeep);

/* For CONTROL_COUNT_FILE. */
enum alder_status file_upkeep_count(struct engine *engine, const struct control_message *message,
                                    struct alder_error *err);

#endif
