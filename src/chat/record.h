/* Pointers, presence and typing signals are all events with headers alone. */
#ifndef ALDER_CHAT_RECORD_H
#define ALDER_CHAT_RECORD_H

#include "event/headers.h"

enum { RECORD_NUMBER_SIZE = 21 };

static inline struct header record_header(const char *name, const char *value)
{
    return (struct header){slice_from_text(name), slice_from_text(value)};
}

/* Empty if there is no such header. */
struct slice record_text(struct slice headers, const char *name);
/* False unless the header holds 1 to 19 decimal digits. */
bool record_number(struct slice headers, const char *name, uint64_t *out);

#endif
