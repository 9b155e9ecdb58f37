/* Which characters of untrusted text can be shown as they are. */
#ifndef ALDER_BASE_CHARACTERS_H
#define ALDER_BASE_CHARACTERS_H

#include "base/bytes.h"

/* How many bytes at the start are printable ASCII other than the double quote and the backslash. */
size_t characters_plain_run(struct slice text);
/* The first character of text that is not empty, and its length. A byte that is not UTF-8 gives -1 and length 1. */
int32_t characters_first(struct slice text, size_t *len);
/* Whether a terminal would act on it: control characters, line separators, and overrides of the writing direction. */
bool characters_is_control(int32_t character);
/* Appends text as the inside of a JSON string, with every control character escaped. With `encoded` the text is JSON
 * already, so its quotes and backslashes stay. */
void characters_escape_json(struct buffer *out, struct slice text, bool encoded);

#endif
