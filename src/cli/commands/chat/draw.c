/* The frame: a title bar, the list of rooms, a status line and the input line. */
#include "cli/commands/chat/draw.h"

#include <inttypes.h>

#include "cli/commands/chat/draw_messages.h"
#include "cli/commands/chat/draw_pages.h"
#include "cli/text/values.h"
#include "cli/topics/display.h"

enum { LIST_COLUMNS = 19, LIST_FROM_COLUMNS = 80, ROWS_MIN = 4, COLUMNS_MIN = 16, NAMED_MAX = 4 };

static void draw_room_name(struct pen *pen, attr_t style, const struct chat *chat, const struct room *room)
{
    const char *name = strchr(room->topic, '/') + 1;
    size_t prefix = strlen("chat.group.");
    if (room->is_direct)
        pen_name(pen, style, chat, &room->partner);
    else if (strncmp(name, "chat.group.", prefix) == 0)
        pen_text(pen, style, "#%s", name + prefix);
    else
        pen_text(pen, style, "%s", name);
}

static void draw_list(const struct chat *chat, struct area area)
{
    size_t first = 0;
    for (size_t i = (size_t)area.rows; i < chat->rooms.count; i++)
        if (chat->rooms.items[i] == chat->room)
            first = i + 1 - (size_t)area.rows;
    for (size_t i = first; i < chat->rooms.count && i < first + (size_t)area.rows; i++) {
        const struct room *room = chat->rooms.items[i];
        uint64_t unread = room == chat->room && !chat->transcript.anchor ? 0 : room->unread;
        attr_t style = (room == chat->room ? A_REVERSE : A_NORMAL) | (unread > 0 ? A_BOLD : A_NORMAL);
        bool present = room->is_direct && chat_activity(chat, &room->partner, NULL);
        struct pen pen = pen_in(area, (int)(i - first));
        pen_text(&pen, COLOR_PAIR(INK_GOOD), present ? " ●" : "  ");
        pen.end -= unread > 0 ? 4 : 0;
        pen_text(&pen, style, " ");
        draw_room_name(&pen, style, chat, room);
        pen_fill(&pen, style, L' ');
        pen.end = area.left + area.columns;
        if (unread > 0)
            pen_text(&pen, style | COLOR_PAIR(INK_WARNING), unread > 99 ? "99+ " : "%3" PRIu64 " ", unread);
    }
    for (int row = 0; row < area.rows; row++)
        pen_text(&(struct pen){area.top + row, area.columns, area.columns + 1}, A_DIM, "│");
}

/* In a public topic, those who have lately spoken count as its members. */
static bool is_member(const struct chat *chat, const struct alder_peer *peer)
{
    const struct alder_peer_list *readers = &chat->info->descriptor->readers;
    for (size_t i = 0; i < readers->count; i++)
        if (peer_is(&readers->peers[i], peer))
            return true;
    for (size_t i = 0; readers->count == 0 && i < chat->transcript.lines.count; i++)
        if (peer_is(&chat->transcript.lines.items[i]->author, peer))
            return true;
    return false;
}

/* Names the other members who are typing in the topic or, with none, present. Gives how many they are. */
static size_t draw_people(struct pen *pen, attr_t style, const struct chat *chat, const char *topic, const char *lead)
{
    size_t count = 0;
    for (size_t i = 0; chat->info && chat->info->descriptor && i < chat->activities.count; i++) {
        const struct activity *each = &chat->activities.items[i];
        if (chat_activity(chat, &each->peer, topic) != each || peer_is(&each->peer, &chat->me) ||
            !is_member(chat, &each->peer) || count++ >= NAMED_MAX)
            continue;
        pen_text(pen, style, "%s", count > 1 ? ", " : lead);
        pen_name(pen, style, chat, &each->peer);
        if (*each->status)
            pen_text(pen, style, " (%s)", each->status);
    }
    if (count > NAMED_MAX)
        pen_text(pen, style, " and %zu more", count - NAMED_MAX);
    return count;
}

static void draw_about_room(struct pen *pen, const struct chat *chat)
{
    const struct alder_topic_info *info = chat->info;
    draw_room_name(pen, A_REVERSE | A_BOLD, chat, chat->room);
    if (!info)
        return;
    /* Anyone can make a group of any name, so its owner is part of what it is. */
    if (info->owner && !peer_is(info->owner, &chat->me)) {
        pen_text(pen, A_REVERSE, " by ");
        pen_name(pen, A_REVERSE, chat, info->owner);
    }
    if (!info->descriptor)
        pen_text(pen, A_REVERSE, " · waiting for its rules");
    else if (info->descriptor->readers.count == 0)
        pen_text(pen, A_REVERSE, " · anyone can read this");
    else if (chat->room->is_direct)
        pen_text(pen, A_REVERSE, " · private");
    else
        pen_text(pen, A_REVERSE, " · private, %zu in all", info->descriptor->readers.count);
    if (draw_people(pen, A_REVERSE, chat, NULL, " · here: ") == 0 && info->descriptor)
        pen_text(pen, A_REVERSE, " · nobody else here");
}

static void draw_corner(struct pen *pen, const struct chat *chat, bool has_list)
{
    size_t waiting = 0;
    for (size_t i = 0; i < chat->rooms.count; i++)
        waiting += chat->rooms.items[i] != chat->room && chat->rooms.items[i]->unread > 0;
    if (waiting > 0)
        pen_text(pen, A_REVERSE | A_BOLD, has_list ? " Tab: %zu unread " : " +%zu ", waiting);
    if (chat->node && chat->node->link_count == 0)
        pen_text(pen, A_REVERSE, chat->node->listen ? " no peers " : " offline ");
}

static void draw_title(const struct chat *chat, bool has_list)
{
    struct pen ruler = {.row = -1, .end = COLS / 2};
    draw_corner(&ruler, chat, has_list);
    struct pen pen = {.end = COLS - ruler.column};
    pen_text(&pen, A_REVERSE, " ");
    if (chat->room)
        draw_about_room(&pen, chat);
    else
        pen_text(&pen, A_REVERSE | A_BOLD, "alder chat");
    pen_fill(&pen, A_REVERSE, L' ');
    pen.end = COLS;
    draw_corner(&pen, chat, has_list);
}

static bool draw_typists(struct pen *pen, const struct chat *chat)
{
    size_t count = chat->room ? draw_people(pen, COLOR_PAIR(INK_ACCENT), chat, chat->room->topic, "") : 0;
    if (count > 0)
        pen_text(pen, COLOR_PAIR(INK_ACCENT), count == 1 ? " is typing…" : " are typing…");
    return count > 0;
}

static void draw_hint(struct pen *pen, const struct chat *chat)
{
    if (chat->info && chat->info->left_behind > 0)
        pen_text(pen, COLOR_PAIR(INK_WARNING), "%s of yours left behind, too old for the others · ",
                 value_count_text(chat->info->left_behind, "message").text);
    if (chat->info && chat->info->refused > 0)
        pen_text(pen, COLOR_PAIR(INK_WARNING), "%s of yours refused: /refused · ",
                 value_count_text(chat->info->refused, "message").text);
    bool stranger = chat->room && chat->room->is_direct && !display_name(chat->names, &chat->room->partner);
    pen_text(pen, A_DIM, stranger ? "/name NAME saves this contact · /help" : "/help");
}

static void draw_status(const struct chat *chat, int row)
{
    struct pen pen = {.row = row, .end = COLS};
    const struct line *chosen = chat->transcript.chosen;
    pen_text(&pen, A_DIM, "─ ");
    if (*chat->notice) {
        pen_text(&pen, COLOR_PAIR(INK_WARNING) | A_BOLD, "%s", chat->notice);
    } else if (chat->shows_help) {
        pen_text(&pen, A_DIM, "Esc goes back");
    } else if (chosen) {
        pen_text(&pen, COLOR_PAIR(INK_ACCENT), "answering ");
        pen_name(&pen, COLOR_PAIR(INK_ACCENT), chat, &chosen->author);
        pen_text(&pen, A_DIM, " · Esc cancels");
    } else if (chat->transcript.anchor) {
        pen_text(&pen, COLOR_PAIR(INK_WARNING), "more below · Esc goes to the end");
    } else if (!draw_typists(&pen, chat)) {
        draw_hint(&pen, chat);
    }
    pen_text(&pen, A_DIM, " ");
    pen_fill(&pen, A_DIM, L'─');
}

static void draw_input(struct chat *chat, int row)
{
    struct editor *draft = chat_draft(chat);
    int cursor_column;
    struct span shown = editor_show(draft, COLS - 3, &cursor_column);
    struct pen pen = {.row = row, .end = COLS - 1};
    pen_text(&pen, A_BOLD, draft->first_shown > 0 ? "… " : "> ");
    pen_wide(&pen, A_NORMAL, shown);
    move(row, 2 + cursor_column);
}

static void draw_parts(struct chat *chat)
{
    bool has_list = COLS >= LIST_FROM_COLUMNS && chat->rooms.count > (chat->room ? 1U : 0U) && !chat->shows_help;
    int left = has_list ? LIST_COLUMNS + 2 : 1;
    struct area body = {.top = 1, .left = left, .rows = LINES - 3, .columns = COLS - left - 1};
    chat->page_rows = body.rows;
    if (has_list)
        draw_list(chat, (struct area){.top = 1, .rows = body.rows, .columns = LIST_COLUMNS});
    if (chat->shows_help)
        draw_help(body);
    else if (chat->room)
        draw_messages(chat, body);
    else
        draw_welcome(chat, body);
    draw_title(chat, has_list);
    draw_status(chat, LINES - 2);
}

void draw_screen(struct chat *chat)
{
    chat->wants_older = false;
    attrset(A_NORMAL);
    erase();
    if (LINES >= ROWS_MIN && COLS >= COLUMNS_MIN)
        draw_parts(chat);
    chat->scroll_by = 0;
    chat->seeks_chosen = false;
    draw_input(chat, LINES - 1);
    refresh();
}
