#include "cli/commands/chat/keys.h"

#include <curses.h>

#include "cli/commands/chat/rooms.h"
#include "cli/commands/chat/slash.h"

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
    enum motion motion;
    bool deletes;
    int keys[3];
} edits[] = {
    {MOTION_LEFT, false, {FUNCTION(KEY_LEFT), CONTROL('B')}},
    {MOTION_RIGHT, false, {FUNCTION(KEY_RIGHT), CONTROL('F')}},
    {MOTION_WORD_LEFT, false, {FUNCTION(KEY_WORD_LEFT)}},
    {MOTION_WORD_RIGHT, false, {FUNCTION(KEY_WORD_RIGHT)}},
    {MOTION_START, false, {FUNCTION(KEY_HOME), CONTROL('A')}},
    {MOTION_END, false, {FUNCTION(KEY_END), CONTROL('E')}},
    {MOTION_LEFT, true, {FUNCTION(KEY_BACKSPACE), CONTROL('H'), RUB_OUT}},
    {MOTION_RIGHT, true, {FUNCTION(KEY_DC), CONTROL('D')}},
    {MOTION_WORD_LEFT, true, {FUNCTION(KEY_WORD_RUB_OUT), CONTROL('W')}},
    {MOTION_START, true, {CONTROL('U')}},
    {MOTION_END, true, {CONTROL('K')}},
};

void keys_define(void)
{
    for (size_t i = 0; i < sizeof sequences / sizeof sequences[0]; i++) {
        define_key(sequences[i].sequence, 0);
        define_key(sequences[i].sequence, sequences[i].code);
    }
}

static enum alder_status submit(struct chat *chat, struct alder_error *err)
{
    struct editor *draft = chat_draft(chat);
    SCOPED_MEMORY char *text = editor_text(draft), *line = editor_text(draft);
    if (!text || !line)
        return error_no_memory(err);
    chat->notice[0] = '\0';
    chat->shows_help = false;
    if (text[0] == '/' && text[1] != '/') {
        editor_clear(draft); /* First, since a command can close the room that the draft belongs to. */
        enum alder_status status = slash_run(chat, line + 1, err);
        if (status != ALDER_OK && chat_draft(chat)->text.count == 0)
            editor_insert_text(chat_draft(chat), text);
        return status;
    }
    if (text[strspn(text, " \t\n")] != '\0') {
        TRY(rooms_send(chat, text + (text[0] == '/'), err));
        editor_clear(draft);
    }
    return ALDER_OK;
}

static enum alder_status change_room(struct chat *chat, int step, struct alder_error *err)
{
    size_t count = chat->rooms.count, index = 0;
    while (index < count && chat->rooms.items[index] != chat->room)
        index++;
    index = index == count ? 0 : (index + (step > 0 ? 1 : count - 1)) % count;
    return count > 0 ? rooms_enter(chat, chat->rooms.items[index], err) : ALDER_OK;
}

static enum alder_status go_to_unread(struct chat *chat, struct alder_error *err)
{
    for (size_t i = 0; i < chat->rooms.count; i++)
        if (chat->rooms.items[i] != chat->room && chat->rooms.items[i]->unread > 0)
            return rooms_enter(chat, chat->rooms.items[i], err);
    return change_room(chat, 1, err);
}

static void choose(struct chat *chat, int step)
{
    struct transcript *transcript = &chat->transcript;
    size_t count = transcript->messages.count, index = 0;
    while (index < count && transcript->messages.items[index] != transcript->chosen)
        index++;
    do
        index += step > 0 ? 1 : SIZE_MAX;
    while (index < count && chat_is_blocked(chat, &transcript->messages.items[index]->author));
    if (index < count)
        transcript->chosen = transcript->messages.items[index];
    else if (step > 0)
        transcript->chosen = transcript->anchor = NULL;
    chat->seeks_chosen = chat->rooms_stale = true;
}

static void turn_page(struct chat *chat, int step)
{
    chat->scroll_by -= step * (chat->page_lines > 2 ? chat->page_lines - 2 : 1);
    chat->rooms_stale = true;
}

static void cancel(struct chat *chat)
{
    chat->transcript.chosen = chat->transcript.anchor = NULL;
    chat->shows_help = false;
    chat->notice[0] = '\0';
    chat->rooms_stale = true;
}

static void insert(struct chat *chat, int character)
{
    if (!editor_insert(chat_draft(chat), (wchar_t)character))
        chat_notice(chat, "a message here has at most %d characters; 'alder pub' sends longer ones", EDITOR_LENGTH_MAX);
}

/* Pasted line breaks go into the draft, so that nothing is sent or run unseen. */
static void paste(struct chat *chat, int key)
{
    if (key == '\r' || (key == '\n' && !chat->after_return))
        insert(chat, '\n');
    else if (key == '\t' || (key >= ' ' && key != RUB_OUT))
        insert(chat, key);
    chat->after_return = key == '\r';
}

static enum alder_status press(struct chat *chat, int key, struct alder_error *err)
{
    struct editor *draft = chat_draft(chat);
    chat->quitting |= key == CONTROL('D') && draft->text.count == 0;
    for (size_t i = 0; i < sizeof edits / sizeof edits[0]; i++)
        if (key != 0 && (edits[i].keys[0] == key || edits[i].keys[1] == key || edits[i].keys[2] == key))
            (edits[i].deletes ? editor_delete : editor_move)(draft, edits[i].motion);
    if (key == '\r' || key == '\n' || key == FUNCTION(KEY_ENTER))
        return submit(chat, err);
    if (key == '\t')
        return go_to_unread(chat, err);
    if (key == CONTROL('N') || key == CONTROL('P') || key == FUNCTION(KEY_BTAB))
        return change_room(chat, key == CONTROL('N') ? 1 : -1, err);
    if (key == FUNCTION(KEY_UP) || key == FUNCTION(KEY_DOWN))
        choose(chat, key == FUNCTION(KEY_DOWN) ? 1 : -1);
    else if (key == FUNCTION(KEY_PPAGE) || key == FUNCTION(KEY_NPAGE))
        turn_page(chat, key == FUNCTION(KEY_NPAGE) ? 1 : -1);
    else if (key == ESCAPE)
        cancel(chat);
    else if (key == CONTROL('L'))
        clearok(curscr, TRUE);
    else if (key == FUNCTION(KEY_F(1)))
        chat->shows_help = !chat->shows_help;
    else if (key == FUNCTION(KEY_NEW_LINE))
        insert(chat, '\n');
    else if (key >= ' ' && key != RUB_OUT)
        insert(chat, key);
    return ALDER_OK;
}

void keys_take(struct chat *chat)
{
    const struct room *room = chat->room;
    size_t length = chat_draft(chat)->text.count;
    struct alder_error err;
    wint_t code;
    for (int kind; !chat->quitting && (kind = get_wch(&code)) != ERR;) {
        int key = kind == KEY_CODE_YES ? FUNCTION((int)code) : (int)code;
        if (key == FUNCTION(KEY_PASTE_START) || key == FUNCTION(KEY_PASTE_END))
            chat->pasting = key == FUNCTION(KEY_PASTE_START);
        else if (key == CONTROL('C'))
            chat->quitting = true;
        else if (chat->pasting)
            paste(chat, key);
        else
            chat_report(chat, press(chat, key, &err), &err);
    }
    const struct editor *draft = chat_draft(chat);
    if (chat->has_typing && chat->room == room && draft->text.count != length)
        alder_chat_typing(chat->live, room->topic, draft->text.count > 0 && draft->text.items[0] != L'/', NULL);
}
