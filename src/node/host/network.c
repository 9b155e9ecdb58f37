#include "node/host/network.h"

#include <sodium.h>
#include <stdio.h>

#include "net/lan.h"
#include "node/folder/secrets.h"
#include "node/host/notices.h"
#include "node/host/state.h"

enum { NOTICE_SPACING_MS = 60 * 1000 };

static struct node_id id_of_key(const uint8_t key[NET_KEY_SIZE])
{
    struct node_id id;
    crypto_hash_sha256(id.bytes, key, NET_KEY_SIZE);
    return id;
}

static struct moment begin_input(struct host *host)
{
    host_want_turn(host);
    return host_now(host);
}

static void on_up(void *context, struct link *link, const struct link_peer *peer)
{
    struct host *host = context;
    struct node_id id = id_of_key(peer->key);
    core_link_up(host->core, link, &id, &peer->address, begin_input(host));
}

static void on_message(void *context, struct link *link, enum net_lane lane, struct slice message)
{
    struct host *host = context;
    (void)lane;
    if (core_receive(host->core, link, message, begin_input(host)))
        link_note_waste(link);
}

static void on_drained(void *context, struct link *link, enum net_lane lane)
{
    struct host *host = context;
    (void)lane;
    core_link_drained(host->core, link, begin_input(host));
}

static void on_down(void *context, struct link *link, const struct alder_error *cause)
{
    struct host *host = context;
    core_link_down(host->core, link, cause, begin_input(host));
}

static void on_refused(void *context, const struct alder_error *cause)
{
    struct host *host = context;
    host->network.links_refused++;
    /* The operator can mend these two. The rest are strangers' faults, and only counted. */
    if (cause->status != ALDER_REJECTED && cause->status != ALDER_BUSY)
        return;
    uint64_t *quiet_until_ms = &host->network.quiet_until_ms[cause->status == ALDER_BUSY];
    if (begin_input(host).steady_ms < *quiet_until_ms)
        return;
    *quiet_until_ms = host->now.steady_ms + NOTICE_SPACING_MS;
    notices_add(host, CORE_NOTICE_PEER, NULL, cause->message);
}

static void on_found(void *context, const struct address *address, const uint8_t key[NET_KEY_SIZE])
{
    struct host *host = context;
    core_peer_sighted(host->core, &(struct contact){id_of_key(key), *address}, begin_input(host));
}

static enum alder_status start_listening(struct host *host, struct alder_error *err)
{
    struct network *network = &host->network;
    const char *asked = host->options.listen;
    struct endpoint endpoint;
    TRY(endpoint_parse(&endpoint, asked ? asked : host->options.lan ? "0.0.0.0" : "127.0.0.1", err));
    enum alder_status status = net_listen(network->net, &endpoint, &network->bound, err);
    if (status == ALDER_BUSY && !asked) {
        endpoint.port = 0;
        status = net_listen(network->net, &endpoint, &network->bound, err);
    }
    TRY(status);
    endpoint_to_text(network->asked_text, &endpoint);
    address_to_text(network->bound_text, &network->bound);
    return ALDER_OK;
}

static enum alder_status go_online(struct host *host, const struct net_options *options,
                                   const uint8_t public_key[NET_KEY_SIZE], struct alder_error *err)
{
    struct network *network = &host->network;
    TRY(net_open(&network->net, &host->loop, options, err));
    TRY(start_listening(host, err));
    if (!host->options.lan)
        return ALDER_OK;
    struct lan_options lan = {.port = network->bound.port, .context = host, .found = on_found};
    memcpy(lan.public_key, public_key, NET_KEY_SIZE);
    memcpy(lan.network_key, options->network_key, NET_KEY_SIZE);
    enum alder_status status = lan_open(&network->lan, &host->loop, &lan, err);
    sodium_memzero(&lan, sizeof lan);
    return status;
}

enum alder_status network_open(struct host *host, struct alder_error *err)
{
    struct net_options options = {.stopping = &host->stopping,
                                  .handler = {host, on_up, on_message, on_drained, on_down, on_refused}};
    TRY(network_key_recall(host->folder, options.network_key, err));
    control_network_tag(host->network.tag, options.network_key);
    uint8_t public_key[NET_KEY_SIZE];
    crypto_box_keypair(public_key, options.secret_key);
    host->network.self = id_of_key(public_key);
    enum alder_status status = host->options.offline ? ALDER_OK : go_online(host, &options, public_key, err);
    sodium_memzero(&options, sizeof options);
    return status;
}

void network_flush(struct host *host)
{
    if (host->network.net)
        net_flush(host->network.net);
}

void network_close(struct host *host)
{
    lan_close(host->network.lan);
    net_close(host->network.net);
}

static enum alder_status read_endpoint(struct endpoint *out, struct slice address, struct alder_error *err)
{
    char text[2 * ENDPOINT_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*s", (int)address.len, address.len > 0 ? (const char *)address.data : "");
    return endpoint_parse(out, text, err);
}

enum alder_status network_add_peer(struct host *host, struct slice address, struct alder_error *err)
{
    struct endpoint endpoint;
    TRY(read_endpoint(&endpoint, address, err));
    return core_add_peer(host->core, endpoint.host, endpoint.port, host->now, err);
}

enum alder_status network_forget_peer(struct host *host, struct slice address, struct alder_error *err)
{
    struct endpoint endpoint;
    if (address.len == 0)
        return core_forget_peer(host->core, NULL, 0, err);
    TRY(read_endpoint(&endpoint, address, err));
    return core_forget_peer(host->core, endpoint.host, endpoint.port, err);
}

void *network_dial(void *context, const char *name, const struct address *address)
{
    struct host *host = context;
    if (!name)
        return net_dial(host->network.net, address);
    struct endpoint endpoint = {.port = address->port};
    snprintf(endpoint.host, sizeof endpoint.host, "%s", name);
    return net_dial_endpoint(host->network.net, &endpoint);
}

void network_close_link(void *context, void *link)
{
    (void)context;
    link_close(link);
}

static enum net_lane lane_of(enum replica_lane lane)
{
    return lane == REPLICA_BULK ? NET_LANE_BULK : NET_LANE_CONTROL;
}

bool network_send(void *context, void *link, enum replica_lane lane, const struct slice *parts, size_t part_count)
{
    (void)context;
    return link_send(link, lane_of(lane), parts, part_count, NULL) == ALDER_OK;
}

bool network_has_room(void *context, void *link, enum replica_lane lane)
{
    (void)context;
    return link_queued(link, lane_of(lane)) <= NET_QUEUE_LOW;
}

void network_pause(void *context, bool paused)
{
    struct host *host = context;
    if (host->network.net)
        net_pause(host->network.net, paused || atomic_load(&host->stopping));
}
