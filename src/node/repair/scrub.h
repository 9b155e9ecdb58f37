/* Clearing a folder's files of what its store has erased. */
#ifndef ALDER_NODE_REPAIR_SCRUB_H
#define ALDER_NODE_REPAIR_SCRUB_H

#include "node/folder/folder.h"

/* database_scrub, with the folder's write connection. The copies that rebuilds have left go first, since they may hold
 * the same events. */
enum alder_status scrub_folder(const struct folder *folder, struct database *database, struct alder_error *err);

#endif
