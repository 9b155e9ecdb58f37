/* Which addresses are known, and remembering them. A row's key is HOST:PORT; its value is empty for a configured peer,
 * and the encoded address for a learned one. */
#include <stdio.h>
#include <stdlib.h>

#include "core/state.h"
#include "dht/message.h"

enum { TEXT_SIZE = CORE_HOST_SIZE + 8, BEACONS_WAIT_MS = 1000 };

static const size_t source_max[PEER_SOURCE_COUNT] = {[PEER_CONFIGURED] = 256, [PEER_LEARNED] = 12, [PEER_SIGHTED] = 32};

static void write_text(char text[TEXT_SIZE], const char *host, uint16_t port)
{
    snprintf(text, TEXT_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, (unsigned)port);
}

void peers_host(const char *text, char host[CORE_HOST_SIZE])
{
    int bracket = text[0] == '[';
    snprintf(host, CORE_HOST_SIZE, "%.*s", (int)(strrchr(text, ':') - text) - 2 * bracket, text + bracket);
}

static struct known_peer *find(const struct peers *peers, const char *text)
{
    for (size_t i = 0; i < peers->known.count; i++)
        if (strcmp(peers->known.items[i]->text, text) == 0)
            return peers->known.items[i];
    return NULL;
}

static bool is_full(const struct peers *peers, enum peer_source source)
{
    size_t count = 0;
    for (size_t i = 0; i < peers->known.count; i++)
        count += peers->known.items[i]->source == source;
    return count >= source_max[source];
}

static struct known_peer *add(struct core *core, enum peer_source source, const char *text, struct address address)
{
    size_t size = strlen(text) + 1;
    struct known_peer *peer = calloc(1, sizeof *peer + size);
    struct known_peer **slot = peer ? ARRAY_PUSH(&core->peers.known) : NULL;
    if (!slot) {
        free(peer);
        return NULL;
    }
    peer->source = source;
    peer->address = address;
    peer->first_dial_ms = core->now.steady_ms;
    memcpy(peer->text, text, size);
    core->peers.due_ms = 0;
    return *slot = peer;
}

static enum alder_status store(struct core *core, const struct known_peer *peer, struct alder_error *err)
{
    if (peer->source == PEER_SIGHTED)
        return ALDER_OK;
    struct buffer value = {0};
    if (peer->source == PEER_LEARNED)
        dht_write_address(&value, &peer->address);
    return overlay_put_buffer(core->overlay, STORE_PEERS, slice_from_text(peer->text), &value, err);
}

void peers_store_all(struct core *core)
{
    for (size_t i = 0; i < core->peers.known.count; i++)
        store(core, core->peers.known.items[i], NULL);
}

void peers_remove(struct core *core, struct known_peer *peer)
{
    for (size_t i = 0; i < core->links.connections.count; i++)
        if (links_connection_at(&core->links, i)->origin == peer)
            links_connection_at(&core->links, i)->origin = NULL;
    if (peer->pinned)
        links_find(core, &peer->id)->pins--;
    if (peer->source != PEER_SIGHTED)
        overlay_delete(core->overlay, STORE_PEERS, slice_from_text(peer->text), NULL);
    for (size_t i = core->peers.known.count; i-- > 0;)
        if (core->peers.known.items[i] == peer)
            ARRAY_REMOVE(&core->peers.known, i, 1);
    core->peers.due_ms = 0;
    free(peer->failure);
    free(peer);
}

void peers_free(struct peers *peers)
{
    for (size_t i = 0; i < peers->known.count; i++) {
        free(peers->known.items[i]->failure);
        free(peers->known.items[i]);
    }
    free(peers->known.items);
}

static bool displace_learned(struct core *core, bool insist)
{
    struct known_peer *worst = NULL;
    for (size_t i = 0; i < core->peers.known.count; i++) {
        struct known_peer *peer = core->peers.known.items[i];
        if (peer->source == PEER_LEARNED && (!worst || peer->failures > worst->failures))
            worst = peer;
    }
    /* One that has only just gone is the likeliest to return. */
    if (!worst || (!insist && worst->failures < PEER_FAILURES_STALE))
        return false;
    peers_remove(core, worst);
    return true;
}

struct known_peer *peers_enter(struct core *core, enum peer_source source, const struct address *address, bool insist)
{
    char text[ADDRESS_TEXT_SIZE];
    struct known_peer *peer = find(&core->peers, address_to_text(text, address));
    if (peer && source == PEER_SIGHTED && peer->source == PEER_LEARNED)
        peers_remove(core, peer);
    else if (peer)
        return peer;
    if (is_full(&core->peers, source) && !(source == PEER_LEARNED && displace_learned(core, insist)))
        return NULL;
    peer = add(core, source, text, *address);
    if (peer)
        store(core, peer, NULL);
    return peer;
}

enum alder_status core_add_peer(struct core *core, const char *host, uint16_t port, struct moment now,
                                struct alder_error *err)
{
    core->now = now;
    if (host[0] == '\0' || strlen(host) >= CORE_HOST_SIZE || port == 0)
        return error_set(err, ALDER_INVALID, "a peer needs a host of 1 to %d characters, and a port other than 0",
                         CORE_HOST_SIZE - 1);
    char text[TEXT_SIZE];
    write_text(text, host, port);
    struct known_peer *peer = find(&core->peers, text);
    if (peer && peer->source == PEER_CONFIGURED) {
        /* Whoever names it again expects it to be tried now. */
        if (peer->state == PEER_WAITING) {
            peer->retry_ms = core->peers.due_ms = 0;
            peer->first_dial_ms = now.steady_ms;
        }
        return ALDER_OK;
    }
    if (is_full(&core->peers, PEER_CONFIGURED))
        return error_set(err, ALDER_LIMIT, "this node remembers %zu peers, which is the most; forget some",
                         source_max[PEER_CONFIGURED]);
    if (peer)
        peers_remove(core, peer);
    peer = add(core, PEER_CONFIGURED, text, (struct address){.port = port});
    return peer ? store(core, peer, err) : error_no_memory(err);
}

enum alder_status core_forget_peer(struct core *core, const char *host, uint16_t port, struct alder_error *err)
{
    if (!host) {
        while (core->peers.known.count > 0)
            peers_remove(core, core->peers.known.items[0]);
        return overlay_status(core->overlay, err);
    }
    char text[TEXT_SIZE];
    write_text(text, host, port);
    struct known_peer *peer = find(&core->peers, text);
    if (!peer)
        return error_set(err, ALDER_NOT_FOUND, "%s is not a remembered peer", text);
    peers_remove(core, peer);
    return overlay_status(core->overlay, err);
}

static void row_text(char text[TEXT_SIZE], const struct store_row *row)
{
    snprintf(text, TEXT_SIZE, "%.*s", (int)row->key.len, (const char *)row->key.data);
}

static enum alder_status load_row(struct core *core, const struct store_row *row, struct alder_error *err)
{
    char text[TEXT_SIZE];
    row_text(text, row);
    const char *colon = strrchr(text, ':');
    if (!colon) /* The row is damaged, which is no reason to keep the node from starting. */
        return ALDER_OK;
    bool learned = row->value.len > 0;
    struct dag_reader reader = dag_reader_of(row->value, NULL);
    struct address address =
        learned ? dht_read_address(&reader) : (struct address){.port = (uint16_t)strtoul(colon + 1, NULL, 10)};
    return add(core, learned ? PEER_LEARNED : PEER_CONFIGURED, text, address) ? ALDER_OK : error_no_memory(err);
}

enum alder_status peers_load(struct core *core, struct alder_error *err)
{
    core->peers.beacons_ms = core->options.lan ? core->now.steady_ms + BEACONS_WAIT_MS : 0;
    struct store_row row;
    enum alder_status status = store_first(core->options.store, STORE_PEERS, (struct slice){0}, &row, err);
    for (; status == ALDER_OK; status = store_next(core->options.store, STORE_PEERS, 0, &row, err))
        TRY(load_row(core, &row, err));
    return status == ALDER_END ? ALDER_OK : status;
}

enum alder_status core_stored_peer(struct store *store, size_t index, char out[CORE_HOST_SIZE + 8],
                                   struct alder_error *err)
{
    struct store_row row;
    TRY(store_first(store, STORE_PEERS, (struct slice){0}, &row, err));
    for (size_t i = 0; i < index; i++)
        TRY(store_next(store, STORE_PEERS, 0, &row, err));
    row_text(out, &row);
    return ALDER_OK;
}

bool core_peer_at(const struct core *core, size_t index, struct core_peer_status *out)
{
    for (size_t i = 0; i < core->peers.known.count; i++) {
        const struct known_peer *peer = core->peers.known.items[i];
        if (peer->source == PEER_SIGHTED || index-- > 0)
            continue;
        out->configured = peer->source == PEER_CONFIGURED;
        out->linked = peer->state == PEER_LINKED;
        snprintf(out->address, sizeof out->address, "%s", peer->text);
        snprintf(out->failure, sizeof out->failure, "%s", peer->failure ? peer->failure : "");
        return true;
    }
    return false;
}
