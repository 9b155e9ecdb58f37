/* JSON from clients. A message passes through as the text that it came as. No I/O. */
#ifndef ALDER_GATEWAY_SHARED_DOCUMENT_H
#define ALDER_GATEWAY_SHARED_DOCUMENT_H

#include "alder.h"
#include "json/reader.h"

/* Opens the text of an object, which may follow a byte-order mark, as a zeroed document. ALDER_INVALID says what is
 * wrong, and where; then there is nothing to free. */
enum alder_status document_object(struct json_document *out, struct slice text, struct alder_error *err);

/* Each leaves *out as it is when the member is absent or null, and gives ALDER_INVALID for one of the wrong kind. */
enum alder_status document_text(const char **out, struct json_document *object, const char *key,
                                struct alder_error *err);
enum alder_status document_flag(bool *out, struct json_document *object, const char *key, struct alder_error *err);
enum alder_status document_count(uint64_t *out, struct json_document *object, const char *key, uint64_t max,
                                 struct alder_error *err);
/* Text that must be there, and not be empty. */
enum alder_status document_required(const char **out, struct json_document *object, const char *key,
                                    struct alder_error *err);

/* Appends a value, as json/writer.h would. */
void document_put(struct buffer *out, const char *key, struct slice value);

/* A JSON value and a payload stand for each other thus: a payload that is JSON is that value; other UTF-8 is a string;
 * anything else is a string of its base64. So a string loses its quotes, unless it would then read as JSON. */
struct alder_bytes document_to_payload(struct json_document *document, struct slice value);
void document_put_payload(struct buffer *out, const char *key, struct alder_bytes payload);

#endif
