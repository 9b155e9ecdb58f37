/* The two alphabets in which CIDs and peer ids are written. Encoders add no terminator. */
#ifndef ALDER_EVENT_MULTIBASE_H
#define ALDER_EVENT_MULTIBASE_H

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

#endif
