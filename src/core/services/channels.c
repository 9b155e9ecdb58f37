#include "core/services/channels.h"

#include <stdlib.h>

#include "core/links/budget.h"

enum {
    CHANNELS_MAX = 4096,
    QUEUE_BYTES_MAX = 4 << 20, /* Unanswered on one channel, unless it is a single message. */
    WINDOW_BYTES = 512 << 10,  /* Of those, on their way. */
    PING_MS = 4000,
    SILENCE_MS = 14000,
    LINGER_MS = 60 * 1000, /* A channel stays open this long after its last data, for the reply. */
};

struct outgoing {
    struct outgoing *next;
    uint64_t number;
    uint64_t ticket;
    size_t cost;
    struct buffer encoded; /* Until it is sent. */
};

struct service_channel {
    struct way way;
    struct outgoing *first, *unsent, *last;
    size_t queued_bytes;
    size_t sent_bytes;
    size_t watchers;
    uint64_t heard_ms;
    uint64_t ping_ms;
    uint64_t linger_ms;
    struct service_channel *next_lost;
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

static struct service_channel *add(struct channels *channels, struct way way)
{
    struct service_channel *channel =
        channels->all.count < CHANNELS_MAX ? map_add_object(&channels->all, &way.node, sizeof *channel) : NULL;
    if (!channel)
        return NULL;
    channel->way = way;
    channel->heard_ms = channels->driver->now.steady_ms;
    channel->ping_ms = channels->driver->now.steady_ms + PING_MS;
    channels->due_ms = 0;
    return channel;
}

static bool is_in_use(const struct channels *channels, const struct service_channel *channel)
{
    return channel->watchers > 0 || channel->first || channels->driver->now.steady_ms < channel->linger_ms;
}

/* A channel that we did not use was not pinged, so its silence counts only from now. */
static void take_into_use(struct channels *channels, struct service_channel *channel)
{
    if (!is_in_use(channels, channel))
        channel->heard_ms = channels->driver->now.steady_ms;
    channels->due_ms = 0;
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

static void end_channel(struct channels *channels, struct service_channel *channel, enum alder_status status,
                        const char *why)
{
    struct alder_error cause;
    error_set(&cause, status, "%s", why);
    map_remove(&channels->all, &channel->way.node);
    while (channel->first)
        end_first(channels, channel, &cause);
    if (channel->watchers == 0) {
        free(channel);
        return;
    }
    channel->next_lost = channels->lost;
    channels->lost = channel;
}

bool channels_take_lost(struct channels *channels, struct node_id *node)
{
    struct service_channel *channel = channels->lost;
    if (!channel)
        return false;
    channels->lost = channel->next_lost;
    *node = channel->way.node;
    free(channel);
    return true;
}

void channels_free(struct channels *channels)
{
    while (channels->all.count > 0)
        end_channel(channels, channel_at(channels, 0), ALDER_IO, "this node is stopping");
    map_free(&channels->all);
}

void channels_on_down(struct channels *channels, const struct node_id *node)
{
    for (size_t i = channels->all.count; i-- > 0;)
        if (node_id_equal(&channel_at(channels, i)->way.via, node))
            end_channel(channels, channel_at(channels, i), ALDER_IO, "the link towards the receiver ended");
}

static struct wire_head head_for(const struct way *way)
{
    return node_id_equal(&way->node, &way->via) ? wire_head(WIRE_DIRECT, NULL) : wire_head(WIRE_RELAY, way->node.bytes);
}

void channels_tell(struct channels *channels, const struct way *way, struct channel_message message)
{
    struct remote *remote = links_find_remote(channels->links, &way->via);
    if (remote)
        channel_message_send(channels->links, remote, head_for(way), message);
}

/* Providers. */

/* A node that is in no routing table may be behind a gateway, unless it is on this host. */
static struct service_channel *open_to(struct channels *channels, const struct record *provider,
                                       const struct node_id *holder)
{
    const struct contact *contact = &provider->contact;
    bool doubtful = provider->tied && address_scope(&contact->address) != ADDRESS_LOOPBACK;
    if (doubtful && !links_find(channels->links, &contact->id))
        return holder && links_find(channels->links, holder) ? add(channels, (struct way){contact->id, *holder}) : NULL;
    return budget_reach(channels->links, contact) ? add(channels, (struct way){contact->id, contact->id}) : NULL;
}

bool channels_ask(struct channels *channels, const struct record *provider, const struct node_id *holder,
                  struct slice service)
{
    struct service_channel *channel = find(channels, &provider->contact.id);
    if (!channel && !(channel = open_to(channels, provider, holder)))
        return false;
    take_into_use(channels, channel);
    channel->watchers++;
    channels_tell(channels, &channel->way, (struct channel_message){.kind = CHANNEL_ASK, .service = service});
    return true;
}

void channels_release(struct channels *channels, const struct node_id *node)
{
    find(channels, node)->watchers--;
}

void channels_withdraw(struct channels *channels, struct slice service)
{
    for (size_t i = 0; i < channels->all.count; i++)
        channels_tell(channels, &channel_at(channels, i)->way,
                      (struct channel_message){.kind = CHANNEL_ABSENT, .service = service});
}

/* Receiving. */

static void take_answer(struct channels *channels, struct service_channel *channel,
                        const struct channel_message *answer)
{
    if (channel->first == channel->unsent || channel->first->number != answer->number)
        return;
    struct alder_error cause;
    if (answer->kind == CHANNEL_REFUSED)
        error_set(&cause, ALDER_BUSY, "the receiver has too many messages waiting");
    else if (answer->kind == CHANNEL_NO_SERVICE)
        error_set(&cause, ALDER_NOT_FOUND, "the receiver no longer has the service");
    end_first(channels, channel, answer->kind == CHANNEL_TAKEN ? NULL : &cause);
    if (channel->unsent)
        channels->due_ms = 0;
}

/* Anyone can claim to relay for anyone, so only what comes by the channel's own way speaks for its node. */
static bool take_reply(struct channels *channels, const struct way *way, const struct channel_message *message)
{
    struct service_channel *channel = find(channels, &way->node);
    if (!channel)
        return false;
    if (!node_id_equal(&channel->way.via, &way->via)) {
        if (message->kind == CHANNEL_ABSENT && channel->watchers > 0)
            channels_tell(channels, &channel->way,
                          (struct channel_message){.kind = CHANNEL_ASK, .service = message->service});
        return false;
    }
    channel->heard_ms = channels->driver->now.steady_ms;
    if (message->kind == CHANNEL_BROKEN)
        end_channel(channels, channel, ALDER_IO, "the relay cannot reach the receiver");
    else if (message->kind == CHANNEL_TAKEN || message->kind == CHANNEL_REFUSED || message->kind == CHANNEL_NO_SERVICE)
        take_answer(channels, channel, message);
    return message->kind == CHANNEL_PRESENT || message->kind == CHANNEL_ABSENT;
}

/* The answer goes back the way that the question came, and later messages can follow it. */
static bool take_question(struct channels *channels, const struct way *way, const struct channel_message *message)
{
    struct service_channel *channel = find(channels, &way->node);
    if (!channel)
        channel = add(channels, *way);
    if (channel && node_id_equal(&channel->way.via, &way->via))
        channel->heard_ms = channels->driver->now.steady_ms;
    if (message->kind == CHANNEL_PING)
        channels_tell(channels, way, (struct channel_message){.kind = CHANNEL_PONG, .number = message->number});
    return message->kind != CHANNEL_PING;
}

bool channels_receive(struct channels *channels, const struct way *way, const struct channel_message *message)
{
    if (message->kind == CHANNEL_DATA || message->kind == CHANNEL_ASK || message->kind == CHANNEL_PING)
        return take_question(channels, way, message);
    return message->kind < CHANNEL_KIND_COUNT && take_reply(channels, way, message);
}

/* Sending. */

static enum alder_status enqueue(struct channels *channels, struct service_channel *channel, struct slice service,
                                 struct slice body, uint64_t ticket, struct alder_error *err)
{
    size_t cost = sizeof(struct outgoing) + service.len + body.len;
    if (channel->first && channel->queued_bytes + cost > QUEUE_BYTES_MAX)
        return error_set(err, ALDER_BUSY, "%zu bytes for that node are still unanswered", channel->queued_bytes);
    struct outgoing *outgoing = malloc(sizeof *outgoing);
    if (!outgoing)
        return error_no_memory(err);
    *outgoing = (struct outgoing){.number = ++channels->last_number, .ticket = ticket, .cost = cost};
    channel_message_write(&outgoing->encoded, &(struct channel_message){CHANNEL_DATA, outgoing->number, service, body});
    if (outgoing->encoded.failed) {
        buffer_free(&outgoing->encoded);
        free(outgoing);
        return error_no_memory(err);
    }
    take_into_use(channels, channel);
    *(channel->first ? &channel->last->next : &channel->first) = outgoing;
    channel->last = outgoing;
    if (!channel->unsent)
        channel->unsent = outgoing;
    channel->queued_bytes += cost;
    channel->linger_ms = channels->driver->now.steady_ms + LINGER_MS;
    return ALDER_OK;
}

enum alder_status channels_send(struct channels *channels, const struct node_id *to, struct slice service,
                                struct slice body, uint64_t ticket, struct alder_error *err)
{
    struct service_channel *channel = find(channels, to);
    if (!channel && !links_find(channels->links, to) && !driver_is_self(channels->driver, to))
        return error_set(err, ALDER_NOT_FOUND, "no way to that node is known; it may have stopped");
    if (!channel && !(channel = add(channels, (struct way){*to, *to})))
        return error_set(err, ALDER_LIMIT, "there is no room for more than %d channels", CHANNELS_MAX);
    return enqueue(channels, channel, service, body, ticket, err);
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

void channels_answer_own(struct channels *channels, const struct channel_message *answer)
{
    take_answer(channels, find(channels, &channels->driver->options.self), answer);
}

static void pump(struct channels *channels, struct service_channel *channel)
{
    struct remote *remote = channel->unsent ? links_find(channels->links, &channel->way.via) : NULL;
    while (remote && channel->unsent && channel->sent_bytes < WINDOW_BYTES &&
           links_has_room(channels->links, remote, REPLICA_BULK)) {
        struct outgoing *outgoing = mark_sent(channel);
        links_send_item(channels->links, remote, REPLICA_BULK, head_for(&channel->way),
                        buffer_view(&outgoing->encoded));
        buffer_free(&outgoing->encoded);
    }
}

/* Gives when the channel next needs attention, or ends it. Pings also keep the links on its way from idling. */
static uint64_t attend(struct channels *channels, struct service_channel *channel, bool paused)
{
    uint64_t now_ms = channels->driver->now.steady_ms;
    if (driver_is_self(channels->driver, &channel->way.node))
        return MOMENT_NEVER;
    if (paused)
        channel->heard_ms = now_ms;
    if (now_ms >= channel->heard_ms + SILENCE_MS) {
        end_channel(channels, channel, ALDER_TIMEOUT, "the receiver fell silent");
        return MOMENT_NEVER;
    }
    pump(channels, channel);
    if (!is_in_use(channels, channel))
        return channel->heard_ms + SILENCE_MS;
    if (now_ms >= channel->ping_ms) {
        channel->ping_ms = now_ms + PING_MS;
        channels_tell(channels, &channel->way, (struct channel_message){.kind = CHANNEL_PING});
    }
    return min_u64(channel->ping_ms, channel->heard_ms + SILENCE_MS);
}

void channels_tick(struct channels *channels, bool paused)
{
    uint64_t due_ms = MOMENT_NEVER;
    for (size_t i = channels->all.count; i-- > 0;)
        due_ms = min_u64(due_ms, attend(channels, channel_at(channels, i), paused));
    channels->due_ms = due_ms;
}
