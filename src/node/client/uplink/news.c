#include "node/client/uplink/news.h"

#include <stdlib.h>

enum { SEAL_BYTES_MAX = 1 << 20 };

typedef ARRAY_OF(struct interest *) interests;

struct passing_seal {
    size_t holders;
    struct cid topic;
    size_t len;
    uint8_t packed[];
};

void news_init(struct news *news, struct random *random)
{
    pthread_mutex_init(&news->mutex, NULL);
    map_init(&news->topics, sizeof(struct cid), sizeof(interests), random);
}

void news_free(struct news *news)
{
    map_free(&news->topics);
    pthread_mutex_destroy(&news->mutex);
}

static void release(struct passing_seal *seal)
{
    if (seal && --seal->holders == 0)
        free(seal);
}

static void mark_changed(const interests *all)
{
    for (size_t i = 0; i < all->count; i++) {
        struct interest *interest = all->items[i];
        if (!interest->has_changed)
            TAILQ_INSERT_TAIL(&interest->listener->changed, interest, in_changed);
        interest->has_changed = true;
    }
}

/* An ephemeral seal may be dropped, so want of memory is no failure. */
static void share_seal(const interests *all, const struct control_message *message)
{
    struct passing_seal *seal = message->bytes.len > 0 ? malloc(sizeof *seal + message->bytes.len) : NULL;
    if (!seal)
        return;
    *seal = (struct passing_seal){.holders = 1, .topic = message->topic, .len = message->bytes.len};
    memcpy(seal->packed, message->bytes.data, seal->len);
    for (size_t i = 0; i < all->count; i++) {
        struct listener *listener = all->items[i]->listener;
        struct passing_seal **slot = listener->seal_bytes <= SEAL_BYTES_MAX ? ARRAY_PUSH(&listener->seals) : NULL;
        if (!slot)
            continue;
        *slot = seal;
        seal->holders++;
        listener->seal_bytes += seal->len;
    }
    release(seal);
}

void news_hear(struct news *news, const struct control_message *message)
{
    pthread_mutex_lock(&news->mutex);
    const interests *all = map_get(&news->topics, &message->topic);
    if (all && message->type == CONTROL_STORED)
        mark_changed(all);
    else if (all)
        share_seal(all, message);
    /* The last is woken outside the lock, which it will want at once. It is often the only one. */
    struct alder_handle *last = all ? all->items[all->count - 1]->listener->handle : NULL;
    for (size_t i = 0; all && i < all->count - 1; i++)
        handle_wake(all->items[i]->listener->handle);
    pthread_mutex_unlock(&news->mutex);
    if (last)
        handle_wake(last);
}

void listener_init(struct listener *listener, struct news *news, struct alder_handle *handle)
{
    *listener = (struct listener){.news = news, .handle = handle};
    TAILQ_INIT(&listener->changed);
}

void listener_free(struct listener *listener)
{
    SCOPED_LOCK(&listener->news->mutex);
    release(listener->lent);
    for (size_t i = listener->seals_taken; i < listener->seals.count; i++)
        release(listener->seals.items[i]);
    free(listener->seals.items);
}

static void forget_if_empty(struct news *news, interests *all, const struct cid *topic)
{
    if (!all || all->count > 0)
        return;
    free(all->items);
    map_remove(&news->topics, topic);
}

enum alder_status listener_add(struct listener *listener, struct interest *interest, const struct cid *topic,
                               struct alder_error *err)
{
    if (interest->listener)
        return ALDER_OK;
    struct news *news = listener->news;
    SCOPED_LOCK(&news->mutex);
    interests *all = map_put(&news->topics, topic);
    struct interest **slot = all ? ARRAY_PUSH(all) : NULL;
    if (slot) {
        *interest = (struct interest){.listener = listener, .topic = *topic, .index = all->count - 1};
        *slot = interest;
    }
    forget_if_empty(news, all, topic);
    return slot ? ALDER_OK : error_no_memory(err);
}

void listener_remove(struct interest *interest)
{
    if (!interest->listener)
        return;
    struct news *news = interest->listener->news;
    SCOPED_LOCK(&news->mutex);
    if (interest->has_changed)
        TAILQ_REMOVE(&interest->listener->changed, interest, in_changed);
    interests *all = map_get(&news->topics, &interest->topic);
    struct interest *last = all->items[--all->count];
    all->items[last->index = interest->index] = last;
    forget_if_empty(news, all, &interest->topic);
}

static struct passing_seal *take_seal(struct listener *listener)
{
    if (listener->seals.count == 0)
        return NULL;
    struct passing_seal *seal = listener->seals.items[listener->seals_taken++];
    listener->seal_bytes -= seal->len;
    if (2 * listener->seals_taken >= listener->seals.count) {
        ARRAY_REMOVE(&listener->seals, 0, listener->seals_taken);
        listener->seals_taken = 0;
    }
    return seal;
}

bool listener_take(struct listener *listener, struct control_message *out)
{
    SCOPED_LOCK(&listener->news->mutex);
    release(listener->lent);
    struct interest *changed = TAILQ_FIRST(&listener->changed);
    struct passing_seal *seal = listener->lent = changed ? NULL : take_seal(listener);
    if (changed) {
        TAILQ_REMOVE(&listener->changed, changed, in_changed);
        changed->has_changed = false;
        *out = (struct control_message){.type = CONTROL_STORED, .topic = changed->topic};
    } else if (seal) {
        *out = (struct control_message){
            .type = CONTROL_EPHEMERAL, .topic = seal->topic, .bytes = {seal->packed, seal->len}};
    }
    return changed || seal;
}
