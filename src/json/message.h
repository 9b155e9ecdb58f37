/* A message to publish, read from a JSON object: a line of `pub --jsonl`, or the body of an HTTP request. */
#ifndef ALDER_JSON_MESSAGE_H
#define ALDER_JSON_MESSAGE_H

#include "json/headers.h"
#include "json/reader.h"

/* Zeroed is empty, and it can be read into again and again. */
struct json_message {
    struct alder_message message; /* Points into this struct, the document and the defaults. */
    struct json_document *document;
    struct alder_cid parent;
    bool is_copy; /* It is a printed event, whose `cid` is `original`. */
    struct alder_cid original;
    struct buffer decoded;
    json_headers headers;
};

/* Takes `text` or `base64`, and optional `as`, `id`, `parent`, `subject`, `headers`, `ttl` (seconds), `set` and
 * `unset`; null counts as absent. What is absent comes from the defaults, and headers are laid over theirs. The other
 * members of a printed event are passed over, so that a log can be published again. Anything else is ALDER_INVALID. A
 * number as `id` stands for its digits. */
enum alder_status json_message_read(struct json_message *out, struct json_document *document,
                                    const struct alder_message *defaults, struct alder_error *err);
void json_message_free(struct json_message *message);

#endif
