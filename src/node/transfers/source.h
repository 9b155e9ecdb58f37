/* From an event's CID to its file's blocks and key. */
#ifndef ALDER_NODE_TRANSFERS_SOURCE_H
#define ALDER_NODE_TRANSFERS_SOURCE_H

#include "node/client/node.h"
#include "node/files/file_reader.h"

/* Zeroed is empty. It must not move. */
struct file_source {
    struct topic_ref topic;
    struct file_ref ref;
    struct file_reader *reader;
    struct alder_file shown;
    char name[FILE_NAME_MAX + 1], type[FILE_TYPE_MAX + 1];
};

/* Waits on the handle, and fails as alder_download_open does. Free it in any case. */
enum alder_status file_source_find(struct file_source *out, struct alder_node *node, struct alder_handle *handle,
                                   const struct alder_cid *cid, const char *as, uint64_t deadline_ms,
                                   struct alder_error *err);
void file_source_free(struct file_source *source);

#endif
