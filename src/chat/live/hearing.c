#include "chat/live/hearing.h"

#include <stdlib.h>

enum { BLOCKED_STALE_MS = 1000 };

struct heard_topic {
    enum signal_kind kind;
    struct topic_text conversation; /* For typing. */
};

enum alder_status hearing_open(struct hearing *hearing, struct alder_node *node, const char *as,
                               struct alder_error *err)
{
    *hearing = (struct hearing){.node = node};
    map_init(&hearing->topics, sizeof(struct cid), sizeof(struct heard_topic *), NULL);
    TRY(extension_user(node, as, &hearing->user, err));
    TRY(tuner_open(&hearing->tuner, node, as, err));
    struct topic_ref inbox = topic_ref_of_user(NAME_INBOX, &hearing->user);
    return tuner_follow(hearing->tuner, &inbox, err);
}

void hearing_close(struct hearing *hearing)
{
    tuner_close(hearing->tuner);
    for (size_t i = 0; i < hearing->topics.count; i++)
        free(map_object_at(&hearing->topics, i));
    map_free(&hearing->topics);
    free(hearing->activities.items);
    free(hearing->blocked.items);
}

enum alder_status hearing_add(struct hearing *hearing, const struct topic_ref *topic, const char *conversation,
                              struct alder_error *err)
{
    if (map_object(&hearing->topics, &topic->id))
        return ALDER_OK;
    TRY(tuner_follow(hearing->tuner, topic, err));
    struct heard_topic *heard = map_add_object(&hearing->topics, &topic->id, sizeof *heard);
    if (!heard)
        return error_no_memory(err);
    heard->kind = conversation ? SIGNAL_TYPING : SIGNAL_PRESENCE;
    if (conversation)
        strncpy(heard->conversation.text, conversation, sizeof heard->conversation.text - 1);
    return ALDER_OK;
}

static enum alder_status note_signal(struct hearing *hearing, struct activity heard, struct alder_error *err)
{
    hearing->newcomer |= heard.topic->kind == SIGNAL_TYPING && !heard.signal.active;
    for (size_t i = 0; i < hearing->activities.count; i++) {
        struct activity *known = &hearing->activities.items[i];
        if (known->topic != heard.topic || !peer_id_equal(&known->peer, &heard.peer))
            continue;
        heard.unreported = known->unreported || known->signal.active != heard.signal.active ||
                           strcmp(known->signal.status, heard.signal.status) != 0;
        *known = heard;
        return ALDER_OK;
    }
    hearing->newcomer |= heard.topic->kind == SIGNAL_PRESENCE && heard.signal.active;
    return heard.signal.active ? ARRAY_APPEND(&hearing->activities, heard, err) : ALDER_OK;
}

static enum alder_status hear(void *context, const struct tuner_news *news, struct alder_error *err)
{
    struct hearing *hearing = context;
    const struct heard_topic *topic = news->topic ? map_object(&hearing->topics, news->topic) : NULL;
    hearing->conversations_changed |= news->kind == TUNER_MARKED;
    hearing->newcomer |= news->kind == TUNER_CAUGHT_UP && topic;
    if (news->kind != TUNER_EVENT || !topic)
        return ALDER_OK;
    uint64_t now_ms = extension_now_ms(hearing->node);
    if (hearing->blocked_read_ms == 0 || now_ms > hearing->blocked_read_ms + BLOCKED_STALE_MS) {
        TRY(blocked_read(&hearing->blocked, extension_folder(hearing->node), err));
        hearing->blocked_read_ms = now_ms;
    }
    const struct peer_id *author = &news->event->author;
    struct signal signal;
    if ((topic->kind == SIGNAL_TYPING && peer_id_equal(author, &hearing->user)) ||
        blocked_has(&hearing->blocked, author) || !signal_decode(&signal, topic->kind, news->event->headers))
        return ALDER_OK;
    return note_signal(hearing, (struct activity){topic, *author, signal, now_ms + signal.lasts_ms, true}, err);
}

/* Sets `reported` to one change, lapses included. False if there is none. */
static bool find_change(struct hearing *hearing)
{
    uint64_t now_ms = extension_now_ms(hearing->node);
    for (size_t i = 0; i < hearing->activities.count; i++) {
        struct activity *each = &hearing->activities.items[i];
        if (!each->unreported && each->lapses_ms > now_ms)
            continue;
        if (!each->unreported)
            each->signal = (struct signal){0};
        each->unreported = false;
        hearing->reported = *each;
        if (!each->signal.active)
            ARRAY_REMOVE(&hearing->activities, i, 1);
        return true;
    }
    return false;
}

enum alder_status hearing_next(struct hearing *hearing, struct alder_chat_news *out, uint64_t deadline_ms,
                               struct alder_error *err)
{
    /* What has come is taken first, or a caller that was slow would see lapses that never were. */
    TRY(tuner_take(hearing->tuner, hear, hearing, deadline_ms, err));
    if (find_change(hearing)) {
        const struct activity *change = &hearing->reported;
        bool types = change->topic->kind == SIGNAL_TYPING;
        *out = (struct alder_chat_news){.kind = types ? ALDER_CHAT_TYPING : ALDER_CHAT_PRESENCE,
                                        .active = change->signal.active,
                                        .status = change->signal.status,
                                        .topic = types ? change->topic->conversation.text : NULL};
        memcpy(out->peer.bytes, change->peer.bytes, PEER_ID_SIZE);
        return ALDER_OK;
    }
    if (!hearing->conversations_changed)
        return ALDER_END;
    hearing->conversations_changed = false;
    *out = (struct alder_chat_news){.kind = ALDER_CHAT_CONVERSATIONS, .status = ""};
    return ALDER_OK;
}

uint64_t hearing_deadline_ms(const struct hearing *hearing)
{
    uint64_t deadline_ms = MOMENT_NEVER;
    for (size_t i = 0; i < hearing->activities.count; i++)
        deadline_ms = min_u64(deadline_ms, hearing->activities.items[i].lapses_ms);
    return deadline_ms;
}
