/* The frames of the control protocol, between an open node and the host of its data folder.
 *
 * A frame is a 4-byte big-endian length, then the DAG-CBOR array [type, call, {fields}]. A node has one connection,
 * which starts with HELLO. Each handle has a conduit on it (see stream.h); closing the conduit ends all that the handle
 * set up. The host takes a conduit's frames in order. One marked `call` gets exactly one answer marked likewise, and
 * FAILED can answer any. Conduit 0 carries what concerns the whole node. Decoding does no I/O. */
#ifndef ALDER_NODE_CONTROL_MESSAGE_H
#define ALDER_NODE_CONTROL_MESSAGE_H

#include "dht/address.h"
#include "event/event.h"
#include "event/file.h"
#include "event/keys.h"
#include "event/limits.h"
#include "event/schema.h"

/* Both ends must have the same. HELLO, FAILED and YIELD never change, so that releases can tell each other so. */
enum { CONTROL_VERSION = 5 };
enum { CONTROL_LENGTH_SIZE = 4, CONTROL_FRAME_MAX = BUNDLE_SIZE_MAX + (8 << 20) };

enum { IMPORT_PARCELS_MAX = 1024, SEQUENCE_BITS = 40 };

/* In a STORED these two stand for the set of held topics, and for every topic that the extension marks. */
extern const struct cid control_topic_set, control_marked_topics;

enum control_type {
    CONTROL_HELLO,  /* version. Answered by WELCOME. */
    CONTROL_FAILED, /* status, text. Unless it is an answer, the conduit is of no more use. */
    CONTROL_YIELD,  /* The host stops, so that the sender can take over. */

    /* To the host. Calls are answered by DONE unless another answer is named. */
    CONTROL_ADD_PEER,     /* text */
    CONTROL_FORGET_PEER,  /* text, or none for all */
    CONTROL_READ_KEYS,    /* The folder has a change in its identities, or in the extension's files. */
    CONTROL_HEAR_NOTICES, /* Starts NOTICE. */
    CONTROL_ASK_NODE,     /* Answered by NODE_STATE. */
    CONTROL_ASK_TOPIC,    /* topic. Answered by TOPIC_STATE. */
    CONTROL_JOIN,         /* owner, name, rules (only its retention, files and actor) */
    CONTROL_LEAVE,        /* topic, purge */
    CONTROL_CREATE,       /* owner, name, rules */
    CONTROL_UPDATE,       /* owner, name, rules */
    CONTROL_SYNC,         /* owner, name, count, timeout_ms, rules (only its actor). Answered by COUNT. */
    CONTROL_WAIT_STORED,  /* The same. */
    CONTROL_IMPORT,       /* owner, name, items (control_parcel), bytes (records), stops. Answered by VERDICTS. */
    CONTROL_IMPORT_KEPT,  /* owner, name, items (kept parcels). One verdict counts the writes taken and refused. */
    CONTROL_REPAIR,       /* topic, bytes (a seal key, or none), insists: see mending_repair. */
    CONTROL_SETTLE,       /* topic, insists: see core_settle. Answered by SETTLED. */
    CONTROL_DEVICE,     /* bytes (a certificate or revocation of an identity here), key (a record of a name, or none) */
    CONTROL_PUBLISH_TO, /* owner, name, session, linger_ms, stops (at a conflict). Joins, if it is a call. */
    CONTROL_PUBLISH,    /* sequence, draft: an array, not a map. Ends in PUBLISHED or REFUSED. */
    CONTROL_FLUSH,      /* Cuts lingering short. */
    CONTROL_FOLLOW,     /* owner, name. Gives a STORED and a CAUGHT_UP; starts STORED and EPHEMERAL on conduit 0. */
    CONTROL_OBSERVE,    /* As FOLLOW, without joining. */
    CONTROL_WATCH,      /* text (a pattern). As OBSERVE of control_topic_set. Joins new matches, each with a STORED. */
    CONTROL_HEAR_MARKED, /* As OBSERVE of control_marked_topics, with no CAUGHT_UP. */
    CONTROL_VET,         /* topic, or none for all. Starts REQUEST. */
    CONTROL_VERDICT,     /* topic, request, refuse, text */
    CONTROL_REGISTER,    /* text (an address), owner (its own, if any), tag. Starts PROVIDERS. */
    CONTROL_UNREGISTER,  /* text, tag */
    CONTROL_SEND,        /* text, bytes (an envelope), tag (its id), closest, node (a point), owner (the sender) */
    CONTROL_REPLY,       /* node, bytes, tag */

    CONTROL_SAVE_POSITIONS, /* items (of control_row, for STORE_GROUPS). Answered once they are durable. */
    CONTROL_GRANT,          /* topic: see core_grant_owed. */
    CONTROL_TRY_WRITING,    /* No fields. Answered once a row of no meaning is durable. */
    CONTROL_COUNT_FILE,     /* topic, bytes (a file's id), insists (on room for it): durably counts its blocks. */
    CONTROL_WANT_FILE, /* owner, name, sequence, want. Joins, replaces the conduit's last, and starts FILE_PROGRESS. */
    /* A worker of a shared group, which has its conduit to itself: see topic/replicate/common/chores.h. */
    CONTROL_WORK, /* owner, name, text (the group), rules (actor), session (nonce), count (capacity), bytes (steps) */
    CONTROL_WORK_STEPS, /* bytes (of struct chore) */
    CONTROL_STOP_WORK,  /* No fields. Ends in the last WORK_NEWS. */

    /* From the host. */
    CONTROL_WELCOME,       /* welcome */
    CONTROL_DONE,          /* No fields. */
    CONTROL_COUNT,         /* count, status */
    CONTROL_SETTLED,       /* count (0 once it is), sequence (the topic's last arrival) */
    CONTROL_NODE_STATE,    /* node_state */
    CONTROL_TOPIC_STATE,   /* topic_state */
    CONTROL_VERDICTS,      /* items (of control_verdict), text (the first refusal's cause), count (records left) */
    CONTROL_NOTICE,        /* key (its kind), name (a canonical topic), text */
    CONTROL_PUBLISHED,     /* sequence, bytes (the digests of that event and those after it) */
    CONTROL_REQUESTED,     /* sequence, request: it is on disk under that id. */
    CONTROL_REFUSED,       /* sequence, status, text */
    CONTROL_STORED,        /* topic */
    CONTROL_CAUGHT_UP,     /* topic, or none for the watches */
    CONTROL_EPHEMERAL,     /* topic, bytes */
    CONTROL_REQUEST,       /* topic, request, bytes */
    CONTROL_DELIVER,       /* node, bytes; text, tag and owner (any proven sender), unless it is a reply */
    CONTROL_UNDELIVERED,   /* tag, status, text */
    CONTROL_PROVIDERS,     /* text, tag, bytes (node ids), node (this one) */
    CONTROL_FILE_PROGRESS, /* sequence (the want's), progress; status and text, if its stage has a cause */
    CONTROL_WORK_NEWS,     /* work, bytes (the chores to start); status and text, if it has failed */
    CONTROL_TYPE_COUNT
};

struct control_draft {
    struct peer_id author;
    struct slice payload, subject, headers, key, file;
    struct cid parent, deletes, file_digest;
    uint64_t ttl_ms;
    enum write_kind write;
};

/* A struct rules_change. Lists of peers are their keys, end to end. */
struct control_rules {
    struct slice publishers, requesters, readers, admins, remove;
    struct peer_id actor; /* The identity that acts; none for whichever may. In a SYNC, it first leaves the group. */
    bool owner_publishes_alone, anyone_publishes, anyone_requests, nobody_requests;
    bool make_private, ephemeral, set_linking, custom_linking, set_retain, set_history, hides_history;
    uint64_t retain_bytes, retain_ms;
    uint64_t files;     /* In a JOIN: as alder_join_options.files. */
    struct slice under; /* The name of a topic of the same owner. */
};

enum { NETWORK_TAG_SIZE = 16 };

struct control_welcome {
    bool serving, offline, lan;
    bool stand_in;                     /* It took over when a serving node stopped. */
    struct slice listen, listen_asked; /* As bound, and as it was written. */
    uint64_t topic_quota_bytes, fanout_on_write_limit;
    bool vets_all;
    uint8_t network_tag[NETWORK_TAG_SIZE]; /* See control_network_tag. */
};

struct control_node_state {
    uint64_t uptime_ms, keep_bytes, kept_share_bytes, kept_topics, kept_awake, kept_bytes, kept_pinned_bytes;
    uint64_t relay_rate, relay_circuits;
    struct slice listen;
    bool lan, serving;
    struct node_id node;
    struct dag_list contacts, unreachable; /* Of bytes: words. */
    struct dag_list links;                 /* Of control_link. */
    struct dag_list kept;                  /* Of control_figure: a topic and its bytes. */
    struct dag_list counters;              /* Of control_figure. */
};

struct control_topic_state {
    uint64_t pending, only_here, left_behind, stored_by, members, caught_up_ms, sync_done, sync_total;
    uint64_t files_coming, files_being_taken;
    bool caught_up;
    struct slice announced; /* A signed descriptor from the DHT, while the history has none. */
};

/* A struct file_want. The end is not included. */
struct control_want {
    struct file_id file;
    uint32_t first_leaf, end_leaf;
};

/* A struct file_progress. A conduit that is slow to read gets only the latest. */
struct control_progress {
    uint8_t stage;
    uint32_t leaves, ready_leaf, sources;
};

/* The figures of a struct worker_news. */
struct control_work {
    uint8_t stage;
    uint32_t workers;
    uint64_t cleared, settled, saved;
};

/* Each type uses the members that its comment names. Slices are borrowed; after decoding, from the frame. */
struct control_message {
    enum control_type type;
    bool call;
    bool purge, refuse, closest, insists, stops;
    uint8_t status; /* An alder_status. */
    uint32_t count, linger_ms;
    uint64_t version, session, sequence, tag, timeout_ms;
    struct peer_id owner;
    struct cid topic, request;
    struct node_id node;
    struct slice name, text, bytes, key;
    struct dag_list items;
    union {
        struct control_draft draft;
        struct control_rules rules;
        struct control_welcome welcome;
        struct control_node_state node_state;
        struct control_topic_state topic_state;
        struct control_want want;
        struct control_progress progress;
        struct control_work work;
    };
};

/* The items of lists. */
struct control_link {
    struct node_id node;
    struct slice address;
    bool dialled, keeper, relayed;
    uint64_t age_ms, bytes_sent, bytes_received;
};

struct control_figure {
    struct slice name;
    uint64_t value;
};

struct control_parcel {
    struct slice bundle;
    struct dag_list witnesses;
};

struct control_verdict {
    uint8_t verdict; /* An admit_verdict. */
    bool stands;
    uint32_t events, invalid;
};

struct control_row {
    struct slice key, value;
    bool deletes;
};

extern const struct schema control_row_schema, control_link_schema, control_figure_schema, control_parcel_schema,
    control_verdict_schema;

/* Appends a frame. */
void control_encode(struct buffer *out, const struct control_message *message);
/* The size of the frame that input starts with. ALDER_END if input is only part of one; *size is then how long it has
 * to be for another try. */
enum alder_status control_measure(size_t *size, struct slice input, struct alder_error *err);
/* The same, and decodes the frame. */
enum alder_status control_decode(struct control_message *out, size_t *size, struct slice input,
                                 struct alder_error *err);

/* The failure that a message's status and text describe. */
enum alder_status control_failure(const struct control_message *message, struct alder_error *err);
/* A FAILED frame for the cause, which it borrows. */
struct control_message control_failed(const struct alder_error *cause, bool is_answer);
/* Tells two network keys apart without giving either away. */
void control_network_tag(uint8_t out[NETWORK_TAG_SIZE], const uint8_t key[32]);

#endif
