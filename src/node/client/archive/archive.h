/* Puts the blocks of an indexed archive back together as parcels, ancestors first. It checks only that the blocks are
 * there; signatures and rules are the history's to judge. */
#ifndef ALDER_NODE_CLIENT_ARCHIVE_ARCHIVE_H
#define ALDER_NODE_CLIENT_ARCHIVE_ARCHIVE_H

#include "node/client/archive/index.h"
#include "node/control/message.h"
#include "node/topic_ref.h"
#include "topic/history/read/kept_parcel.h"

struct archived_seal {
    struct indexed_seal indexed;
    uint32_t events;     /* That the archive has. */
    bool may_be_witness; /* It lacks its events or ancestors, which is no fault if retention dropped them. */
};

/* Open the index and add the blocks; the rest is zeroed at the start. */
struct archive {
    struct archive_index index;
    bool is_partial; /* Set it if the file is faulty: absent events are then never taken to have expired. */
    bool has_topic;
    struct topic_ref topic;

    /* The output: the caller empties both whenever it suits. */
    ARRAY_OF(struct archived_seal) seals;
    struct buffer parcels; /* Their control_parcels. */

    struct block_place last_kept;
    struct archived_seal last;
    struct cid last_descriptor;
    uint64_t copied_bytes;            /* Of the events and files taken out so far. */
    struct indexed_seal newest_rules; /* A seal that names the greatest descriptor, once one has been looked for. */
    struct buffer seal_bytes, block_bytes, descriptor_bytes, bodies, witnesses, bundle;
};

/* These give ALDER_MALFORMED, naming the block. Call them in this order, once the index is complete. */
enum alder_status archive_check_roots(struct archive *archive, struct slice roots, struct alder_error *err);
enum alder_status archive_read_topic(struct archive *archive, struct alder_error *err);
/* Adds one seal to the output; ALDER_END after the last. ALDER_LIMIT if its events come to far more than the archive.
 */
enum alder_status archive_pack_next(struct archive *archive, struct alder_error *err);
/* Replaces the output's parcels by the next list of kept ones, as many as may go at once. ALDER_END if none is left. */
enum alder_status archive_pack_kept(struct archive *archive, struct dag_list *out, struct alder_error *err);

/* Each seal is stored with its own copy of its events, and each file with its own blocks, so a small archive that names
 * one block often could fill a disk. ALDER_LIMIT, which says `what` is repeated, once that goes too far. */
enum alder_status archive_count_copy(struct archive *archive, size_t bytes, const char *what, struct alder_error *err);

void archive_free(struct archive *archive);

#endif
