#include "cli/commands/chat/news.h"

#include <stdio.h>

#include "cli/commands/chat/rooms.h"
#include "cli/io/stop.h"
#include "cli/text/values.h"

enum {
    LISTING_GAP_MS = 300,
    REFRESH_MS = 2000,
    EAGER_REFRESH_MS = 150, /* While a message that was just sent is stored here only. */
    EAGER_FOR_MS = 5000,
    WATCHED_MAX = 128,
    AUTHORS_LOOKED_AT = 100,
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
    for (size_t i = 0; i < transcript->lines.count && i < AUTHORS_LOOKED_AT; i++)
        TRY(watch(chat, &transcript->lines.items[transcript->lines.count - 1 - i]->author, err));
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
    for (size_t i = 0; i < chat->transcript.lines.count; i++) {
        struct line *line = chat->transcript.lines.items[i];
        if (line->stored == STORED_HERE && (info->only_here == 0 || line->arrival <= info->shared_arrival))
            line->stored = line->arrival <= chat->doubtful_arrival ? STORED_UNKNOWN : STORED_ELSEWHERE;
        waiting |= line->stored == STORED_HERE && peer_is(&line->author, &chat->me);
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

/* ---- All of it ---- */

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

enum alder_status news_take(struct chat *chat, int *sleep_ms, struct alder_error *err)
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
    *sleep_ms = more || sent != ALDER_OK ? 0 : stop_ms_until(next_ms);
    return ALDER_OK;
}
