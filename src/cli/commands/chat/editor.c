#include "cli/commands/chat/editor.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>
#include <wctype.h>

#include "base/characters.h"

bool editor_insert(struct editor *editor, wchar_t character)
{
    wchar_t *slot = editor->text.count < EDITOR_LENGTH_MAX ? ARRAY_INSERT(&editor->text, editor->cursor) : NULL;
    if (!slot)
        return false;
    *slot = character;
    editor->cursor++;
    return true;
}

void editor_insert_text(struct editor *editor, const char *text)
{
    for (size_t len, left = strlen(text); left > 0; text += len, left -= len)
        editor_insert(editor, (wchar_t)characters_first((struct slice){(const uint8_t *)text, left}, &len));
}

static bool continues_character(const struct editor *editor, size_t at)
{
    return at > 0 && at < editor->text.count &&
           !utf8proc_grapheme_break((utf8proc_int32_t)editor->text.items[at - 1],
                                    (utf8proc_int32_t)editor->text.items[at]);
}

static bool is_space(const struct editor *editor, size_t at)
{
    return iswspace((wint_t)editor->text.items[at]);
}

static size_t left_of(const struct editor *editor, size_t at, bool by_word)
{
    while (by_word && at > 0 && is_space(editor, at - 1))
        at--;
    if (at > 0)
        at--;
    while (continues_character(editor, at) || (by_word && at > 0 && !is_space(editor, at - 1)))
        at--;
    return at;
}

static size_t right_of(const struct editor *editor, size_t at, bool by_word)
{
    size_t count = editor->text.count;
    while (by_word && at < count && is_space(editor, at))
        at++;
    if (at < count)
        at++;
    while (continues_character(editor, at) || (by_word && at < count && !is_space(editor, at)))
        at++;
    return at;
}

static size_t target_of(const struct editor *editor, enum motion motion)
{
    if (motion == MOTION_LEFT || motion == MOTION_WORD_LEFT)
        return left_of(editor, editor->cursor, motion == MOTION_WORD_LEFT);
    if (motion == MOTION_RIGHT || motion == MOTION_WORD_RIGHT)
        return right_of(editor, editor->cursor, motion == MOTION_WORD_RIGHT);
    return motion == MOTION_START ? 0 : editor->text.count;
}

void editor_move(struct editor *editor, enum motion motion)
{
    editor->cursor = target_of(editor, motion);
}

void editor_delete(struct editor *editor, enum motion motion)
{
    size_t target = target_of(editor, motion);
    size_t start = min_size(target, editor->cursor), end = max_size(target, editor->cursor);
    if (start < end)
        ARRAY_REMOVE(&editor->text, start, end - start);
    editor->cursor = start;
}

void editor_clear(struct editor *editor)
{
    editor->text.count = editor->cursor = editor->first_shown = 0;
}

char *editor_text(const struct editor *editor)
{
    utf8proc_uint8_t *text = calloc(editor->text.count + 1, 4);
    utf8proc_ssize_t len = 0;
    for (size_t i = 0; text && i < editor->text.count; i++)
        len += utf8proc_encode_char((utf8proc_int32_t)editor->text.items[i], text + len);
    return (char *)text;
}

/* The earliest place from which the text up to `end` fits. */
static size_t fit_before(const struct editor *editor, size_t end, int columns)
{
    while (end > 0) {
        size_t start = left_of(editor, end, false);
        if ((columns -= wide_width((struct span){editor->text.items + start, end - start})) < 0)
            break;
        end = start;
    }
    return end;
}

struct span editor_show(struct editor *editor, int columns, int *cursor_column)
{
    *cursor_column = 0;
    if (editor->text.count == 0)
        return wide_span(NULL);
    size_t earliest = fit_before(editor, editor->cursor, columns - 1);
    size_t latest = min_size(fit_before(editor, editor->text.count, columns - 1), editor->cursor);
    editor->first_shown = max_size(min_size(editor->first_shown, latest), earliest);
    const wchar_t *start = editor->text.items + editor->first_shown;
    *cursor_column = wide_width((struct span){start, editor->cursor - editor->first_shown});
    return wide_clip((struct span){start, editor->text.count - editor->first_shown}, columns);
}
