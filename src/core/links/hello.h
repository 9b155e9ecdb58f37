/* The first message each way. It tells versions, clocks and how a node can be dialled, and it chooses one link where
 * two nodes have opened several: the node with the greater id says hello on each, and the other answers on one. */
#ifndef ALDER_CORE_LINKS_HELLO_H
#define ALDER_CORE_LINKS_HELLO_H

#include "core/links/links.h"

struct hello {
    uint64_t version;
    uint64_t clock_ms;
    struct slice listen; /* An encoded address. */
    struct slice seen;   /* The same: the receiver's end of the connection, as the sender sees it. */
    uint8_t reach;
    bool probe; /* Asks to be dialled back. */
    bool spare; /* The sender has a link to the receiver already. */
    bool relays;
    struct keeper_proof {
        struct peer_id key; /* None if the sender is no keeper. */
        uint8_t signature[SIGNATURE_SIZE];
    } keeps;
    struct dag_list addresses, homes;
    struct ways ways;            /* Not sent: those two lists, and the address below. */
    struct address address;      /* Not sent: where the receiver would dial the sender. */
    struct address seen_address; /* Not sent: `seen`, decoded. */
};

enum { OTHER_VERSIONS_MAX = 32 };

/* What this node knows of whether it can be dialled. It finds out by asking peers for a probe: a dial back. */
struct greeter {
    const struct driver *driver;
    struct links *links;
    enum address_scope dialled_from; /* The widest scope that a caller has come from. */
    struct ways homes;               /* The relays that it stays linked to. */
    unsigned edition;                /* Counts changes to those and to the machine's addresses. */
    unsigned probes_asked;
    uint64_t first_probe_ms;
    uint64_t last_probe_ms;
    bool warned_of_clock;
    struct address other_versions[OTHER_VERSIONS_MAX]; /* The latest peers that were reported for theirs. */
    size_t other_version_count;
};

/* A connection has finished its handshake. True if it shows that this node can be dialled, which was in doubt, so that
 * the node's records must be announced again. */
bool hello_begin(struct greeter *greeter, struct connection *connection);
void hello_say(struct greeter *greeter, struct connection *connection);
/* This machine's addresses have changed. If no link to another machine is left, it may be somewhere else now, so it
 * finds out anew whether it can be dialled. */
void hello_on_readdressed(struct greeter *greeter);
/* Says hello again if what we can say about reaching us has changed. */
void hello_update(struct greeter *greeter, struct connection *connection);
/* Our homes have changed. Says so on every link. */
void hello_revise(struct greeter *greeter);
/* What we would say on a direct link of that scope. */
enum reach hello_reach(const struct greeter *greeter, enum address_scope scope);

/* The steps of taking the other end's hello, in order. The caller closes what they reject. */

enum alder_status hello_decode(struct hello *out, const struct connection *connection, struct slice body);
/* NULL if the other end speaks this version of the protocol. Otherwise static text that says which end to upgrade. */
const char *hello_check_version(struct greeter *greeter, struct connection *connection, const struct hello *hello);
/* Fails if it names a keeper's key without proof. */
enum alder_status hello_check_keeper(const struct greeter *greeter, const struct connection *connection,
                                     const struct hello *hello);

enum hello_choice {
    HELLO_TAKE,    /* The node has no other link. */
    HELLO_REPLACE, /* The other link has to go first. */
    HELLO_MOVE,    /* The other link moves to this connection. */
    HELLO_REFUSE,  /* This connection has to go. */
};

enum hello_choice hello_choose(const struct greeter *greeter, struct connection *connection, const struct hello *hello);
/* Records what the hello says and, if it is the first, makes the connection the node's link. NULL, with the connection
 * doomed, when memory runs out. */
struct remote *hello_take(struct greeter *greeter, struct connection *connection, const struct hello *hello);
/* After a first hello, once the other modules have heard of the link: makes the probe that it asked for. */
void hello_finish(struct greeter *greeter, struct connection *connection, const struct hello *hello);

#endif
