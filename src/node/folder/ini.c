#include "node/folder/ini.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static const char BLANKS[] = " \t\v\f";

static char *trim(char *text)
{
    for (size_t len = strlen(text); len > 0 && strchr(BLANKS, text[len - 1]);)
        text[--len] = '\0';
    return text + strspn(text, BLANKS);
}

/* Not tolower, whose answer depends on the application's locale. */
static char *fold(char *word)
{
    for (char *at = word; *at; at++)
        *at = *at == '_' ? '-' : *at >= 'A' && *at <= 'Z' ? (char)(*at - 'A' + 'a') : *at;
    return word;
}

/* A line ends in LF, CRLF or CR. */
static void take_line(struct ini *ini)
{
    struct slice rest = ini->rest;
    size_t len = 0;
    while (len < rest.len && rest.data[len] != '\n' && rest.data[len] != '\r')
        len++;
    size_t used = len + (len < rest.len);
    used += used < rest.len && rest.data[len] == '\r' && rest.data[used] == '\n';
    ini->line = (struct slice){rest.data, len};
    ini->rest = (struct slice){rest.data + used, rest.len - used};
    ini->line_number++;
}

/* Copies the line with a space for each no-break space, which web pages paste. */
static enum alder_status make_plain(struct ini *ini, struct alder_error *err)
{
    struct slice line = text_trim(ini->line);
    if (text_has_nul(line))
        return error_set(err, ALDER_INVALID, "holds a NUL byte; save the file as UTF-8, not UTF-16");
    buffer_clear(&ini->plain);
    for (size_t i = 0; i < line.len; i++) {
        bool no_break = line.data[i] == 0xc2 && i + 1 < line.len && line.data[i + 1] == 0xa0;
        buffer_append_byte(&ini->plain, no_break ? ' ' : line.data[i]);
        i += no_break;
    }
    buffer_append_byte(&ini->plain, '\0');
    return buffer_status(&ini->plain, err);
}

static bool is_blank_or_comment(const char *text)
{
    text += strspn(text, BLANKS);
    return !*text || *text == '#' || *text == ';';
}

static enum alder_status read_heading(struct ini *ini, char *name, struct alder_error *err)
{
    char *end = strchr(name, ']');
    if (!end || !is_blank_or_comment(end + 1))
        return error_set(err, ALDER_INVALID, "expected '[section]' on a line of its own");
    *end = '\0';
    (void)snprintf(ini->section, sizeof ini->section, "%s", fold(trim(name)));
    return ALDER_OK;
}

static enum alder_status read_pair(struct ini *ini, char *text, struct alder_error *err)
{
    char *sign = text + strcspn(text, "=:");
    if (!*sign || sign == text)
        return error_set(err, ALDER_INVALID, "expected 'key = value', '[section]' or a # comment");
    *sign = '\0';
    ini->key = fold(trim(text));
    ini->value = sign + 1;
    return ALDER_OK;
}

enum alder_status ini_next(struct ini *ini, struct alder_error *err)
{
    while (ini->rest.len > 0) {
        take_line(ini);
        TRY(make_plain(ini, err));
        char *text = trim((char *)ini->plain.data);
        if (*text == '[')
            TRY(read_heading(ini, text + 1, err));
        else if (!is_blank_or_comment(text))
            return read_pair(ini, text, err);
    }
    return ALDER_END;
}

char *ini_bare_value(char *value, const char *comment_marks)
{
    char *start = value + strspn(value, BLANKS);
    char *quote = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;
    for (char *at = quote ? quote : value; *at; at++) {
        if (strchr(BLANKS, at[0]) && strchr(comment_marks, at[1])) {
            *at = '\0';
            break;
        }
    }
    start = trim(value);
    if (!quote || quote[1])
        return start;
    *quote = '\0';
    return start + 1;
}
