/* Times as ISO 8601 text. Objects hold exactly one form: 2026-12-25T08:00:00.000Z. */
#ifndef ALDER_BASE_TIMESTAMP_H
#define ALDER_BASE_TIMESTAMP_H

#include "base/bytes.h"

enum { TIMESTAMP_LEN = 24 };

struct timestamp {
    char text[TIMESTAMP_LEN + 1];
};

/* Times past the year 9999 give its last millisecond. Calls into libc, so format once for a batch of events. */
struct timestamp timestamp_format(uint64_t wall_us);
/* The reverse. Fields that are out of range carry over. 0 for a time before 1970, or text that is not canonical. */
uint64_t timestamp_parse(struct slice text);
/* Whether text has the form that objects hold, which needs no escaping anywhere. */
bool timestamp_is_canonical(struct slice text);

#endif
