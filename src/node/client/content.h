/* Headers, between the form that applications use and the encoded one. */
#ifndef ALDER_NODE_CLIENT_CONTENT_H
#define ALDER_NODE_CLIENT_CONTENT_H

#include "alder.h"
#include "base/array.h"
#include "base/bytes.h"

/* Replaces what *out holds. Fails as headers_encode does. */
enum alder_status content_encode_headers(struct buffer *out, const struct alder_header *headers, size_t count,
                                         struct alder_error *err);
/* ALDER_INVALID for a length without data. */
enum alder_status content_slice(struct slice *out, struct alder_bytes bytes, struct alder_error *err);

/* Headers as a program is lent them, and other texts that go with them. Zeroed is empty. */
struct lent_texts {
    struct buffer bytes;
    ARRAY_OF(struct alder_header) headers;
};

/* Replaces all with these encoded headers, and makes `room` for lent_texts_add, which counts a NUL for each text. */
enum alder_status lent_texts_begin(struct lent_texts *texts, struct slice headers, size_t room,
                                   struct alder_error *err);
const char *lent_texts_add(struct lent_texts *texts, struct slice text);
/* Wipes them, and leaves it empty. */
void lent_texts_free(struct lent_texts *texts);

#endif
