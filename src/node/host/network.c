#include "node/host/network.h"

#include <sodium.h>
#include <stdio.h>

#include "net/lan.h"
#include "node/folder/secrets.h"

enum { NOTICE_SPACING_MS = 60 * 1000 };

static struct node_id id_of_key(const uint8_t key[NET_KEY_SIZE])
{
    struct node_id id;
    crypto_hash_sha256(id.bytes, key, NET_KEY_SIZE);
    return id;
}

static struct moment begin_input(struct network *network)
{
    engine_want_turn(network->engine);
    return engine_now(network->engine);
}

static void on_up(void *context, struct link *link, const struct link_peer *peer)
{
    struct network *network = context;
    struct node_id id = id_of_key(peer->key);
    struct link_binding binding = {.initiator = peer->dialled};
    memcpy(binding.hash, peer->handshake_hash, sizeof binding.hash);
    core_link_up(network->engine->core, link, &id, &peer->address, &binding, begin_input(network));
}

static bool on_message(void *context, struct link *link, struct slice message)
{
    struct network *network = context;
    return core_receive(network->engine->core, link, message, begin_input(network));
}

static void on_drained(void *context, struct link *link, enum net_lane lane)
{
    struct network *network = context;
    (void)lane;
    core_link_drained(network->engine->core, link, begin_input(network));
}

static void on_down(void *context, struct link *link, const struct alder_error *cause)
{
    struct network *network = context;
    core_link_down(network->engine->core, link, cause, begin_input(network));
}

static void on_refused(void *context, const struct alder_error *cause)
{
    struct network *network = context;
    network->links_refused++;
    /* The operator can mend these two. The rest are strangers' faults, and only counted. */
    if (cause->status != ALDER_REJECTED && cause->status != ALDER_BUSY)
        return;
    uint64_t *quiet_until_ms = &network->quiet_until_ms[cause->status == ALDER_BUSY];
    if (begin_input(network).steady_ms < *quiet_until_ms)
        return;
    *quiet_until_ms = network->engine->now.steady_ms + NOTICE_SPACING_MS;
    engine_notice(network->engine, CORE_NOTICE_PEER, NULL, cause->message);
}

void network_tell_addresses(struct network *network)
{
    if (!network->net || !network->engine->core)
        return;
    const interface_addresses *all = net_addresses(network->net);
    struct address addresses[CORE_ADDRESSES_MAX];
    size_t count = 0;
    for (size_t i = 0; i < all->count && count < CORE_ADDRESSES_MAX; i++) {
        struct address with_port = all->items[i].address;
        with_port.port = ENDPOINT_PORT_DEFAULT;
        if (address_scope(&with_port) >= ADDRESS_PRIVATE)
            addresses[count++] = all->items[i].address;
    }
    core_set_addresses(network->engine->core, addresses, count, begin_input(network));
}

static void on_readdressed(void *context)
{
    network_tell_addresses(context);
}

static void on_found(void *context, const struct address *address, const uint8_t key[NET_KEY_SIZE])
{
    struct network *network = context;
    core_peer_sighted(network->engine->core, &(struct contact){id_of_key(key), *address}, begin_input(network));
}

static enum alder_status start_listening(struct network *network, struct alder_error *err)
{
    const char *asked = network->engine->options.listen;
    struct endpoint endpoint;
    TRY(endpoint_parse(&endpoint, asked ? asked : network->engine->options.lan ? "0.0.0.0" : "127.0.0.1", err));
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

static enum alder_status go_online(struct network *network, const struct net_options *options,
                                   const uint8_t public_key[NET_KEY_SIZE], struct alder_error *err)
{
    TRY(net_open(&network->net, &network->engine->loop, options, err));
    TRY(start_listening(network, err));
    if (!network->engine->options.lan)
        return ALDER_OK;
    struct lan_options lan = {
        .port = network->bound.port, .context = network, .found = on_found, .addresses = net_addresses(network->net)};
    memcpy(lan.public_key, public_key, NET_KEY_SIZE);
    memcpy(lan.network_key, options->network_key, NET_KEY_SIZE);
    enum alder_status status = lan_open(&network->lan, &network->engine->loop, &lan, err);
    sodium_memzero(&lan, sizeof lan);
    return status;
}

enum alder_status network_open(struct network *network, struct alder_error *err)
{
    struct net_options options = {
        .stopping = &network->engine->stopping,
        .handler = {network, on_up, on_message, on_drained, on_down, on_refused, on_readdressed}};
    if (network->engine->options.keep_bytes > 0)
        TRY(keeper_key_recall(network->engine->folder, &network->keeper, err));
    TRY(network_key_recall(network->engine->folder, options.network_key, err));
    control_network_tag(network->tag, options.network_key);
    network->is_closed = !sodium_is_zero(options.network_key, NET_KEY_SIZE);
    uint8_t public_key[NET_KEY_SIZE];
    crypto_box_keypair(public_key, options.secret_key);
    network->self = id_of_key(public_key);
    network->keys.node = noise_keypair_from_secret(options.secret_key);
    memcpy(network->keys.network, options.network_key, NET_KEY_SIZE);
    enum alder_status status =
        network->engine->options.offline ? ALDER_OK : go_online(network, &options, public_key, err);
    sodium_memzero(&options, sizeof options);
    return status;
}

void network_flush(struct network *network)
{
    if (network->net)
        net_flush(network->net);
}

void network_close(struct network *network)
{
    lan_close(network->lan);
    net_close(network->net);
    sodium_memzero(&network->keeper, sizeof network->keeper);
    sodium_memzero(&network->keys, sizeof network->keys);
}

static enum alder_status read_endpoint(struct endpoint *out, struct slice address, struct alder_error *err)
{
    char text[2 * ENDPOINT_TEXT_SIZE];
    snprintf(text, sizeof text, "%.*s", (int)address.len, address.len > 0 ? (const char *)address.data : "");
    return endpoint_parse(out, text, err);
}

enum alder_status network_add_peer(struct network *network, struct slice address, struct alder_error *err)
{
    struct endpoint endpoint;
    TRY(read_endpoint(&endpoint, address, err));
    return core_add_peer(network->engine->core, endpoint.host, endpoint.port, network->engine->now, err);
}

enum alder_status network_forget_peer(struct network *network, struct slice address, struct alder_error *err)
{
    struct endpoint endpoint;
    if (address.len == 0)
        return core_forget_peer(network->engine->core, NULL, 0, err);
    TRY(read_endpoint(&endpoint, address, err));
    return core_forget_peer(network->engine->core, endpoint.host, endpoint.port, err);
}

void *network_punch_open(struct network *network, void *via, const struct punch_terms *terms, struct punch_place *place)
{
    return net_punch(network->net, via, terms, place);
}

void *network_dial(struct network *network, const char *name, const struct address *address)
{
    struct endpoint endpoint = endpoint_of_address(address);
    if (name)
        snprintf(endpoint.host, sizeof endpoint.host, "%s", name);
    return net_dial(network->net, &endpoint);
}

void network_punch_dial(void *context, void *link, const struct address *target)
{
    (void)context;
    link_punch_dial(link, target);
}

void network_close_link(void *context, void *link)
{
    (void)context;
    link_close(link);
}

bool network_send(void *context, void *link, enum replica_lane lane, const struct slice *parts, size_t part_count)
{
    (void)context;
    return link_send(link, core_net_lane(lane), parts, part_count, NULL) == ALDER_OK;
}

bool network_has_room(void *context, void *link, enum replica_lane lane)
{
    (void)context;
    return link_has_room(link, core_net_lane(lane));
}

void network_pause(struct network *network, bool paused)
{
    if (network->net)
        net_pause(network->net, paused || atomic_load(&network->engine->stopping));
}
