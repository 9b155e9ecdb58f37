/* Links: what the handler holds. A link has a dial or a punch until it is up, and a carrier from then on. */
#include "net/net.h"

#include <stdlib.h>
#include <string.h>

#include "net/acceptor.h"
#include "net/punch.h"

enum { HANDSHAKE_MS = 10000, HALF_OPEN_MAX = 64, PARTIAL_BYTES_MAX = 64 << 20, BACKLOG_BYTES_MAX = 64 << 20 };

struct link {
    const struct net_handler *handler;
    struct dial *dial;
    struct punch *punch;
    struct carrier *carrier;
    LIST_ENTRY(link) in_net;
};

struct net {
    struct net_handler handler;
    const atomic_bool *stopping;
    struct carrier_pool *pool;
    struct acceptor *acceptor;
    struct interfaces *interfaces;
    struct punch_ports punch_ports;
    LIST_HEAD(, link) links;
};

static struct link *link_new(struct net *net)
{
    struct link *link = calloc(1, sizeof *link);
    if (link) {
        link->handler = &net->handler;
        LIST_INSERT_HEAD(&net->links, link, in_net);
    }
    return link;
}

void link_close(struct link *link)
{
    dial_cancel(link->dial);
    punch_cancel(link->punch);
    carrier_close(link->carrier);
    LIST_REMOVE(link, in_net);
    free(link);
}

/* The link's dial or carrier has ended already. */
static void go_down(struct link *link, const struct alder_error *cause)
{
    LIST_REMOVE(link, in_net);
    link->handler->down(link->handler->context, link, cause);
    free(link);
}

static struct alder_error failure_of(const struct carrier *carrier, enum alder_status status, const char *cause)
{
    char text[ADDRESS_TEXT_SIZE];
    struct alder_error err;
    error_set(&err, status, "%s: %s", address_to_text(text, &carrier->address), cause);
    return err;
}

static bool on_message(struct carrier *carrier, struct slice message)
{
    struct link *link = carrier->owner;
    return link->handler->message(link->handler->context, link, message);
}

static void on_drained(struct carrier *carrier, enum net_lane lane)
{
    struct link *link = carrier->owner;
    link->handler->drained(link->handler->context, link, lane);
}

static void on_down(struct carrier *carrier, enum alder_status status, const char *cause)
{
    struct alder_error err = failure_of(carrier, status, cause);
    go_down(carrier->owner, &err);
}

static void go_up(struct link *link, struct carrier *carrier)
{
    static const struct carrier_handler linked = {.message = on_message, .drained = on_drained, .down = on_down};
    carrier->handler = &linked;
    carrier->owner = link;
    link->carrier = carrier;
    struct link_peer peer = {.address = carrier->address, .dialled = carrier->dialled};
    memcpy(peer.key, carrier->tunnel.remote_key, NET_KEY_SIZE);
    memcpy(peer.handshake_hash, carrier->tunnel.handshake_hash, NOISE_KEY_SIZE);
    link->handler->up(link->handler->context, link, &peer);
}

static void on_dialled(void *context, struct carrier *carrier, const struct alder_error *cause)
{
    struct link *link = context;
    link->dial = NULL;
    link->punch = NULL;
    if (carrier)
        go_up(link, carrier);
    else
        go_down(link, cause);
}

static void on_accepted(struct carrier *carrier)
{
    struct link *link = link_new(carrier->owner);
    if (link)
        go_up(link, carrier);
    else
        carrier_fail(carrier, ALDER_BUSY, "turned away, since memory has run out");
}

static void on_refused(void *context, const struct alder_error *cause)
{
    const struct net *net = context;
    if (net->handler.refused)
        net->handler.refused(net->handler.context, cause);
}

static void on_caller_down(struct carrier *carrier, enum alder_status status, const char *cause)
{
    struct alder_error err = failure_of(carrier, status, cause);
    on_refused(carrier->owner, &err);
}

static void on_interfaces_changed(void *context, const interface_addresses *before)
{
    struct net *net = context;
    for (size_t i = 0; i < before->count; i++)
        if (!interface_addresses_have(net_addresses(net), &before->items[i].address))
            carrier_pool_lose_address(net->pool, &before->items[i].address);
    if (net->handler.readdressed)
        net->handler.readdressed(net->handler.context);
}

enum alder_status net_open(struct net **out, uv_loop_t *loop, const struct net_options *options,
                           struct alder_error *err)
{
    struct net *net = calloc(1, sizeof *net);
    struct carrier_pool *pool = net ? carrier_pool_new(loop) : NULL;
    if (!pool) {
        free(net);
        return error_no_memory(err);
    }
    pool->node_key = noise_keypair_from_secret(options->secret_key);
    memcpy(pool->network_key, options->network_key, NET_KEY_SIZE);
    pool->handshake_ms = options->handshake_ms ? options->handshake_ms : HANDSHAKE_MS;
    pool->partial_bytes_max = options->partial_bytes_max ? options->partial_bytes_max : PARTIAL_BYTES_MAX;
    pool->backlog_bytes_max = options->backlog_bytes_max ? options->backlog_bytes_max : BACKLOG_BYTES_MAX;
    pool->half_open_max = options->half_open_max ? options->half_open_max : HALF_OPEN_MAX;
    pool->accepted_max = options->accepted_max;
    static const struct carrier_handler half_open = {.up = on_accepted, .down = on_caller_down};
    *net = (struct net){.handler = options->handler, .stopping = options->stopping, .pool = pool};
    net->acceptor = acceptor_new(pool, &half_open, on_refused, net);
    net->interfaces = interfaces_open(loop, on_interfaces_changed, net);
    if (!net->acceptor || !net->interfaces) {
        net_close(net);
        return error_no_memory(err);
    }
    *out = net;
    return ALDER_OK;
}

void net_close(struct net *net)
{
    if (!net)
        return;
    for (struct link *link = LIST_FIRST(&net->links), *next; link; link = next) {
        next = LIST_NEXT(link, in_net);
        link_close(link);
    }
    interfaces_close(net->interfaces);
    acceptor_close(net->acceptor);
    carrier_pool_close(net->pool);
    free(net);
}

enum alder_status net_listen(struct net *net, const struct endpoint *endpoint, struct address *bound,
                             struct alder_error *err)
{
    return acceptor_listen(net->acceptor, endpoint, net->stopping, bound, err);
}

struct link *net_dial(struct net *net, const struct endpoint *endpoint)
{
    struct link *link = link_new(net);
    if (link && !(link->dial = dial_start(net->pool, endpoint, on_dialled, link))) {
        link_close(link);
        return NULL;
    }
    return link;
}

struct link *net_punch(struct net *net, struct link *via, const struct punch_terms *terms, struct punch_place *place)
{
    struct link *link = via->carrier ? link_new(net) : NULL;
    if (link && !(link->punch = punch_open(&net->punch_ports, via->carrier, terms, place, on_dialled, link))) {
        link_close(link);
        return NULL;
    }
    return link;
}

void link_punch_dial(struct link *link, const struct address *target)
{
    if (link->punch)
        punch_dial(link->punch, target);
}

const interface_addresses *net_addresses(const struct net *net)
{
    return interfaces_list(net->interfaces);
}

void net_pause(struct net *net, bool paused)
{
    carrier_pool_pause(net->pool, paused);
}

void net_flush(struct net *net)
{
    carrier_pool_flush(net->pool);
}

struct net_counters net_counters(const struct net *net)
{
    return (struct net_counters){net->pool->bytes_sent, net->pool->bytes_received};
}

enum alder_status link_send(struct link *link, enum net_lane lane, const struct slice *parts, size_t part_count,
                            struct alder_error *err)
{
    return link->carrier ? carrier_send(link->carrier, lane, parts, part_count, err)
                         : error_set(err, ALDER_IO, "the link is not up");
}

bool link_has_room(const struct link *link, enum net_lane lane)
{
    return !link->carrier || tunnel_has_room(&link->carrier->tunnel, lane);
}
