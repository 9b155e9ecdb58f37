/* CARv1 archives, a block at a time and without I/O. */
#ifndef ALDER_EVENT_CAR_H
#define ALDER_EVENT_CAR_H

#include "event/cid.h"

/* Both append; write the buffer out and clear it whenever it suits. */
void car_write_header(struct buffer *out, const struct cid *roots, size_t root_count);
void car_write_block(struct buffer *out, const struct cid *cid, struct slice data);

/* Zeroed is at the start of an archive. Holds one block and what was fed after it. */
struct car_reader {
    struct buffer pending;
    size_t used;     /* How much of pending has been read. */
    uint64_t offset; /* In the archive, of the first byte that has not been read. */
    bool has_header;
    size_t root_count;
    struct cid root; /* The first root; none if it is not an alder object. */
};

/* The slices are valid until the next car_feed. */
struct car_block {
    struct cid cid;          /* None if it is another kind of CID, and so not an alder object. */
    struct slice binary_cid; /* Of any kind. */
    struct slice data;
    uint64_t offset; /* In the archive, of the block's length prefix. */
};

/* Adds the next bytes of the archive, cut anywhere. */
enum alder_status car_feed(struct car_reader *reader, struct slice bytes, struct alder_error *err);
/* The next block, or ALDER_END when more must be fed. An alder object has been checked against its CID.
 * ALDER_MALFORMED and ALDER_LIMIT name the block and its offset; stop there. */
enum alder_status car_next(struct car_reader *reader, struct car_block *out, struct alder_error *err);
/* At the end of the input, after ALDER_END: ALDER_MALFORMED, naming the block, if the archive was cut short. */
enum alder_status car_finish(const struct car_reader *reader, struct alder_error *err);
void car_reader_free(struct car_reader *reader);

#endif
