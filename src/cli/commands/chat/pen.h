/* Writing along one line of the screen. All text passes through here, so none of it can act on the terminal. */
#ifndef ALDER_CLI_COMMANDS_CHAT_PEN_H
#define ALDER_CLI_COMMANDS_CHAT_PEN_H

#include <curses.h>

#include "cli/commands/chat/chat.h"

struct area {
    int top, left, lines, columns;
};

/* What would pass `end` is left out. With a negative line the pen only measures. */
struct pen {
    int line, column, end;
};

enum ink { INK_GOOD = 1, INK_WARNING, INK_ACCENT, INK_FIRST_NAME };

void pen_prepare_inks(void);
struct pen pen_in(struct area area, int line);
/* These end in an ellipsis if they are cut short. */
void pen_wide(struct pen *pen, attr_t style, struct span text);
void pen_text(struct pen *pen, attr_t style, const char *format, ...) ERROR_FORMAT(3);
/* The peer's name here, or the end of its id. */
void pen_name(struct pen *pen, attr_t style, const struct chat *chat, const struct alder_peer *peer);
void pen_fill(struct pen *pen, attr_t style, wchar_t character);

/* The colour that goes with a peer. */
attr_t pen_style_of(const struct chat *chat, const struct alder_peer *peer);

#endif
