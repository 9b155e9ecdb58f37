/* Replacing the content of a folder's damaged database with what can be rebuilt from it. */
#ifndef ALDER_NODE_REPAIR_REBUILD_H
#define ALDER_NODE_REPAIR_REBUILD_H

#include "base/moment.h"
#include "event/signature.h"
#include "node/folder/folder.h"

/* For the holder of the host's lock, with no connection that writes. Readers can stay open. It keeps a copy of the
 * damaged file, and adds to *notes what a user should know: first of that copy, then of each kind of loss. If it fails,
 * the database is as it was. */
enum alder_status rebuild_folder(struct text_list *notes, const struct folder *folder, const struct verifier *verifier,
                                 struct moment now, struct alder_error *err);

#endif
