/* CAR archives, a block at a time and without I/O. Version 1 is written; versions 1 and 2 are read. */
#ifndef ALDER_EVENT_CAR_H
#define ALDER_EVENT_CAR_H

#include "event/cid.h"
#include "event/limits.h"

/* Its header then fills the 32 MiB that common readers of CAR allow one. */
enum { CAR_ROOTS_MAX = 800000 };
/* The largest block is a kept write with its seal. */
enum { CAR_BLOCK_SIZE_MAX = EVENT_SIZE_MAX + SEAL_SIZE_MAX + 64 };

/* Both append; write the buffer out and clear it whenever it suits. */
void car_write_header(struct buffer *out, const struct cid *roots, size_t root_count);
void car_write_block(struct buffer *out, const struct cid *cid, struct slice data);
/* The same for a CID of any codec. */
void car_write_any_block(struct buffer *out, const uint8_t cid[CID_BINARY_SIZE], struct slice data);
/* The object with which an archive of that topic can close. As a root, it shows that nothing is cut off. */
void car_write_end_mark(struct buffer *out, const struct cid *topic);
/* False if the block is no such object. */
bool car_read_end_mark(struct cid *topic, struct slice block);

/* Zeroed is at the start of an archive. Holds one block and what was fed after it. */
struct car_reader {
    struct buffer pending;
    size_t used;     /* How much of pending has been read. */
    uint64_t offset; /* In the archive, of the first byte that has not been read. */
    enum { CAR_AT_START, CAR_AT_V2_HEADER, CAR_AT_INNER_HEADER, CAR_AT_BLOCKS } stage;
    uint64_t data_start, data_end; /* Of the version 1 archive inside one of version 2; otherwise 0. */
    struct buffer roots;           /* Those that are alder objects, as struct cid. */
};

/* The slices are valid until the next car_feed. */
struct car_block {
    struct cid cid;          /* None if it is another kind of CID, and so not an alder object. */
    struct slice binary_cid; /* Of any kind. */
    struct slice data;
    uint64_t offset; /* In the archive, of the block's length prefix. */
    size_t size;     /* From there to its end. */
};

/* Adds the next bytes of the archive, cut anywhere. */
enum alder_status car_feed(struct car_reader *reader, struct slice bytes, struct alder_error *err);
/* The next block, or ALDER_END when more must be fed. An alder object has been checked against its CID.
 * ALDER_MALFORMED and ALDER_LIMIT name the block and its offset; stop there. */
enum alder_status car_next(struct car_reader *reader, struct car_block *out, struct alder_error *err);
/* At the end of the input, after ALDER_END: ALDER_MALFORMED, naming the block, if the archive was cut short. */
enum alder_status car_finish(const struct car_reader *reader, struct alder_error *err);
void car_reader_free(struct car_reader *reader);

/* Takes a block from the front of bytes that car_next has passed before. It is not hashed again, and has no offset. */
enum alder_status car_take_block(struct slice *bytes, struct car_block *out, struct alder_error *err);

#endif
