/* Times as ISO 8601 text. Objects hold exactly one form: 2026-12-25T08:00:00.000Z. */
#ifndef ALDER_EVENT_TIMESTAMP_H
#define ALDER_EVENT_TIMESTAMP_H

#include "event/bytes.h"

enum { TIMESTAMP_LEN = 24 };

struct timestamp {
    char text[TIMESTAMP_LEN + 1];
};

/* Times past the year 9999 give its last millisecond. Calls into libc, so format once for a batch of events. */
struct timestamp timestamp_format(uint64_t wall_us);
/* Whether text has the form that objects hold, which needs no escaping anywhere. */
bool timestamp_is_canonical(struct slice text);
/* Reads a time as people type it: a date, then optionally T or a space and HH:MM[:SS[.fraction]], then optionally Z,
 * UTC or an offset. With no zone it is UTC. A time before 1970 gives 0. Fails with ALDER_INVALID. */
enum alder_status timestamp_parse(uint64_t *wall_us, struct slice text, struct alder_error *err);

#endif
