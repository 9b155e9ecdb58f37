/* What a driver gives the core: its options, and the calls that take the core's outputs. */
#ifndef ALDER_CORE_PORT_H
#define ALDER_CORE_PORT_H

#include "base/moment.h"
#include "base/random.h"
#include "core/punching.h"
#include "dht/address.h"
#include "topic/history/history.h"
#include "topic/replicate/replica.h"
#include "tunnel/tunnel.h"

enum { CORE_HOST_SIZE = 256, CORE_ADDRESSES_MAX = 16, CORE_SERVICE_NAME_MAX = 512, CORE_SERVICE_MESSAGE_MAX = 9 << 20 };

#define CORE_RELAY_UNLIMITED UINT64_MAX

static inline enum net_lane core_net_lane(enum replica_lane lane)
{
    return lane == REPLICA_CONTROL ? NET_LANE_CONTROL : lane == REPLICA_BULK ? NET_LANE_BULK : NET_LANE_CIRCUITS;
}

enum core_service_role {
    CORE_SERVICE_RECEIVE = 1, /* Takes messages from nodes that know our id, such as replies. */
    CORE_SERVICE_PROVIDE = 2, /* Takes messages, and lets watchers find this node. */
    CORE_SERVICE_WATCH = 4,   /* Keeps the set of providers current. */
};

/* A message to a service. Borrowed. */
struct core_letter {
    const char *service;
    struct node_id node;   /* The other end: whom it is for, or from. */
    struct peer_id sender; /* Only for an owned service: whom this node sends as, or the other has proven to be. */
    struct slice body;
};

enum core_notice {
    CORE_NOTICE_PEER,    /* A configured peer cannot be reached, or a peer broke the protocol. */
    CORE_NOTICE_CLOCK,   /* A peer's wall clock is far from ours. Given once. */
    CORE_NOTICE_ALONE,   /* No other member of the topic can be reached, and a keeper would help. */
    CORE_NOTICE_REFUSED, /* A publisher refused a request of ours that nobody waits for. */
    CORE_NOTICE_KEEPER,  /* A keeper, this node or one that it asked, refused the topic, or has only a window of it. */
    CORE_NOTICE_NO_ROOM, /* The disk or a quota is full. */
    CORE_NOTICE_LEFT_BEHIND, /* Late events that were published here could not be carried. */
    CORE_NOTICE_WITHDRAWN,   /* New rules have taken events out of the replay. */
    CORE_NOTICE_EXCLUDED,    /* A member of a private topic says that this node acts for no reader. */
    CORE_NOTICE_OUTDATED,    /* The topic needs a later release, and has been left. */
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

    /* Both or neither; without them a relayed link stays relayed. The first begins an attempt to go direct: it listens,
     * if it can on the local port of the link `via`, for a connection that fits the terms. The link that it gives, or
     * NULL, ends in core_link_up, in core_link_down, or when the core closes it. `via` may end meanwhile. */
    void *(*punch_open)(void *context, void *via, const struct punch_terms *terms, struct punch_place *place);
    /* Also dials the target from that port, now. A dial that fails does not end the attempt. */
    void (*punch_dial)(void *context, void *link, const struct address *target);

    /* The rest may be NULL. They are as in replica_port, with the topic's id. */
    void (*result)(void *context, const struct cid *topic, const struct replica_result *result);
    bool (*block_job)(void *context, const struct block_job *job, struct slice bytes); /* Ends in core_block_done. */
    void (*file_progress)(void *context, const struct cid *topic, uint64_t ticket,
                          const struct file_progress *progress);
    void (*worker_news)(void *context, const struct cid *topic, uint64_t ticket, const struct worker_news *news);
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
    bool (*service_message)(void *context, const struct core_letter *letter);
    /* The end of one core_service_send. cause is NULL if the receiver took it; otherwise ALDER_NOT_FOUND (it has no
     * such service), ALDER_BUSY or ALDER_REJECTED (the sender's proof), when it did not, and ALDER_IO, when that is
     * unknown. */
    void (*service_sent)(void *context, uint64_t ticket, const struct alder_error *cause);

    /* For a simulator, whose dishonest nodes are real cores. It sees each message for a relayed link before that is
     * encrypted, may rewrite it, and gives how many copies to send. */
    unsigned (*tamper)(void *context, const struct node_id *to, enum replica_lane lane, struct buffer *message);
};

/* Every pointer must outlive the core. A limit of 0 takes its default. */
struct core_options {
    const struct core_port *port;
    void *context;
    struct store *store; /* The committed store. */
    struct random *random;
    const struct verifier *verifier;
    const struct keyring *keyring;  /* The identities that the node acts as. It may grow, and may be empty. */
    const struct identity *keeper;  /* A keeper's lasting key. Required with keep_bytes, and otherwise NULL. */
    uint32_t epoch;                 /* A random name, new at each start: see epoch.h. With 0, none begins. */
    uint64_t arrivals_used;         /* Not given out again, though the store may have lost their rows. */
    const struct tunnel_keys *keys; /* For relayed links. Their ephemeral keys are drawn from `random`. */
    struct node_id self;
    struct address listen;          /* As bound, so its IP may be unspecified. Port 0 if the node does not listen. */
    bool offline;                   /* It dials nothing. */
    bool closed;                    /* The network has a key, so every keeper in it is trusted. */
    bool lan;                       /* Beacons are coming, so its first look-ups wait a moment for them. */
    bool transient;                 /* A command that hosts the node for a while: it stays out of routing tables. */
    bool flood;                     /* See replica_node. */
    uint64_t keep_bytes;            /* A keeper's quota. With 0 it keeps nothing for others. */
    const struct peer_id *keep_for; /* The identities whose topics it takes. With none, anyone's. */
    size_t keep_for_count;
    uint64_t topic_bytes_max; /* The disk quota of each topic: none. */
    bool relay_off;
    uint64_t relay_rate;      /* Bytes a second that it relays in all: 1 MiB. */
    size_t links_max;         /* 256 */
    size_t callers_extra;     /* How many more there may be, so that others can link to it. */
    size_t overlay_bytes_max; /* 8 MiB */
};

/* Since the start. */
struct core_counters {
    uint64_t messages_sent;
    uint64_t messages_received;
    uint64_t messages_unknown;
    uint64_t messages_malformed;
    uint64_t links_opened;
    uint64_t links_moved; /* To a better connection. */
    uint64_t punches_tried;
    uint64_t punches_made; /* Those that gave a direct connection. */
    uint64_t dials_failed;
    uint64_t relayed_bytes; /* For others. */
    uint64_t relay_refusals;
    uint64_t lookups;       /* Ended. */
    uint64_t lookup_rounds; /* Their sum: for each, the longest chain of questions that it asked. */
    uint64_t commits;
    uint64_t commits_failed;
    uint64_t keeper_refusals; /* Times that a seal had to wait for room. */
    uint64_t topic_turns;     /* One for each topic that a tick has visited. */
};

#endif
