/* Headers, between the form that applications use and the encoded one. */
#ifndef ALDER_NODE_CLIENT_CONTENT_H
#define ALDER_NODE_CLIENT_CONTENT_H

#include "alder.h"
#include "base/bytes.h"

/* Replaces what *out holds. Fails as headers_encode does. */
enum alder_status content_encode_headers(struct buffer *out, const struct alder_header *headers, size_t count,
                                         struct alder_error *err);
/* ALDER_INVALID for a length without data. */
enum alder_status content_slice(struct slice *out, struct alder_bytes bytes, struct alder_error *err);

#endif
