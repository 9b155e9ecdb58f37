/* One node's protocol, without I/O: its links, the DHT, its topics and the commit cycle. The running node drives it
 * with libuv and SQLite, and the simulator with a virtual network, through the same calls.
 *
 * Inputs do only what cannot wait. After any number of them, and before it sleeps, the driver calls core_tick if
 * core_deadline_ms has come; so all that one turn brings shares seals, signature checks and one commit. */
#ifndef ALDER_CORE_CORE_H
#define ALDER_CORE_CORE_H

#include "base/moment.h"
#include "base/random.h"
#include "dht/address.h"
#include "topic/history/history.h"
#include "topic/replicate/replica.h"

struct core;

enum { CORE_HOST_SIZE = 256, CORE_SERVICE_NAME_MAX = 512, CORE_SERVICE_MESSAGE_MAX = 9 << 20 };

enum core_notice {
    CORE_NOTICE_PEER,        /* A configured peer cannot be reached, or a peer broke the protocol. */
    CORE_NOTICE_CLOCK,       /* A peer's wall clock is far from ours. Given once. */
    CORE_NOTICE_ALONE,       /* No other member of the topic can be reached, and a keeper would help. */
    CORE_NOTICE_REFUSED,     /* A publisher refused a request of ours that nobody waits for. */
    CORE_NOTICE_KEEPER,      /* A keeper, this node or one that it asked, took, refused or evicted the topic. */
    CORE_NOTICE_NO_ROOM,     /* The disk or a quota is full. */
    CORE_NOTICE_LEFT_BEHIND, /* Events published here are older than every neighbour's window. */
    CORE_NOTICE_WITHDRAWN,   /* New rules have taken events out of the replay. */
    CORE_NOTICE_STORE,       /* Reading or writing the store failed. */
    CORE_NOTICE_SUSPECT,     /* The store has damage that the core cannot mend, so the driver has to look into it. */
};

/* The core's outputs. No call may enter the core: the driver queues whatever needs an answer. Pointers are borrowed
 * for the call. A `link` is the driver's own handle, which the core only hands back. */
struct core_port {
    /* To host at address->port, or to the address if host is NULL. Ends in core_link_up or core_link_down, unless it
     * returns NULL. */
    void *(*dial)(void *context, const char *host, const struct address *address);
    /* Ends a link or a dial, after sending what it can. The core forgets it at once. */
    void (*close)(void *context, void *link);
    /* Queues the parts as one message. If it returns false the core closes the link. */
    bool (*send)(void *context, void *link, enum replica_lane lane, const struct slice *parts, size_t part_count);
    /* Whether the lane takes more. After a false answer the driver owes a core_link_drained. */
    bool (*has_room)(void *context, void *link, enum replica_lane lane);
    /* Stops or resumes reading from every link, while the overlay is full. A few more messages do no harm. */
    void (*pause)(void *context, bool paused);
    /* Ends in core_committed or core_commit_failed; the batch is valid until then. One is in flight at a time. */
    void (*commit)(void *context, const struct store_batch *batch);

    /* The rest may be NULL. They are as in replica_port, with the topic's id. */
    void (*result)(void *context, const struct cid *topic, const struct replica_result *result);
    void (*stored)(void *context, const struct cid *topic);
    void (*progress)(void *context, const struct cid *topic);
    void (*ephemeral)(void *context, const struct cid *topic, struct slice packed);
    void (*vet)(void *context, const struct cid *topic, const struct cid *id, struct slice request);
    /* topic is NULL for a notice about the node. The text can quote what peers sent. */
    void (*notice)(void *context, enum core_notice kind, const struct cid *topic, const char *text);
    /* Every uncommitted write is about to be dropped: after core_commit_failed, or because the overlay was spoiled. */
    void (*writes_lost)(void *context, const struct alder_error *cause);
    /* A commit changed the set of topics that the node holds or has joined. */
    void (*topics_changed)(void *context);

    /* core_service_provider or core_service_searching has a new answer. */
    void (*providers)(void *context, const char *service);
    /* A message for a service that is open here. Returning false refuses it, and its sender gets ALDER_BUSY. */
    bool (*service_message)(void *context, const char *service, const struct node_id *from, struct slice message);
    /* The end of one core_service_send. cause is NULL if the receiver took it; otherwise ALDER_NOT_FOUND (it has no
     * such service) or ALDER_BUSY, when it did not, and ALDER_IO or ALDER_TIMEOUT, when that is unknown. */
    void (*service_sent)(void *context, uint64_t ticket, const struct alder_error *cause);
};

/* Every pointer must outlive the core. A limit of 0 takes its default. */
struct core_options {
    const struct core_port *port;
    void *context;
    struct store *store; /* The committed store. */
    struct random *random;
    const struct verifier *verifier;
    const struct keyring *keyring; /* The identities that the node acts as. It may grow, and may be empty. */
    uint32_t epoch;                /* A random name, new at each start: see epoch.h. With 0, none begins. */
    uint64_t arrivals_used;        /* Not given out again, though the store may have lost their rows. */
    struct node_id self;
    struct address listen;    /* As bound, so its IP may be unspecified. Port 0 if the node does not listen. */
    bool offline;             /* It dials nothing. */
    bool lan;                 /* Beacons are coming, so its first look-ups wait a moment for them. */
    bool transient;           /* A command that hosts the node for a while: it stays out of routing tables. */
    bool flood;               /* See replica_node. */
    uint64_t keep_bytes;      /* A keeper's quota. With 0 it keeps nothing for others. */
    uint64_t topic_bytes_max; /* The disk quota of each topic: none. */
    size_t links_max;         /* 256 */
    size_t overlay_bytes_max; /* 8 MiB */
};

/* Rejoins the topics, and dials the peers, that the store remembers. */
enum alder_status core_open(struct core **out, const struct core_options *options, struct moment now,
                            struct alder_error *err);
/* Fails what has not ended and closes every link. No commit may be in flight; what is not committed is lost, so an
 * orderly stop first goes on until overlay_is_empty. Accepts NULL. */
void core_close(struct core *core);

void core_tick(struct core *core, struct moment now);
/* 0 when there is work to do now; MOMENT_NEVER when nothing is pending. */
uint64_t core_deadline_ms(const struct core *core);

/* Links. */

/* A dial of ours succeeded, or a caller was accepted. id is proved by the handshake; remote is the other end. */
void core_link_up(struct core *core, void *link, const struct node_id *id, const struct address *remote,
                  struct moment now);
/* A dial failed or a link ended, other than by the port's `close`. The cause's status is ALDER_END if the peer closed
 * it in good order. */
void core_link_down(struct core *core, void *link, const struct alder_error *cause, struct moment now);
/* Returns whether the message was wasteful: it added to heads that are already too many for one seal to merge. */
bool core_receive(struct core *core, void *link, struct slice message, struct moment now);
void core_link_drained(struct core *core, void *link, struct moment now);
/* Whether the message carries other nodes' seals, requests or news of them: what a simulated silent node drops. */
bool core_message_forwards(struct slice message);

/* The store. */

void core_committed(struct core *core, struct moment now);
void core_commit_failed(struct core *core, const struct alder_error *cause, struct moment now);
/* How many bytes the store can still take. Batches and steps of deletion are kept to a share of that. Unless a driver
 * says otherwise, there is no end to it. */
void core_set_room(struct core *core, uint64_t room_bytes);
/* Whether rows of a purged topic may still be in the store. */
bool core_is_purging(const struct core *core);
/* Whether the batch in flight deletes the last of them. */
bool core_batch_ends_purge(const struct core *core);
/* For the driver's own rows, which the next tick commits with the rest. Whatever a call here wrote is durable once
 * overlay_committed_serial reaches the overlay_written_serial that followed the call. */
struct overlay *core_overlay(struct core *core);

/* Peers. */

/* A node to join through, as a host name or a numeric address. It is remembered, and retried for ever. */
enum alder_status core_add_peer(struct core *core, const char *host, uint16_t port, struct moment now,
                                struct alder_error *err);
/* Forgets one configured or learned address (ALDER_NOT_FOUND), or with a NULL host all of them. Links stay up. */
enum alder_status core_forget_peer(struct core *core, const char *host, uint16_t port, struct alder_error *err);
/* The index-th peer that a store remembers, as HOST:PORT; ALDER_END past the last. It needs no core. */
enum alder_status core_stored_peer(struct store *store, size_t index, char out[CORE_HOST_SIZE + 8],
                                   struct alder_error *err);
/* A beacon was heard on the local network. */
void core_peer_sighted(struct core *core, const struct contact *peer, struct moment now);

/* Topics. */

/* Joins the topic, now and after restarts, and gives its id. The owner is NULL or none for an open topic. Joining again
 * does nothing. ALDER_REJECTED as name_check_owner. */
enum alder_status core_join(struct core *core, const struct peer_id *owner, const struct topic_name *name,
                            struct cid *id, struct moment now, struct alder_error *err);
/* If it purges, what the node holds of it is deleted too, over the next commits. ALDER_NOT_FOUND if it is unknown. */
enum alder_status core_leave(struct core *core, const struct cid *id, bool purges, struct moment now,
                             struct alder_error *err);
/* A joined or kept topic's replica, or NULL: the way to publish, sync, vet requests and read a topic's status
 * (replica.h), and through replica_history to write descriptors, import and repair. Use it until the next call of the
 * core, and ask again after that: this call is what tells the core that the replica's deadline may have moved. */
struct replica *core_replica(struct core *core, const struct cid *id);
/* replica_catch_up, after trying again every known peer that could not be reached. Does nothing without a replica. */
void core_catch_up(struct core *core, const struct cid *id, struct moment now);
/* Takes a step in a held topic's change of standing, joined or not, and gives the topic's last arrival. ALDER_END while
 * more is left: ask again after the next commit. A change that a sync round has put off is left alone, unless the
 * caller insists. ALDER_NOT_FOUND. */
enum alder_status core_settle(struct core *core, const struct cid *id, bool insists, uint64_t *arrival,
                              struct moment now, struct alder_error *err);
/* For a driver that is about to stop: puts no change of standing off any longer, and says whether one is under way that
 * more ticks and commits would finish. */
bool core_is_settling(struct core *core);
/* The ids of the joined and kept topics, in no order. NULL past the last. */
const struct cid *core_topic_at(const struct core *core, size_t index);
/* Takes a topic that has been opened or closed since it was last taken, so that a driver with `topics_changed` need not
 * look at them all. False if there is none. */
bool core_take_stirred_topic(struct core *core, struct cid *out);
/* Whether the application joined it, and whether it is kept for others. Either, both or neither can hold. */
bool core_is_joined(const struct core *core, const struct cid *id);
bool core_is_kept(const struct core *core, const struct cid *id);
/* The greatest signed descriptor of a joined topic that this node holds or the DHT has shown it, or NULL. It tells
 * the rules while no member can be reached; only the history's own descriptor decides anything. */
const struct descriptor *core_announced_descriptor(const struct core *core, const struct cid *id);

/* Joins every open topic that matches the pattern and is announced under its first segment, now or later, until as
 * many core_unwatch calls. A pattern that starts with a wildcard finds nothing. */
enum alder_status core_watch(struct core *core, const char *pattern, struct moment now, struct alder_error *err);
void core_unwatch(struct core *core, const char *pattern);
/* Whether the first look for the pattern's topics is still under way. */
bool core_watch_searching(const struct core *core, const char *pattern);

/* Services: direct messages between nodes. They are neither signed nor stored, and a relay can read them. */

enum core_service_role {
    CORE_SERVICE_RECEIVE = 1, /* Takes messages from nodes that know our id, such as replies. */
    CORE_SERVICE_PROVIDE = 2, /* Takes messages, and lets watchers find this node. */
    CORE_SERVICE_WATCH = 4,   /* Keeps the set of providers current. */
};

/* Sets this node's roles in the service, as a sum of the above; 0 ends them. They last until the core closes. */
enum alder_status core_service_set(struct core *core, const char *name, unsigned roles, struct moment now,
                                   struct alder_error *err);
/* The index-th provider that has answered and is still reachable, this node included; NULL past the last. */
const struct node_id *core_service_provider(const struct core *core, const char *name, size_t index);
/* Whether the first look for a watched service's providers is still under way. */
bool core_service_searching(const struct core *core, const char *name);
/* Sends to a provider, to a node that sent to us, or to this node. Messages to one node arrive in order and at most
 * once. Ends in service_sent, unless it fails: ALDER_BUSY while too much is unanswered (try after the next
 * service_sent), ALDER_NOT_FOUND when no way to the node is known. */
enum alder_status core_service_send(struct core *core, const struct node_id *to, const char *service,
                                    struct slice message, uint64_t ticket, struct moment now, struct alder_error *err);

/* Where things stand. */

struct core_counters {
    uint64_t messages_sent;
    uint64_t messages_received;
    uint64_t messages_unknown;
    uint64_t messages_malformed;
    uint64_t links_opened;
    uint64_t dials_failed;
    uint64_t lookups;       /* Ended. */
    uint64_t lookup_rounds; /* Their sum: for each, the longest chain of questions that it asked. */
    uint64_t commits;
    uint64_t commits_failed;
    uint64_t topics_evicted;
};

struct core_status {
    struct node_id self;
    bool dialable; /* Some node has dialled this one. */
    size_t links;
    size_t contacts; /* In the routing table. */
    size_t records;  /* Held for the DHT. */
    size_t topics;
    size_t topics_kept;
    uint64_t kept_bytes;
    uint64_t kept_share_bytes; /* What each kept topic may grow to before it can be evicted. */
    struct core_counters counters;
    struct replica_counters replicas;
    struct history_counters histories;
};

struct core_status core_status(const struct core *core);

struct core_link_status {
    struct contact peer; /* The address is where it listens, or else the other end of the connection. */
    bool dialled;        /* By us. */
    bool routes;         /* It belongs in routing tables. */
    bool keeper;
    size_t topics; /* That hold the link open. */
    uint64_t age_ms;
    uint64_t bytes_sent; /* Of messages, without the link's framing. */
    uint64_t bytes_received;
    int64_t clock_offset_ms; /* Its wall clock minus ours. */
};

struct core_peer_status {
    char address[CORE_HOST_SIZE + 8]; /* HOST:PORT */
    bool configured;                  /* Otherwise learned. */
    bool linked;
    char failure[128]; /* Why the last dial failed, or empty. */
};

/* Each gives false past the last: links that are up, remembered peers, and the routing table. */
bool core_link_at(const struct core *core, size_t index, struct core_link_status *out);
bool core_peer_at(const struct core *core, size_t index, struct core_peer_status *out);
bool core_contact_at(const struct core *core, size_t index, struct contact *out);

#endif
