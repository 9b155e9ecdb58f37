#include "chat/record.h"

enum { DIGITS_MAX = 19 };

struct slice record_text(struct slice headers, const char *name)
{
    struct slice value;
    return headers_find(headers, name, &value) ? value : (struct slice){0};
}

bool record_number(struct slice headers, const char *name, uint64_t *out)
{
    struct slice text = record_text(headers, name);
    if (text.len == 0 || text.len > DIGITS_MAX)
        return false;
    *out = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        *out = *out * 10 + (uint64_t)(text.data[i] - '0');
    }
    return true;
}
