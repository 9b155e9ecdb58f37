/* `alder chat`: the loop that waits for the terminal and the node, and keeps the picture of the node current. */
#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands/chat/draw.h"
#include "cli/commands/chat/keys.h"
#include "cli/commands/chat/rooms.h"
#include "cli/io/output.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"
#include "cli/topics/transfers.h"

enum {
    LISTING_GAP_MS = 300,
    REFRESH_MS = 2000,
    EAGER_REFRESH_MS = 150, /* While a message that was just sent is stored here only. */
    EAGER_FOR_MS = 5000,
    COUNTDOWN_MS = 1000,
    WATCHED_MAX = 128,
    AUTHORS_LOOKED_AT = 100,
    ESCAPE_DELAY_MS = 50,
    HAND_OVER_MS = 5000,
};

/* ---- Presence and typing ---- */

static enum alder_status note_activity(struct chat *chat, const struct alder_chat_news *news, struct alder_error *err)
{
    struct activity activity = {.peer = news->peer};
    (void)snprintf(activity.topic, sizeof activity.topic, "%s", news->topic ? news->topic : "");
    (void)snprintf(activity.status, sizeof activity.status, "%s", news->status);
    const struct activity *old = chat_activity(chat, &news->peer, activity.topic);
    if (old)
        ARRAY_REMOVE(&chat->activities, (size_t)(old - chat->activities.items), 1);
    return news->active ? ARRAY_APPEND(&chat->activities, activity, err) : ALDER_OK;
}

static enum alder_status take_signals(struct chat *chat, struct alder_error *err)
{
    const struct alder_chat_news *news;
    enum alder_status status;
    while ((status = alder_chat_next(chat->live, &news, 0, err)) == ALDER_OK) {
        chat->rooms_stale |= news->kind == ALDER_CHAT_CONVERSATIONS;
        if (news->kind == ALDER_CHAT_PRESENCE || news->kind == ALDER_CHAT_TYPING)
            TRY(note_activity(chat, news, err));
    }
    return status == ALDER_TIMEOUT ? ALDER_OK : status;
}

static enum alder_status watch(struct chat *chat, const struct alder_peer *peer, struct alder_error *err)
{
    if (chat->watched.count == WATCHED_MAX || peer_is(peer, &chat->me) || chat_is_blocked(chat, peer))
        return ALDER_OK;
    for (size_t i = 0; i < chat->watched.count; i++)
        if (peer_is(&chat->watched.items[i], peer))
            return ALDER_OK;
    TRY(ARRAY_APPEND(&chat->watched, *peer, err));
    return alder_chat_watch(chat->live, value_peer_text(peer).text, err);
}

/* The open room's latest speakers come first, since only so many are watched. */
static enum alder_status watch_people(struct chat *chat, struct alder_error *err)
{
    const struct transcript *transcript = &chat->transcript;
    for (size_t i = 0; i < transcript->messages.count && i < AUTHORS_LOOKED_AT; i++)
        TRY(watch(chat, &transcript->messages.items[transcript->messages.count - 1 - i]->author, err));
    const struct alder_descriptor *rules = chat->info ? chat->info->descriptor : NULL;
    for (size_t i = 0; rules && i < rules->readers.count; i++)
        TRY(watch(chat, &rules->readers.peers[i], err));
    for (size_t i = 0; i < chat->rooms.count; i++)
        if (chat->rooms.items[i]->is_direct)
            TRY(watch(chat, &chat->rooms.items[i]->partner, err));
    return ALDER_OK;
}

/* ---- What has no descriptor to wait on ---- */

static enum alder_status refresh_room(struct chat *chat, uint64_t now_ms, struct alder_error *err)
{
    struct alder_topic_info *info;
    TRY(alder_topic_info(chat->cli->node, chat->room->topic, &info, err));
    if (info->left_behind != (chat->info ? chat->info->left_behind : 0))
        chat->doubtful_arrival = info->shared_arrival;
    alder_free(chat->info);
    chat->info = info;
    chat->transcript.replies_by_parent = info->descriptor && info->descriptor->linking == ALDER_LINKING_CUSTOM;
    bool waiting = false;
    for (size_t i = 0; i < chat->transcript.messages.count; i++) {
        struct message *message = chat->transcript.messages.items[i];
        if (message->stored == STORED_HERE && (info->only_here == 0 || message->arrival <= info->shared_arrival))
            message->stored = message->arrival <= chat->doubtful_arrival ? STORED_UNKNOWN : STORED_ELSEWHERE;
        waiting |= message->stored == STORED_HERE && peer_is(&message->author, &chat->me);
    }
    if (!waiting)
        return ALDER_OK;
    /* Members are asked for their receipts more urgently while someone waits. */
    alder_wait_stored(chat->cli->node, chat->room->topic, 1, 0, NULL, NULL);
    if (now_ms < chat->sent_ms + EAGER_FOR_MS)
        chat->refresh_ms = now_ms + EAGER_REFRESH_MS;
    return ALDER_OK;
}

static enum alder_status refresh_all(struct chat *chat, uint64_t now_ms, struct alder_error *err)
{
    struct alder_node *node = chat->cli->node;
    struct alder_names *names;
    struct alder_peers *blocked;
    struct alder_node_info *info;
    chat->refresh_ms = now_ms + REFRESH_MS;
    TRY(alder_names(node, &names, err));
    alder_free(chat->names);
    chat->names = names;
    TRY(alder_contacts_blocked(node, &blocked, err));
    alder_free(chat->blocked);
    chat->blocked = blocked;
    TRY(alder_node_info(node, &info, err));
    alder_free(chat->node);
    chat->node = info;
    for (struct alder_notice *notice; alder_notice_next(node, &notice, 0, NULL) == ALDER_OK; alder_free(notice))
        if (!notice->topic || (chat->room && strcmp(notice->topic, chat->room->topic) == 0))
            chat_notice(chat, "%s", notice->message);
    if (chat->room)
        TRY(refresh_room(chat, now_ms, err));
    return watch_people(chat, err);
}

/* ---- The loop ---- */

static enum alder_status take_messages(struct chat *chat, uint64_t now_ms, bool *more, struct alder_error *err)
{
    struct transcript *transcript = &chat->transcript;
    if (chat->wants_older)
        TRY(transcript_load_older(transcript, NULL, err));
    if (!transcript->live)
        return ALDER_OK;
    size_t count;
    enum alder_status status = transcript_follow(transcript, &count, err);
    *more = status == ALDER_OK;
    if (count > 0)
        chat->refresh_ms = min_u64(chat->refresh_ms, now_ms + EAGER_REFRESH_MS);
    if (status == ALDER_OK || status == ALDER_TIMEOUT)
        return ALDER_OK;
    alder_reader_close(transcript->live);
    transcript->live = NULL;
    if (status == ALDER_NOT_FOUND) /* Another command has left the topic. */
        rooms_leave(chat);
    return status;
}

static enum alder_status list_rooms(struct chat *chat, uint64_t now_ms, struct alder_error *err)
{
    size_t before = chat->rooms.count;
    chat->rooms_stale = false;
    chat->rooms_ms = now_ms + LISTING_GAP_MS;
    if (chat->room && chat->room->listed && !chat->transcript.anchor && !chat->shows_help) /* Its end is in view. */
        TRY(alder_conversation_mark_read(chat->cli->node, NULL, chat->room->topic, NULL, err));
    TRY(rooms_list(chat, err));
    /* The first conversation opens by itself, unless that would take a half-written command away. */
    if (before == 0 && chat->rooms.count > 0 && !chat->room && chat->lobby_draft.text.count == 0)
        return rooms_enter(chat, chat->rooms.items[0], err);
    return ALDER_OK;
}

/* Its progress gives way to any other notice, and its end to none. */
static void follow_errand(struct chat *chat)
{
    char report[ALDER_ERROR_SIZE];
    if (!errand_report(chat->errand, report)) {
        chat_notice(chat, "%s", report);
        errand_close(chat->errand);
        chat->errand = NULL;
    } else if (!chat->notice[0]) {
        memcpy(chat->notice, report, sizeof report);
    }
}

/* Takes what the node has to say, and gives how long the caller may sleep. */
static enum alder_status take_news(struct chat *chat, int *sleep_ms, struct alder_error *err)
{
    uint64_t now_ms = stop_now_ms();
    bool more = false;
    TRY(take_signals(chat, err));
    if (chat->rooms_stale && now_ms >= chat->rooms_ms)
        chat_report(chat, list_rooms(chat, now_ms, err), err);
    enum alder_status sent = rooms_collect(chat, 0, err);
    chat_report(chat, sent, err);
    chat_report(chat, take_messages(chat, now_ms, &more, err), err);
    if (now_ms >= chat->refresh_ms)
        chat_report(chat, refresh_all(chat, now_ms, err), err);
    if (now_ms >= chat->notice_ends_ms)
        chat->notice[0] = '\0';
    uint64_t next_ms = chat->rooms_stale && chat->rooms_ms < chat->refresh_ms ? chat->rooms_ms : chat->refresh_ms;
    if (chat->errand) {
        follow_errand(chat);
        next_ms = min_u64(next_ms, now_ms + EAGER_REFRESH_MS);
    }
    *sleep_ms = more || sent != ALDER_OK ? 0 : stop_ms_until(next_ms);
    return ALDER_OK;
}

static enum alder_status converse(struct chat *chat, struct alder_error *err)
{
    while (!chat->quitting) {
        int sleep_ms;
        TRY(take_news(chat, &sleep_ms, err));
        chat->counts_down = false;
        draw_screen(chat);
        if (chat->counts_down && sleep_ms > COUNTDOWN_MS)
            sleep_ms = COUNTDOWN_MS;
        struct pollfd fds[] = {
            {.fd = STDIN_FILENO, .events = POLLIN},
            {.fd = alder_chat_fd(chat->live), .events = POLLIN},
            {.fd = chat->transcript.live ? alder_reader_fd(chat->transcript.live) : -1, .events = POLLIN},
            {.fd = chat->sending.count > 0 ? alder_publisher_fd(chat->publisher) : -1, .events = POLLIN},
        };
        /* A handle for which no descriptor is left is asked in turns. */
        if (fds[1].fd < 0 || (chat->transcript.live && fds[2].fd < 0) || (chat->sending.count > 0 && fds[3].fd < 0))
            sleep_ms = sleep_ms < EAGER_REFRESH_MS ? sleep_ms : EAGER_REFRESH_MS;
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
    for (size_t i = 0; i < chat->rooms.count && !alder_is_served(chat->cli->node); i++) {
        const struct room *room = chat->rooms.items[i];
        if (!room->written_to)
            continue;
        transfers_await(chat->cli->node, room->topic, false, UINT64_MAX, NULL);
        transfers_report(chat->cli->node, room->topic, false);
    }
}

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
    errand_close(chat.errand);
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
