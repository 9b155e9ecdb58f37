/* Checks on text that comes from outside. */
#ifndef ALDER_BASE_TEXT_H
#define ALDER_BASE_TEXT_H

#include "base/bytes.h"

bool text_is_utf8(struct slice text);
bool text_has_nul(struct slice text);
/* Without the ASCII white space at both ends and a leading byte order mark, as pasted text often has. */
struct slice text_trim(struct slice text);

/* The arguments for "%.*s" that quote the start of a text in a message, cut between characters. */
#define TEXT_QUOTE(text) text_quote_len(text), (text).len > 0 ? (const char *)(text).data : ""
int text_quote_len(struct slice text);

#endif
