#include "core/services/channels.h"

#include <stdlib.h>

#include "core/links/budget.h"
#include "core/links/sending.h"

enum {
    QUEUE_BYTES_MAX = 4 << 20, /* Unanswered on one channel, unless it is a single message. */
    WINDOW_BYTES = 512 << 10,  /* Of those, on their way. */
    LINGER_MS = 60 * 1000,     /* A link stays open this long after our last data, for the reply. */
};

struct outgoing {
    struct outgoing *next;
    uint64_t number;
    uint64_t ticket;
    size_t cost;
    struct buffer encoded; /* Until it is sent. */
};

struct service_channel {
    struct node_id node;
    struct outgoing *first, *unsent, *last;
    size_t queued_bytes;
    size_t sent_bytes;
    size_t watchers;
    uint64_t linger_ms;
};

void channels_init(struct channels *channels, const struct driver *driver, struct links *links)
{
    *channels = (struct channels){.driver = driver, .links = links};
    map_init(&channels->all, sizeof(struct node_id), sizeof(struct service_channel *), driver->options.random);
}

static struct service_channel *find(const struct channels *channels, const struct node_id *node)
{
    return map_object(&channels->all, node);
}

static struct service_channel *channel_at(const struct channels *channels, size_t index)
{
    return map_object_at(&channels->all, index);
}

/* There is at most one for each link, so the budget of links bounds them. */
static struct service_channel *find_or_add(struct channels *channels, const struct node_id *node)
{
    struct service_channel *channel = find(channels, node);
    if (!channel && (channel = map_add_object(&channels->all, node, sizeof *channel)))
        channel->node = *node;
    return channel;
}

static void end_first(struct channels *channels, struct service_channel *channel, const struct alder_error *cause)
{
    struct outgoing *ended = channel->first;
    channel->first = ended->next;
    channel->queued_bytes -= ended->cost;
    if (channel->unsent == ended)
        channel->unsent = ended->next;
    else
        channel->sent_bytes -= ended->cost;
    DRIVER_TELL(channels->driver, service_sent, ended->ticket, cause);
    buffer_free(&ended->encoded);
    free(ended);
}

static void end_channel(struct channels *channels, struct service_channel *channel, const char *why)
{
    struct alder_error cause;
    error_set(&cause, ALDER_IO, "%s", why);
    map_remove(&channels->all, &channel->node);
    while (channel->first)
        end_first(channels, channel, &cause);
    free(channel);
}

void channels_free(struct channels *channels)
{
    while (channels->all.count > 0)
        end_channel(channels, channel_at(channels, 0), "this node is stopping");
    map_free(&channels->all);
}

void channels_on_down(struct channels *channels, const struct node_id *node)
{
    struct service_channel *channel = find(channels, node);
    if (channel)
        end_channel(channels, channel, "the link to the receiver ended");
}

/* Providers. */

bool channels_ask(struct channels *channels, const struct contact *provider, struct slice service)
{
    struct remote *remote = budget_reach(channels->links, provider);
    struct service_channel *channel = remote ? find_or_add(channels, &provider->id) : NULL;
    if (!channel)
        return false;
    channel->watchers++;
    channels->due_ms = 0;
    channel_message_send(channels->links, remote, (struct channel_message){.kind = CHANNEL_ASK, .service = service});
    return true;
}

void channels_release(struct channels *channels, const struct node_id *node)
{
    find(channels, node)->watchers--;
    channels->due_ms = 0;
}

void channels_on_asked(struct channels *channels, const struct node_id *node)
{
    find_or_add(channels, node);
}

void channels_withdraw(struct channels *channels, struct slice service)
{
    struct channel_message absent = {.kind = CHANNEL_ABSENT, .service = service};
    for (size_t i = 0; i < channels->all.count; i++) {
        struct remote *remote = links_find(channels->links, &channel_at(channels, i)->node);
        if (remote)
            channel_message_send(channels->links, remote, absent);
    }
}

/* Data. */

void channels_on_answer(struct channels *channels, const struct node_id *node, const struct channel_message *answer)
{
    struct service_channel *channel = find(channels, node);
    if (!channel || channel->first == channel->unsent || channel->first->number != answer->number)
        return;
    struct alder_error cause;
    if (answer->kind == CHANNEL_REFUSED)
        error_set(&cause, ALDER_BUSY, "the receiver has too many messages waiting");
    else if (answer->kind == CHANNEL_NO_SERVICE)
        error_set(&cause, ALDER_NOT_FOUND, "the receiver no longer has the service");
    else if (answer->kind == CHANNEL_UNPROVEN)
        error_set(&cause, ALDER_REJECTED, "the receiver refused the sender's proof; this device may have been revoked");
    end_first(channels, channel, answer->kind == CHANNEL_TAKEN ? NULL : &cause);
    if (channel->unsent || channels->driver->now.steady_ms >= channel->linger_ms)
        channels->due_ms = 0;
}

static enum alder_status enqueue(struct channels *channels, struct service_channel *channel,
                                 struct channel_message data, uint64_t ticket, struct alder_error *err)
{
    size_t cost = sizeof(struct outgoing) + data.service.len + data.body.len + data.proof.len;
    if (channel->first && channel->queued_bytes + cost > QUEUE_BYTES_MAX)
        return error_set(err, ALDER_BUSY, "%zu bytes for that node are still unanswered", channel->queued_bytes);
    struct outgoing *outgoing = malloc(sizeof *outgoing);
    if (!outgoing)
        return error_no_memory(err);
    *outgoing = (struct outgoing){.number = ++channels->last_number, .ticket = ticket, .cost = cost};
    data.number = outgoing->number;
    channel_message_write(&outgoing->encoded, &data);
    if (outgoing->encoded.failed) {
        buffer_free(&outgoing->encoded);
        free(outgoing);
        return error_no_memory(err);
    }
    channels->due_ms = 0;
    *(channel->first ? &channel->last->next : &channel->first) = outgoing;
    channel->last = outgoing;
    if (!channel->unsent)
        channel->unsent = outgoing;
    channel->queued_bytes += cost;
    channel->linger_ms = channels->driver->now.steady_ms + LINGER_MS;
    return ALDER_OK;
}

enum alder_status channels_send(struct channels *channels, const struct node_id *to, struct channel_message data,
                                uint64_t ticket, struct alder_error *err)
{
    struct service_channel *channel = find(channels, to);
    if (!channel && !links_find(channels->links, to) && !driver_is_self(channels->driver, to))
        return error_set(err, ALDER_NOT_FOUND, "no way to that node is known; it may have stopped");
    if (!channel && !(channel = find_or_add(channels, to)))
        return error_no_memory(err);
    return enqueue(channels, channel, data, ticket, err);
}

static struct outgoing *mark_sent(struct service_channel *channel)
{
    struct outgoing *outgoing = channel->unsent;
    channel->unsent = outgoing->next;
    channel->sent_bytes += outgoing->cost;
    return outgoing;
}

bool channels_take_own(struct channels *channels, struct channel_message *out)
{
    struct service_channel *channel = find(channels, &channels->driver->options.self);
    return channel && channel->unsent &&
           channel_message_decode(out, buffer_view(&mark_sent(channel)->encoded)) == ALDER_OK;
}

static void pump(struct channels *channels, struct service_channel *channel, struct remote *remote)
{
    while (channel->unsent && channel->sent_bytes < WINDOW_BYTES &&
           links_has_room(channels->links, remote, REPLICA_BULK)) {
        struct outgoing *outgoing = mark_sent(channel);
        links_send_item(channels->links, remote, REPLICA_BULK, wire_head(WIRE_CHANNEL, NULL),
                        buffer_view(&outgoing->encoded));
        buffer_free(&outgoing->encoded);
    }
}

void channels_tick(struct channels *channels)
{
    channels->due_ms = MOMENT_NEVER;
    for (size_t i = 0; i < channels->all.count; i++) {
        struct service_channel *channel = channel_at(channels, i);
        struct remote *remote = links_find(channels->links, &channel->node);
        if (!remote)
            continue;
        pump(channels, channel, remote);
        bool lingers = channels->driver->now.steady_ms < channel->linger_ms;
        remote->channel_in_use = lingers || channel->watchers > 0 || channel->first;
        if (lingers)
            channels->due_ms = min_u64(channels->due_ms, channel->linger_ms);
    }
}
