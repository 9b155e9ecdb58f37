/* All but the messages: a title bar, the list of rooms, a status line, the input line, the help and the welcome. */
#include "cli/commands/chat/draw.h"

#include <inttypes.h>

#include "cli/commands/chat/draw_messages.h"
#include "cli/commands/chat/slash.h"
#include "cli/text/values.h"
#include "cli/topics/display.h"

enum { LIST_COLUMNS = 19, LIST_FROM_COLUMNS = 80, ROWS_MIN = 4, COLUMNS_MIN = 16, NAMED_MAX = 4, HELP_INDENT = 23 };

static void draw_room_name(struct pen *pen, attr_t style, const struct chat *chat, const struct room *room)
{
    const char *name = strchr(room->topic, '/') + 1;
    if (room->is_direct)
        pen_name(pen, style, chat, &room->partner);
    else if (starts_with(name, "chat.group."))
        pen_text(pen, style, "#%s", name + strlen("chat.group."));
    else
        pen_text(pen, style, "%s", name);
}

static void draw_list(const struct chat *chat, struct area area)
{
    size_t first = 0;
    for (size_t i = (size_t)area.lines; i < chat->rooms.count; i++)
        if (chat->rooms.items[i] == chat->room)
            first = i + 1 - (size_t)area.lines;
    for (size_t i = first; i < chat->rooms.count && i < first + (size_t)area.lines; i++) {
        const struct room *room = chat->rooms.items[i];
        uint64_t unread = room == chat->room && !chat->transcript.anchor ? 0 : room->unread;
        attr_t style = (room == chat->room ? A_REVERSE : A_NORMAL) | (unread > 0 ? A_BOLD : A_NORMAL);
        bool present = room->is_direct && chat_activity(chat, &room->partner, "");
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
    for (int line = 0; line < area.lines; line++)
        pen_text(&(struct pen){area.top + line, area.columns, area.columns + 1}, A_DIM, "│");
}

/* In a public topic, those who have lately spoken count as its members. */
static bool is_member(const struct chat *chat, const struct alder_peer *peer)
{
    const struct alder_peer_list *readers = &chat->info->descriptor->readers;
    for (size_t i = 0; i < readers->count; i++)
        if (peer_is(&readers->peers[i], peer))
            return true;
    for (size_t i = 0; readers->count == 0 && i < chat->transcript.messages.count; i++)
        if (peer_is(&chat->transcript.messages.items[i]->author, peer))
            return true;
    return false;
}

/* Names the other members who are typing in the topic or, with "", present. Gives how many they are. */
static size_t draw_people(struct pen *pen, attr_t style, const struct chat *chat, const char *topic, const char *lead)
{
    size_t count = 0;
    for (size_t i = 0; chat->info && chat->info->descriptor && i < chat->activities.count; i++) {
        const struct activity *each = &chat->activities.items[i];
        if (strcmp(each->topic, topic) != 0 || peer_is(&each->peer, &chat->me) || !is_member(chat, &each->peer) ||
            count++ >= NAMED_MAX)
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
    if (info->excluded)
        pen_text(pen, A_REVERSE, " · you are not among its readers");
    else if (!info->descriptor)
        pen_text(pen, A_REVERSE, " · waiting for its rules");
    else if (info->descriptor->readers.count == 0)
        pen_text(pen, A_REVERSE, " · anyone can read this");
    else if (chat->room->is_direct)
        pen_text(pen, A_REVERSE, " · private");
    else
        pen_text(pen, A_REVERSE, " · private, %zu in all", info->descriptor->readers.count);
    if (draw_people(pen, A_REVERSE, chat, "", " · here: ") == 0 && info->descriptor)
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
    struct pen ruler = {.line = -1, .end = COLS / 2};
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

static void draw_status(const struct chat *chat, int line)
{
    struct pen pen = {.line = line, .end = COLS};
    const struct message *chosen = chat->transcript.chosen;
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

static void draw_input(struct chat *chat, int line)
{
    struct editor *draft = chat_draft(chat);
    int cursor_column;
    struct span shown = editor_show(draft, COLS - 3, &cursor_column);
    struct pen pen = {.line = line, .end = COLS - 1};
    pen_text(&pen, A_BOLD, draft->first_shown > 0 ? "… " : "> ");
    pen_wide(&pen, A_NORMAL, shown);
    move(line, 2 + cursor_column);
}

static const char *const key_help[][2] = {
    {"Enter, Alt-Enter", "send; start a new line"},
    {"Up, Down, Esc", "choose a message to answer; cancel"},
    {"PgUp, PgDn", "scroll"},
    {"Tab", "go to unread messages, or the next room"},
    {"Ctrl-N, Ctrl-P", "next and previous room"},
    {"Ctrl-A E W U K", "edit, as in a shell"},
    {"… ○ ✓ ?", "sending; here only; elsewhere too; not known"},
};

static void draw_entry(struct pen pen, const char *prefix, const char *name, const char *arguments, const char *help)
{
    int start = pen.column;
    pen_text(&pen, A_BOLD, "%s%s ", prefix, name);
    pen_text(&pen, A_DIM, "%s", arguments);
    pen.column = start + HELP_INDENT;
    pen_text(&pen, A_NORMAL, "%s", help);
}

static void draw_help(struct area area)
{
    int line = 0;
    for (size_t i = 0; i < sizeof key_help / sizeof key_help[0]; i++)
        draw_entry(pen_in(area, line++), "", key_help[i][0], "", key_help[i][1]);
    for (const struct slash_command *command = slash_commands; command->name; command++)
        if (command->help) /* The others are named elsewhere, since 24 rows have no room for them. */
            draw_entry(pen_in(area, ++line), "/", command->name, command->arguments, command->help);
}

static void draw_paragraph(struct area area, int *line, attr_t style, const wchar_t *text)
{
    for (struct span rest = wide_span(text); rest.len > 0;) {
        struct pen pen = pen_in(area, (*line)++);
        pen_wide(&pen, style, wide_wrap(&rest, area.columns));
    }
    ++*line;
}

/* How someone else's node finds this one: best through a keeper, or else through any node that this one could dial. */
static void draw_way_in(struct pen *pen, const struct alder_node_info *node)
{
    const char *meeting_place = NULL;
    for (size_t i = 0; i < node->link_count; i++)
        if (node->links[i]->outbound && (!meeting_place || node->links[i]->keeper))
            meeting_place = node->links[i]->address;
    attr_t style = COLOR_PAIR(INK_ACCENT);
    if (node->lan)
        pen_text(pen, style, "    --lan");
    else if (!meeting_place && (starts_with(node->listen, "0.0.0.0:") || starts_with(node->listen, "[::]:")))
        pen_text(pen, style, "    --peer THIS-MACHINE%s", strrchr(node->listen, ':'));
    else
        pen_text(pen, style, "    --peer %s", meeting_place ? meeting_place : node->listen);
}

static void draw_welcome(const struct chat *chat, struct area area)
{
    const struct alder_node_info *node = chat->node;
    bool online = node && node->listen;
    int line = 1;
    draw_paragraph(area, &line, A_NORMAL, L"Others reach you with:");
    struct pen pen = pen_in(area, line++);
    pen_text(&pen, COLOR_PAIR(INK_ACCENT), "alder chat %s%s", value_peer_text(&chat->me).text, online ? " \\" : "");
    pen = pen_in(area, line++);
    if (online)
        draw_way_in(&pen, node);
    line++;
    if (online && node->link_count == 0 && (starts_with(node->listen, "127.") || starts_with(node->listen, "[::1]")))
        draw_paragraph(area, &line, A_DIM,
                       L"That works on this machine only. To be found from others, start with --lan, with --listen, or "
                       L"with --peer and a node that you both can reach.");
    draw_paragraph(area, &line, A_NORMAL, L"To write to someone, type /open and their peer id.");
}

static void draw_parts(struct chat *chat)
{
    bool has_list = COLS >= LIST_FROM_COLUMNS && chat->rooms.count > (chat->room ? 1U : 0U) && !chat->shows_help;
    int left = has_list ? LIST_COLUMNS + 2 : 1;
    struct area body = {.top = 1, .left = left, .lines = LINES - 3, .columns = COLS - left - 1};
    chat->page_lines = body.lines;
    if (has_list)
        draw_list(chat, (struct area){.top = 1, .lines = body.lines, .columns = LIST_COLUMNS});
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
