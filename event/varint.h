/* The unsigned varints of multiformats: seven bits a byte, the lowest first, in the fewest bytes. */
#ifndef ALDER_EVENT_VARINT_H
#define ALDER_EVENT_VARINT_H

#include "base/bytes.h"

void varint_write(struct buffer *out, uint64_t value);
/* Takes one off the front of *rest. ALDER_END if the bytes stop inside it; ALDER_MALFORMED if it is padded or over
 * nine bytes long. */
enum alder_status varint_take(struct slice *rest, uint64_t *value);

#endif
