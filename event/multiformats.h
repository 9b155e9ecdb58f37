/* The alphabets in which CIDs and peer ids are written, and their varints. Encoders add no terminator. */
#ifndef ALDER_EVENT_MULTIFORMATS_H
#define ALDER_EVENT_MULTIFORMATS_H

#include "base/bytes.h"

/* RFC 4648 in lower case, without padding: writes (8 * len + 4) / 5 characters. */
void base32_encode(char *out, struct slice bytes);
/* Takes either case. False unless the text is exactly the encoding of len bytes. */
bool base32_decode(uint8_t *out, size_t len, struct slice text);

enum { BASE58_LEN_MAX = 60 };

/* Bitcoin's alphabet, as a big-endian number of fixed width: text_len digits, which must be enough for it. */
void base58_encode(char *out, size_t text_len, struct slice bytes);
/* False if the text has another character, or its number does not fit len bytes. */
bool base58_decode(uint8_t *out, size_t len, struct slice text);

/* The unsigned varints of multiformats: seven bits a byte, the lowest first, in the fewest bytes. */

void varint_write(struct buffer *out, uint64_t value);
/* Takes one off the front of *rest. ALDER_END if the bytes stop inside it; ALDER_MALFORMED if it is padded or over
 * nine bytes long. */
enum alder_status varint_take(struct slice *rest, uint64_t *value);

#endif
