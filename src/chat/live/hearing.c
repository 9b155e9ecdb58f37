#include "chat/live/hearing.h"

#include <stdlib.h>

#include "event/bundle.h"

enum { BLOCKED_STALE_MS = 1000 };

static struct heard_topic *find(const struct hearing *hearing, const struct cid *id)
{
    for (size_t i = 0; i < hearing->topics.count; i++)
        if (cid_equal(&hearing->topics.items[i].topic.id, id))
            return &hearing->topics.items[i];
    return NULL;
}

enum alder_status hearing_add(struct hearing *hearing, const struct topic_ref *topic, struct alder_error *err)
{
    if (find(hearing, &topic->id))
        return ALDER_OK;
    TRY(alder_start(hearing->presenter.node, err)); /* Hands over the addresses, if the topic came as a link. */
    TRY(feed_follow(hearing->feed, topic, MOMENT_NEVER, err));
    struct heard_topic *heard = ARRAY_PUSH(&hearing->topics);
    if (!heard)
        return error_no_memory(err);
    heard->topic = *topic;
    return ALDER_OK;
}

enum alder_status hearing_open(struct hearing *hearing, struct alder_node *node, const struct identity *user,
                               struct alder_error *err)
{
    *hearing = (struct hearing){.presenter = {.node = node, .only = user}};
    struct topic_ref inbox = topic_ref_of_user(NAME_INBOX, &user->id);
    TRY(handle_open(&hearing->handle, node_handles(node), err));
    TRY(feed_open(&hearing->feed, node, hearing->handle, err));
    TRY(feed_follow(hearing->feed, &inbox, MOMENT_NEVER, err));
    TRY(feed_hear_marked(hearing->feed, err));
    return held_open_database(&hearing->database, node, err);
}

void hearing_close(struct hearing *hearing)
{
    feed_close(hearing->feed);
    handle_close(hearing->handle);
    database_close(hearing->database);
    presenter_free(&hearing->presenter);
    for (size_t i = 0; i < hearing->topics.count; i++)
        topic_access_free(&hearing->topics.items[i].access);
    free(hearing->topics.items);
    free(hearing->board.entries.items);
    free(hearing->blocked.items);
}

static enum signal_kind kind_of(const struct heard_topic *heard)
{
    return name_split(heard->topic.name.text).kind == NAME_PRESENCE ? SIGNAL_PRESENCE : SIGNAL_TYPING;
}

static enum alder_status hear_event(struct hearing *hearing, struct heard_topic *heard, struct slice encoded,
                                    uint64_t now_ms, struct alder_error *err)
{
    struct replay_item item = {.kind = REPLAY_EVENT};
    struct signal signal;
    enum signal_kind kind = kind_of(heard);
    TRY(event_decode(&item.event, encoded, err));
    const struct peer_id *author = &item.event.author;
    bool own = kind == SIGNAL_TYPING && peer_id_equal(author, &hearing->presenter.only->id);
    if (own || blocked_has(&hearing->blocked, author) ||
        presenter_decrypt(&hearing->presenter, &heard->access, database_store(hearing->database), &item, NULL) !=
            ALDER_OK ||
        !signal_decode(&signal, kind, item.event.headers))
        return ALDER_OK;
    size_t count = hearing->board.entries.count;
    TRY(board_hear(&hearing->board, &heard->topic.id, author, &signal, now_ms, err));
    hearing->newcomer |= kind == SIGNAL_PRESENCE ? hearing->board.entries.count > count : !signal.active;
    return ALDER_OK;
}

static enum alder_status hear_seal(struct hearing *hearing, struct heard_topic *heard, struct slice packed,
                                   struct alder_error *err)
{
    struct alder_node *node = hearing->presenter.node;
    uint64_t now_ms = node_now(node).steady_ms;
    if (hearing->blocked_read_ms == 0 || now_ms > hearing->blocked_read_ms + BLOCKED_STALE_MS) {
        TRY(blocked_read(&hearing->blocked, node_folder(node), err));
        hearing->blocked_read_ms = now_ms;
    }
    struct history_view view;
    enum alder_status status = history_view_open(&view, database_store(hearing->database), &heard->topic.id, err);
    if (status != ALDER_OK)
        return status == ALDER_NOT_FOUND ? ALDER_OK : status;
    TRY(presenter_update(&hearing->presenter, &heard->access, &view, err));
    struct bundle bundle;
    TRY(bundle_decode(&bundle, packed, err));
    for (struct slice encoded; bundle_next_body(&bundle.bodies, &encoded);)
        TRY(hear_event(hearing, heard, encoded, now_ms, err));
    return ALDER_OK;
}

static enum alder_status take_item(struct hearing *hearing, uint64_t deadline_ms, struct alder_error *err)
{
    struct feed_item item;
    TRY(feed_take(hearing->feed, &item, deadline_ms, err));
    struct heard_topic *heard = item.topic ? find(hearing, item.topic) : NULL;
    enum alder_status status = ALDER_OK;
    if (item.kind == FEED_EPHEMERAL && heard)
        status = hear_seal(hearing, heard, item.packed, err);
    hearing->conversations_changed |= item.kind == FEED_TOPICS;
    hearing->newcomer |= item.kind == FEED_CAUGHT_UP && heard;
    database_end_read(hearing->database);
    return status;
}

static struct alder_chat_news news_of_report(struct hearing *hearing)
{
    const struct board_entry *entry = &hearing->reported;
    const struct topic_ref *topic = &find(hearing, &entry->topic)->topic;
    struct alder_chat_news news = {
        .kind = ALDER_CHAT_PRESENCE, .active = entry->signal.active, .status = entry->signal.status};
    memcpy(news.peer.bytes, entry->peer.bytes, PEER_ID_SIZE);
    struct topic_name conversation;
    if (name_conversation_of(&conversation, topic->name.text)) {
        hearing->reported_topic = topic_format(&topic->owner, conversation.text);
        news.kind = ALDER_CHAT_TYPING;
        news.topic = hearing->reported_topic.text;
    }
    return news;
}

enum alder_status hearing_next(struct hearing *hearing, struct alder_chat_news *out, uint64_t deadline_ms,
                               struct alder_error *err)
{
    /* What has come is taken first, or a caller that was slow would see lapses that never were. */
    enum alder_status status;
    while ((status = take_item(hearing, deadline_ms, err)) == ALDER_OK)
        continue;
    TRY(end_is_ok(status));
    if (board_report(&hearing->board, node_now(hearing->presenter.node).steady_ms, &hearing->reported)) {
        *out = news_of_report(hearing);
        return ALDER_OK;
    }
    if (!hearing->conversations_changed)
        return ALDER_END;
    hearing->conversations_changed = false;
    *out = (struct alder_chat_news){.kind = ALDER_CHAT_CONVERSATIONS, .status = ""};
    return ALDER_OK;
}
