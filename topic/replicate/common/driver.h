/* What passes between a replica and its driver. The calls are in topic/replicate/replica.h. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_DRIVER_H
#define ALDER_TOPIC_REPLICATE_COMMON_DRIVER_H

#include "dht/address.h"
#include "topic/history/history.h"
#include "topic/history/write/publish.h"
#include "topic/replicate/common/binding.h"
#include "topic/replicate/common/blocks.h"
#include "topic/replicate/common/chores.h"

enum replica_lane { REPLICA_CONTROL, REPLICA_BULK, REPLICA_CIRCUITS /* The core's own. */ };
enum replica_link { REPLICA_LINKED, REPLICA_DIALLING, REPLICA_NO_LINK };

/* What the link to a node shows of it. */
struct replica_counterpart {
    struct link_binding binding;
    struct peer_id keeper; /* Its lasting key, proven on this link. None if it is no keeper. */
    bool trusted;          /* The user configured it, or the network is closed. */
    bool is_silent;        /* Nothing has come for so long that the link is about to be ended. */
};

/* What a node has been told of not being a reader of a private topic. */
struct exclusion {
    enum exclusion_kind {
        EXCLUSION_NONE,
        EXCLUSION_TURNED_AWAY, /* It has no rules, so it cannot tell whether a member said so. */
        EXCLUSION_REMOVED,     /* By the word of a proven reader or keeper. Its publishes are refused. */
        EXCLUSION_REVOKED,     /* Its readers are all revoked devices. */
    } kind;
    struct cid rules; /* The descriptor that it had then. */
};

/* The end of one publish. Those by one identity that are accepted end in the order given. */
struct replica_result {
    enum {
        REPLICA_PUBLISHED, /* The event is on this node's disk, in a standing seal. */
        REPLICA_REQUESTED, /* Not the end: the request is on disk, and PUBLISHED or FAILED follows if it is answered. */
        REPLICA_FAILED,
    } kind;
    uint64_t ticket;
    const struct cid *cid;           /* PUBLISHED: the event. REQUESTED: the request. */
    uint64_t arrival;                /* PUBLISHED: of its seal, for replica_copies. */
    const struct alder_error *cause; /* FAILED. */
};

enum replica_notice {
    REPLICA_NOTICE_BAD_PEER,    /* A neighbour sent what no honest member sends, and was dropped. */
    REPLICA_NOTICE_REFUSED,     /* A publisher refused a request of ours that nobody waits for. */
    REPLICA_NOTICE_NO_ROOM,     /* The disk or the quota is full; fetching is put off. */
    REPLICA_NOTICE_LEFT_BEHIND, /* Late events of ours could not be carried. */
    REPLICA_NOTICE_WITHDRAWN,   /* New rules have taken events out of the replay. */
    REPLICA_NOTICE_EXCLUDED,    /* A member says that this node acts for no reader. */
    REPLICA_NOTICE_GAP,         /* Seals came without their ancestors, in a topic that retains everything. */
    REPLICA_NOTICE_STORE,       /* Reading the store failed. */
    REPLICA_NOTICE_DAMAGE,      /* A stored seal is damaged, and is being fetched again. */
    REPLICA_NOTICE_SUSPECT,     /* The store has some other damage, which is for the driver to look into. */
};

/* The replica's outputs. `context` is the one given to replica_open. No call may enter a replica: the driver queues
 * what it is told. Pointers are borrowed for the call. */
struct replica_port {
    /* Sends the parts as one message to a linked node. Order holds within a lane. If it cannot be queued, the driver
     * ends the link. */
    void (*send)(void *context, const struct node_id *to, enum replica_lane lane, const struct slice *parts,
                 size_t part_count);
    /* There was no memory to write a message to it. The driver ends the link, so that both ends start afresh. */
    void (*send_failed)(void *context, const struct node_id *to);
    /* Whether the lane takes more. After a false answer the driver owes a replica_link_drained. */
    bool (*has_room)(void *context, const struct node_id *to, enum replica_lane lane);
    /* Keep a link to this member until `release`, dialling if there is none. DIALLING ends in replica_link_up or
     * replica_link_down. NO_LINK (too many links, no way to it, ourselves) needs no release, nor does a link gone down.
     */
    enum replica_link (*hold)(void *context, const struct contact *member);
    void (*release)(void *context, const struct node_id *member);
    /* False if there is no link to the node. */
    bool (*counterpart)(void *context, const struct node_id *node, struct replica_counterpart *out);
    /* The member is about to be named to a linked node, which may need more than an address to reach it. */
    void (*show_ways)(void *context, const struct node_id *to, const struct node_id *member);
    /* Whether some topic holds a link to it already. Links cost more than neighbours, so topics share them. */
    bool (*is_held)(void *context, const struct node_id *member);
    /* Whether the node keeps many links, and the one to this member for fewer topics than most. */
    bool (*is_costly)(void *context, const struct node_id *member);
    /* It is short of neighbours: look for members, then call replica_search_done. It spaces these calls itself. */
    void (*search)(void *context);

    /* It has written to the overlay. The driver owes a replica_committed after each commit up to the one that holds
     * those writes, or a replica_commit_failed. */
    void (*wrote)(void *context);
    /* Whether the overlay takes more. After a false answer the driver owes a replica_tick when it does. */
    bool (*may_write)(void *context);
    /* Only on a keeper: a seal of that size has to wait. The driver tells its sender, and owes a replica_room_gained.
     */
    void (*keeper_full)(void *context, const struct node_id *sender, uint64_t bytes);

    /* Starts a job, which ends in replica_block_done, unless it returns false. Only a write has bytes. */
    bool (*block_job)(void *context, const struct block_job *job, struct slice bytes);
    /* Another replica has given it work, so its deadline has moved. */
    void (*wake)(void *context);

    void (*file_progress)(void *context, uint64_t ticket, const struct file_progress *progress);
    void (*worker_news)(void *context, uint64_t ticket, const struct worker_news *news);
    void (*result)(void *context, const struct replica_result *result);
    /* Seals were committed, so readers have more to read, and the descriptor may be new. */
    void (*stored)(void *context);
    /* replica_status or replica_copies has a new answer. */
    void (*progress)(void *context);
    /* A checked ephemeral seal with its events, packed; our own too. */
    void (*ephemeral)(void *context, struct slice packed);
    /* While vetting is on: asks whether to seal this encoded request. Answer with replica_verdict. */
    void (*vet)(void *context, const struct cid *id, struct slice request);
    void (*notice)(void *context, enum replica_notice kind, const char *text);
};

struct replica_counters {
    uint64_t seals_received;  /* Every copy that came with its events. */
    uint64_t seals_duplicate; /* Of those, the ones already held. */
    uint64_t seals_refused;   /* Forged, altered or against the rules. */
    uint64_t messages_malformed;
    uint64_t requests_refused;
    uint64_t ephemeral_dropped;
    uint64_t grafts;
    uint64_t prunes;
    uint64_t sync_rounds;
    uint64_t sync_bytes;       /* Sent to find differences, without the seals themselves. */
    uint64_t block_bytes_sent; /* Of files. */
    uint64_t block_bytes_received;
    uint64_t blocks_refused;
};

/* What all the replicas of one node share. It outlives them. */
struct replica_node {
    const struct replica_port *port;
    struct history_node *histories; /* For its overlay, randomness, verifier and keyring. */
    struct node_id self;
    struct peer_id keeper; /* Its lasting key; none unless it is a keeper. */
    bool flood;            /* Push on every link and never prune: the simulator's baseline. */
    struct replica_counters counters;
    struct block_traffic blocks;
    size_t parked_bytes;  /* Starts at 0: of all the seals that wait for their ancestors. */
    uint64_t heads_piled; /* Only grows: by each head that a neighbour adds beyond what one seal can merge. */
    uint64_t room_bytes;  /* What the store can still take; UINT64_MAX if nobody knows. */
    /* Unless 0, the batch that is filling is for upkeep alone, and leaves at about this time. */
    uint64_t clearing_until_ms;
};

enum replica_member {
    REPLICA_MEMBER_FOUND,  /* In the DHT. */
    REPLICA_MEMBER_NAMED,  /* A --peer, a keeper or a node on the LAN: it is met even if there are neighbours enough. */
    REPLICA_MEMBER_LINKED, /* Found, and it costs no new link. */
    REPLICA_MEMBER_STRANGER, /* Found just after two networks merged: a few new ones are met as if named. */
};

struct replica_publish {
    uint64_t ticket;               /* The driver's own, repeated in the results. */
    const struct identity *author; /* Must outlive the replica. */
    const struct draft *draft;     /* Copied. */
    uint64_t ttl_ms;               /* 0 for none. */
    uint32_t linger_ms;            /* How long it may wait for others to share its seal. */
    struct slice key;              /* --id: if an event was published under it, that one is the result. */
    uint64_t session;              /* With sequence, names a publish that may be repeated after a take-over; or 0. */
    uint64_t sequence;
    bool stops_at_failure; /* If this fails, all that its session has queued behind it gets ALDER_CONFLICT. */
};

extern const struct alder_error replica_stopped_by_failure;

enum replica_request {
    REPLICA_REQUEST_SETTLED,   /* Sealed, refused or unknown. */
    REPLICA_REQUEST_HERE,      /* It waits, and the neighbours have not all had the chance to take it. */
    REPLICA_REQUEST_PASSED_ON, /* It waits, and they have. `progress` tells when. */
};

#endif
