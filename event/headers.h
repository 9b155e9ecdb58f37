/* An event's headers: an encoded map of text to text. The empty slice is no headers. */
#ifndef ALDER_EVENT_HEADERS_H
#define ALDER_EVENT_HEADERS_H

#include "event/dag.h"

struct header {
    struct slice name;
    struct slice value;
};

/* Sorts the headers in place and appends their encoding; nothing if count is 0.
 * ALDER_INVALID for a repeated name, or text that is not UTF-8 or has a NUL; ALDER_LIMIT past HEADERS_SIZE_MAX. */
enum alder_status headers_encode(struct buffer *out, struct header *headers, size_t count, struct alder_error *err);
enum alder_status headers_check(struct slice headers, struct alder_error *err);

/* For checked headers: for (struct dag_reader at = headers_begin(h); headers_next(&at, &header);) */
struct dag_reader headers_begin(struct slice headers);
bool headers_next(struct dag_reader *at, struct header *out);
bool headers_find(struct slice headers, const char *name, struct slice *value);

#endif
