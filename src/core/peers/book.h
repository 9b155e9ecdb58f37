/* The addresses that a node joins the network through: configured, learned from earlier links, or heard on the LAN. */
#ifndef ALDER_CORE_PEERS_BOOK_H
#define ALDER_CORE_PEERS_BOOK_H

#include "core/links/links.h"

enum peer_source { PEER_CONFIGURED, PEER_LEARNED, PEER_SIGHTED, PEER_SOURCE_COUNT };

struct known_peer {
    enum peer_source source;
    enum { PEER_WAITING, PEER_DIALLING, PEER_GREETING, PEER_LINKED } state;
    struct address address; /* A configured peer has only the port. */
    struct node_id id;      /* Of the node that last answered there. */
    bool pinned;
    bool resting;   /* Its last link was closed on purpose, so the next brings no news of the network. */
    bool cut_young; /* So was its last link, and no dial has ended since. See links_was_cut_young. */
    unsigned failures;
    uint64_t retry_ms;
    uint64_t first_dial_ms; /* Never, once that dial has ended. */
    char *failure;          /* Why the last dial failed, or NULL. */
    char text[];            /* HOST:PORT */
};

struct book {
    const struct driver *driver;
    struct overlay *overlay;
    struct links *links;
    ARRAY_OF(struct known_peer *) known;
    uint64_t due_ms; /* When the peers next need attention. Adding or removing one makes that now. */
};

enum alder_status book_load(struct book *book, struct alder_error *err);
/* Writes every row again, after a failed commit. */
void book_store_all(struct book *book);
void book_free(struct book *book);

/* As core_add_peer and core_forget_peer. */
enum alder_status book_configure(struct book *book, const char *host, uint16_t port, struct alder_error *err);
enum alder_status book_forget(struct book *book, const char *host, uint16_t port, struct alder_error *err);
/* Enters a numeric address. NULL if there is no room for it; a learned one can take the place of one that fails, or
 * with `insist` of any. */
struct known_peer *book_enter(struct book *book, enum peer_source source, const struct address *address, bool insist);
void book_remove(struct book *book, struct known_peer *peer);

/* The index-th peer's link, if that peer is configured or sighted and has one. Otherwise NULL. */
struct remote *book_chosen_link(const struct book *book, size_t index);
/* Whether the linked node is a configured peer, or the network is closed. Only such a keeper is given mandates. */
bool book_trusts(const struct book *book, const struct node_id *id);
/* The host of a configured peer. */
void known_peer_host(const struct known_peer *peer, char host[CORE_HOST_SIZE]);

#endif
