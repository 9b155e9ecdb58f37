#include "cli/commands/chat/rooms.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/io/stop.h"

enum { LEAVING_MS = 3000 };

static struct room *find_room(const struct chat *chat, const char *topic)
{
    for (size_t i = 0; i < chat->rooms.count; i++)
        if (strcmp(chat->rooms.items[i]->topic, topic) == 0)
            return chat->rooms.items[i];
    return NULL;
}

/* A new one goes on top, and the others keep their places. NULL when memory runs out. */
static struct room *room_of(struct chat *chat, const char *topic)
{
    struct room *room = find_room(chat, topic);
    if (room || !(room = calloc(1, sizeof *room + strlen(topic) + 1)))
        return room;
    memcpy(room->topic, topic, strlen(topic));
    struct room **slot = ARRAY_INSERT(&chat->rooms, 0);
    if (!slot) {
        free(room);
        return NULL;
    }
    return *slot = room;
}

static bool lists(const struct alder_conversations *list, const char *topic)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i]->topic, topic) == 0)
            return true;
    return false;
}

enum alder_status rooms_list(struct chat *chat, struct alder_error *err)
{
    SCOPED_RESULT struct alder_conversations *list = NULL;
    TRY(alder_conversations(chat->cli->node, NULL, &list, err));
    for (size_t i = chat->rooms.count; i-- > 0;) {
        struct room *room = chat->rooms.items[i];
        if (room != chat->room && room->listed && !lists(list, room->topic)) {
            room_free(room);
            ARRAY_REMOVE(&chat->rooms, i, 1);
        }
    }
    for (size_t i = list->count; i-- > 0;) {
        const struct alder_conversation *conversation = list->items[i];
        struct room *room = room_of(chat, conversation->topic);
        if (!room)
            return error_no_memory(err);
        room->listed = true;
        room->unread = conversation->unread;
        room->is_direct = conversation->partner != NULL;
        if (conversation->partner)
            room->partner = *conversation->partner;
    }
    return ALDER_OK;
}

void rooms_give_back(struct room *room, const char *text)
{
    if (room->draft.text.count > 0)
        editor_insert(&room->draft, L' ');
    else if (text[0] == '/') /* Or it would be run as a command. */
        editor_insert(&room->draft, L'/');
    editor_insert_text(&room->draft, text);
}

enum alder_status rooms_collect(struct chat *chat, int timeout_ms, struct alder_error *err)
{
    while (chat->publisher) {
        enum alder_status status = alder_publisher_next(chat->publisher, NULL, timeout_ms, err);
        if (status == ALDER_END || status == ALDER_TIMEOUT || status == ALDER_INTERRUPTED)
            break;
        SCOPED_MEMORY char *text = chat->sending.items[0];
        ARRAY_REMOVE(&chat->sending, 0, 1);
        if (status != ALDER_OK) {
            rooms_give_back(chat->room, text);
            return error_wrap(err, status, "not sent");
        }
    }
    return ALDER_OK;
}

void rooms_leave(struct chat *chat)
{
    struct alder_error err;
    while (chat->sending.count > 0 && rooms_collect(chat, LEAVING_MS, &err) != ALDER_OK)
        chat_notice(chat, "%s", err.message);
    if (chat->sending.count > 0 && alder_publisher_requests_kept(chat->publisher) >= chat->sending.count)
        chat_notice(chat, "what you wrote is kept, and offered until a publisher answers");
    else if (chat->sending.count > 0)
        chat_notice(chat, "the last message is unconfirmed, and may not have been sent");
    while (chat->sending.count > 0)
        free(chat->sending.items[--chat->sending.count]);
    if (chat->room && chat->room->listed && !chat->transcript.anchor)
        alder_conversation_mark_read(chat->cli->node, NULL, chat->room->topic, NULL, NULL);
    alder_publisher_close(chat->publisher);
    transcript_close(&chat->transcript);
    alder_free(chat->info);
    chat->publisher = NULL;
    chat->info = NULL;
    chat->room = NULL;
    chat->doubtful_arrival = 0;
    chat->has_typing = false;
    chat->rooms_stale = true;
}

static struct alder_cid find_first_unread(const struct chat *chat)
{
    uint64_t left = chat->room->unread;
    for (size_t i = chat->transcript.messages.count; left > 0 && i-- > 0;) {
        const struct message *message = chat->transcript.messages.items[i];
        if (!peer_is(&message->author, &chat->me) && !chat_is_blocked(chat, &message->author) && --left == 0)
            return message->cid;
    }
    return (struct alder_cid){{0}};
}

enum alder_status rooms_enter(struct chat *chat, struct room *room, struct alder_error *err)
{
    if (room == chat->room)
        return ALDER_OK;
    struct transcript transcript;
    TRY(transcript_open(&transcript, chat->cli->node, room->topic, err));
    rooms_leave(chat);
    chat->room = room;
    chat->transcript = transcript;
    chat->refresh_ms = chat->rooms_ms = 0;
    chat->shows_help = false;
    TRY(rooms_list(chat, err));
    chat->first_unread = find_first_unread(chat);
    chat->has_typing = alder_chat_typing(chat->live, room->topic, false, NULL) == ALDER_OK;
    return ALDER_OK;
}

static enum alder_status resolve(struct cli *cli, const char *name, char **topic, struct alder_error *err)
{
    enum alder_status status = alder_conversation_with(cli->node, NULL, name, topic, err);
    /* A peer id with a slip in it must not become a topic that anyone can read. */
    if (status == ALDER_OK || starts_with(name, "12D3Koo"))
        return status;
    if (alder_is_invite(name))
        TRY(alder_topic_join(cli->node, name, NULL, err));
    status = alder_topic_resolve(cli->node, name, topic, err);
    if (status != ALDER_NOT_FOUND || *name == '@')
        return status;
    char group[TOPIC_TEXT_SIZE]; /* A group also goes by its short name. */
    (void)snprintf(group, sizeof group, "chat.group.%s", name + (*name == '#'));
    if (alder_topic_resolve(cli->node, group, topic, NULL) == ALDER_OK)
        return ALDER_OK;
    return error_set(
        err, ALDER_INVALID,
        "'%.60s' is no contact, group or topic here; give a peer id, or @open/%.60s for a room that anyone "
        "can read",
        name, name);
}

enum alder_status rooms_open(struct chat *chat, const char *name, struct alder_error *err)
{
    SCOPED_RESULT char *topic = NULL;
    TRY(resolve(chat->cli, name, &topic, err));
    bool is_new = !find_room(chat, topic);
    struct room *room = room_of(chat, topic);
    enum alder_status status = room ? rooms_enter(chat, room, err) : error_no_memory(err);
    if (room && is_new && chat->room != room) {
        ARRAY_REMOVE(&chat->rooms, 0, 1);
        room_free(room);
    }
    return status;
}

enum alder_status rooms_send(struct chat *chat, const char *text, struct alder_error *err)
{
    struct transcript *transcript = &chat->transcript;
    if (!chat->room)
        return error_set(err, ALDER_INVALID, "no conversation is open; start one with /open PEER");
    if (!chat->publisher)
        TRY(alder_publisher_open(&chat->publisher, chat->cli->node, chat->room->topic, NULL, err));
    char answered[ALDER_CID_TEXT_SIZE];
    const struct alder_header reply = {ALDER_REPLY_TO, answered};
    struct alder_message message = ALDER_OPTIONS(alder_message, .payload = {text, strlen(text)}, .headers = &reply);
    if (transcript->chosen) {
        alder_cid_text(answered, &transcript->chosen->cid);
        message.header_count = 1;
        message.parent = transcript->replies_by_parent ? &transcript->chosen->cid : NULL;
    }
    TRY(ARRAY_APPEND(&chat->sending, strdup(text), err));
    enum alder_status status = chat->sending.items[chat->sending.count - 1]
                                   ? alder_publisher_add(chat->publisher, &message, false, err)
                                   : error_no_memory(err);
    if (status != ALDER_OK) {
        free(chat->sending.items[--chat->sending.count]);
        return status;
    }
    transcript->chosen = transcript->anchor = NULL;
    chat->first_unread = (struct alder_cid){{0}};
    chat->room->written_to = true;
    chat->sent_ms = stop_now_ms();
    return ALDER_OK;
}
