#include "cli/commands/chat/chat.h"

#include <stdarg.h>
#include <stdio.h>

#include "cli/io/stop.h"

enum { NOTICE_MS = 8000 };

void chat_notice(struct chat *chat, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(chat->notice, sizeof chat->notice, format, arguments);
    va_end(arguments);
    chat->notice_ends_ms = stop_now_ms() + NOTICE_MS;
}

void chat_report(struct chat *chat, enum alder_status status, const struct alder_error *err)
{
    if (status != ALDER_OK && status != ALDER_INTERRUPTED)
        chat_notice(chat, "%s", err->message);
}

bool chat_is_blocked(const struct chat *chat, const struct alder_peer *peer)
{
    for (size_t i = 0; chat->blocked && i < chat->blocked->count; i++)
        if (peer_is(&chat->blocked->items[i], peer))
            return true;
    return false;
}

const struct activity *chat_activity(const struct chat *chat, const struct alder_peer *peer, const char *topic)
{
    for (size_t i = 0; i < chat->activities.count; i++)
        if (peer_is(&chat->activities.items[i].peer, peer) && strcmp(chat->activities.items[i].topic, topic) == 0)
            return &chat->activities.items[i];
    return NULL;
}

void room_free(struct room *room)
{
    free(room->draft.text.items);
    free(room);
}

void chat_free(struct chat *chat)
{
    for (size_t i = 0; i < chat->rooms.count; i++)
        room_free(chat->rooms.items[i]);
    free(chat->rooms.items);
    free(chat->activities.items);
    free(chat->watched.items);
    free(chat->sending.items);
    free(chat->lobby_draft.text.items);
    alder_free(chat->names);
    alder_free(chat->blocked);
    alder_free(chat->node);
}
