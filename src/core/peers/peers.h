/* Dialling the peers in the book, again and again, and learning new ones from the links that come up. */
#ifndef ALDER_CORE_PEERS_PEERS_H
#define ALDER_CORE_PEERS_PEERS_H

#include "core/peers/book.h"
#include "dht/dht.h"

struct peers {
    const struct driver *driver;
    struct links *links;
    struct dht *dht;
    struct book *book;
    uint64_t started_ms;
};

/* Due at the book's due_ms. */
void peers_tick(struct peers *peers);
/* Dials at once those that are being backed off from, and has look-ups wait for them as at a start. */
void peers_hurry(struct peers *peers);

/* A dial of ours has the peer as its origin. */
void peers_on_dial_failed(struct peers *peers, struct known_peer *peer, const char *cause);
/* These two give true if the node's link may be the first to the other side of a split. */
bool peers_on_answered(struct peers *peers, struct known_peer *peer, const struct node_id *id);
bool peers_on_up(struct peers *peers, struct remote *remote);
/* The remote's link ended, or never came up. */
void peers_on_down(struct peers *peers, const struct remote *remote, enum link_end end, const char *cause);
/* A linked node's beacon was heard. True if the node has moved, so that its link is dead. */
bool peers_has_moved(const struct peers *peers, struct connection *connection, const struct address *sighted);
/* The beacon of a node without a link was heard. */
void peers_on_sighted(struct peers *peers, const struct address *address);

#endif
