/* The files that the host is reading or writing, and what each job does to one. Few are open at once, and fewer have
 * descriptors, however many there are. */
#ifndef ALDER_NODE_HOST_FILES_OPEN_FILES_H
#define ALDER_NODE_HOST_FILES_OPEN_FILES_H

#include "node/files/blocks.h"
#include "node/host/files/task.h"

enum { OPEN_FILES_MAX = 32 };

/* Set `folder` in a zeroed one. It belongs to one thread. */
struct open_files {
    const struct folder *folder;
    uint64_t uses;
    struct open_file {
        struct blocks *blocks; /* NULL in a free slot. */
        struct file_id id;
        uint64_t opening, used; /* Values of `uses`. */
        bool is_awake;          /* It may have descriptors. */
        bool is_counted;
        uint64_t held_bytes, written_bytes; /* At the last sync, and since. */
    } all[OPEN_FILES_MAX];
};

/* Does what does not wait for the disk to sync. True if that ends the task. If not, it needs open_files_wait, and then
 * this call again. */
bool open_files_run(struct open_files *files, struct disk_task *task);
/* The slow part. Another thread may do it. */
void open_files_wait(const struct folder *folder, struct disk_task *task);
/* Gives up all descriptors. */
void open_files_rest(struct open_files *files);
/* Syncs what has been written. */
void open_files_close(struct open_files *files);

#endif
