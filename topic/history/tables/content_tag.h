/* The tag that is stored with a publish key, to tell a retry from other content even when the event has expired or its
 * author cannot read it. It is a MAC under the author's secret, so the database gives no way to test a guess. */
#ifndef ALDER_TOPIC_HISTORY_TABLES_CONTENT_TAG_H
#define ALDER_TOPIC_HISTORY_TABLES_CONTENT_TAG_H

#include <string.h>

#include "base/bytes.h"

enum { CONTENT_TAG_SIZE = 16 };

/* Zeroed is none. */
struct content_tag {
    uint8_t bytes[CONTENT_TAG_SIZE];
};

/* The tag that follows the first `offset` bytes of a stored value. False unless the value ends there or after one. */
static inline bool content_tag_read(struct content_tag *out, struct slice value, size_t offset)
{
    *out = (struct content_tag){0};
    if (value.len != offset + CONTENT_TAG_SIZE)
        return value.len == offset;
    memcpy(out->bytes, value.data + offset, CONTENT_TAG_SIZE);
    return true;
}

#endif
