/* A channel's message is [kind, number, service, body]; all but the kind can be zero or empty. */
#include <stdlib.h>

#include "core/state.h"

enum {
    CHANNELS_MAX = 4096,
    QUEUE_BYTES_MAX = 4 << 20, /* Unanswered on one channel, unless it is a single message. */
    WINDOW_BYTES = 512 << 10,  /* Of those, on their way. */
    RELAY_BACKLOG_MAX = 4 << 20,
    PING_MS = 4000,
    SILENCE_MS = 14000,
    LINGER_MS = 60 * 1000, /* A channel stays open this long after its last data, for the reply. */
};

struct channel_message {
    uint64_t kind;
    uint64_t number;
    struct slice service;
    struct slice body;
};

struct outgoing {
    struct outgoing *next;
    uint64_t number;
    uint64_t ticket;
    size_t cost;
    struct buffer encoded; /* Until it is sent. */
};

/* To a node, over the link to `via`: the node itself, or a relay. */
struct way {
    struct node_id node;
    struct node_id via;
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
};

void channels_init(struct core *core)
{
    map_init(&core->channels.all, sizeof(struct node_id), sizeof(struct service_channel *), core->options.random);
}

static struct service_channel *find(const struct core *core, const struct node_id *node)
{
    struct service_channel **slot = map_get(&core->channels.all, node);
    return slot ? *slot : NULL;
}

static struct service_channel *channel_at(const struct core *core, size_t index)
{
    return *(struct service_channel **)map_value_at(&core->channels.all, index);
}

static struct service_channel *add(struct core *core, struct way way)
{
    struct service_channel *channel = core->channels.all.count < CHANNELS_MAX ? calloc(1, sizeof *channel) : NULL;
    struct service_channel **slot = channel ? map_put(&core->channels.all, &way.node) : NULL;
    if (!slot) {
        free(channel);
        return NULL;
    }
    channel->way = way;
    channel->heard_ms = core->now.steady_ms;
    channel->ping_ms = core->now.steady_ms + PING_MS;
    core->channels.due_ms = 0;
    return *slot = channel;
}

static bool is_in_use(const struct core *core, const struct service_channel *channel)
{
    return channel->watchers > 0 || channel->first || core->now.steady_ms < channel->linger_ms;
}

/* A channel that we did not use was not pinged, so its silence counts only from now. */
static void take_into_use(struct core *core, struct service_channel *channel)
{
    if (!is_in_use(core, channel))
        channel->heard_ms = core->now.steady_ms;
    core->channels.due_ms = 0;
}

static void end_first(struct core *core, struct service_channel *channel, const struct alder_error *cause)
{
    struct outgoing *ended = channel->first;
    channel->first = ended->next;
    channel->queued_bytes -= ended->cost;
    if (channel->unsent == ended)
        channel->unsent = ended->next;
    else
        channel->sent_bytes -= ended->cost;
    if (core->options.port->service_sent)
        core->options.port->service_sent(core->options.context, ended->ticket, cause);
    buffer_free(&ended->encoded);
    free(ended);
}

static void end_channel(struct core *core, struct service_channel *channel, enum alder_status status, const char *why)
{
    struct alder_error cause;
    error_set(&cause, status, "%s", why);
    map_remove(&core->channels.all, &channel->way.node);
    while (channel->first)
        end_first(core, channel, &cause);
    if (channel->watchers > 0)
        services_on_lost(core, &channel->way.node);
    free(channel);
}

void channels_free(struct core *core)
{
    while (core->channels.all.count > 0)
        end_channel(core, channel_at(core, 0), ALDER_IO, "this node is stopping");
    map_free(&core->channels.all);
}

void channels_on_down(struct core *core, const struct node_id *node)
{
    for (size_t i = core->channels.all.count; i-- > 0;)
        if (node_id_equal(&channel_at(core, i)->way.via, node))
            end_channel(core, channel_at(core, i), ALDER_IO, "the link towards the receiver ended");
}

/* Bytes. */

static void encode(struct buffer *out, const struct channel_message *message)
{
    dag_write_array(out, 4);
    dag_write_uint(out, message->kind);
    dag_write_uint(out, message->number);
    dag_write_bytes(out, message->service);
    dag_write_bytes(out, message->body);
}

static enum alder_status decode(struct channel_message *out, struct slice encoded)
{
    struct dag_reader reader = dag_reader_of(encoded, NULL);
    size_t items = dag_read_array(&reader);
    out->kind = dag_read_uint(&reader);
    out->number = dag_read_uint(&reader);
    out->service = dag_read_bytes(&reader);
    out->body = dag_read_bytes(&reader);
    bool fits = items == 4 && out->service.len <= CORE_SERVICE_NAME_MAX &&
                out->body.len <= (out->kind == CHANNEL_DATA ? CORE_SERVICE_MESSAGE_MAX : 0);
    return fits ? dag_finish(&reader) : ALDER_MALFORMED;
}

static struct wire_head head_for(const struct way *way)
{
    return node_id_equal(&way->node, &way->via) ? wire_head(WIRE_DIRECT, NULL) : wire_head(WIRE_RELAY, way->node.bytes);
}

static void send_control(struct core *core, struct remote *to, struct wire_head head, struct channel_message message)
{
    struct buffer encoded = {0};
    encode(&encoded, &message);
    if (!encoded.failed)
        links_send_item(core, to, head, buffer_view(&encoded));
    buffer_free(&encoded);
}

static void tell(struct core *core, const struct way *way, struct channel_message message)
{
    struct remote *remote = links_find_remote(core, &way->via);
    if (remote)
        send_control(core, remote, head_for(way), message);
}

/* Providers. */

/* A node that is in no routing table may be behind a gateway, unless it is on this host. */
static struct service_channel *open_to(struct core *core, const struct record *provider, const struct node_id *holder)
{
    const struct contact *contact = &provider->contact;
    bool doubtful = provider->tied && address_scope(&contact->address) != ADDRESS_LOOPBACK;
    if (doubtful && !links_find(core, &contact->id))
        return holder && links_find(core, holder) ? add(core, (struct way){contact->id, *holder}) : NULL;
    return links_reach(core, contact) ? add(core, (struct way){contact->id, contact->id}) : NULL;
}

bool channels_ask(struct core *core, const struct record *provider, const struct node_id *holder, struct slice service)
{
    struct service_channel *channel = find(core, &provider->contact.id);
    if (!channel && !(channel = open_to(core, provider, holder)))
        return false;
    take_into_use(core, channel);
    channel->watchers++;
    tell(core, &channel->way, (struct channel_message){.kind = CHANNEL_ASK, .service = service});
    return true;
}

void channels_release(struct core *core, const struct node_id *node)
{
    find(core, node)->watchers--;
}

void channels_withdraw(struct core *core, struct slice service)
{
    for (size_t i = 0; i < core->channels.all.count; i++)
        tell(core, &channel_at(core, i)->way, (struct channel_message){.kind = CHANNEL_ABSENT, .service = service});
}

/* Receiving. */

static void take_answer(struct core *core, struct service_channel *channel, const struct channel_message *answer)
{
    if (channel->first == channel->unsent || channel->first->number != answer->number)
        return;
    struct alder_error cause;
    if (answer->kind == CHANNEL_REFUSED)
        error_set(&cause, ALDER_BUSY, "the receiver has too many messages waiting");
    else if (answer->kind == CHANNEL_NO_SERVICE)
        error_set(&cause, ALDER_NOT_FOUND, "the receiver no longer has the service");
    end_first(core, channel, answer->kind == CHANNEL_TAKEN ? NULL : &cause);
    if (channel->unsent)
        core->channels.due_ms = 0;
}

/* Anyone can claim to relay for anyone, so only what comes by the channel's own way speaks for its node. */
static void take_reply(struct core *core, const struct way *way, const struct channel_message *message)
{
    struct service_channel *channel = find(core, &way->node);
    if (!channel)
        return;
    if (!node_id_equal(&channel->way.via, &way->via)) {
        if (message->kind == CHANNEL_ABSENT && channel->watchers > 0)
            tell(core, &channel->way, (struct channel_message){.kind = CHANNEL_ASK, .service = message->service});
        return;
    }
    channel->heard_ms = core->now.steady_ms;
    if (message->kind == CHANNEL_BROKEN)
        end_channel(core, channel, ALDER_IO, "the relay cannot reach the receiver");
    else if (message->kind == CHANNEL_PRESENT || message->kind == CHANNEL_ABSENT)
        services_on_answer(core, message->service, &way->node, message->kind == CHANNEL_PRESENT);
    else if (message->kind != CHANNEL_PONG)
        take_answer(core, channel, message);
}

/* The answer goes back the way that the question came, and later messages can follow it. */
static void take_question(struct core *core, const struct way *way, const struct channel_message *message)
{
    struct service_channel *channel = find(core, &way->node);
    if (!channel)
        channel = add(core, *way);
    if (channel && node_id_equal(&channel->way.via, &way->via))
        channel->heard_ms = core->now.steady_ms;
    struct channel_message answer = {.kind = CHANNEL_PONG, .number = message->number};
    if (message->kind == CHANNEL_DATA) {
        answer.kind = services_deliver(core, message->service, &way->node, message->body);
    } else if (message->kind == CHANNEL_ASK) {
        answer.kind = services_provides(core, message->service) ? CHANNEL_PRESENT : CHANNEL_ABSENT;
        answer.service = message->service;
    }
    tell(core, way, answer);
}

static enum alder_status receive(struct core *core, const struct way *way, struct slice encoded)
{
    struct channel_message message;
    TRY(decode(&message, encoded));
    if (node_id_equal(&way->node, &core->options.self))
        return ALDER_MALFORMED;
    if (message.kind == CHANNEL_DATA || message.kind == CHANNEL_ASK || message.kind == CHANNEL_PING)
        take_question(core, way, &message);
    else if (message.kind < CHANNEL_KIND_COUNT)
        take_reply(core, way, &message);
    return ALDER_OK;
}

enum alder_status channels_receive_direct(struct core *core, struct remote *from, struct dag_reader *message)
{
    return receive(core, &(struct way){from->peer.contact.id, from->peer.contact.id}, message->rest);
}

enum alder_status channels_receive_relayed(struct core *core, struct remote *from, struct dag_reader *message)
{
    struct way way = {.via = from->peer.contact.id};
    dag_read_fixed(message, way.node.bytes, NODE_ID_SIZE);
    TRY(message->status);
    return receive(core, &way, message->rest);
}

static bool can_relay(struct core *core, struct remote *to, enum replica_lane lane, size_t len)
{
    if (links_has_room(core, to, lane)) {
        to->relay_backlog = lane == REPLICA_BULK ? 0 : to->relay_backlog;
        return true;
    }
    to->relay_backlog += len;
    return to->relay_backlog <= RELAY_BACKLOG_MAX;
}

enum alder_status channels_receive_relay(struct core *core, struct remote *from, struct dag_reader *message)
{
    struct node_id node;
    struct channel_message inner;
    dag_read_fixed(message, node.bytes, NODE_ID_SIZE);
    TRY(message->status);
    TRY(decode(&inner, message->rest));
    struct remote *to = links_find(core, &node);
    enum replica_lane lane = inner.kind == CHANNEL_DATA ? REPLICA_BULK : REPLICA_CONTROL;
    if (to == from || node_id_equal(&node, &core->options.self))
        return ALDER_MALFORMED;
    if (!to || !can_relay(core, to, lane, message->rest.len)) {
        send_control(core, from, wire_head(WIRE_RELAYED, node.bytes), (struct channel_message){.kind = CHANNEL_BROKEN});
        return ALDER_OK;
    }
    struct wire_head head = wire_head(WIRE_RELAYED, from->peer.contact.id.bytes);
    links_send(core, to, lane, (struct slice[]){wire_head_view(&head), message->rest}, 2);
    return ALDER_OK;
}

/* Sending. */

static enum alder_status enqueue(struct core *core, struct service_channel *channel, struct slice service,
                                 struct slice body, uint64_t ticket, struct alder_error *err)
{
    size_t cost = sizeof(struct outgoing) + service.len + body.len;
    if (channel->first && channel->queued_bytes + cost > QUEUE_BYTES_MAX)
        return error_set(err, ALDER_BUSY, "%zu bytes for that node are still unanswered", channel->queued_bytes);
    struct outgoing *outgoing = malloc(sizeof *outgoing);
    if (!outgoing)
        return error_no_memory(err);
    *outgoing = (struct outgoing){.number = ++core->channels.last_number, .ticket = ticket, .cost = cost};
    encode(&outgoing->encoded, &(struct channel_message){CHANNEL_DATA, outgoing->number, service, body});
    if (outgoing->encoded.failed) {
        buffer_free(&outgoing->encoded);
        free(outgoing);
        return error_no_memory(err);
    }
    take_into_use(core, channel);
    *(channel->first ? &channel->last->next : &channel->first) = outgoing;
    channel->last = outgoing;
    if (!channel->unsent)
        channel->unsent = outgoing;
    channel->queued_bytes += cost;
    channel->linger_ms = core->now.steady_ms + LINGER_MS;
    return ALDER_OK;
}

enum alder_status core_service_send(struct core *core, const struct node_id *to, const char *service,
                                    struct slice message, uint64_t ticket, struct moment now, struct alder_error *err)
{
    core->now = now;
    TRY(services_check_name(slice_from_text(service), err));
    if (message.len > CORE_SERVICE_MESSAGE_MAX)
        return error_set(err, ALDER_LIMIT, "the message is %zu bytes, and the limit is %d", message.len,
                         CORE_SERVICE_MESSAGE_MAX);
    struct service_channel *channel = find(core, to);
    if (!channel && !links_find(core, to) && !node_id_equal(to, &core->options.self))
        return error_set(err, ALDER_NOT_FOUND, "no way to that node is known; it may have stopped");
    if (!channel && !(channel = add(core, (struct way){*to, *to})))
        return error_set(err, ALDER_LIMIT, "there is no room for more than %d channels", CHANNELS_MAX);
    return enqueue(core, channel, slice_from_text(service), message, ticket, err);
}

static struct outgoing *mark_sent(struct service_channel *channel)
{
    struct outgoing *outgoing = channel->unsent;
    channel->unsent = outgoing->next;
    channel->sent_bytes += outgoing->cost;
    return outgoing;
}

static void deliver_to_self(struct core *core, struct service_channel *channel)
{
    while (channel->unsent) {
        struct channel_message message;
        decode(&message, buffer_view(&mark_sent(channel)->encoded));
        message.kind = services_deliver(core, message.service, &channel->way.node, message.body);
        take_answer(core, channel, &message);
    }
}

static void pump(struct core *core, struct service_channel *channel)
{
    struct remote *remote = channel->unsent ? links_find(core, &channel->way.via) : NULL;
    struct wire_head head = head_for(&channel->way);
    while (remote && channel->unsent && channel->sent_bytes < WINDOW_BYTES &&
           links_has_room(core, remote, REPLICA_BULK)) {
        struct outgoing *outgoing = mark_sent(channel);
        links_send(core, remote, REPLICA_BULK, (struct slice[]){wire_head_view(&head), buffer_view(&outgoing->encoded)},
                   2);
        buffer_free(&outgoing->encoded);
    }
}

/* Gives when it next needs attention. It can end the channel. Pings also keep the links on its way from idling. */
static uint64_t attend(struct core *core, struct service_channel *channel)
{
    uint64_t now_ms = core->now.steady_ms;
    if (node_id_equal(&channel->way.node, &core->options.self)) {
        deliver_to_self(core, channel);
        return MOMENT_NEVER;
    }
    if (core->commits.paused)
        channel->heard_ms = now_ms;
    if (now_ms >= channel->heard_ms + SILENCE_MS) {
        end_channel(core, channel, ALDER_TIMEOUT, "the receiver fell silent");
        return MOMENT_NEVER;
    }
    pump(core, channel);
    if (!is_in_use(core, channel))
        return channel->heard_ms + SILENCE_MS;
    if (now_ms >= channel->ping_ms) {
        channel->ping_ms = now_ms + PING_MS;
        tell(core, &channel->way, (struct channel_message){.kind = CHANNEL_PING});
    }
    return min_u64(channel->ping_ms, channel->heard_ms + SILENCE_MS);
}

void channels_tick(struct core *core)
{
    uint64_t due_ms = MOMENT_NEVER;
    for (size_t i = core->channels.all.count; i-- > 0;)
        due_ms = min_u64(due_ms, attend(core, channel_at(core, i)));
    core->channels.due_ms = due_ms;
}
