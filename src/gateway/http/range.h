/* The Range header of RFC 9110, for one range of bytes. No I/O. */
#ifndef ALDER_GATEWAY_HTTP_RANGE_H
#define ALDER_GATEWAY_HTTP_RANGE_H

#include <stdint.h>

struct range {
    enum {
        RANGE_WHOLE, /* Also for several ranges, another unit or bad syntax, all of which a server may ignore. */
        RANGE_PART,
        RANGE_OUTSIDE,
    } kind;
    uint64_t offset, length;
};

/* What the header, which may be NULL, asks of that many bytes. */
struct range range_parse(const char *header, uint64_t size);

#endif
