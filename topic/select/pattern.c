#include "topic/select/pattern.h"

#include <stdio.h>
#include <string.h>

#include "base/nfc.h"

/* Cuts a text into the pieces between separators. */
struct pieces {
    struct slice rest;
    char separator;
    bool done;
};

static struct pieces pieces_of(struct slice text, char separator)
{
    return (struct pieces){text, separator, text.len == 0};
}

static bool next_piece(struct pieces *pieces, struct slice *piece)
{
    if (pieces->done)
        return false;
    const uint8_t *end = memchr(pieces->rest.data, pieces->separator, pieces->rest.len);
    *piece = (struct slice){pieces->rest.data, end ? (size_t)(end - pieces->rest.data) : pieces->rest.len};
    pieces->done = !end;
    if (end)
        pieces->rest = (struct slice){end + 1, pieces->rest.len - piece->len - 1};
    return true;
}

static bool is_only(struct slice segment, char character)
{
    return segment.len == 1 && segment.data[0] == (uint8_t)character;
}

/* Matching each literal at its earliest place never rules out a match, so there is no need to backtrack. */
static bool segment_matches(struct slice wanted, struct slice segment)
{
    struct pieces literals = pieces_of(wanted, '*');
    struct slice literal = {0};
    next_piece(&literals, &literal);
    if (literals.done)
        return slice_equal(literal, segment);
    if (!slice_starts_with(segment, literal))
        return false;
    const uint8_t *at = segment.data + literal.len, *end = segment.data + segment.len;
    while (next_piece(&literals, &literal) && !literals.done) {
        at = memmem(at, (size_t)(end - at), literal.data, literal.len);
        if (!at)
            return false;
        at += literal.len;
    }
    return (size_t)(end - at) >= literal.len && slice_equal(literal, (struct slice){end - literal.len, literal.len});
}

bool pattern_matches(struct slice pattern, char separator, struct slice name)
{
    struct pieces wanted_segments = pieces_of(pattern, separator), segments = pieces_of(name, separator);
    struct slice wanted, segment;
    while (next_piece(&wanted_segments, &wanted)) {
        if (is_only(wanted, '#'))
            return wanted_segments.done;
        if (!next_piece(&segments, &segment) || !segment_matches(wanted, segment))
            return false;
    }
    return segments.done;
}

bool pattern_has_wildcards(const char *text, char separator)
{
    struct pieces segments = pieces_of(slice_from_text(text), separator);
    for (struct slice segment; next_piece(&segments, &segment);)
        if (is_only(segment, '#'))
            return true;
    return strchr(text, '*') != NULL || strstr(text, "${") != NULL;
}

struct slice pattern_literal_head(struct slice pattern, char separator)
{
    struct pieces segments = pieces_of(pattern, separator);
    struct slice head;
    if (!next_piece(&segments, &head) || is_only(head, '#') || memchr(head.data, '*', head.len))
        return (struct slice){0};
    return head;
}

void pattern_append_escaped(struct buffer *out, const char *value, const char *also)
{
    for (; *value; value++) {
        char code[sizeof "%XX"];
        if (strchr("%*#{", *value) || strchr(also, *value))
            buffer_append(out, code, (size_t)snprintf(code, sizeof code, "%%%02X", (uint8_t)*value));
        else
            buffer_append_byte(out, (uint8_t)*value);
    }
}

enum alder_status pattern_finish_text(char **out, struct buffer *text, enum alder_status status,
                                      struct alder_error *err)
{
    if (status == ALDER_OK)
        status = buffer_status(text, err);
    char *finished = status == ALDER_OK ? nfc_copy(buffer_view(text)) : NULL;
    buffer_free(text);
    TRY(status);
    if (!finished)
        return error_no_memory(err);
    *out = finished;
    return ALDER_OK;
}

/* Moves *at, which points at "${", past the placeholder. */
static enum alder_status expand_placeholder(struct buffer *out, const char **at, char separator,
                                            const struct placeholders *values, struct alder_error *err)
{
    const struct {
        const char *spelling;
        const char *value;
    } known[] = {{"${user}", values->user}, {"${device}", values->device}, {"${tenant}", values->tenant}};
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
        size_t len = strlen(known[i].spelling);
        if (strncmp(*at, known[i].spelling, len) != 0)
            continue;
        if (!known[i].value || !*known[i].value)
            return error_set(err, ALDER_INVALID, "%s has no value here", known[i].spelling);
        pattern_append_escaped(out, known[i].value, (const char[]){separator, '\0'});
        *at += len;
        return ALDER_OK;
    }
    return error_set(err, ALDER_INVALID, "the only placeholders are ${user}, ${device} and ${tenant}");
}

enum alder_status pattern_expand(char **out, const char *pattern, char separator, const struct placeholders *values,
                                 struct alder_error *err)
{
    size_t len = strlen(pattern);
    if (len > PATTERN_SIZE_MAX)
        return error_set(err, ALDER_LIMIT, "the pattern is %zu bytes, over the limit of %d", len, PATTERN_SIZE_MAX);
    if (len == 0)
        return error_set(err, ALDER_INVALID, "the pattern is empty; `#` matches everything");
    struct buffer text = {0};
    enum alder_status status = ALDER_OK;
    for (const char *at = pattern; *at && status == ALDER_OK;) {
        if (*at == '#' && (at[1] != '\0' || (at > pattern && at[-1] != separator)))
            status = error_set(err, ALDER_INVALID, "`#` can only be the last segment, on its own");
        else if (at[0] == '$' && at[1] == '{')
            status = expand_placeholder(&text, &at, separator, values, err);
        else
            buffer_append_byte(&text, (uint8_t)*at++);
    }
    if (status != ALDER_OK)
        error_wrap(err, status, "pattern '%.200s'", pattern);
    return pattern_finish_text(out, &text, status, err);
}
