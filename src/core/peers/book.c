/* A row's key is HOST:PORT. Its value is empty for a configured peer, and the encoded address for a learned one. */
#include "core/peers/book.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    TEXT_SIZE = CORE_HOST_SIZE + 8,
    FAILURES_STALE = 3, /* A learned address that has failed so often can be replaced. */
};

static const size_t source_max[PEER_SOURCE_COUNT] = {[PEER_CONFIGURED] = 256, [PEER_LEARNED] = 12, [PEER_SIGHTED] = 32};

static void write_text(char text[TEXT_SIZE], const char *host, uint16_t port)
{
    snprintf(text, TEXT_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, (unsigned)port);
}

void known_peer_host(const struct known_peer *peer, char host[CORE_HOST_SIZE])
{
    const char *text = peer->text;
    int bracket = text[0] == '[';
    snprintf(host, CORE_HOST_SIZE, "%.*s", (int)(strrchr(text, ':') - text) - 2 * bracket, text + bracket);
}

static struct known_peer *find(const struct book *book, const char *text)
{
    for (size_t i = 0; i < book->known.count; i++)
        if (strcmp(book->known.items[i]->text, text) == 0)
            return book->known.items[i];
    return NULL;
}

static bool is_full(const struct book *book, enum peer_source source)
{
    size_t count = 0;
    for (size_t i = 0; i < book->known.count; i++)
        count += book->known.items[i]->source == source;
    return count >= source_max[source];
}

static struct known_peer *add(struct book *book, enum peer_source source, const char *text, struct address address)
{
    size_t size = strlen(text) + 1;
    struct known_peer *peer = calloc(1, sizeof *peer + size);
    if (!peer || ARRAY_APPEND(&book->known, peer, NULL) != ALDER_OK) {
        free(peer);
        return NULL;
    }
    peer->source = source;
    peer->address = address;
    peer->first_dial_ms = book->driver->now.steady_ms;
    memcpy(peer->text, text, size);
    book->due_ms = 0;
    return peer;
}

static enum alder_status store(struct book *book, const struct known_peer *peer, struct alder_error *err)
{
    if (peer->source == PEER_SIGHTED)
        return ALDER_OK;
    struct buffer value = {0};
    if (peer->source == PEER_LEARNED)
        dht_write_address(&value, &peer->address);
    return overlay_put_buffer(book->overlay, STORE_PEERS, slice_from_text(peer->text), &value, err);
}

void book_store_all(struct book *book)
{
    for (size_t i = 0; i < book->known.count; i++)
        store(book, book->known.items[i], NULL);
}

void book_remove(struct book *book, struct known_peer *peer)
{
    links_forget_origin(book->links, peer);
    if (peer->pinned)
        links_unpin(book->links, links_find(book->links, &peer->id));
    if (peer->source != PEER_SIGHTED)
        overlay_delete(book->overlay, STORE_PEERS, slice_from_text(peer->text), NULL);
    for (size_t i = book->known.count; i-- > 0;)
        if (book->known.items[i] == peer)
            ARRAY_REMOVE(&book->known, i, 1);
    book->due_ms = 0;
    free(peer->failure);
    free(peer);
}

void book_free(struct book *book)
{
    for (size_t i = 0; i < book->known.count; i++) {
        free(book->known.items[i]->failure);
        free(book->known.items[i]);
    }
    free(book->known.items);
}

static bool displace_learned(struct book *book, bool insist)
{
    struct known_peer *worst = NULL;
    for (size_t i = 0; i < book->known.count; i++) {
        struct known_peer *peer = book->known.items[i];
        if (peer->source == PEER_LEARNED && (!worst || peer->failures > worst->failures))
            worst = peer;
    }
    /* A peer that has only just gone is the likeliest to return. */
    if (!worst || (!insist && worst->failures < FAILURES_STALE))
        return false;
    book_remove(book, worst);
    return true;
}

struct known_peer *book_enter(struct book *book, enum peer_source source, const struct address *address, bool insist)
{
    char text[ADDRESS_TEXT_SIZE];
    struct known_peer *peer = find(book, address_to_text(text, address));
    if (peer && source == PEER_SIGHTED && peer->source == PEER_LEARNED)
        book_remove(book, peer);
    else if (peer)
        return peer;
    if (is_full(book, source) && !(source == PEER_LEARNED && displace_learned(book, insist)))
        return NULL;
    peer = add(book, source, text, *address);
    if (peer)
        store(book, peer, NULL);
    return peer;
}

enum alder_status book_configure(struct book *book, const char *host, uint16_t port, struct alder_error *err)
{
    if (host[0] == '\0' || strlen(host) >= CORE_HOST_SIZE || port == 0)
        return error_set(err, ALDER_INVALID, "a peer needs a host of 1 to %d characters, and a port other than 0",
                         CORE_HOST_SIZE - 1);
    char text[TEXT_SIZE];
    write_text(text, host, port);
    struct known_peer *peer = find(book, text);
    if (peer && peer->source == PEER_CONFIGURED) {
        /* Whoever names it again expects it to be tried now. */
        if (peer->state == PEER_WAITING) {
            peer->retry_ms = book->due_ms = 0;
            peer->first_dial_ms = book->driver->now.steady_ms;
        }
        return ALDER_OK;
    }
    if (is_full(book, PEER_CONFIGURED))
        return error_set(err, ALDER_LIMIT, "this node remembers %zu peers, which is the most; forget some",
                         source_max[PEER_CONFIGURED]);
    if (peer)
        book_remove(book, peer);
    peer = add(book, PEER_CONFIGURED, text, (struct address){.port = port});
    return peer ? store(book, peer, err) : error_no_memory(err);
}

enum alder_status book_forget(struct book *book, const char *host, uint16_t port, struct alder_error *err)
{
    if (!host) {
        while (book->known.count > 0)
            book_remove(book, book->known.items[0]);
        return overlay_status(book->overlay, err);
    }
    char text[TEXT_SIZE];
    write_text(text, host, port);
    struct known_peer *peer = find(book, text);
    if (!peer)
        return error_set(err, ALDER_NOT_FOUND, "%s is not a remembered peer", text);
    book_remove(book, peer);
    return overlay_status(book->overlay, err);
}

static enum alder_status load_row(struct book *book, const struct store_row *row, struct alder_error *err)
{
    char text[TEXT_SIZE];
    snprintf(text, sizeof text, "%.*s", (int)row->key.len, (const char *)row->key.data);
    const char *colon = strrchr(text, ':');
    if (!colon) /* The row is damaged, which is no reason to keep the node from starting. */
        return ALDER_OK;
    bool learned = row->value.len > 0;
    struct dag_reader reader = dag_reader_of(row->value, NULL);
    struct address address =
        learned ? dht_read_address(&reader) : (struct address){.port = (uint16_t)strtoul(colon + 1, NULL, 10)};
    return add(book, learned ? PEER_LEARNED : PEER_CONFIGURED, text, address) ? ALDER_OK : error_no_memory(err);
}

enum alder_status book_load(struct book *book, struct alder_error *err)
{
    struct store_row row;
    enum alder_status status = store_first(book->driver->options.store, STORE_PEERS, (struct slice){0}, &row, err);
    for (; status == ALDER_OK; status = store_next(book->driver->options.store, STORE_PEERS, 0, &row, err))
        TRY(load_row(book, &row, err));
    return end_is_ok(status);
}

struct remote *book_chosen_link(const struct book *book, size_t index)
{
    const struct known_peer *peer = book->known.items[index];
    return peer->source != PEER_LEARNED && peer->state == PEER_LINKED ? links_find(book->links, &peer->id) : NULL;
}

bool book_trusts(const struct book *book, const struct node_id *id)
{
    for (size_t i = 0; i < book->known.count; i++) {
        const struct known_peer *peer = book->known.items[i];
        if (peer->source == PEER_CONFIGURED && peer->state == PEER_LINKED && node_id_equal(&peer->id, id))
            return true;
    }
    return book->driver->options.closed;
}
