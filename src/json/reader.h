/* Reads JSON in place. A text is checked once, and from then on a value is the slice of the text that spells it. No
 * tree is built, which would take eighty times the size of `[{},{},…]` and would round numbers. The empty slice is a
 * value that is absent. No I/O. */
#ifndef ALDER_JSON_READER_H
#define ALDER_JSON_READER_H

#include "base/bytes.h"

enum { JSON_DEPTH_MAX = 2048 };

/* Whether the text is one JSON value (RFC 8259), in UTF-8, no deeper than JSON_DEPTH_MAX, and with every number in a
 * double's range. If not, *fault (which may be NULL) says why. */
struct json_fault {
    const char *why;
    size_t line, column;
};
bool json_check(struct slice text, struct json_fault *fault);
struct slice json_trim(struct slice text);

/* The rest take values of a text that has been checked. */

enum json_kind {
    JSON_KIND_NONE, /* Absent, or null. */
    JSON_KIND_BOOLEAN,
    JSON_KIND_NUMBER,
    JSON_KIND_STRING,
    JSON_KIND_ARRAY,
    JSON_KIND_OBJECT,
};

enum json_kind json_kind_of(struct slice value);
/* Start *rest as an array or an object. Each moves it past the next item or member; false after the last. */
bool json_next_item(struct slice *rest, struct slice *item);
bool json_next_member(struct slice *rest, struct slice *key, struct slice *value);
/* Of repeated keys the last counts. Absent if `object` is none. `key` is ASCII. */
struct slice json_member(struct slice object, const char *key);
/* Whether the value is a string that means this ASCII text. */
bool json_says(struct slice value, const char *text);
/* 0 if the value is no number. */
double json_to_double(struct slice value);
/* Writes a string's characters and a NUL to `out`, which has room for string.len bytes, and sets *len. False if it has
 * a lone surrogate, which UTF-8 cannot hold, and which is left as its escape. */
bool json_decode(char *out, size_t *len, struct slice string);

/* A checked text, and room for its decoded strings. Each is decoded to its own offset in `texts`, so all of them stay
 * valid together, and only the pages that are written take memory. Zeroed is empty. */
struct json_document {
    struct slice root;
    struct buffer texts;
};

/* Borrows the checked text. The document may have been used before. */
enum alder_status json_document_open(struct json_document *document, struct slice text, struct alder_error *err);
void json_document_free(struct json_document *document);
/* Where a value of the document is decoded to: value.len bytes. */
char *json_room(struct json_document *document, struct slice value);
/* NULL unless the value is a string with no U+0000 and no lone surrogate. */
const char *json_text(struct json_document *document, struct slice value);

#endif
