/* The host's work on the blocks of files, off its loop. One thread reads, checks and writes them. Another syncs,
 * so that nothing waits behind that. Both start with the first job. All calls are the loop thread's. */
#ifndef ALDER_NODE_HOST_FILES_DISK_H
#define ALDER_NODE_HOST_FILES_DISK_H

#include <uv.h>

#include "node/host/files/task.h"

struct disk;

/* `done` is signalled when disk_deliver has something to do. */
enum alder_status disk_open(struct disk **out, const struct folder *folder, uv_async_t *done, struct alder_error *err);
/* Finishes the jobs that it has, tells nobody of them, and syncs what they wrote. Accepts NULL. */
void disk_close(struct disk *disk);

/* Copies the job and the bytes. Fails only for want of memory or a thread, and nothing is then delivered. */
enum alder_status disk_submit(struct disk *disk, const struct block_job *job, struct slice bytes,
                              struct alder_error *err);
/* For a file that has been removed: gives up its descriptors, after the jobs that came before. */
void disk_forget(struct disk *disk, const struct file_id *id);

/* Reports each job that has ended. The callback may submit more. */
void disk_deliver(struct disk *disk,
                  void (*done)(void *context, const struct block_job *job, const struct block_outcome *outcome),
                  void *context);

#endif
