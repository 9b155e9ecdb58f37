/* The grammar of JSON: json_check. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/characters.h"
#include "json/reader.h"

struct scan {
    const uint8_t *at, *end;
    const char *why;
    size_t depth;
    uint8_t closers[JSON_DEPTH_MAX];
};

static bool refuse(struct scan *scan, const char *why)
{
    scan->why = scan->at == scan->end ? "it ends too soon" : why;
    return false;
}

static bool take(struct scan *scan, uint8_t byte)
{
    bool found = scan->at < scan->end && *scan->at == byte;
    scan->at += found;
    return found;
}

static void skip_blanks(struct scan *scan)
{
    while (take(scan, ' ') || take(scan, '\n') || take(scan, '\r') || take(scan, '\t'))
        continue;
}

static bool take_word(struct scan *scan, const char *word)
{
    bool found = slice_starts_with((struct slice){scan->at, (size_t)(scan->end - scan->at)}, slice_from_text(word));
    scan->at += found ? strlen(word) : 0;
    return found;
}

static bool scan_digits(struct scan *scan)
{
    const uint8_t *start = scan->at;
    while (scan->at < scan->end && isdigit(*scan->at))
        scan->at++;
    return scan->at > start || refuse(scan, "expected a digit");
}

static bool scan_number(struct scan *scan)
{
    enum { DOUBLE_DIGITS_MAX = 308 };
    const uint8_t *start = scan->at;
    take(scan, '-');
    if ((!take(scan, '0') && !scan_digits(scan)) || (take(scan, '.') && !scan_digits(scan)))
        return false;
    bool has_exponent = take(scan, 'e') || take(scan, 'E');
    if (has_exponent && !take(scan, '+'))
        take(scan, '-');
    if (has_exponent && !scan_digits(scan))
        return false;
    /* Text such as the commit 12e4567 is no number to anyone. */
    struct slice number = {start, (size_t)(scan->at - start)};
    if ((!has_exponent && number.len <= DOUBLE_DIGITS_MAX) || isfinite(json_to_double(number)))
        return true;
    scan->at = start;
    return refuse(scan, "the number is too large; write it as a string");
}

static bool scan_escape(struct scan *scan)
{
    if (!take(scan, 'u')) {
        bool known = scan->at < scan->end && *scan->at && strchr("\"\\/bfnrt", *scan->at);
        scan->at += known;
        return known || refuse(scan, "an unknown escape");
    }
    for (int i = 0; i < 4; i++, scan->at++)
        if (scan->at == scan->end || !isxdigit(*scan->at))
            return refuse(scan, "\\u needs four hexadecimal digits");
    return true;
}

/* Starts after the opening quote. */
static bool scan_string(struct scan *scan)
{
    for (;;) {
        scan->at += characters_plain_run((struct slice){scan->at, (size_t)(scan->end - scan->at)});
        size_t len = 0;
        if (take(scan, '"'))
            return true;
        if (take(scan, '\\')) {
            if (!scan_escape(scan))
                return false;
        } else if (scan->at == scan->end || *scan->at < ' ') {
            return refuse(scan, "a control character in a string must be escaped");
        } else if (characters_first((struct slice){scan->at, (size_t)(scan->end - scan->at)}, &len) < 0) {
            return refuse(scan, "a byte that is not UTF-8");
        }
        scan->at += len;
    }
}

static bool scan_scalar(struct scan *scan)
{
    if (take(scan, '"'))
        return scan_string(scan);
    if (scan->at < scan->end && (*scan->at == '-' || isdigit(*scan->at)))
        return scan_number(scan);
    return take_word(scan, "true") || take_word(scan, "false") || take_word(scan, "null") ||
           refuse(scan, "expected a value");
}

static bool scan_key(struct scan *scan)
{
    skip_blanks(scan);
    if (!take(scan, '"'))
        return refuse(scan, "expected a key in double quotes");
    if (!scan_string(scan))
        return false;
    skip_blanks(scan);
    return take(scan, ':') || refuse(scan, "expected ':'");
}

/* Goes through keys and opening brackets, to the end of a scalar or to the closing bracket of what is empty. */
static bool descend(struct scan *scan)
{
    for (;;) {
        if (scan->depth > 0 && scan->closers[scan->depth - 1] == '}' && !scan_key(scan))
            return false;
        skip_blanks(scan);
        if (scan->at == scan->end || (*scan->at != '[' && *scan->at != '{'))
            return scan_scalar(scan);
        if (scan->depth == JSON_DEPTH_MAX)
            return refuse(scan, "it is nested more than 2048 deep");
        uint8_t closer = *scan->at++ == '[' ? ']' : '}';
        scan->closers[scan->depth++] = closer;
        skip_blanks(scan);
        if (scan->at < scan->end && *scan->at == closer)
            return true;
    }
}

static bool scan_text(struct scan *scan)
{
    while (descend(scan)) {
        for (skip_blanks(scan); scan->depth > 0 && take(scan, scan->closers[scan->depth - 1]); skip_blanks(scan))
            scan->depth--;
        if (scan->depth == 0)
            return scan->at == scan->end || refuse(scan, "more follows the value");
        if (!take(scan, ','))
            return refuse(scan, scan->closers[scan->depth - 1] == ']' ? "expected ',' or ']'" : "expected ',' or '}'");
    }
    return false;
}

bool json_check(struct slice text, struct json_fault *fault)
{
    const uint8_t *start = text.len > 0 ? text.data : (const uint8_t *)"";
    struct scan scan = {.at = start, .end = start + text.len};
    if (scan_text(&scan))
        return true;
    if (!fault)
        return false;
    *fault = (struct json_fault){scan.why, 1, 1};
    for (const uint8_t *at = start; at < scan.at; at++) {
        bool continues_character = (*at & 0xc0) == 0x80;
        fault->line += *at == '\n';
        fault->column = *at == '\n' ? 1 : fault->column + !continues_character;
    }
    return false;
}
