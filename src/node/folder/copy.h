/* Copying a data folder's files, for a backup. */
#ifndef ALDER_NODE_FOLDER_COPY_H
#define ALDER_NODE_FOLDER_COPY_H

#include "node/folder/folder.h"

/* Copies all but the database, locks and other data folders inside it, with the file behind a link in the link's place.
 * If alder.ini names a network key elsewhere, the copy gets that key, and an alder.ini that names it there. */
enum alder_status copy_files(const struct folder *from, const struct folder *to, struct alder_error *err);

#endif
