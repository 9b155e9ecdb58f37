#include "cli/commands/chat/pen.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/topics/display.h"

static const short name_colours[] = {COLOR_CYAN, COLOR_MAGENTA, COLOR_GREEN, COLOR_YELLOW, COLOR_BLUE, COLOR_RED};
enum { NAME_COLOURS = sizeof name_colours / sizeof name_colours[0] };

void pen_prepare_inks(void)
{
    const char *plain = getenv("NO_COLOR");
    if ((plain && *plain) || !has_colors() || start_color() == ERR || use_default_colors() == ERR)
        return;
    init_pair(INK_GOOD, COLOR_GREEN, -1);
    init_pair(INK_WARNING, COLOR_YELLOW, -1);
    init_pair(INK_ACCENT, COLOR_CYAN, -1);
    for (int i = 0; i < NAME_COLOURS; i++)
        init_pair((short)(INK_FIRST_NAME + i), name_colours[i], -1);
}

attr_t pen_style_of(const struct chat *chat, const struct alder_peer *peer)
{
    return A_BOLD | (peer_is(peer, &chat->me) ? A_NORMAL : COLOR_PAIR(INK_FIRST_NAME + peer->bytes[0] % NAME_COLOURS));
}

struct pen pen_in(struct area area, int line)
{
    return (struct pen){line < area.lines ? area.top + line : -1, area.left, area.left + area.columns};
}

static void put(struct pen *pen, attr_t style, struct span text)
{
    if (pen->line >= 0 && move(pen->line, pen->column) != ERR) {
        attr_set(style & ~A_COLOR, (short)PAIR_NUMBER(style), NULL);
        /* A combining mark at the start would join whatever stands before it. */
        for (size_t i = wide_clip(text, 0).len; i < text.len; i++)
            addnwstr(&(wchar_t){wide_shown(text.at[i])}, 1);
    }
    pen->column += wide_width(text);
}

void pen_wide(struct pen *pen, attr_t style, struct span text)
{
    int room = pen->end - pen->column;
    if (room <= 0)
        return;
    bool fits = wide_clip(text, room).len == text.len;
    put(pen, style, fits ? text : wide_clip(text, room - 1));
    if (!fits) {
        put(pen, style, wide_span(L"…"));
        pen_fill(pen, style, L' ');
    }
}

void pen_text(struct pen *pen, attr_t style, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (len < 0)
        return;
    SCOPED_MEMORY wchar_t *wide = wide_from_text(slice_from_text(text), false);
    pen_wide(pen, style, wide_span(wide));
    free(text);
}

void pen_name(struct pen *pen, attr_t style, const struct chat *chat, const struct alder_peer *peer)
{
    SCOPED(buffer_free) struct buffer name = {0};
    display_author(&name, chat->names, peer);
    pen_text(pen, style, "%.*s", (int)name.len, name.len > 0 ? (const char *)name.data : "");
}

void pen_fill(struct pen *pen, attr_t style, wchar_t character)
{
    while (pen->column < pen->end)
        put(pen, style, (struct span){&character, 1});
}
