#include "cli/commands/chat/draw_pages.h"

#include "cli/commands/chat/slash.h"

static const char *const key_help[][2] = {
    {"Enter, Alt-Enter", "send; start a new line"},
    {"Up, Down, Esc", "choose a message to answer; cancel"},
    {"PgUp, PgDn", "scroll"},
    {"Tab", "go to unread messages, or the next room"},
    {"Ctrl-N, Ctrl-P", "next and previous room"},
    {"Ctrl-A E W U K", "edit, as in a shell"},
    {"… ○ ✓ ?", "sending; here only; elsewhere too; not known"},
};

enum { HELP_INDENT = 23 };

static void draw_entry(struct pen pen, const char *prefix, const char *name, const char *arguments, const char *help)
{
    int start = pen.column;
    pen_text(&pen, A_BOLD, "%s%s ", prefix, name);
    pen_text(&pen, A_DIM, "%s", arguments);
    pen.column = start + HELP_INDENT;
    pen_text(&pen, A_NORMAL, "%s", help);
}

void draw_help(struct area area)
{
    int row = 0;
    for (size_t i = 0; i < sizeof key_help / sizeof key_help[0]; i++)
        draw_entry(pen_in(area, row++), "", key_help[i][0], "", key_help[i][1]);
    for (const struct slash_command *command = slash_commands; command->name; command++)
        draw_entry(pen_in(area, ++row), "/", command->name, command->arguments, command->help);
}

static void draw_paragraph(struct area area, int *row, attr_t style, const wchar_t *text)
{
    for (struct span rest = wide_span(text); rest.len > 0;) {
        struct pen pen = pen_in(area, (*row)++);
        pen_wide(&pen, style, wide_wrap(&rest, area.columns));
    }
    ++*row;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* A keeper if there is one, or else any node that this one could dial; or NULL. */
static const char *find_meeting_place(const struct alder_node_info *node)
{
    const char *address = NULL;
    for (size_t i = 0; i < node->link_count; i++)
        if (node->links[i]->outbound && (!address || node->links[i]->keeper))
            address = node->links[i]->address;
    return address;
}

/* How someone else's node finds this one. */
static void draw_way_in(struct pen *pen, const struct alder_node_info *node)
{
    attr_t style = COLOR_PAIR(INK_ACCENT);
    if (node->lan)
        pen_text(pen, style, "    --lan");
    else if (find_meeting_place(node))
        pen_text(pen, style, "    --peer %s", find_meeting_place(node));
    else if (starts_with(node->listen, "0.0.0.0:") || starts_with(node->listen, "[::]:"))
        pen_text(pen, style, "    --peer THIS-MACHINE%s", strrchr(node->listen, ':'));
    else
        pen_text(pen, style, "    --peer %s", node->listen);
}

void draw_welcome(const struct chat *chat, struct area area)
{
    char id[ALDER_PEER_TEXT_SIZE];
    alder_peer_text(id, &chat->me);
    const struct alder_node_info *node = chat->node;
    bool online = node && node->listen;
    int row = 1;
    draw_paragraph(area, &row, A_NORMAL, L"Others reach you with:");
    struct pen pen = pen_in(area, row++);
    pen_text(&pen, COLOR_PAIR(INK_ACCENT), "alder chat %s%s", id, online ? " \\" : "");
    pen = pen_in(area, row++);
    if (online)
        draw_way_in(&pen, node);
    row++;
    if (online && node->link_count == 0 && (starts_with(node->listen, "127.") || starts_with(node->listen, "[::1]")))
        draw_paragraph(area, &row, A_DIM,
                       L"That works on this machine only. To be found from others, start with --lan, with --listen, or "
                       L"with --peer and a node that you both can reach.");
    draw_paragraph(area, &row, A_NORMAL, L"To write to someone, type /open and their peer id.");
}
