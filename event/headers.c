#include "event/headers.h"

#include <stdlib.h>

#include "base/text.h"
#include "event/limits.h"

static int compare_names(const void *a, const void *b)
{
    return dag_key_compare(((const struct header *)a)->name, ((const struct header *)b)->name);
}

enum alder_status headers_encode(struct buffer *out, struct header *headers, size_t count, struct alder_error *err)
{
    if (count == 0)
        return ALDER_OK;
    qsort(headers, count, sizeof *headers, compare_names);
    size_t start = out->len;
    dag_write_map(out, count);
    for (size_t i = 0; i < count; i++) {
        dag_write_text(out, headers[i].name);
        dag_write_text(out, headers[i].value);
    }
    TRY(buffer_status(out, err));
    enum alder_status status = headers_check((struct slice){out->data + start, out->len - start}, err);
    if (status == ALDER_OK)
        return ALDER_OK;
    out->len = start;
    return error_wrap(err, status == ALDER_MALFORMED ? ALDER_INVALID : status, "headers");
}

enum alder_status headers_check(struct slice headers, struct alder_error *err)
{
    if (headers.len == 0)
        return ALDER_OK;
    if (headers.len > HEADERS_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "%zu bytes is over the limit of %d (64 KiB)", headers.len, HEADERS_SIZE_MAX);
    struct dag_reader reader = dag_reader_of(headers, err);
    struct slice name = {0};
    for (size_t left = dag_read_map(&reader); left > 0 && reader.status == ALDER_OK; left--) {
        dag_read_key(&reader, &name);
        if (text_has_nul(dag_read_text(&reader)) || text_has_nul(name))
            dag_fail(&reader, "\"%.*s\" has a NUL character", TEXT_QUOTE(name));
    }
    return dag_finish(&reader);
}

struct dag_reader headers_begin(struct slice headers)
{
    struct dag_reader at = dag_reader_of(headers, NULL);
    if (headers.len > 0)
        dag_read_map(&at);
    return at;
}

bool headers_next(struct dag_reader *at, struct header *out)
{
    if (at->rest.len == 0)
        return false;
    out->name = dag_read_text(at);
    out->value = dag_read_text(at);
    return at->status == ALDER_OK;
}

bool headers_find(struct slice headers, const char *name, struct slice *value)
{
    struct dag_reader found = dag_reader_of(dag_map_get(headers, name), NULL);
    if (found.rest.len == 0)
        return false;
    *value = dag_read_text(&found);
    return found.status == ALDER_OK;
}
