#include "json/reader.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static struct slice from(struct slice text, size_t start)
{
    return (struct slice){text.data + start, text.len - start};
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct slice json_trim(struct slice text)
{
    while (text.len > 0 && is_blank(text.data[0]))
        text = from(text, 1);
    while (text.len > 0 && is_blank(text.data[text.len - 1]))
        text.len--;
    return text;
}

enum json_kind json_kind_of(struct slice value)
{
    switch (value.len > 0 ? value.data[0] : 'n') {
    case 'n':
        return JSON_KIND_NONE;
    case 't':
    case 'f':
        return JSON_KIND_BOOLEAN;
    case '"':
        return JSON_KIND_STRING;
    case '[':
        return JSON_KIND_ARRAY;
    case '{':
        return JSON_KIND_OBJECT;
    default:
        return JSON_KIND_NUMBER;
    }
}

/* The place of the quote that closes the string which opens at `at`: the first with an even number of backslashes. */
static size_t end_of_string(struct slice text, size_t at)
{
    size_t backslashes;
    do {
        at = (size_t)((const uint8_t *)memchr(text.data + at + 1, '"', text.len - at - 1) - text.data);
        for (backslashes = 0; text.data[at - 1 - backslashes] == '\\';)
            backslashes++;
    } while (backslashes % 2);
    return at;
}

/* *rest starts at a bracket, a comma or a colon. The item ends at the next one outside its own strings and brackets. */
bool json_next_item(struct slice *rest, struct slice *item)
{
    if (rest->len < 2)
        return false;
    size_t at = 1;
    for (size_t depth = 0;; at++) {
        uint8_t byte = rest->data[at];
        bool closes = byte == '}' || byte == ']';
        if (byte == '"')
            at = end_of_string(*rest, at);
        else if (depth == 0 && (closes || byte == ',' || byte == ':'))
            break;
        else if (closes)
            depth--;
        else if (byte == '{' || byte == '[')
            depth++;
    }
    *item = json_trim((struct slice){rest->data + 1, at - 1});
    *rest = from(*rest, at);
    return item->len > 0;
}

bool json_next_member(struct slice *rest, struct slice *key, struct slice *value)
{
    return json_next_item(rest, key) && json_next_item(rest, value);
}

struct slice json_member(struct slice object, const char *key)
{
    struct slice found = {0};
    if (json_kind_of(object) != JSON_KIND_OBJECT)
        return found;
    for (struct slice name, value; json_next_member(&object, &name, &value);)
        if (json_says(name, key))
            found = value;
    return found;
}

static int32_t unit_at(const uint8_t *escape)
{
    char digits[5] = "";
    memcpy(digits, escape + 2, 4);
    return (int32_t)strtol(digits, NULL, 16);
}

/* Moves *at past one escape, or past the two of a surrogate pair. */
static int32_t take_escape(const uint8_t **at)
{
    static const uint8_t meanings[] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['b'] = '\b', ['f'] = '\f', ['n'] = '\n', ['r'] = '\r', ['t'] = '\t'};
    const uint8_t *escape = *at;
    *at += escape[1] == 'u' ? 6 : 2;
    if (escape[1] != 'u')
        return meanings[escape[1]];
    int32_t high = unit_at(escape);
    int32_t low = escape[6] == '\\' && escape[7] == 'u' ? unit_at(escape + 6) : 0;
    if ((high & 0xfc00) != 0xd800 || (low & 0xfc00) != 0xdc00)
        return high;
    *at += 6;
    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

bool json_says(struct slice value, const char *text)
{
    if (json_kind_of(value) != JSON_KIND_STRING)
        return false;
    for (const uint8_t *at = value.data + 1; *at != '"'; text++)
        if ((*at == '\\' ? take_escape(&at) : *at++) != *text || !*text)
            return false;
    return !*text;
}

double json_to_double(struct slice value)
{
    if (json_kind_of(value) != JSON_KIND_NUMBER)
        return 0;
    char *text = strndup((const char *)value.data, value.len);
    double number = text ? strtod(text, NULL) : HUGE_VAL;
    free(text);
    return number;
}

bool json_decode(char *out, size_t *len, struct slice string)
{
    const uint8_t *at = string.data + 1;
    const uint8_t *end = string.data + string.len - 1;
    uint8_t *next = (uint8_t *)out;
    bool whole = true;
    for (const uint8_t *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        next = mempcpy(next, at, (size_t)(escape - at));
        at = escape;
        int32_t character = take_escape(&at);
        bool lone = !utf8proc_codepoint_valid(character);
        next = lone ? mempcpy(next, escape, 6) : next + utf8proc_encode_char(character, next);
        whole &= !lone;
    }
    next = mempcpy(next, at, (size_t)(end - at));
    *next = '\0';
    *len = (size_t)(next - (uint8_t *)out);
    return whole;
}

enum alder_status json_document_open(struct json_document *document, struct slice text, struct alder_error *err)
{
    document->root = json_trim(text);
    buffer_clear(&document->texts);
    return buffer_reserve(&document->texts, document->root.len) ? ALDER_OK : error_no_memory(err);
}

void json_document_free(struct json_document *document)
{
    buffer_free(&document->texts);
}

char *json_room(struct json_document *document, struct slice value)
{
    return (char *)document->texts.data + (value.data - document->root.data);
}

const char *json_text(struct json_document *document, struct slice value)
{
    if (json_kind_of(value) != JSON_KIND_STRING)
        return NULL;
    char *text = json_room(document, value);
    size_t len;
    return json_decode(text, &len, value) && strlen(text) == len ? text : NULL;
}
