#include "base/characters.h"

#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* Tests eight bytes at once: each term sets a high bit somewhere exactly if some byte is of its kind. */
static bool all_plain(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t quotes = word ^ (ones * '"');
    uint64_t backslashes = word ^ (ones * '\\');
    uint64_t found = word | (word + ones);
    found |= (word - ones * ' ') & ~word;
    found |= (quotes - ones) & ~quotes;
    found |= (backslashes - ones) & ~backslashes;
    return (found & (ones * 0x80)) == 0;
}

size_t characters_plain_run(struct slice text)
{
    size_t run = 0;
    for (uint64_t word; text.len - run >= sizeof word; run += sizeof word) {
        memcpy(&word, text.data + run, sizeof word);
        if (!all_plain(word))
            break;
    }
    while (run < text.len && is_plain(text.data[run]))
        run++;
    return run;
}

int32_t characters_first(struct slice text, size_t *len)
{
    utf8proc_int32_t character;
    utf8proc_ssize_t used = utf8proc_iterate(text.data, (utf8proc_ssize_t)text.len, &character);
    *len = used > 0 ? (size_t)used : 1;
    return used > 0 ? character : -1;
}

bool characters_is_control(int32_t character)
{
    return character < ' ' || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) || (character >= 0x2066 && character <= 0x2069);
}

static void put_escape(struct buffer *out, int32_t character)
{
    static const char letters[] = {['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    if (character >= 0 && (size_t)character < sizeof letters && letters[character]) {
        buffer_append(out, (char[]){'\\', letters[character]}, 2);
        return;
    }
    char escape[12];
    (void)snprintf(escape, sizeof escape, "\\u%04x", character < 0 ? 0xfffd : (unsigned)character);
    buffer_append(out, escape, 6);
}

void characters_escape_json(struct buffer *out, struct slice text, bool encoded)
{
    size_t copied = 0;
    for (size_t at = 0, len; at < text.len; at += len) {
        len = characters_plain_run((struct slice){text.data + at, text.len - at});
        if (len > 0)
            continue;
        int32_t character = characters_first((struct slice){text.data + at, text.len - at}, &len);
        bool is_syntax = character == '"' || character == '\\';
        if (is_syntax ? encoded : !characters_is_control(character))
            continue;
        buffer_append(out, text.data + copied, at - copied);
        put_escape(out, character);
        copied = at + len;
    }
    if (copied < text.len)
        buffer_append(out, text.data + copied, text.len - copied);
}
