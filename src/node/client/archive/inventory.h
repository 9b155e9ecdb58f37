/* An inventory lists what a folder holds, so that another folder can leave that out of an archive. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_INVENTORY_H
#define ALDER_NODE_CLIENT_ARCHIVE_INVENTORY_H

#include "base/bytes.h"
#include "base/error.h"
#include "topic/history/tables/seal_key.h"

/* What an inventory says of one topic, and borrows from it. Zeroed holds nothing. */
struct inventory {
    struct seal_key floor;
    struct slice held;
};

/* Checks the form of the whole, and finds the topic's part. ALDER_MALFORMED. */
enum alder_status inventory_find(struct inventory *out, struct slice encoded, const struct cid *topic,
                                 struct alder_error *err);
/* Whether it lists the record or the holder of a slot with that digest, or the file with that id. */
bool inventory_has(const struct inventory *inventory, const uint8_t digest[CID_SIZE]);
/* Whether its folder neither holds the seal nor has dropped past it. */
bool inventory_lacks_seal(const struct inventory *inventory, const struct seal_key *seal);

#endif
