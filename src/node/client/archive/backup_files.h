/* The files of a backup. They are copied before the database and again after it, so that the copy has each file that
 * its database names, although events come and go meanwhile. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_BACKUP_FILES_H
#define ALDER_NODE_CLIENT_ARCHIVE_BACKUP_FILES_H

#include "node/client/node.h"

/* Copies from the node's folder what `books` says is held, and the draft lacks. Every block is checked. */
enum alder_status backup_files_copy(struct alder_node *node, struct database *books, const struct folder *draft,
                                    struct alder_error *err);
/* Removes those that the draft's own database does not name. */
enum alder_status backup_files_prune(struct database *books, const struct folder *draft, struct alder_error *err);

#endif
