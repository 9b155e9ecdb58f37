#include "cli/commands/chat/wide.h"

#include <stdlib.h>

#include "base/characters.h"
#include "cli/io/output.h"

enum { LINE_BREAK_SIGN = 0x21b5, REPLACEMENT = 0xfffd };

static void escape_lines(struct buffer *out, struct slice text)
{
    size_t start = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] != '\n' && text.data[i] != '\t')
            continue;
        bool crlf = text.data[i] == '\n' && i > start && text.data[i - 1] == '\r';
        output_escape(out, (struct slice){text.data + start, i - start - crlf});
        buffer_append(out, text.data[i] == '\n' ? "\n" : "    ", text.data[i] == '\n' ? 1 : 4);
        start = i + 1;
    }
    if (start < text.len)
        output_escape(out, (struct slice){text.data + start, text.len - start});
}

wchar_t *wide_from_text(struct slice text, bool keeps_breaks)
{
    struct buffer escaped = {0};
    (keeps_breaks ? escape_lines : output_escape)(&escaped, text);
    wchar_t *wide = escaped.failed ? NULL : calloc(escaped.len + 1, sizeof *wide);
    for (size_t at = 0, count = 0, len; wide && at < escaped.len; at += len)
        wide[count++] = (wchar_t)characters_first((struct slice){escaped.data + at, escaped.len - at}, &len);
    buffer_free(&escaped);
    return wide;
}

struct span wide_span(const wchar_t *text)
{
    return text ? (struct span){text, wcslen(text)} : (struct span){L"", 0};
}

wchar_t wide_shown(wchar_t character)
{
    if (character == L'\n' || character == L'\t')
        return character == L'\n' ? LINE_BREAK_SIGN : L' ';
    return wcwidth(character) < 0 || characters_is_control((int32_t)character) ? REPLACEMENT : character;
}

static int width_of(wchar_t character)
{
    return wcwidth(wide_shown(character));
}

int wide_width(struct span text)
{
    int width = 0;
    for (size_t i = 0; i < text.len; i++)
        width += width_of(text.at[i]);
    return width;
}

struct span wide_clip(struct span text, int columns)
{
    size_t len = 0;
    while (len < text.len && (columns -= width_of(text.at[len])) >= 0)
        len++;
    return (struct span){text.at, len};
}

struct span wide_wrap(struct span *rest, int columns)
{
    struct span line = wide_clip(*rest, columns);
    size_t reach = line.len < rest->len ? line.len + 1 : line.len;
    const wchar_t *end = wmemchr(rest->at, L'\n', reach);
    for (size_t i = line.len; !end && line.len < rest->len && i > line.len / 2; i--)
        if (rest->at[i] == L' ')
            end = &rest->at[i];
    if (end)
        line.len = (size_t)(end - rest->at);
    /* A character wider than the line is passed over, so that wrapping always ends. */
    size_t taken = line.len + (end || (line.len == 0 && rest->len > 0));
    *rest = (struct span){rest->at + taken, rest->len - taken};
    return line;
}
