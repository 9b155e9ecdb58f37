/* Which characters of untrusted text can be shown as they are. */
#ifndef ALDER_JSON_CHARACTERS_H
#define ALDER_JSON_CHARACTERS_H

#include "event/bytes.h"

/* How many bytes at the start are printable ASCII other than the double quote and the backslash. */
size_t characters_plain_run(struct slice text);
/* The first character of text that is not empty, and its length. A byte that is not UTF-8 gives -1 and length 1. */
int32_t characters_first(struct slice text, size_t *len);
/* Whether a terminal would act on it: control characters, line separators, and overrides of the writing direction. */
bool characters_is_control(int32_t character);

#endif
