/* The sub-folder `files`. It has a directory for each file, named by its id, or `new-...` while it is being published.
 * See segment.h for what is in one. Any thread of any process may make these calls, which act as the folder's owner. */
#ifndef ALDER_NODE_FILES_SHELF_H
#define ALDER_NODE_FILES_SHELF_H

#include "event/file.h"
#include "node/folder/folder.h"

#define FOLDER_FILES "files"

bool shelf_has(const struct folder *folder, const struct file_id *id);
/* Calls `visit` for each file of which anything is here, in no order, until that gives other than ALDER_OK. */
enum alder_status shelf_list(const struct folder *folder,
                             enum alder_status (*visit)(void *context, const struct file_id *id,
                                                        struct alder_error *err),
                             void *context, struct alder_error *err);
/* Durably removes the files, locked or not, with one sync. It tries them all, and one that is not here is no failure.
 */
enum alder_status shelf_remove(const struct folder *folder, const struct file_id *ids, size_t count,
                               struct alder_error *err);
/* Removes what nobody locks and `is_named` denies, and what killed publishers have left. It asks while it has the
 * file's lock, so an answer from the store as it is then cannot be overtaken by a publisher that finishes. */
enum alder_status shelf_sweep(const struct folder *folder, bool (*is_named)(void *context, const struct file_id *id),
                              void *context, struct alder_error *err);

/* ALDER_IO unless the disk can take that many bytes, and still has room and inodes for the database to go on. */
enum alder_status shelf_check_room(const struct folder *folder, uint64_t bytes, struct alder_error *err);

/* For the other modules here. Those that return an int give a descriptor, or -1 with errno set. */

/* Opens a file's directory. */
int shelf_open(const struct folder *folder, const char *name);
/* Makes it first, if need be. With `locks`, the descriptor keeps shelf_sweep off it. */
int shelf_make(const struct folder *folder, const char *name, bool locks);
/* These three return 0 or an errno value. */
int shelf_rename(const struct folder *folder, const char *from, const char *to);
int shelf_delete(const struct folder *folder, const char *name);
/* Makes the names in that directory durable, and its own. */
int shelf_sync(const struct folder *folder, int directory);
/* Puts an errno value into words. */
enum alder_status shelf_error(const struct folder *folder, int code, const char *verb, struct alder_error *err);

#define SHELF_NEW_PREFIX "new-"

#endif
