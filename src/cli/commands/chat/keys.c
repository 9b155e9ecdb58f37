/* What each key does. */
#include <curses.h>
#include <stdlib.h>

#include "cli/commands/chat/chat.h"

#define CONTROL(letter) ((letter)&0x1f)
/* Function keys and characters have overlapping codes, so the former are negated. */
#define FUNCTION(code) (-(code))

enum { ESCAPE = 27, RUB_OUT = 127 };
enum { KEY_PASTE_START = KEY_MAX + 1000, KEY_PASTE_END, KEY_WORD_LEFT, KEY_WORD_RIGHT, KEY_WORD_RUB_OUT, KEY_NEW_LINE };

static const struct {
    const char *sequence;
    int code;
} sequences[] = {
    {"\033[200~", KEY_PASTE_START}, {"\033[201~", KEY_PASTE_END}, {"\033b", KEY_WORD_LEFT},
    {"\033f", KEY_WORD_RIGHT},      {"\033[1;5D", KEY_WORD_LEFT}, {"\033[1;5C", KEY_WORD_RIGHT},
    {"\033\177", KEY_WORD_RUB_OUT}, {"\033\r", KEY_NEW_LINE},
};

static const struct {
    int key;
    enum motion motion;
    bool deletes;
} edits[] = {
    {FUNCTION(KEY_LEFT), MOTION_LEFT, false},
    {CONTROL('B'), MOTION_LEFT, false},
    {FUNCTION(KEY_RIGHT), MOTION_RIGHT, false},
    {CONTROL('F'), MOTION_RIGHT, false},
    {FUNCTION(KEY_WORD_LEFT), MOTION_WORD_LEFT, false},
    {FUNCTION(KEY_WORD_RIGHT), MOTION_WORD_RIGHT, false},
    {FUNCTION(KEY_HOME), MOTION_START, false},
    {CONTROL('A'), MOTION_START, false},
    {FUNCTION(KEY_END), MOTION_END, false},
    {CONTROL('E'), MOTION_END, false},
    {FUNCTION(KEY_BACKSPACE), MOTION_LEFT, true},
    {CONTROL('H'), MOTION_LEFT, true},
    {RUB_OUT, MOTION_LEFT, true},
    {FUNCTION(KEY_DC), MOTION_RIGHT, true},
    {CONTROL('D'), MOTION_RIGHT, true},
    {CONTROL('W'), MOTION_WORD_LEFT, true},
    {FUNCTION(KEY_WORD_RUB_OUT), MOTION_WORD_LEFT, true},
    {CONTROL('U'), MOTION_START, true},
    {CONTROL('K'), MOTION_END, true},
};

void keys_define(void)
{
    for (size_t i = 0; i < sizeof sequences / sizeof sequences[0]; i++) {
        define_key(sequences[i].sequence, 0);
        define_key(sequences[i].sequence, sequences[i].code);
    }
}

static void submit(struct chat *chat, int unused)
{
    (void)unused;
    struct editor *draft = chat_draft(chat);
    struct alder_error err;
    char *text = editor_text(draft);
    enum alder_status status = text ? ALDER_OK : error_no_memory(&err);
    bool is_command = text && text[0] == '/' && text[1] != '/';
    chat->notice[0] = '\0';
    chat->shows_help = false;
    if (is_command) {
        /* A command can close the room that the draft belongs to. */
        char *line = strdup(text + 1);
        editor_clear(draft);
        status = line ? slash_run(chat, line, &err) : error_no_memory(&err);
        if (status != ALDER_OK && chat_draft(chat)->text.count == 0)
            editor_insert_text(chat_draft(chat), text);
        free(line);
    } else if (text && text[strspn(text, " \t\n")] != '\0') {
        if ((status = rooms_send(chat, text + (text[0] == '/'), &err)) == ALDER_OK)
            editor_clear(draft);
    }
    if (status != ALDER_OK)
        chat_notice(chat, "%s", err.message);
    free(text);
}

static void change_room(struct chat *chat, int step)
{
    size_t count = chat->rooms.count, index = 0;
    while (index < count && chat->rooms.items[index] != chat->room)
        index++;
    if (count == 0)
        return;
    index = index == count ? 0 : (index + (step > 0 ? 1 : count - 1)) % count;
    struct alder_error err;
    if (rooms_enter(chat, chat->rooms.items[index], &err) != ALDER_OK)
        chat_notice(chat, "%s", err.message);
}

static void go_to_unread(struct chat *chat, int step)
{
    struct alder_error err;
    for (size_t i = 0; i < chat->rooms.count; i++) {
        struct room *room = chat->rooms.items[i];
        if (room == chat->room || room->unread == 0)
            continue;
        if (rooms_enter(chat, room, &err) != ALDER_OK)
            chat_notice(chat, "%s", err.message);
        return;
    }
    change_room(chat, step);
}

static void choose(struct chat *chat, int step)
{
    struct transcript *transcript = &chat->transcript;
    size_t count = transcript->lines.count, index = 0;
    while (index < count && transcript->lines.items[index] != transcript->chosen)
        index++;
    do
        index += step > 0 ? 1 : SIZE_MAX;
    while (index < count && chat_is_blocked(chat, &transcript->lines.items[index]->author));
    if (index < count)
        transcript->chosen = transcript->lines.items[index];
    else if (step > 0)
        transcript->chosen = transcript->anchor = NULL;
    chat->seeks_chosen = chat->rooms_stale = true;
}

static void turn_page(struct chat *chat, int step)
{
    chat->scroll_by -= step * (chat->page_rows > 2 ? chat->page_rows - 2 : 1);
    chat->rooms_stale = true;
}

static void cancel(struct chat *chat, int unused)
{
    (void)unused;
    chat->transcript.chosen = chat->transcript.anchor = NULL;
    chat->shows_help = false;
    chat->notice[0] = '\0';
    chat->rooms_stale = true;
}

static void repaint(struct chat *chat, int unused)
{
    (void)chat;
    (void)unused;
    clearok(curscr, TRUE);
}

static void show_help(struct chat *chat, int unused)
{
    (void)unused;
    chat->shows_help = !chat->shows_help;
}

static void insert(struct chat *chat, int character)
{
    if (!editor_insert(chat_draft(chat), (wchar_t)character))
        chat_notice(chat, "a message here has at most %d characters; 'alder pub' sends longer ones", EDITOR_LENGTH_MAX);
}

static const struct {
    int key, argument;
    void (*act)(struct chat *chat, int argument);
} actions[] = {
    {'\r', 0, submit},
    {'\n', 0, submit},
    {FUNCTION(KEY_ENTER), 0, submit},
    {FUNCTION(KEY_NEW_LINE), '\n', insert},
    {'\t', 1, go_to_unread},
    {CONTROL('N'), 1, change_room},
    {FUNCTION(KEY_BTAB), -1, change_room},
    {CONTROL('P'), -1, change_room},
    {FUNCTION(KEY_UP), -1, choose},
    {FUNCTION(KEY_DOWN), 1, choose},
    {FUNCTION(KEY_PPAGE), -1, turn_page},
    {FUNCTION(KEY_NPAGE), 1, turn_page},
    {ESCAPE, 0, cancel},
    {CONTROL('L'), 0, repaint},
    {FUNCTION(KEY_F(1)), 0, show_help},
};

/* Pasted line breaks go into the draft, so that nothing is sent or run unseen. */
static void paste(struct chat *chat, int key)
{
    if (key == '\r' || (key == '\n' && !chat->after_return))
        insert(chat, '\n');
    else if (key == '\t' || (key >= ' ' && key != RUB_OUT))
        insert(chat, key);
    chat->after_return = key == '\r';
}

static void press(struct chat *chat, int key)
{
    struct editor *draft = chat_draft(chat);
    chat->quitting |= key == CONTROL('D') && draft->text.count == 0;
    for (size_t i = 0; i < sizeof edits / sizeof edits[0]; i++)
        if (edits[i].key == key)
            (edits[i].deletes ? editor_delete : editor_move)(draft, edits[i].motion);
    for (size_t i = 0; i < sizeof actions / sizeof actions[0]; i++)
        if (actions[i].key == key)
            actions[i].act(chat, actions[i].argument);
    if (key >= ' ' && key != RUB_OUT)
        insert(chat, key);
}

void keys_take(struct chat *chat)
{
    const struct room *room = chat->room;
    size_t length = chat_draft(chat)->text.count;
    wint_t code;
    for (int kind; !chat->quitting && (kind = get_wch(&code)) != ERR;) {
        int key = kind == KEY_CODE_YES ? FUNCTION((int)code) : (int)code;
        if (key == FUNCTION(KEY_PASTE_START) || key == FUNCTION(KEY_PASTE_END))
            chat->pasting = key == FUNCTION(KEY_PASTE_START);
        else if (key == CONTROL('C'))
            chat->quitting = true;
        else
            (chat->pasting ? paste : press)(chat, key);
    }
    const struct editor *draft = chat_draft(chat);
    if (chat->has_typing && chat->room == room && draft->text.count != length)
        alder_chat_typing(chat->live, room->topic, draft->text.count > 0 && draft->text.items[0] != L'/', NULL);
}
