/* The addresses that a node joins the network through: configured, learned from earlier links, or heard on the LAN. */
#ifndef ALDER_CORE_PEERS_H
#define ALDER_CORE_PEERS_H

#include "core/links.h"

enum peer_source { PEER_CONFIGURED, PEER_LEARNED, PEER_SIGHTED, PEER_SOURCE_COUNT };

enum { PEER_FAILURES_STALE = 3 }; /* A learned address that has failed so often can be replaced. */

struct known_peer {
    enum peer_source source;
    enum { PEER_WAITING, PEER_DIALLING, PEER_GREETING, PEER_LINKED } state;
    struct address address; /* A configured peer has only the port. */
    struct node_id id;      /* Of the node that last answered there. */
    bool pinned;
    bool resting; /* Its last link was closed on purpose, so the next brings no news of the network. */
    unsigned failures;
    uint64_t retry_ms;
    uint64_t first_dial_ms; /* Never, once that dial has ended. */
    char *failure;          /* Why the last dial failed, or NULL. */
    char text[];            /* HOST:PORT */
};

struct peers {
    ARRAY_OF(struct known_peer *) known;
    uint64_t due_ms;
    uint64_t beacons_ms; /* Until then, the first beacons are awaited. */
};

/* peer_book.c: which addresses are known, and storing them. */
enum alder_status peers_load(struct core *core, struct alder_error *err);
/* After a failed commit. */
void peers_store_all(struct core *core);
void peers_free(struct peers *peers);
/* Enters a numeric address. NULL if there is no room for it; a learned one can take the place of one that fails, or
 * with `insist` of any. */
struct known_peer *peers_enter(struct core *core, enum peer_source source, const struct address *address, bool insist);
void peers_remove(struct core *core, struct known_peer *peer);
/* The host of a configured peer. */
void peers_host(const char *text, char host[CORE_HOST_SIZE]);

/* peers.c: dialling them. */
/* Dials at once those that are being backed off from, and has look-ups wait for them as at a start. */
void peers_hurry(struct core *core);
void peers_tick(struct core *core);
void peers_on_dial_failed(struct core *core, struct known_peer *peer, const char *cause);
void peers_on_answered(struct core *core, struct known_peer *peer, const struct node_id *id);
void peers_on_up(struct core *core, struct remote *remote);
/* The remote's link ended, or never came up. */
void peers_on_down(struct core *core, const struct remote *remote, enum link_end end, const char *cause);
/* The index-th configured or sighted peer's link, or NULL if it has none. */
struct remote *peers_chosen_link(const struct core *core, size_t index);

#endif
