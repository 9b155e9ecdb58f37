#include "gateway/shared/payloads.h"

#include <stdlib.h>

enum { IN_MEMORY_BYTES_MAX = 32 << 20 };

struct payload_key {
    struct alder_cid cid;
    payload_encoder *encode;
};

_Static_assert(sizeof(struct alder_cid) % sizeof(payload_encoder *) == 0, "a map's key must have no padding");

struct payload {
    TAILQ_ENTRY(payload) next;
    struct payloads *payloads;
    struct payload_key key;
    size_t len, holders;
    uint8_t *bytes; /* NULL while it is not in memory. */
    bool lost;      /* The last load failed. */
    /* The loop's. */
    bool loading;
    struct job job;
    LIST_HEAD(, payload_waiter) waiters;
};

/* With the lock held. */
static void drop(struct payload *payload)
{
    struct payloads *payloads = payload->payloads;
    if (payload->bytes) {
        TAILQ_REMOVE(&payloads->in_memory, payload, next);
        payloads->bytes -= payload->len;
        free(payload->bytes);
        payload->bytes = NULL;
    }
    if (payload->holders == 0) {
        map_remove(&payloads->all, &payload->key);
        free(payload);
    }
}

/* With the lock held. */
static void drop_unheld(struct payloads *payloads)
{
    for (struct payload *payload = TAILQ_FIRST(&payloads->in_memory), *next; payload; payload = next) {
        next = TAILQ_NEXT(payload, next);
        if (payload->holders == 0)
            drop(payload);
    }
}

/* With the lock held. A payload that a client is still to be sent goes last, since it may not be in the store. */
static void make_room(struct payloads *payloads, size_t len)
{
    if (payloads->bytes + len > IN_MEMORY_BYTES_MAX)
        drop_unheld(payloads);
    while (payloads->bytes > 0 && payloads->bytes + len > IN_MEMORY_BYTES_MAX)
        drop(TAILQ_FIRST(&payloads->in_memory));
}

/* With `encoding` held, for a payload that is not in memory. `source` is NULL if the event could not be read. */
static bool fill(struct payload *payload, const struct alder_event *source)
{
    struct payloads *payloads = payload->payloads;
    struct buffer text = {0};
    if (source)
        payload->key.encode(&text, source->payload);
    if (text.failed)
        buffer_free(&text);
    pthread_mutex_lock(&payloads->lock);
    payload->lost = !text.data;
    if (text.data) {
        make_room(payloads, text.len);
        if (payload->len == 0) /* Once it is set, the loop reads it without the lock. */
            payload->len = text.len;
        payload->bytes = text.data;
        payloads->bytes += text.len;
        TAILQ_INSERT_TAIL(&payloads->in_memory, payload, next);
    }
    pthread_mutex_unlock(&payloads->lock);
    return text.data != NULL;
}

struct payload *payloads_take(struct payloads *payloads, const struct alder_event *event, payload_encoder *encode)
{
    pthread_mutex_lock(&payloads->encoding);
    pthread_mutex_lock(&payloads->lock);
    struct payload_key key = {event->cid, encode};
    struct payload *payload = map_object(&payloads->all, &key);
    if (!payload && (payload = map_add_object(&payloads->all, &key, sizeof *payload)))
        *payload = (struct payload){.payloads = payloads, .key = key};
    if (payload)
        payload->holders++;
    pthread_mutex_unlock(&payloads->lock);
    /* Only `fill` changes the bytes of a payload that is held. */
    if (payload && !payload->bytes && !fill(payload, event)) {
        payload_release(payload);
        payload = NULL;
    }
    pthread_mutex_unlock(&payloads->encoding);
    return payload;
}

void payload_hold(struct payload *payload)
{
    pthread_mutex_lock(&payload->payloads->lock);
    payload->holders++;
    pthread_mutex_unlock(&payload->payloads->lock);
}

void payload_release(struct payload *payload)
{
    struct payloads *payloads = payload->payloads;
    pthread_mutex_lock(&payloads->lock);
    if (--payload->holders == 0 && !payload->bytes)
        drop(payload);
    pthread_mutex_unlock(&payloads->lock);
}

size_t payload_len(const struct payload *payload)
{
    return payload ? payload->len : 0;
}

enum alder_status payload_send(struct payload *payload, size_t *sent, payload_sink *sink, void *context)
{
    struct payloads *payloads = payload->payloads;
    pthread_mutex_lock(&payloads->lock);
    enum alder_status status = payload->bytes ? ALDER_OK : payload->lost ? ALDER_NOT_FOUND : ALDER_BUSY;
    size_t taken = payload->bytes ? sink(context, (struct slice){payload->bytes + *sent, payload->len - *sent}) : 0;
    if (taken > 0) {
        TAILQ_REMOVE(&payloads->in_memory, payload, next);
        TAILQ_INSERT_TAIL(&payloads->in_memory, payload, next);
    }
    pthread_mutex_unlock(&payloads->lock);
    *sent += taken;
    return status;
}

static void run_load(struct job *job)
{
    struct payload *payload = CONTAINER_OF(job, struct payload, job);
    struct alder_object *object = NULL;
    alder_get(payload->payloads->node, &payload->key.cid, &object, NULL);
    pthread_mutex_lock(&payload->payloads->encoding);
    if (!payload->bytes)
        fill(payload, object ? object->event : NULL);
    pthread_mutex_unlock(&payload->payloads->encoding);
    alder_free(object);
}

static void after_load(struct job *job)
{
    struct payload *payload = CONTAINER_OF(job, struct payload, job);
    payload->loading = false;
    for (struct payload_waiter *waiter; (waiter = LIST_FIRST(&payload->waiters));) {
        payload_stop_waiting(waiter);
        waiter->loaded(waiter);
    }
    payload_release(payload);
}

void payload_await(struct payload *payload, struct payload_waiter *waiter)
{
    if (!waiter->waits)
        LIST_INSERT_HEAD(&payload->waiters, waiter, next);
    waiter->waits = true;
    if (payload->loading)
        return;
    payload->loading = true;
    payload_hold(payload);
    payload->job = (struct job){.run = run_load, .done = after_load};
    workers_submit(&payload->payloads->loader, &payload->job);
}

void payload_stop_waiting(struct payload_waiter *waiter)
{
    if (waiter->waits)
        LIST_REMOVE(waiter, next);
    waiter->waits = false;
}

enum alder_status payloads_open(struct payloads *payloads, uv_loop_t *loop, struct alder_node *node,
                                struct random *random, struct alder_error *err)
{
    *payloads =
        (struct payloads){.node = node, .encoding = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&payloads->in_memory);
    map_init(&payloads->all, sizeof(struct payload_key), sizeof(struct payload *), random);
    return workers_open(&payloads->loader, loop, 1, err);
}

void payloads_tick(struct payloads *payloads)
{
    pthread_mutex_lock(&payloads->lock);
    drop_unheld(payloads);
    pthread_mutex_unlock(&payloads->lock);
}

void payloads_close(struct payloads *payloads)
{
    workers_close(&payloads->loader);
    payloads_tick(payloads);
    map_free(&payloads->all);
}
