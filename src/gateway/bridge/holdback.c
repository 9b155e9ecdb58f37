#include "gateway/bridge/holdback.h"

#include <stdlib.h>
#include <string.h>

/* An event may never be given: it has expired, it is older than the handler, or its node is out of reach. So once the
 * handler has nothing to read, a frame waits until ARRIVAL_MS after it came, or until READING_MS after the event was
 * found in the store. An ephemeral event is not fetched later, so it gets only READING_MS. */
enum { ARRIVAL_MS = 3000, READING_MS = 200 };

struct held {
    STAILQ_ENTRY(held) next;
    bool waits;
    struct alder_cid after;
    uint64_t came_ms;
    struct buffer frame;
};

struct holdback {
    struct hub *hub;
    struct client *client; /* It may be gone once the holdback is closed. */
    holdback_release *release;
    void *context;
    STAILQ_HEAD(, held) queue;
    struct event_place last;  /* Of the events that the handler has been given. */
    struct alder_cid settled; /* The latest event that needs no more waiting for. */
    bool dry, closed, looking, look_due, ephemeral;
    uv_timer_t timer;
    struct job job;
    /* The job's, while there is one. */
    struct event_place found; /* Its arrival is 0 for an event that is not here. */
    uint64_t found_ms;
    bool knows_topic, found_ephemeral;
    char address[];
};

static bool same_cid(const struct alder_cid *a, const struct alder_cid *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static void on_closed(uv_handle_t *timer)
{
    free(CONTAINER_OF(timer, struct holdback, timer));
}

static bool is_stored(const struct holdback *holdback, const struct alder_cid *cid)
{
    return !holdback->looking && holdback->found.arrival > 0 && same_cid(&holdback->found.cid, cid);
}

static uint64_t due_ms(const struct holdback *holdback, const struct held *held)
{
    if (is_stored(holdback, &held->after))
        return holdback->found_ms + READING_MS;
    return held->came_ms + (holdback->ephemeral ? READING_MS : ARRIVAL_MS);
}

static bool may_go(const struct holdback *holdback, const struct held *held)
{
    const struct event_place *last = &holdback->last;
    const struct event_place *found = &holdback->found;
    if (holdback->closed || !held->waits || same_cid(&held->after, &last->cid) ||
        same_cid(&held->after, &holdback->settled))
        return true;
    if (holdback->dry && uv_now(holdback->hub->loop) >= due_ms(holdback, held))
        return true;
    return is_stored(holdback, &held->after) &&
           (last->arrival != found->arrival ? last->arrival > found->arrival : last->index >= found->index);
}

static void look_at_topic(struct holdback *holdback)
{
    struct alder_topic_info *info;
    if (alder_topic_info(holdback->hub->options.node, holdback->address, &info, NULL) != ALDER_OK)
        return;
    holdback->knows_topic = true;
    holdback->found_ephemeral = info->descriptor && info->descriptor->ephemeral;
    alder_free(info);
}

static void run_look(struct job *job)
{
    struct holdback *holdback = CONTAINER_OF(job, struct holdback, job);
    struct event_place *found = &holdback->found;
    struct alder_object *object;
    if (alder_get(holdback->hub->options.node, &found->cid, &object, NULL) != ALDER_OK) {
        if (!holdback->knows_topic)
            look_at_topic(holdback);
        return;
    }
    if (object->event)
        *found = (struct event_place){found->cid, object->event->arrival, object->event->index};
    alder_free(object);
}

static void go_on(struct holdback *holdback);

static void on_time_up(uv_timer_t *timer)
{
    go_on(CONTAINER_OF(timer, struct holdback, timer));
}

static void after_look(struct job *job)
{
    struct holdback *holdback = CONTAINER_OF(job, struct holdback, job);
    holdback->looking = false;
    if (holdback->closed) {
        uv_close((uv_handle_t *)&holdback->timer, on_closed);
        return;
    }
    holdback->found_ms = uv_now(holdback->hub->loop);
    holdback->ephemeral |= holdback->found_ephemeral;
    go_on(holdback);
}

/* A frame that is overdue goes when the handler next has nothing to read. */
static void wait_for(struct holdback *holdback, const struct held *held)
{
    const struct alder_cid *cid = &held->after;
    uint64_t now_ms = uv_now(holdback->hub->loop);
    if (now_ms < due_ms(holdback, held))
        uv_timer_start(&holdback->timer, on_time_up, due_ms(holdback, held) - now_ms, 0);
    if (is_stored(holdback, cid) || holdback->ephemeral || holdback->looking ||
        (!holdback->look_due && same_cid(&holdback->found.cid, cid)))
        return;
    holdback->looking = true;
    holdback->look_due = false;
    holdback->found = (struct event_place){.cid = *cid};
    workers_submit(&holdback->hub->readers, &holdback->job);
}

static void go_on(struct holdback *holdback)
{
    for (struct held *held; (held = STAILQ_FIRST(&holdback->queue));) {
        if (!may_go(holdback, held)) {
            wait_for(holdback, held);
            return;
        }
        uv_timer_stop(&holdback->timer);
        STAILQ_REMOVE_HEAD(&holdback->queue, next);
        holdback->client->held_back -= sizeof *held + held->frame.len;
        if (held->waits)
            holdback->settled = held->after;
        holdback->release(holdback->context, &held->frame);
        free(held);
    }
}

struct holdback *holdback_open(struct client *client, const char *address, holdback_release *release, void *context)
{
    struct holdback *holdback = malloc(sizeof *holdback + strlen(address) + 1);
    if (!holdback)
        return NULL;
    *holdback = (struct holdback){.hub = client->hub,
                                  .client = client,
                                  .release = release,
                                  .context = context,
                                  .job = {.run = run_look, .done = after_look}};
    stpcpy(holdback->address, address);
    STAILQ_INIT(&holdback->queue);
    uv_timer_init(client->hub->loop, &holdback->timer);
    return holdback;
}

void holdback_add(struct holdback *holdback, const struct alder_cid *after, struct buffer *frame)
{
    struct held *held = after || !STAILQ_EMPTY(&holdback->queue) ? malloc(sizeof *held) : NULL;
    if (!held) {
        holdback->release(holdback->context, frame);
        return;
    }
    *held = (struct held){.waits = after != NULL,
                          .after = after ? *after : (struct alder_cid){{0}},
                          .came_ms = uv_now(holdback->hub->loop),
                          .frame = *frame};
    holdback->client->held_back += sizeof *held + frame->len;
    client_wake(holdback->client); /* Its turn checks what all clients hold together. */
    STAILQ_INSERT_TAIL(&holdback->queue, held, next);
    go_on(holdback);
}

bool holdback_advance(struct holdback *holdback, const struct event_place *last)
{
    holdback->dry = !last;
    if (last) {
        holdback->last = *last;
        holdback->look_due = true;
        holdback->ephemeral = last->arrival == 0;
    }
    go_on(holdback);
    return !holdback->closed;
}

void holdback_close(struct holdback *holdback)
{
    if (!holdback)
        return;
    holdback->closed = true;
    go_on(holdback);
    if (!holdback->looking)
        uv_close((uv_handle_t *)&holdback->timer, on_closed);
}
