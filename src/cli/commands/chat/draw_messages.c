#include "cli/commands/chat/draw_messages.h"

#include <stdlib.h>
#include <time.h>

#include "cli/io/stop.h"
#include "cli/text/values.h"

enum { TIME_COLUMNS = 6, NAME_COLUMNS_MAX = 14, GAP_COLUMNS = 2, MARK_COLUMNS = 2, TIMES_FROM_COLUMNS = 44 };
enum { EXPIRY_COLUMNS = sizeof " 120min left" - 1, NARROW_EXPIRY_COLUMNS = sizeof " 120min" - 1 };
enum { SAME_TURN_US = 120 * 1000 * 1000 };

struct line {
    enum { LINE_FLOOR, LINE_DAY, LINE_UNREAD, LINE_REVOKED, LINE_QUOTE, LINE_TEXT } kind;
    struct message *message;
    int number; /* Among its message's lines. */
    struct span text;
    bool names_author, is_last, is_sending;
};

struct layout {
    struct chat *chat;
    struct area area;
    int time_columns, name_columns, text_columns, expiry_columns;
    ARRAY_OF(struct line) lines;
    ARRAY_OF(struct message) sending;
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
    struct pen ruler = {.line = -1, .end = NAME_COLUMNS_MAX};
    pen_name(&ruler, A_NORMAL, chat, peer);
    return ruler.column;
}

static void measure(struct layout *layout)
{
    const struct chat *chat = layout->chat;
    int widest = name_width(chat, &chat->me);
    if (chat->room->is_direct && name_width(chat, &chat->room->partner) > widest)
        widest = name_width(chat, &chat->room->partner);
    for (size_t i = 0; !chat->room->is_direct && i < chat->transcript.messages.count && widest < NAME_COLUMNS_MAX;
         i++) {
        int width = name_width(chat, &chat->transcript.messages.items[i]->author);
        widest = width > widest ? width : widest;
    }
    int columns = layout->area.columns;
    layout->time_columns = columns >= TIMES_FROM_COLUMNS ? TIME_COLUMNS : 0;
    layout->name_columns = widest < columns / 3 ? widest : columns / 3;
    layout->text_columns = columns - layout->time_columns - layout->name_columns - GAP_COLUMNS - MARK_COLUMNS;
    int expiry_columns = columns >= TIMES_FROM_COLUMNS ? EXPIRY_COLUMNS : NARROW_EXPIRY_COLUMNS;
    for (size_t i = 0; i < chat->transcript.messages.count && layout->text_columns > 2 * expiry_columns; i++)
        if (chat->transcript.messages.items[i]->expires_ms > 0)
            layout->expiry_columns = expiry_columns;
    layout->text_columns -= layout->expiry_columns;
}

static void add_line(struct layout *layout, struct line line)
{
    const struct line *last = layout->lines.count > 0 ? &layout->lines.items[layout->lines.count - 1] : NULL;
    line.number = last && last->message == line.message ? last->number + 1 : 0;
    struct line *slot = ARRAY_PUSH(&layout->lines);
    if (slot)
        *slot = line;
}

static bool is_first_retained(const struct chat *chat, const struct message *message, const struct message *previous)
{
    uint64_t gap_us = chat->transcript.gap_us;
    if (!previous)
        return !chat->transcript.has_older &&
               ((gap_us > 0 && message->clock_us >= gap_us) || (chat->info && chat->info->floor_us > 0));
    return previous->clock_us < gap_us && message->clock_us >= gap_us;
}

static void add_message(struct layout *layout, struct message *message, const struct message *previous, bool is_sending)
{
    size_t before = layout->lines.count;
    if (!is_sending && is_first_retained(layout->chat, message, previous))
        add_line(layout, (struct line){.kind = LINE_FLOOR, .message = message});
    if (!is_sending && (!previous || !same_day(previous->time_us, message->time_us)))
        add_line(layout, (struct line){.kind = LINE_DAY, .message = message});
    if (previous && !is_sending && memcmp(&message->cid, &layout->chat->first_unread, sizeof message->cid) == 0)
        add_line(layout, (struct line){.kind = LINE_UNREAD, .message = message});
    if (message->by_revoked_device)
        add_line(layout, (struct line){.kind = LINE_REVOKED, .message = message});
    if (message->is_reply)
        add_line(layout, (struct line){.kind = LINE_QUOTE, .message = message});
    bool names_author = layout->lines.count > before || !previous || !peer_is(&previous->author, &message->author) ||
                        message->time_us - previous->time_us > SAME_TURN_US;
    struct span rest = wide_span(message->text);
    do {
        struct span text = wide_wrap(&rest, layout->text_columns);
        add_line(layout, (struct line){LINE_TEXT, message, 0, text, names_author, rest.len == 0, is_sending});
        names_author = false;
    } while (rest.len > 0);
}

static void lay_out(struct layout *layout)
{
    struct chat *chat = layout->chat;
    const struct message *previous = NULL;
    for (size_t i = 0; i < chat->transcript.messages.count; i++) {
        struct message *message = chat->transcript.messages.items[i];
        if (chat_is_blocked(chat, &message->author))
            continue;
        add_message(layout, message, previous, false);
        previous = message;
    }
    for (size_t i = 0; i < chat->sending.count; i++) {
        struct message *message = ARRAY_PUSH(&layout->sending);
        if (message)
            *message = (struct message){.author = chat->me,
                                        .time_us = (uint64_t)time(NULL) * 1000000 + 999999,
                                        .text = wide_from_text(slice_from_text(chat->sending.items[i]), true)};
    }
    for (size_t i = 0; i < layout->sending.count; previous = &layout->sending.items[i++])
        add_message(layout, &layout->sending.items[i], previous, true);
}

/* The index of that line of a message, or of the nearest one that it has; else the last line of all. */
static long find_line(const struct layout *layout, const struct message *message, int number)
{
    long found = (long)layout->lines.count - 1;
    for (size_t i = 0; message && i < layout->lines.count; i++)
        if (layout->lines.items[i].message == message && layout->lines.items[i].number <= number)
            found = (long)i;
    return found;
}

/* Gives the index of the line at the bottom. */
static long settle_scrolling(const struct layout *layout)
{
    struct chat *chat = layout->chat;
    struct transcript *transcript = &chat->transcript;
    long height = layout->area.lines, last = (long)layout->lines.count - 1;
    long bottom = find_line(layout, transcript->anchor, chat->anchor_line) - chat->scroll_by;
    if (chat->seeks_chosen && transcript->chosen) {
        long start = find_line(layout, transcript->chosen, 0), end = find_line(layout, transcript->chosen, INT32_MAX);
        bottom = bottom < end ? end : bottom;
        bottom = bottom > start + height - 1 ? start + height - 1 : bottom;
    }
    bottom = bottom < height - 1 ? height - 1 : bottom;
    bottom = bottom > last ? last : bottom;
    bool follows = bottom == last || layout->lines.items[bottom].is_sending;
    transcript->anchor = follows ? NULL : layout->lines.items[bottom].message;
    chat->anchor_line = follows ? 0 : layout->lines.items[bottom].number;
    chat->wants_older = transcript->has_older && bottom < 2 * height;
    return bottom;
}

static void draw_rule(struct pen *pen, attr_t style, const char *label)
{
    struct pen before = {pen->line, pen->column, (pen->column + pen->end - (int)strlen(label)) / 2 - 1};
    pen_fill(&before, style, L'─');
    pen->column = before.column;
    pen_text(pen, style, " %s ", label);
    pen_fill(pen, style, L'─');
}

static void draw_quote(const struct chat *chat, struct pen *pen, const struct message *message)
{
    pen_text(pen, A_DIM, "╭ ");
    if (!message->quoted || chat_is_blocked(chat, &message->quoted_author)) {
        pen_text(pen, A_DIM, "a message that is not here");
        return;
    }
    pen_name(pen, A_DIM, chat, &message->quoted_author);
    pen_text(pen, A_DIM, ": ");
    pen_wide(pen, A_DIM, wide_span(message->quoted));
}

static void draw_author(const struct layout *layout, struct pen pen, const struct message *message)
{
    struct tm at = local_time(message->time_us);
    if (layout->time_columns > 0)
        pen_text(&pen, A_DIM, "%02d:%02d ", at.tm_hour, at.tm_min);
    int width = name_width(layout->chat, &message->author);
    pen.end = pen.column + layout->name_columns;
    if (width < layout->name_columns)
        pen.column = pen.end - width;
    pen_name(&pen, pen_style_of(layout->chat, &message->author), layout->chat, &message->author);
}

static void draw_mark(struct pen pen, const struct line *line)
{
    static const char *const marks[] = {[STORED_HERE] = "○", [STORED_ELSEWHERE] = "✓", [STORED_UNKNOWN] = "?"};
    const struct message *message = line->message;
    pen.column = pen.end - 1;
    if (line->is_sending)
        pen_text(&pen, A_DIM, "…");
    else if (message->arrival != 0)
        pen_text(&pen, COLOR_PAIR(message->stored == STORED_ELSEWHERE ? INK_GOOD : INK_WARNING), "%s",
                 marks[message->stored]);
}

static void draw_time_left(const struct layout *layout, struct pen pen, const struct message *message)
{
    uint64_t now_ms = stop_now_ms();
    struct value_text left = value_time_left_text(message->expires_ms > now_ms ? message->expires_ms - now_ms : 0);
    const char *word = layout->expiry_columns == EXPIRY_COLUMNS ? " left" : "";
    pen.end -= MARK_COLUMNS;
    pen.column = pen.end - layout->expiry_columns;
    pen_text(&pen, A_DIM, "%*s%s", layout->expiry_columns - (int)strlen(word), left.text, word);
    layout->chat->counts_down = true;
}

static void draw_line(const struct layout *layout, struct pen pen, const struct line *line)
{
    const struct chat *chat = layout->chat;
    int start = pen.column + layout->time_columns + layout->name_columns + GAP_COLUMNS;
    struct pen body = {pen.line, start, start + layout->text_columns};
    if (line->kind == LINE_DAY) {
        char day[64];
        struct tm at = local_time(line->message->time_us);
        draw_rule(&pen, A_DIM, strftime(day, sizeof day, "%A %d %B %Y", &at) > 0 ? day : "");
    } else if (line->kind == LINE_FLOOR) {
        draw_rule(&pen, A_DIM, "retention dropped earlier messages");
    } else if (line->kind == LINE_UNREAD) {
        draw_rule(&pen, COLOR_PAIR(INK_WARNING), "new");
    } else if (line->kind == LINE_REVOKED) {
        pen_text(&body, COLOR_PAIR(INK_WARNING), "from a revoked device:");
    } else if (line->kind == LINE_QUOTE) {
        draw_quote(chat, &body, line->message);
    } else {
        bool chosen = line->message == chat->transcript.chosen;
        if (line->names_author)
            draw_author(layout, pen, line->message);
        pen_wide(&body, chosen ? A_REVERSE : A_NORMAL, line->text);
        pen_fill(&body, chosen ? A_REVERSE : A_NORMAL, L' ');
        if (line->is_last && line->message->expires_ms > 0 && layout->expiry_columns > 0)
            draw_time_left(layout, pen, line->message);
        if (line->is_last && peer_is(&line->message->author, &chat->me))
            draw_mark(pen, line);
    }
}

void draw_messages(struct chat *chat, struct area area)
{
    struct layout layout = {.chat = chat, .area = area};
    measure(&layout);
    lay_out(&layout);
    long bottom = settle_scrolling(&layout);
    for (int line = area.lines; line-- > 0 && bottom >= 0; bottom--)
        draw_line(&layout, pen_in(area, line), &layout.lines.items[bottom]);
    if (layout.lines.count == 0) {
        struct pen pen = pen_in(area, area.lines - 1);
        pen_text(&pen, A_DIM, "No messages yet.");
    }
    for (size_t i = 0; i < layout.sending.count; i++)
        free(layout.sending.items[i].text);
    free(layout.sending.items);
    free(layout.lines.items);
}
