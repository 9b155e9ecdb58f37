/* Appends compact JSON to a buffer.
 * Commas are placed by looking at the byte before, so a value may follow a newline or a space with none.
 * `key` is one of our own names and is not escaped; NULL makes an array item or a top-level value.
 * Ask buffer_status once at the end. */
#ifndef ALDER_JSON_WRITER_H
#define ALDER_JSON_WRITER_H

#include "alder.h"
#include "base/bytes.h"

/* bracket is '{' or '[', and then '}' or ']'. */
void json_put_open(struct buffer *out, const char *key, char bracket);
void json_put_close(struct buffer *out, char bracket);

/* NULL gives null. Whatever a terminal would act on is escaped, and bytes that are not UTF-8 become U+FFFD. */
void json_put_text(struct buffer *out, const char *key, const char *text);
void json_put_string(struct buffer *out, const char *key, struct slice text);
void json_put_uint(struct buffer *out, const char *key, uint64_t value);
void json_put_bool(struct buffer *out, const char *key, bool value);
/* NULL gives null. */
void json_put_cid(struct buffer *out, const char *key, const struct alder_cid *cid);
void json_put_peer(struct buffer *out, const char *key, const struct alder_peer *peer);
void json_put_strings(struct buffer *out, const char *key, struct alder_strings strings);
/* An object of texts. */
void json_put_headers(struct buffer *out, const char *key, const struct alder_header *headers, size_t count);
void json_put_base64(struct buffer *out, const char *key, struct slice bytes);
/* A string of the bytes if they are UTF-8, and else of their base64. */
void json_put_bytes(struct buffer *out, const char *key, struct slice bytes);
/* The member "text" if the bytes are UTF-8, and else "base64". */
void json_put_payload(struct buffer *out, struct alder_bytes payload);
/* The whole object {key: text}. */
void json_put_lone_member(struct buffer *out, const char *key, const char *text);

/* A value that is compact JSON already. */
void json_put_json(struct buffer *out, const char *key, const char *json);
/* A string that is known to need no escaping. */
void json_put_plain(struct buffer *out, const char *key, const char *text);

#endif
