/* The node's links: at most one to each other node, opened on demand, kept while needed and bounded in number. */
#ifndef ALDER_CORE_LINKS_H
#define ALDER_CORE_LINKS_H

#include "core/core.h"
#include "core/wire.h"
#include "dht/dht.h"

struct known_peer;
struct topic;

/* What a node says about dialling it. The values are those of the wire. */
enum reach { REACH_NONE, REACH_PERHAPS, REACH_ROUTES };

/* One of the driver's links. Two nodes can have several for a moment, of which their hellos choose one. */
struct connection {
    void *handle;
    enum { CONNECTION_DIALLING, CONNECTION_GREETING, CONNECTION_UP } state;
    bool dialled;
    bool has_id; /* Proved, or while dialling, expected. */
    bool doomed; /* To be closed at the next tick, since callbacks cannot be made now. */
    struct node_id id;
    struct address address;    /* The other end. */
    struct known_peer *origin; /* While dialling: on whose behalf, or NULL. */
    enum reach told;           /* What our last hello said. */
    uint64_t opened_ms;
    uint64_t heard_ms;
    uint64_t sighted_ms; /* The last LAN beacon from its other end; 0 if there was none. */
    uint64_t spoke_ms;   /* On the control lane. */
    uint64_t used_ms;    /* For more than keeping alive a link that neither end needs. */
    uint64_t bytes_sent;
    uint64_t bytes_received;
};

/* Another node, from when a link to it is wanted until that fails or ends. */
struct remote {
    struct dht_peer peer;
    struct connection *connection;    /* NULL until it is up. */
    struct buffer waiting;            /* Control messages for when it is, each after its length. */
    ARRAY_OF(struct topic *) holders; /* The topics that need it. */
    size_t pins;                      /* Other needs. */
    bool keeper;
    int64_t clock_offset_ms;
    size_t relay_backlog; /* Bytes passed on for others since the bulk lane last had room. */
};

struct links {
    struct map connections; /* Handle to struct connection *. */
    struct map remotes;     /* Node id to struct remote *. */
    size_t up_count;
    uint64_t sweep_ms;
    bool any_doomed;
    enum address_scope dialled_from; /* The widest scope that a caller has come from. */
    unsigned probes_asked;
    uint64_t first_probe_ms;
    uint64_t last_probe_ms;
    bool warned_of_clock;
    bool warned_of_version;
};

enum link_end {
    LINK_CLOSED, /* By either end, on purpose. */
    LINK_LOST,   /* The node could not be dialled, or fell silent. */
};

void links_init(struct core *core);
/* Closes them all, and tells nobody. */
void links_free(struct core *core);
void links_tick(struct core *core);
uint64_t links_deadline_ms(const struct links *links);

/* These tell the other modules of nothing, so they can be called from within callbacks. */

/* The node, if a link to it is up. */
struct remote *links_find(const struct core *core, const struct node_id *id);
/* The same, dialling if there is no link. NULL if it cannot be dialled now. */
struct remote *links_reach(struct core *core, const struct contact *contact);
/* Dials whoever is at the address; origin may be NULL. */
struct connection *links_dial(struct core *core, const char *host, const struct address *address,
                              struct known_peer *origin);
/* Only control messages can be sent before the link is up. A link that cannot take a message is closed. */
void links_send(struct core *core, struct remote *to, enum replica_lane lane, const struct slice *parts, size_t count);
/* Sends the envelope's head and its last item on the control lane. */
void links_send_item(struct core *core, struct remote *to, struct wire_head head, struct slice item);
bool links_has_room(struct core *core, const struct remote *remote, enum replica_lane lane);
/* As replica_port's. */
enum replica_link links_hold(struct core *core, struct topic *topic, const struct contact *member);
void links_release(struct core *core, struct topic *topic, const struct node_id *member);
bool links_is_costly(const struct core *core, const struct node_id *member);
/* Whether more links may be kept open for needs that can do without. */
bool links_can_spare(const struct core *core);
/* Whether there is room for one more connection, after dooming another if need be. */
bool links_make_room(struct core *core);
void links_send_waiting(struct core *core, struct remote *to);
void links_doom(struct core *core, struct connection *connection);
void links_transmit(struct core *core, struct connection *connection, enum replica_lane lane, const struct slice *parts,
                    size_t count);

static inline struct connection *links_connection_at(const struct links *links, size_t index)
{
    return *(struct connection **)map_value_at(&links->connections, index);
}

static inline struct remote *links_remote_at(const struct links *links, size_t index)
{
    return *(struct remote **)map_value_at(&links->remotes, index);
}

/* link_events.c: links coming and going, which every module hears of. */

/* Closes the handle if it fails. */
struct connection *links_add_connection(struct core *core, void *handle);
struct connection *links_find_connection(const struct core *core, void *handle);
struct remote *links_add_remote(struct core *core, const struct node_id *id);
struct remote *links_find_remote(const struct core *core, const struct node_id *id);
/* Whether there is a connection to the node, in any state. */
bool links_any_connection(const struct core *core, const struct node_id *id);
void links_free_remote(struct remote *remote);
/* Makes it the node's link, once `remote` holds what the hello said. */
void links_establish(struct core *core, struct remote *remote, struct connection *connection);
void links_close(struct core *core, struct connection *connection, enum link_end end, const char *cause);

/* hello.c */

/* A connection has just come up. */
void hello_begin(struct core *core, struct connection *connection);
/* It can close the connection. ALDER_MALFORMED leaves that to the caller. */
enum alder_status hello_receive(struct core *core, struct connection *connection, struct slice body);
/* Says hello again if what we can say about dialling us has changed. */
void hello_update(struct core *core, struct connection *connection);

#endif
