#include "json/headers.h"

#include <string.h>

/* Encoded, a header takes two lengths and a name of its own. */
enum { HEADER_COUNT_MAX = ALDER_HEADERS_MAX / 3 };

enum alder_status json_headers_set(json_headers *headers, const char *name, const char *value, struct alder_error *err)
{
    size_t low = 0;
    for (size_t high = headers->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(headers->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool known = low < headers->count && strcmp(headers->items[low].name, name) == 0;
    if (!known && headers->count == HEADER_COUNT_MAX)
        return error_set(err, ALDER_LIMIT, "the headers are over the limit of %d bytes (64 KiB)", ALDER_HEADERS_MAX);
    if (!known && !ARRAY_INSERT(headers, low))
        return error_no_memory(err);
    headers->items[low] = (struct alder_header){name, value};
    return ALDER_OK;
}
