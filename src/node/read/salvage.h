/* Replacing a database whose pages are damaged with one that holds every row that can still be read. */
#ifndef ALDER_NODE_READ_SALVAGE_H
#define ALDER_NODE_READ_SALVAGE_H

#include "node/folder/folder.h"

struct salvage_note {
    char text[200];
};

/* Keeps the damaged file beside the new one, and says so in *out. ALDER_BUSY while any process hosts the node. */
enum alder_status salvage_folder(struct salvage_note *out, const struct folder *folder, struct alder_error *err);

#endif
