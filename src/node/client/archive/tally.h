/* What an import came to. Seals are counted as they stand at its end, since later ones and new rules can move them. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_TALLY_H
#define ALDER_NODE_CLIENT_ARCHIVE_TALLY_H

#include "node/client/archive/archive.h"
#include "node/client/node.h"

/* The topic's last arrival, or 0 if it is not held. */
enum alder_status import_tally_start(struct alder_node *node, const struct topic_ref *topic, uint64_t *arrival,
                                     struct alder_error *err);
/* Adds the events of the seals that were taken, and those outside the archive that were withdrawn after `start`. */
enum alder_status import_tally(struct alder_import_report *report, struct alder_node *node, struct archive *archive,
                               uint64_t start, struct alder_error *err);

#endif
