#include "node/client/uplink/news.h"

#include <stdlib.h>

enum { SEAL_BYTES_MAX = 1 << 20 };

typedef ARRAY_OF(struct news_flag *) flags;

struct passing_seal {
    size_t holders;
    struct cid topic;
    size_t len;
    uint8_t packed[];
};

void news_init(struct news *news, struct random *random)
{
    pthread_mutex_init(&news->mutex, NULL);
    map_init(&news->topics, sizeof(struct cid), sizeof(flags), random);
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

static void mark_changed(const flags *all)
{
    for (size_t i = 0; i < all->count; i++) {
        struct news_flag *flag = all->items[i];
        if (!flag->has_changed)
            TAILQ_INSERT_TAIL(&flag->queue->changed, flag, in_changed);
        flag->has_changed = true;
    }
}

/* An ephemeral seal may be dropped, so want of memory is no failure. */
static void share_seal(const flags *all, const struct control_message *message)
{
    struct passing_seal *seal = message->bytes.len > 0 ? malloc(sizeof *seal + message->bytes.len) : NULL;
    if (!seal)
        return;
    *seal = (struct passing_seal){.holders = 1, .topic = message->topic, .len = message->bytes.len};
    memcpy(seal->packed, message->bytes.data, seal->len);
    for (size_t i = 0; i < all->count; i++) {
        struct news_queue *queue = all->items[i]->queue;
        struct passing_seal **slot = queue->seal_bytes <= SEAL_BYTES_MAX ? ARRAY_PUSH(&queue->seals) : NULL;
        if (!slot)
            continue;
        *slot = seal;
        seal->holders++;
        queue->seal_bytes += seal->len;
    }
    release(seal);
}

void news_hear(struct news *news, const struct control_message *message)
{
    pthread_mutex_lock(&news->mutex);
    const flags *all = map_get(&news->topics, &message->topic);
    if (all && message->type == CONTROL_STORED)
        mark_changed(all);
    else if (all)
        share_seal(all, message);
    /* The last is woken outside the lock, which it will want at once. It is often the only one. */
    struct alder_handle *last = all ? all->items[all->count - 1]->queue->handle : NULL;
    for (size_t i = 0; all && i < all->count - 1; i++)
        handle_wake(all->items[i]->queue->handle);
    pthread_mutex_unlock(&news->mutex);
    if (last)
        handle_wake(last);
}

void news_queue_init(struct news_queue *queue, struct news *news, struct alder_handle *handle)
{
    *queue = (struct news_queue){.news = news, .handle = handle};
    TAILQ_INIT(&queue->changed);
}

void news_queue_free(struct news_queue *queue)
{
    SCOPED_LOCK(&queue->news->mutex);
    release(queue->lent);
    for (size_t i = queue->seals_taken; i < queue->seals.count; i++)
        release(queue->seals.items[i]);
    free(queue->seals.items);
}

static void forget_if_empty(struct news *news, flags *all, const struct cid *topic)
{
    if (!all || all->count > 0)
        return;
    free(all->items);
    map_remove(&news->topics, topic);
}

enum alder_status news_queue_add(struct news_queue *queue, struct news_flag *flag, const struct cid *topic,
                                 struct alder_error *err)
{
    struct news *news = queue->news;
    SCOPED_LOCK(&news->mutex);
    flags *all = map_put(&news->topics, topic);
    struct news_flag **slot = all ? ARRAY_PUSH(all) : NULL;
    if (slot) {
        *flag = (struct news_flag){.queue = queue, .topic = *topic, .index = all->count - 1};
        *slot = flag;
    }
    forget_if_empty(news, all, topic);
    return slot ? ALDER_OK : error_no_memory(err);
}

void news_queue_remove(struct news_flag *flag)
{
    if (!flag->queue)
        return;
    struct news *news = flag->queue->news;
    SCOPED_LOCK(&news->mutex);
    if (flag->has_changed)
        TAILQ_REMOVE(&flag->queue->changed, flag, in_changed);
    flags *all = map_get(&news->topics, &flag->topic);
    struct news_flag *last = all->items[--all->count];
    all->items[last->index = flag->index] = last;
    forget_if_empty(news, all, &flag->topic);
}

static struct passing_seal *take_seal(struct news_queue *queue)
{
    if (queue->seals.count == 0)
        return NULL;
    struct passing_seal *seal = queue->seals.items[queue->seals_taken++];
    queue->seal_bytes -= seal->len;
    if (2 * queue->seals_taken >= queue->seals.count) {
        ARRAY_REMOVE(&queue->seals, 0, queue->seals_taken);
        queue->seals_taken = 0;
    }
    return seal;
}

bool news_queue_take(struct news_queue *queue, struct control_message *out)
{
    SCOPED_LOCK(&queue->news->mutex);
    release(queue->lent);
    struct news_flag *changed = TAILQ_FIRST(&queue->changed);
    struct passing_seal *seal = queue->lent = changed ? NULL : take_seal(queue);
    if (changed) {
        TAILQ_REMOVE(&queue->changed, changed, in_changed);
        changed->has_changed = false;
        *out = (struct control_message){.type = CONTROL_STORED, .topic = changed->topic};
    } else if (seal) {
        *out = (struct control_message){
            .type = CONTROL_EPHEMERAL, .topic = seal->topic, .bytes = {seal->packed, seal->len}};
    }
    return changed || seal;
}
