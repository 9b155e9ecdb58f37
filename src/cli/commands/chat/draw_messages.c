#include "cli/commands/chat/draw_messages.h"

#include <stdlib.h>
#include <time.h>

enum { TIME_COLUMNS = 6, NAME_COLUMNS_MAX = 14, GAP_COLUMNS = 2, MARK_COLUMNS = 2, TIMES_FROM_COLUMNS = 44 };
enum { SAME_TURN_US = 120 * 1000 * 1000 };

struct row {
    enum { ROW_FLOOR, ROW_DAY, ROW_UNREAD, ROW_QUOTE, ROW_TEXT } kind;
    struct line *line;
    int number; /* Among its line's rows. */
    struct span text;
    bool names_author, is_last, is_sending;
};

struct layout {
    struct chat *chat;
    struct area area;
    int time_columns, name_columns, text_columns;
    ARRAY_OF(struct row) rows;
    ARRAY_OF(struct line) sending;
};

static struct tm local_time(uint64_t time_us)
{
    struct tm parts = {0};
    localtime_r(&(time_t){(time_t)(time_us / 1000000)}, &parts);
    return parts;
}

static bool same_day(uint64_t a_us, uint64_t b_us)
{
    struct tm a = local_time(a_us), b = local_time(b_us);
    return a.tm_yday == b.tm_yday && a.tm_year == b.tm_year;
}

static int name_width(const struct chat *chat, const struct alder_peer *peer)
{
    struct pen ruler = {.row = -1, .end = NAME_COLUMNS_MAX};
    pen_name(&ruler, A_NORMAL, chat, peer);
    return ruler.column;
}

static void measure(struct layout *layout)
{
    const struct chat *chat = layout->chat;
    int widest = name_width(chat, &chat->me);
    if (chat->room->is_direct && name_width(chat, &chat->room->partner) > widest)
        widest = name_width(chat, &chat->room->partner);
    for (size_t i = 0; !chat->room->is_direct && i < chat->transcript.lines.count && widest < NAME_COLUMNS_MAX; i++) {
        int width = name_width(chat, &chat->transcript.lines.items[i]->author);
        widest = width > widest ? width : widest;
    }
    int columns = layout->area.columns;
    layout->time_columns = columns >= TIMES_FROM_COLUMNS ? TIME_COLUMNS : 0;
    layout->name_columns = widest < columns / 3 ? widest : columns / 3;
    layout->text_columns = columns - layout->time_columns - layout->name_columns - GAP_COLUMNS - MARK_COLUMNS;
}

static void add_row(struct layout *layout, struct row row)
{
    const struct row *last = layout->rows.count > 0 ? &layout->rows.items[layout->rows.count - 1] : NULL;
    row.number = last && last->line == row.line ? last->number + 1 : 0;
    struct row *slot = ARRAY_PUSH(&layout->rows);
    if (slot)
        *slot = row;
}

static bool is_first_retained(const struct chat *chat, const struct line *line, const struct line *previous)
{
    uint64_t gap_us = chat->transcript.gap_us;
    if (!previous)
        return !chat->transcript.has_older &&
               ((gap_us > 0 && line->clock_us >= gap_us) || (chat->info && chat->info->floor_us > 0));
    return previous->clock_us < gap_us && line->clock_us >= gap_us;
}

static void add_line(struct layout *layout, struct line *line, const struct line *previous, bool is_sending)
{
    size_t before = layout->rows.count;
    if (!is_sending && is_first_retained(layout->chat, line, previous))
        add_row(layout, (struct row){.kind = ROW_FLOOR, .line = line});
    if (!is_sending && (!previous || !same_day(previous->time_us, line->time_us)))
        add_row(layout, (struct row){.kind = ROW_DAY, .line = line});
    if (previous && !is_sending && memcmp(&line->cid, &layout->chat->first_unread, sizeof line->cid) == 0)
        add_row(layout, (struct row){.kind = ROW_UNREAD, .line = line});
    if (line->is_reply)
        add_row(layout, (struct row){.kind = ROW_QUOTE, .line = line});
    bool names_author = layout->rows.count > before || !previous || !peer_is(&previous->author, &line->author) ||
                        line->time_us - previous->time_us > SAME_TURN_US;
    struct span rest = wide_span(line->text);
    do {
        struct span text = wide_wrap(&rest, layout->text_columns);
        add_row(layout, (struct row){ROW_TEXT, line, 0, text, names_author, rest.len == 0, is_sending});
        names_author = false;
    } while (rest.len > 0);
}

static void lay_out(struct layout *layout)
{
    struct chat *chat = layout->chat;
    const struct line *previous = NULL;
    for (size_t i = 0; i < chat->transcript.lines.count; i++) {
        struct line *line = chat->transcript.lines.items[i];
        if (chat_is_blocked(chat, &line->author))
            continue;
        add_line(layout, line, previous, false);
        previous = line;
    }
    for (size_t i = 0; i < chat->sending.count; i++) {
        struct line *line = ARRAY_PUSH(&layout->sending);
        if (line)
            *line = (struct line){.author = chat->me,
                                  .time_us = (uint64_t)time(NULL) * 1000000 + 999999,
                                  .text = wide_from_text(slice_from_text(chat->sending.items[i]), true)};
    }
    for (size_t i = 0; i < layout->sending.count; previous = &layout->sending.items[i++])
        add_line(layout, &layout->sending.items[i], previous, true);
}

/* The index of that row of a line, or of the nearest one that it has; else the last row of all. */
static long find_row(const struct layout *layout, const struct line *line, int number)
{
    long found = (long)layout->rows.count - 1;
    for (size_t i = 0; line && i < layout->rows.count; i++)
        if (layout->rows.items[i].line == line && layout->rows.items[i].number <= number)
            found = (long)i;
    return found;
}

/* Gives the index of the row at the bottom. */
static long settle_scrolling(const struct layout *layout)
{
    struct chat *chat = layout->chat;
    struct transcript *transcript = &chat->transcript;
    long height = layout->area.rows, last = (long)layout->rows.count - 1;
    long bottom = find_row(layout, transcript->anchor, chat->anchor_row) - chat->scroll_by;
    if (chat->seeks_chosen && transcript->chosen) {
        long start = find_row(layout, transcript->chosen, 0), end = find_row(layout, transcript->chosen, INT32_MAX);
        bottom = bottom < end ? end : bottom;
        bottom = bottom > start + height - 1 ? start + height - 1 : bottom;
    }
    bottom = bottom < height - 1 ? height - 1 : bottom;
    bottom = bottom > last ? last : bottom;
    bool follows = bottom == last || layout->rows.items[bottom].is_sending;
    transcript->anchor = follows ? NULL : layout->rows.items[bottom].line;
    chat->anchor_row = follows ? 0 : layout->rows.items[bottom].number;
    chat->wants_older = transcript->has_older && bottom < 2 * height;
    return bottom;
}

static void draw_rule(struct pen *pen, attr_t style, const char *label)
{
    struct pen before = {pen->row, pen->column, (pen->column + pen->end - (int)strlen(label)) / 2 - 1};
    pen_fill(&before, style, L'─');
    pen->column = before.column;
    pen_text(pen, style, " %s ", label);
    pen_fill(pen, style, L'─');
}

static void draw_quote(const struct chat *chat, struct pen *pen, const struct line *line)
{
    pen_text(pen, A_DIM, "╭ ");
    if (!line->quoted || chat_is_blocked(chat, &line->quoted_author)) {
        pen_text(pen, A_DIM, "a message that is not here");
        return;
    }
    pen_name(pen, A_DIM, chat, &line->quoted_author);
    pen_text(pen, A_DIM, ": ");
    pen_wide(pen, A_DIM, wide_span(line->quoted));
}

static void draw_author(const struct layout *layout, struct pen pen, const struct line *line)
{
    struct tm at = local_time(line->time_us);
    if (layout->time_columns > 0)
        pen_text(&pen, A_DIM, "%02d:%02d ", at.tm_hour, at.tm_min);
    int width = name_width(layout->chat, &line->author);
    pen.end = pen.column + layout->name_columns;
    if (width < layout->name_columns)
        pen.column = pen.end - width;
    pen_name(&pen, pen_style_of(layout->chat, &line->author), layout->chat, &line->author);
}

static void draw_mark(struct pen pen, const struct row *row)
{
    static const char *const marks[] = {[STORED_HERE] = "○", [STORED_ELSEWHERE] = "✓", [STORED_UNKNOWN] = "?"};
    const struct line *line = row->line;
    pen.column = pen.end - 1;
    if (row->is_sending)
        pen_text(&pen, A_DIM, "…");
    else if (line->arrival != 0)
        pen_text(&pen, COLOR_PAIR(line->stored == STORED_ELSEWHERE ? INK_GOOD : INK_WARNING), "%s",
                 marks[line->stored]);
}

static void draw_row(const struct layout *layout, struct pen pen, const struct row *row)
{
    const struct chat *chat = layout->chat;
    int start = pen.column + layout->time_columns + layout->name_columns + GAP_COLUMNS;
    struct pen body = {pen.row, start, start + layout->text_columns};
    if (row->kind == ROW_DAY) {
        char day[64];
        struct tm at = local_time(row->line->time_us);
        draw_rule(&pen, A_DIM, strftime(day, sizeof day, "%A %d %B %Y", &at) > 0 ? day : "");
    } else if (row->kind == ROW_FLOOR) {
        draw_rule(&pen, A_DIM, "retention dropped earlier messages");
    } else if (row->kind == ROW_UNREAD) {
        draw_rule(&pen, COLOR_PAIR(INK_WARNING), "new");
    } else if (row->kind == ROW_QUOTE) {
        draw_quote(chat, &body, row->line);
    } else {
        bool chosen = row->line == chat->transcript.chosen;
        if (row->names_author)
            draw_author(layout, pen, row->line);
        pen_wide(&body, chosen ? A_REVERSE : A_NORMAL, row->text);
        pen_fill(&body, chosen ? A_REVERSE : A_NORMAL, L' ');
        if (row->is_last && peer_is(&row->line->author, &chat->me))
            draw_mark(pen, row);
    }
}

void draw_messages(struct chat *chat, struct area area)
{
    struct layout layout = {.chat = chat, .area = area};
    measure(&layout);
    lay_out(&layout);
    long bottom = settle_scrolling(&layout);
    for (int row = area.rows; row-- > 0 && bottom >= 0; bottom--)
        draw_row(&layout, pen_in(area, row), &layout.rows.items[bottom]);
    if (layout.rows.count == 0) {
        struct pen pen = pen_in(area, area.rows - 1);
        pen_text(&pen, A_DIM, "No messages yet.");
    }
    for (size_t i = 0; i < layout.sending.count; i++)
        free(layout.sending.items[i].text);
    free(layout.sending.items);
    free(layout.rows.items);
}
