/* Puts the blocks of an exported topic back together as parcels, without I/O. It checks only that each block has its
 * place; signatures and rules are the history's to judge. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_H
#define ALDER_NODE_CLIENT_ARCHIVE_H

#include "event/car.h"
#include "event/seal.h"
#include "node/control/message.h"
#include "node/topic_ref.h"

struct archived_seal {
    struct cid cid;
    uint64_t offset;
    bool bodiless; /* It is empty, expired, or only a witness for the next. */
    bool has_witnesses;
};

struct bodiless_seal {
    struct cid cid;
    struct buffer bundle;
};

/* Zeroed is at the start. */
struct archive {
    bool has_topic;
    struct topic_ref topic;

    /* The output: the caller empties both whenever it suits. */
    ARRAY_OF(struct archived_seal) seals;
    struct buffer parcels; /* Their control_parcels. */

    /* The seal whose events are coming, if seal_bytes is not empty. */
    struct archived_seal current;
    struct seal seal;
    struct buffer seal_bytes, seal_descriptor, bodies;
    size_t body_count;

    struct buffer loose; /* A block that the next seal has to name as its descriptor. */
    struct cid loose_cid;
    uint64_t loose_offset;

    ARRAY_OF(struct bodiless_seal) bodiless; /* Those since the last seal with events. */
};

/* Both give ALDER_MALFORMED, naming the block. */
enum alder_status archive_add(struct archive *archive, const struct car_block *block, struct alder_error *err);
enum alder_status archive_finish(struct archive *archive, const struct cid *root, struct alder_error *err);
void archive_free(struct archive *archive);

#endif
