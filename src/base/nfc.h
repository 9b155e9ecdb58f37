/* One spelling for text that Unicode can write in several ways, such as an accent joined to its letter or after it.
 * It is the NFC of Unicode 13.0, whichever version the system has: topic ids and the validity of objects rest on it. */
#ifndef ALDER_BASE_NFC_H
#define ALDER_BASE_NFC_H

#include "base/bytes.h"

/* Makes *text that spelling of itself, which lies in *scratch if it differs. Bytes that are not UTF-8 stay. */
enum alder_status nfc_apply(struct slice *text, struct buffer *scratch, struct alder_error *err);
/* The same as a new string, or NULL when memory runs out. */
char *nfc_copy(struct slice text);

#endif
