/* The line being written. The cursor moves by whole characters, with their combining marks. */
#ifndef ALDER_CLI_COMMANDS_CHAT_EDITOR_H
#define ALDER_CLI_COMMANDS_CHAT_EDITOR_H

#include "base/array.h"
#include "cli/commands/chat/wide.h"

enum { EDITOR_LENGTH_MAX = 16000 };

/* Zeroed is empty, and free(editor.text.items) releases it. */
struct editor {
    ARRAY_OF(wchar_t) text;
    size_t cursor;
    size_t first_shown;
};

enum motion { MOTION_LEFT, MOTION_RIGHT, MOTION_WORD_LEFT, MOTION_WORD_RIGHT, MOTION_START, MOTION_END };

/* False if the line is full, or memory has run out. */
bool editor_insert(struct editor *editor, wchar_t character);
void editor_insert_text(struct editor *editor, const char *text);
void editor_move(struct editor *editor, enum motion motion);
/* Deletes what the motion would pass over. */
void editor_delete(struct editor *editor, enum motion motion);
void editor_clear(struct editor *editor);
/* As UTF-8, which the caller frees; NULL when memory runs out. */
char *editor_text(const struct editor *editor);
/* Scrolls so that the cursor is within so many columns, and gives what to show and the cursor's column. */
struct span editor_show(struct editor *editor, int columns, int *cursor_column);

#endif
