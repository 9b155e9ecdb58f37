#include "gateway/http/range.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "base/number.h"

/* False if there are no digits. A number that does not fit is past any file's end, as UINT64_MAX is. */
static bool scan(uint64_t *out, const char **at)
{
    const char *start = *at;
    for (*out = 0; **at >= '0' && **at <= '9'; ++*at)
        *out = *out >= UINT64_MAX / 10 ? UINT64_MAX : *out * 10 + (uint64_t)(**at - '0');
    return *at > start;
}

struct range range_parse(const char *header, uint64_t size)
{
    static const char unit[] = "bytes=";
    const struct range whole = {RANGE_WHOLE, 0, size};
    if (!header || strncasecmp(header, unit, strlen(unit)) != 0)
        return whole;
    const char *at = header + strlen(unit);
    at += strspn(at, " \t");
    uint64_t first, last;
    bool has_first = scan(&first, &at);
    if (*at++ != '-')
        return whole;
    bool has_last = scan(&last, &at);
    if (at[strspn(at, " \t")] || (!has_first && !has_last) || (has_first && has_last && last < first))
        return whole;
    if (!has_first && last > 0 && size == 0) /* No Content-Range can name a part of nothing. */
        return whole;
    if (!has_first)
        first = size - min_u64(last, size);
    if (first >= size)
        return (struct range){RANGE_OUTSIDE, 0, 0};
    return (struct range){RANGE_PART, first, (has_first && has_last ? min_u64(last, size - 1) : size - 1) - first + 1};
}
