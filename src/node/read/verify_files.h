/* Checking the blocks of files again. A damaged block is no longer held once it has been read, so repairing is only
 * telling the host, which then fetches it as it would any other. */
#ifndef ALDER_NODE_READ_VERIFY_FILES_H
#define ALDER_NODE_READ_VERIFY_FILES_H

#include "node/client/node.h"
#include "node/repair/inspection.h"

/* Adds the files of a topic, or with NULL of all, to what has been found. */
enum alder_status verify_files(struct inspection *found, struct alder_node *node, const char *topic, bool repairs,
                               struct alder_error *err);

#endif
