/* JSON from clients. A message passes through as the text that it came as, since a tree of values would round its
 * numbers. No I/O. */
#ifndef ALDER_GATEWAY_DOCUMENT_H
#define ALDER_GATEWAY_DOCUMENT_H

#include <jansson.h>

#include "alder.h"
#include "event/bytes.h"

/* Any JSON value, with every number as a real; NULL if the text is none. */
json_t *document_value(struct slice text);
/* The same for an object, which may follow a byte-order mark. ALDER_INVALID says what is wrong, and where. */
enum alder_status document_object(json_t **out, struct slice text, struct alder_error *err);

/* Each leaves *out as it is when the member is absent or null, and gives ALDER_INVALID for one of the wrong kind. */
enum alder_status document_text(const char **out, const json_t *object, const char *key, struct alder_error *err);
enum alder_status document_flag(bool *out, const json_t *object, const char *key, struct alder_error *err);
enum alder_status document_count(uint64_t *out, const json_t *object, const char *key, uint64_t max,
                                 struct alder_error *err);
/* Text that must be there, and not be empty. */
enum alder_status document_required(const char **out, const json_t *object, const char *key, struct alder_error *err);

/* These two take the text of an object that is known to be valid, and give parts of it. */

/* Moves *rest past its next member, whose key keeps its quotes. False after the last. */
bool document_next_member(struct slice *rest, struct slice *key, struct slice *value);
/* Empty if it is absent. */
struct slice document_member(struct slice object, const char *key);
/* Appends a value, as json/writer.h would. */
void document_put(struct buffer *out, const char *key, struct slice value);

/* A JSON value and a payload stand for each other thus: a payload that is JSON is that value; other UTF-8 is a string;
 * anything else is a string of its base64. So a string loses its quotes, unless it would then read as JSON. */
void document_to_payload(struct buffer *out, struct slice value);
void document_put_payload(struct buffer *out, const char *key, struct alder_bytes payload);

#endif
