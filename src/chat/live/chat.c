/* An alder_chat: sending the user's own signals, and waiting for others'. */
#include <stdlib.h>

#include "base/scope.h"
#include "base/text.h"
#include "chat/live/hearing.h"
#include "chat/pointer.h"
#include "node/options.h"

enum {
    HEARTBEAT_MS = 5000,
    PRESENCE_LASTS_MS = 3 * HEARTBEAT_MS,
    GREETING_GAP_MS = 1000, /* The least time between heartbeats, when someone comes or the status changes. */
    TYPING_REPEAT_MS = 3000,
    TYPING_LASTS_MS = 2 * TYPING_REPEAT_MS,
    TYPING_GAP_MS = 500, /* The least time between typing signals. */
    FAREWELL_MS = 300,
};

OPTIONS_END_IN(alder_chat_options, reserved);

struct voice {
    struct alder_publisher *publisher;
    struct signal wanted;
    bool said_active;
    uint64_t said_ms, due_ms;
};

struct alder_chat {
    struct alder_node *node;
    char *as;
    bool invisible;
    struct hearing hearing;
    struct voice voices[2]; /* By signal_kind. The user types in one conversation at a time. */
    char *typing_in;        /* As the caller spelled it. */
    struct alder_chat_news news;
};

/* ---- Speaking ---- */

static enum alder_status open_voice(struct alder_chat *chat, const struct topic_ref *topic, const char *conversation,
                                    struct alder_error *err)
{
    struct voice *voice = &chat->voices[conversation ? SIGNAL_TYPING : SIGNAL_PRESENCE];
    TRY(hearing_add(&chat->hearing, topic, conversation, err));
    struct topic_text text = topic_format(&topic->owner, topic->name.text);
    return chat->invisible ? ALDER_OK : alder_publisher_open(&voice->publisher, chat->node, text.text, NULL, err);
}

static void close_voice(struct alder_chat *chat, enum signal_kind kind, int patience_ms)
{
    struct voice *voice = &chat->voices[kind];
    if (voice->said_active && signal_send(voice->publisher, chat->as, kind, &(struct signal){0}, NULL) == ALDER_OK)
        alder_publisher_next(voice->publisher, NULL, patience_ms, NULL);
    alder_publisher_close(voice->publisher);
    *voice = (struct voice){0};
}

static void speak_soon(struct voice *voice, uint64_t gap_ms)
{
    voice->due_ms = min_u64(voice->due_ms, voice->said_ms + gap_ms);
}

/* Sends what is due, and gives when more will be. */
static enum alder_status speak(struct alder_chat *chat, uint64_t *next_ms, struct alder_error *err)
{
    uint64_t now_ms = extension_now_ms(chat->node);
    if (chat->hearing.newcomer)
        speak_soon(&chat->voices[SIGNAL_PRESENCE], GREETING_GAP_MS);
    chat->hearing.newcomer = false;
    *next_ms = MOMENT_NEVER;
    for (enum signal_kind kind = SIGNAL_PRESENCE; kind <= SIGNAL_TYPING; kind++) {
        struct voice *voice = &chat->voices[kind];
        if (!voice->publisher)
            continue;
        if (voice->due_ms <= now_ms) {
            TRY(signal_send(voice->publisher, chat->as, kind, &voice->wanted, err));
            voice->said_active = voice->wanted.active;
            voice->said_ms = now_ms;
            voice->due_ms = kind == SIGNAL_PRESENCE ? now_ms + HEARTBEAT_MS : MOMENT_NEVER;
        }
        *next_ms = min_u64(*next_ms, voice->due_ms);
    }
    return ALDER_OK;
}

/* After any call but alder_chat_next, which alone sets the timer. */
static enum alder_status speak_and_wake(struct alder_chat *chat, struct alder_error *err)
{
    uint64_t next_ms;
    tuner_wake(chat->hearing.tuner);
    return speak(chat, &next_ms, err);
}

enum alder_status alder_chat_set_status(struct alder_chat *chat, const char *status, struct alder_error *err)
{
    struct slice text = slice_from_text(status);
    if (text.len > ALDER_STATUS_MAX)
        return error_set(err, ALDER_LIMIT, "the status is %zu bytes, over the limit of %d", text.len, ALDER_STATUS_MAX);
    if (!text_is_utf8(text))
        return error_set(err, ALDER_INVALID, "the status is not UTF-8");
    struct voice *voice = &chat->voices[SIGNAL_PRESENCE];
    memcpy(voice->wanted.status, status ? status : "", text.len + 1);
    speak_soon(voice, GREETING_GAP_MS);
    return speak_and_wake(chat, err);
}

static enum alder_status turn_to(struct alder_chat *chat, const char *topic, struct alder_error *err)
{
    struct topic_ref conversation;
    struct topic_name name;
    SCOPED_MEMORY char *canonical = NULL;
    TRY(alder_topic_resolve(chat->node, topic, &canonical, err));
    if (pointer_parse_conversation(&conversation, slice_from_text(canonical), NULL) != ALDER_OK ||
        !name_typing_of(&name, conversation.name.text))
        return error_set(err, ALDER_INVALID,
                         "\"%s\" is no chat.direct or chat.group topic, so it has no typing signals",
                         strchr(canonical, '/') + 1);
    close_voice(chat, SIGNAL_TYPING, 0);
    free(chat->typing_in);
    chat->typing_in = NULL;
    struct topic_ref typing = topic_ref_of(&conversation.owner, &name);
    TRY(open_voice(chat, &typing, canonical, err));
    chat->typing_in = strdup(topic);
    return chat->typing_in ? ALDER_OK : error_no_memory(err);
}

enum alder_status alder_chat_typing(struct alder_chat *chat, const char *topic, bool typing, struct alder_error *err)
{
    if (!topic || !chat->typing_in || strcmp(topic, chat->typing_in) != 0)
        TRY(turn_to(chat, topic, err));
    struct voice *voice = &chat->voices[SIGNAL_TYPING];
    voice->wanted = (struct signal){.active = typing, .lasts_ms = TYPING_LASTS_MS};
    if (typing != voice->said_active)
        speak_soon(voice, TYPING_GAP_MS);
    else if (typing && extension_now_ms(chat->node) >= voice->said_ms + TYPING_REPEAT_MS)
        voice->due_ms = 0;
    return speak_and_wake(chat, err);
}

/* ---- Listening ---- */

enum alder_status alder_chat_watch(struct alder_chat *chat, const char *peer, struct alder_error *err)
{
    struct peer_id id;
    TRY(extension_peer(chat->node, peer, &id, err));
    struct topic_ref presence = topic_ref_of_user(NAME_PRESENCE, &id);
    TRY(hearing_add(&chat->hearing, &presence, NULL, err));
    return speak_and_wake(chat, err);
}

enum alder_status alder_chat_next(struct alder_chat *chat, const struct alder_chat_news **out, int timeout_ms,
                                  struct alder_error *err)
{
    uint64_t deadline_ms = timeout_ms < 0 ? MOMENT_NEVER : extension_now_ms(chat->node) + (uint64_t)timeout_ms;
    for (;;) {
        uint64_t next_ms;
        enum alder_status status = hearing_next(&chat->hearing, &chat->news, deadline_ms, err);
        TRY(end_is_ok(status));
        TRY(speak(chat, &next_ms, err));
        if (status == ALDER_OK) {
            *out = &chat->news;
            return ALDER_OK;
        }
        TRY(tuner_wait(chat->hearing.tuner, min_u64(next_ms, hearing_deadline_ms(&chat->hearing)), deadline_ms, err));
    }
}

int alder_chat_fd(const struct alder_chat *chat)
{
    return tuner_fd(chat->hearing.tuner);
}

struct alder_handle *alder_chat_handle(const struct alder_chat *chat)
{
    return tuner_handle(chat->hearing.tuner);
}

/* ---- Opening and closing ---- */

static enum alder_status open_parts(struct alder_chat *chat, const struct alder_chat_options *options,
                                    struct alder_error *err)
{
    if (options->as && !(chat->as = strdup(options->as)))
        return error_no_memory(err);
    TRY(hearing_open(&chat->hearing, chat->node, chat->as, err));
    struct topic_ref presence = topic_ref_of_user(NAME_PRESENCE, &chat->hearing.user);
    chat->voices[SIGNAL_PRESENCE].wanted = (struct signal){.active = true, .lasts_ms = PRESENCE_LASTS_MS};
    if (!chat->invisible)
        TRY(open_voice(chat, &presence, NULL, err));
    return speak_and_wake(chat, err);
}

enum alder_status alder_chat_open(struct alder_chat **out, struct alder_node *node,
                                  const struct alder_chat_options *options, struct alder_error *err)
{
    struct alder_chat_options wanted;
    TRY(OPTIONS_READ(&wanted, options, err));
    struct alder_chat *chat = calloc(1, sizeof *chat);
    if (!chat)
        return error_no_memory(err);
    *chat = (struct alder_chat){.node = node, .invisible = wanted.invisible};
    enum alder_status status = open_parts(chat, &wanted, err);
    if (status == ALDER_OK)
        *out = chat;
    else
        alder_chat_close(chat);
    return status;
}

void alder_chat_close(struct alder_chat *chat)
{
    if (!chat)
        return;
    close_voice(chat, SIGNAL_TYPING, 0);
    close_voice(chat, SIGNAL_PRESENCE, FAREWELL_MS);
    hearing_close(&chat->hearing);
    free(chat->typing_in);
    free(chat->as);
    free(chat);
}
