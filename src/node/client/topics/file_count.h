/* Telling the host that this process has put a file's blocks in the folder, or has found some damaged. */
#ifndef ALDER_NODE_CLIENT_TOPICS_FILE_COUNT_H
#define ALDER_NODE_CLIENT_TOPICS_FILE_COUNT_H

#include "event/file.h"
#include "node/client/node.h"

/* The host counts what is held of the file, and answers once that is stored. Sync the blocks first. ALDER_NOT_FOUND if
 * none of the topic's events names the file. */
enum alder_status file_count_afresh(struct alder_node *node, const struct cid *topic, const struct file_id *id,
                                    struct alder_error *err);

/* The same, before blocks are put that the user has asked for. ALDER_LIMIT if the file does not fit the topic's window
 * or quota. */
enum alder_status file_make_room(struct alder_node *node, const struct cid *topic, const struct file_id *id,
                                 struct alder_error *err);

#endif
