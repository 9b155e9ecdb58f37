/* The headers that a JSON object gives an event or a bus message. */
#ifndef ALDER_JSON_HEADERS_H
#define ALDER_JSON_HEADERS_H

#include "alder.h"
#include "base/array.h"
#include "base/error.h"

/* Sorted by name. Zeroed is empty; free() releases `items`. */
typedef ARRAY_OF(struct alder_header) json_headers;

/* Borrows both texts, and replaces a header of the same name. ALDER_LIMIT once there are more than could ever fit. */
enum alder_status json_headers_set(json_headers *headers, const char *name, const char *value, struct alder_error *err);

#endif
