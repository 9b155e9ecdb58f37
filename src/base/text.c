#include "base/text.h"

#include <string.h>
#include <utf8proc.h>

bool text_is_utf8(struct slice text)
{
    size_t at = 0;
    while (at < text.len) {
        uint64_t word;
        if (text.len - at >= sizeof word) {
            memcpy(&word, text.data + at, sizeof word);
            if ((word & 0x8080808080808080) == 0) { /* Eight characters of ASCII. */
                at += sizeof word;
                continue;
            }
        }
        if (text.data[at] < 0x80) {
            at++;
            continue;
        }
        utf8proc_int32_t code_point;
        utf8proc_ssize_t len = utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.len - at), &code_point);
        if (len < 0)
            return false;
        at += (size_t)len;
    }
    return true;
}

bool text_has_nul(struct slice text)
{
    return text.len > 0 && memchr(text.data, 0, text.len) != NULL;
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct slice text_trim(struct slice text)
{
    struct slice mark = slice_from_text("\xef\xbb\xbf");
    if (slice_starts_with(text, mark))
        text = (struct slice){text.data + mark.len, text.len - mark.len};
    while (text.len > 0 && is_space(text.data[0]))
        text = (struct slice){text.data + 1, text.len - 1};
    while (text.len > 0 && is_space(text.data[text.len - 1]))
        text.len--;
    return text;
}

int text_quote_len(struct slice text)
{
    enum { QUOTE_MAX = 80 };
    size_t len = text.len < QUOTE_MAX ? text.len : QUOTE_MAX;
    while (len > 0 && len < text.len && (text.data[len] & 0xc0) == 0x80)
        len--;
    return (int)len;
}
