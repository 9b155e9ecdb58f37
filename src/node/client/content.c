#include "node/client/content.h"

#include <assert.h>
#include <stdlib.h>

#include "event/headers.h"
#include "event/limits.h"

static_assert((int)ALDER_PAYLOAD_MAX == PAYLOAD_SIZE_MAX && (int)ALDER_HEADERS_MAX == HEADERS_SIZE_MAX &&
                  (int)ALDER_SUBJECT_MAX == SUBJECT_SIZE_MAX,
              "alder.h states the format's limits");

enum alder_status content_encode_headers(struct buffer *out, const struct alder_header *headers, size_t count,
                                         struct alder_error *err)
{
    buffer_clear(out);
    if (count == 0)
        return ALDER_OK;
    for (size_t i = 0; i < count; i++)
        if (!headers || !headers[i].name || !headers[i].value)
            return error_set(err, ALDER_INVALID, "header %zu lacks a name or a value", i + 1);
    struct header *sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct header){slice_from_text(headers[i].name), slice_from_text(headers[i].value)};
    enum alder_status status = headers_encode(out, sorted, count, err);
    free(sorted);
    return status;
}

enum alder_status content_slice(struct slice *out, struct alder_bytes bytes, struct alder_error *err)
{
    *out = (struct slice){bytes.data, bytes.len};
    return bytes.data || bytes.len == 0 ? ALDER_OK : error_set(err, ALDER_INVALID, "%zu bytes at NULL", bytes.len);
}
