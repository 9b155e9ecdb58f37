/* Text as the screen takes it: wide characters that are all safe to show, measured in columns. */
#ifndef ALDER_CLI_COMMANDS_CHAT_WIDE_H
#define ALDER_CLI_COMMANDS_CHAT_WIDE_H

#include <wchar.h>

#include "base/bytes.h"

/* Borrowed. */
struct span {
    const wchar_t *at;
    size_t len;
};

/* Escapes what a terminal would act on, as output_escape does, but keeps line breaks if asked to. The caller frees the
 * result, which ends in NUL and is NULL when memory runs out. */
wchar_t *wide_from_text(struct slice text, bool keeps_breaks);
/* NULL gives the empty span. */
struct span wide_span(const wchar_t *text);
/* What stands on the screen for a character: itself, unless the locale cannot show it. */
wchar_t wide_shown(wchar_t character);
int wide_width(struct span text);
/* The longest start that fits. */
struct span wide_clip(struct span text, int columns);
/* Takes one line off the front of *rest, breaking at a newline or between words where it can. */
struct span wide_wrap(struct span *rest, int columns);

#endif
