/* Taking the files out of an indexed archive, once its seals have been judged. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_IMPORT_FILES_H
#define ALDER_NODE_CLIENT_ARCHIVE_IMPORT_FILES_H

#include "node/client/archive/archive.h"
#include "node/client/node.h"

/* Stores the blocks that the archive has of each file that a standing event names, and counts the files that become
 * whole. After ALDER_MALFORMED or ALDER_LIMIT, which tell of the first bad or oversized file, the others are stored. */
enum alder_status import_files(struct alder_node *node, struct archive *archive, uint64_t *completed,
                               struct alder_error *err);

#endif
