#include "node/client/content.h"

#include <assert.h>
#include <string.h>

#include "base/scope.h"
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
    SCOPED_MEMORY struct header *sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct header){slice_from_text(headers[i].name), slice_from_text(headers[i].value)};
    return headers_encode(out, sorted, count, err);
}

enum alder_status content_slice(struct slice *out, struct alder_bytes bytes, struct alder_error *err)
{
    *out = (struct slice){bytes.data, bytes.len};
    return bytes.data || bytes.len == 0 ? ALDER_OK : error_set(err, ALDER_INVALID, "%zu bytes at NULL", bytes.len);
}

/* The room was reserved, so earlier texts do not move. */
const char *lent_texts_add(struct lent_texts *texts, struct slice text)
{
    char *copy = (char *)texts->bytes.data + texts->bytes.len;
    if (text.len)
        memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    texts->bytes.len += text.len + 1;
    return copy;
}

enum alder_status lent_texts_begin(struct lent_texts *texts, struct slice headers, size_t room, struct alder_error *err)
{
    buffer_clear(&texts->bytes);
    texts->headers.count = 0;
    /* In the encoded headers every text has a prefix, which pays for its NUL. */
    if (!buffer_reserve(&texts->bytes, room + headers.len))
        return error_no_memory(err);
    if (headers.len == 0)
        return ALDER_OK;
    struct header header;
    for (struct dag_reader at = headers_begin(headers); headers_next(&at, &header);) {
        struct alder_header lent = {lent_texts_add(texts, header.name), lent_texts_add(texts, header.value)};
        TRY(ARRAY_APPEND(&texts->headers, lent, err));
    }
    return ALDER_OK;
}

void lent_texts_free(struct lent_texts *texts)
{
    buffer_wipe_and_free(&texts->bytes);
    free(texts->headers.items);
    *texts = (struct lent_texts){0};
}
