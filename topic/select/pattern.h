/* The one matcher, for topic names and subjects alike. `*` is exactly one segment, and a last `#` is zero or more.
 * Beside other characters, as in `order-*`, a `*` is any part of that one segment. */
#ifndef ALDER_TOPIC_SELECT_PATTERN_H
#define ALDER_TOPIC_SELECT_PATTERN_H

#include "base/bytes.h"

enum { PATTERN_TOPICS = '.', PATTERN_SUBJECTS = '/', PATTERN_SIZE_MAX = 4096 };

/* What ${user}, ${device} and ${tenant} stand for. NULL or empty leaves one undefined. */
struct placeholders {
    const char *user;
    const char *device;
    const char *tenant;
};

/* Checks a pattern and replaces its placeholders with their escaped values. The caller frees *out.
 * ALDER_INVALID for a misplaced `#` or an undefined placeholder; ALDER_LIMIT past PATTERN_SIZE_MAX. */
enum alder_status pattern_expand(char **out, const char *pattern, char separator, const struct placeholders *values,
                                 struct alder_error *err);
/* Takes an expanded pattern. The empty name has no segments. Allocates nothing, and is safe on any bytes. */
bool pattern_matches(struct slice pattern, char separator, struct slice name);
/* Whether the text holds a `*`, a segment that is `#`, or a placeholder. */
bool pattern_has_wildcards(const char *text, char separator);
/* The first segment of an expanded pattern; empty unless it is literal. */
struct slice pattern_literal_head(struct slice pattern, char separator);

/* Appends a value so that it stays data: `%`, `*`, `#`, `{` and each character of `also` become %XX. */
void pattern_append_escaped(struct buffer *out, const char *value, const char *also);
/* Hands the text built so far over to *out if status is ALDER_OK and memory held; otherwise frees it. */
enum alder_status pattern_finish_text(char **out, struct buffer *text, enum alder_status status,
                                      struct alder_error *err);

#endif
