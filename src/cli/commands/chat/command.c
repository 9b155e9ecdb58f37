/* `alder chat`: the terminal, and the loop that waits for it and for the node. */
#include <langinfo.h>
#include <locale.h>
#include <unistd.h>

#include "cli/commands/chat/draw.h"
#include "cli/commands/chat/keys.h"
#include "cli/commands/chat/news.h"
#include "cli/commands/chat/rooms.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/options/command.h"

enum { ESCAPE_DELAY_MS = 50, HAND_OVER_MS = 5000 };

static void mark_pastes(bool on)
{
    (void)fputs(on ? "\033[?2004h" : "\033[?2004l", stdout);
    (void)fflush(stdout);
}

static enum alder_status open_terminal(SCREEN **out, struct alder_error *err)
{
    /* Messages are UTF-8 whatever the environment says, and so is nearly every terminal. */
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        (void)setlocale(LC_CTYPE, "C.UTF-8");
    *out = newterm(NULL, stdout, stdin);
    if (!*out)
        return error_set(err, ALDER_UNSUPPORTED, "the terminal's type is unknown; set TERM, for example to xterm");
    raw();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    pen_prepare_inks();
    keys_define();
    mark_pastes(true);
    return ALDER_OK;
}

static enum alder_status converse(struct chat *chat, struct alder_error *err)
{
    while (!chat->quitting) {
        int sleep_ms;
        TRY(news_take(chat, &sleep_ms, err));
        draw_screen(chat);
        struct pollfd fds[] = {
            {.fd = STDIN_FILENO, .events = POLLIN},
            {.fd = alder_chat_fd(chat->live), .events = POLLIN},
            {.fd = chat->transcript.live ? alder_reader_fd(chat->transcript.live) : -1, .events = POLLIN},
            {.fd = chat->sending.count > 0 ? alder_publisher_fd(chat->publisher) : -1, .events = POLLIN},
        };
        TRY(stop_poll(fds, sizeof fds / sizeof fds[0], chat->wants_older ? 0 : sleep_ms, err));
        chat->quitting = fds[0].revents & (POLLHUP | POLLERR | POLLNVAL);
        keys_take(chat);
    }
    return ALDER_OK;
}

/* With no node to carry on, what was written would otherwise wait for the next run. */
static void hand_over(const struct chat *chat)
{
    uint64_t deadline_ms = stop_now_ms() + HAND_OVER_MS;
    bool stranded = false;
    for (size_t i = 0; i < chat->rooms.count && !alder_is_served(chat->cli->node); i++) {
        const struct room *room = chat->rooms.items[i];
        if (room->written_to)
            stranded |=
                alder_wait_stored(chat->cli->node, room->topic, 0, stop_ms_until(deadline_ms), NULL, NULL) != ALDER_OK;
    }
    if (stranded)
        output_note("some messages are stored here only; 'alder chat' or 'alder node' passes them on later");
}

static enum alder_status run_chat(struct chat *chat, struct alder_error *err)
{
    struct cli *cli = chat->cli;
    struct alder_chat_options options = ALDER_OPTIONS(alder_chat_options, .invisible = cli_has(cli, "invisible"));
    TRY(alder_peer_resolve(cli->node, NULL, &chat->me, err));
    TRY(alder_contacts_blocked(cli->node, &chat->blocked, err));
    TRY(alder_chat_open(&chat->live, cli->node, &options, err));
    if (cli_argument(cli, 0))
        TRY(rooms_open(chat, cli_argument(cli, 0), err));
    SCREEN *screen;
    TRY(open_terminal(&screen, err));
    enum alder_status status = converse(chat, err);
    mark_pastes(false);
    endwin();
    delscreen(screen);
    return status;
}

static enum alder_status run(struct cli *cli, struct alder_error *err)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || cli->json)
        return error_set(err, ALDER_INVALID,
                         "chat needs a terminal; in a script use 'alder pub' and 'alder sub' on chat.direct.me:PEER");
    SCOPED(chat_free) struct chat chat = {.cli = cli, .rooms_stale = true};
    enum alder_status status = run_chat(&chat, err);
    chat.notice[0] = '\0';
    rooms_leave(&chat);
    if (*chat.notice)
        output_note("%s", chat.notice);
    alder_chat_close(chat.live);
    if (status == ALDER_OK)
        hand_over(&chat);
    return status;
}

const struct command command_chat = {
    .name = "chat",
    .arguments = "[PEER|TOPIC]",
    .summary = "talk in the terminal",
    .details =
        "With a PEER it opens your private conversation with that person, who need not be online or know of you. "
        "With no argument it opens your latest conversation, or shows how others can reach you.\n"
        "Type /help for the keys and commands. Ctrl-C quits.",
    .example = "alder chat --lan\nalder chat --lan bob",
    .options = {{"invisible", OPTION_FLAG, .help = "tell nobody that you are here or typing"}},
    .run = run,
};
