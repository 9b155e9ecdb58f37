/* alder: peer-to-peer pub/sub with signed rules and a verified history.
 *
 * What holds for every call, unless its comment says otherwise:
 *
 * Errors.     It returns ALDER_OK, or a status and a message in *err (which may be NULL). Each comment names the
 *             statuses particular to the call. Any call can also give ALDER_INVALID, ALDER_IO, ALDER_CORRUPT or
 *             ALDER_NO_MEMORY, and one that waits can give ALDER_INTERRUPTED. A write gives ALDER_UNKNOWN if
 *             it was cut off and may have been stored. On failure, *out is untouched.
 * Ownership.  Arguments are borrowed for the call only. What comes back through a non-const `**out` is the caller's:
 *             close a handle with its _close call, and release anything else, however nested, with one alder_free.
 *             What comes back through a const pointer is lent, until the next call on the same handle.
 * Threads.    Any thread may make any call, also at the same time on one node. A publisher, reader, upload,
 *             download, approver or bus serves one thread at a time. Your code never runs on the node's threads. The
 *             library never prints, exits or handles signals. Handles do not survive fork(), and the child holds none
 *             of their locks.
 * Waiting.    timeout_ms is ALDER_FOREVER, or 0 to wait neither for the network nor for a write to the disk. It holds
 *             also while the node starts, changes its host or is suspended. A descriptor from an _fd call is for
 *             poll(): after a _next call gives ALDER_TIMEOUT, it becomes readable when there may be more, and on an
 *             interrupt. Never read or close it. The first _fd call makes it, or gives -1 and sets errno; until then
 *             a handle has no descriptor.
 * Growth.     Structs that you fill start with `size`; make them with ALDER_OPTIONS. Zero and NULL mean the default,
 *             and so does a NULL options pointer. Leave a member named `reserved` alone.
 *             Every struct only ever gains members at the end.
 * Text.       UTF-8, ending in NUL. A `peer` is a peer id, or the name of an identity or contact. An `as` is the
 *             name of an identity; NULL is the node's default. A `topic` is "@PEER/name", "@open/name", an invite
 *             link, a reserved chat name, or the bare name of exactly one topic that this node holds. */
#ifndef ALDER_H
#define ALDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "alder_error.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* struct alder_options options = ALDER_OPTIONS(alder_options, .folder = "data"); */
#define ALDER_OPTIONS(type, ...)                                                                                       \
    {                                                                                                                  \
        .size = sizeof(struct type), __VA_ARGS__                                                                       \
    }

enum {
    ALDER_FOREVER = -1,
    ALDER_PAYLOAD_MAX = 8 << 20,
    ALDER_HEADERS_MAX = 64 << 10, /* Bytes, in all of an event's headers as encoded. */
    ALDER_SUBJECT_MAX = 1 << 10,
    /* Room for each text form and its NUL. */
    ALDER_CID_TEXT_SIZE = 60,
    ALDER_PEER_TEXT_SIZE = 53,
    ALDER_TIME_TEXT_SIZE = 32,
    ALDER_ORDER_TEXT_SIZE = 96,
    ALDER_CURSOR_TEXT_SIZE = 96,
    ALDER_BOOKMARK_TEXT_SIZE = 384,
    ALDER_KEY_TEXT_SIZE = 65,
};

/* ---- Values ---- */

struct alder_cid {
    uint8_t bytes[32]; /* The SHA-256 of an object. */
};

struct alder_peer {
    uint8_t bytes[32]; /* An identity's Ed25519 public key. */
};

struct alder_bytes {
    const void *data;
    size_t len;
};

struct alder_header {
    const char *name;
    const char *value;
};

struct alder_strings {
    const char *const *items;
    size_t count;
};

const char *alder_version(void);
/* Releases what a call handed over through `**out`. NULL is allowed. */
void alder_free(void *result);

void alder_cid_text(char out[ALDER_CID_TEXT_SIZE], const struct alder_cid *cid);
enum alder_status alder_cid_parse(struct alder_cid *out, const char *text, struct alder_error *err);
void alder_peer_text(char out[ALDER_PEER_TEXT_SIZE], const struct alder_peer *peer);
/* Microseconds since 1970, as "2026-12-25T08:00:00.000Z". */
void alder_time_text(char out[ALDER_TIME_TEXT_SIZE], uint64_t time_us);
/* A new secret for a closed network, as a key file holds it. */
enum alder_status alder_network_key_new(char out[ALDER_KEY_TEXT_SIZE], struct alder_error *err);

/* ---- The node ---- */

struct alder_node;

struct alder_options {
    size_t size;
    const char *folder;           /* The data folder, made on first use: $ALDER_DATA, or $XDG_DATA_HOME/alder. */
    const char *as;               /* The default identity: "me", made on first use. */
    const char *listen;           /* HOST:PORT. Default 127.0.0.1:4817, or a free port if that is taken. */
    struct alder_strings peers;   /* HOST:PORT to join through; remembered and retried. */
    const char *network_key_file; /* Link only with nodes that hold this key; remembered. */
    bool lan;                     /* Listen on every interface, and find peers by multicast. */
    bool offline;                 /* Use no network. */
    /* A long-running node: it starts at once, takes the folder over from any other host but a serving one,
     * and enters routing tables. */
    bool serve;
    uint64_t keep_bytes;        /* With serve: keep topics for other nodes, within this much disk. */
    uint64_t topic_quota_bytes; /* The most disk that one topic may take here. Default: no limit. */
    /* Seal no request to publish unless an approver has approved it. The folder remembers this, for every process,
     * until a serving node starts without it. */
    bool vet_requests;
    uint32_t fanout_on_write_limit; /* Conversations with more members get no inbox pointers. Default 64. */
    uint64_t if_hosting; /* ALDER_IF_HOSTING_ bits: options that are no conflict with a host that runs already. */
    struct alder_strings keep_for; /* With keep_bytes: keep topics only for these contacts or peer ids. */
    /* With serve: the bytes a second that it carries in all between nodes that cannot dial each other. Default 1 MiB;
     * at least ALDER_RELAY_RATE_MIN. To have many callers, raise the process's limit on open files first. */
    uint64_t relay_rate;
};

#define ALDER_RELAY_OFF (UINT64_MAX - 1)
#define ALDER_RELAY_UNLIMITED UINT64_MAX
enum { ALDER_RELAY_RATE_MIN = 1024 };

enum { ALDER_IF_HOSTING_LISTEN = 1, ALDER_IF_HOSTING_QUOTA = 2, ALDER_IF_HOSTING_FANOUT = 4 };

/* The folder that alder_open takes if it is given none. ALDER_INVALID if the environment names none. */
enum alder_status alder_default_folder(char **out, struct alder_error *err);
/* Opens a data folder. If its alder.ini closes the network, that holds here too: `network-key`, unless the options name
 * a key, and `offline`, unless they set listen, peers or lan. A line there that cannot be understood is ALDER_INVALID.
 * Calls that only read use its database directly. The first call that writes or needs the
 * network starts the node: this process hosts it, or attaches to the process that does, and takes over if that goes.
 * Any call that touches a database of a newer format gives ALDER_UNSUPPORTED. With `serve`, this one can fail as
 * alder_start does. */
enum alder_status alder_open(struct alder_node **out, const struct alder_options *options, struct alder_error *err);
/* Starts the node now. ALDER_BUSY if `serve` is set and another node serves the folder. ALDER_INVALID if the running
 * host has another `listen`, network key, quota or fan-out limit than is asked for, or does not vet requests. A call
 * that finds the folder between two hosts waits for the next, within its time-out; if the process that holds the folder
 * is suspended, it gives ALDER_BUSY after a minute. */
enum alder_status alder_start(struct alder_node *node, struct alder_error *err);
/* Close the node's other handles first, and let no call on it be running. A host first commits what it has taken.
 * If the folder then has no host, it erases what has expired or is otherwise due. NULL is allowed. */
void alder_close(struct alder_node *node);
/* Makes every wait on this node and its handles, now and later, give ALDER_INTERRUPTED. Safe in a signal handler. */
void alder_interrupt(struct alder_node *node);
/* Whether the node runs in this process, and so stops with it. */
bool alder_is_host(struct alder_node *node);
/* Whether a serving node runs on the folder, here or in another process, and so will pass on what is published. */
bool alder_is_served(struct alder_node *node);

/* What a publisher, reader, upload, download, approver, bus and chat have in common. Their _handle calls lend it until
 * they close, and any thread may use it, also while another is in a call on the same one. */
struct alder_handle;

/* Makes every wait on this handle alone, now and later, give ALDER_INTERRUPTED. Safe in a signal handler. */
void alder_handle_interrupt(struct alder_handle *handle);
/* Has alder_ready give `tag` whenever the handle may have more, and once now. NULL stops that. */
void alder_handle_watch(struct alder_handle *handle, void *tag);
/* One descriptor for all watched handles. It is readable until alder_ready gives NULL, and after alder_interrupt. */
int alder_fd(struct alder_node *node);
/* The tag of the watched handle that has been ready longest, or NULL; never that of a closed one. It takes constant
 * time, and does not wait. Call the handle's _next until ALDER_TIMEOUT: if you stop sooner, only further news or
 * alder_handle_watch makes it ready again. */
void *alder_ready(struct alder_node *node);

/* Calls work(context, err) on this thread, and gives its status. If this process is root and the folder a user's, the
 * thread's file access meanwhile is that user's, as the library's own is. For a program's own files in the folder. */
enum alder_status alder_as_owner(struct alder_node *node, enum alder_status (*work)(void *, struct alder_error *),
                                 void *context, struct alder_error *err);

/* One `key = value` of alder.ini. Each address after `peer` is one of its own. */
struct alder_setting {
    const char *section; /* "node", "gateway" or "access". */
    const char *key;     /* In lower case, with '-' for '_'. It may be one that no release knows. */
    const char *value;   /* Without quotes or comment. The node's flags are "true" or "false", its paths absolute. */
    unsigned line;
};

struct alder_settings {
    const struct alder_setting *const *items; /* In the file's order. */
    size_t count;
};

/* Reads the alder.ini of a data folder (NULL: the default one). ALDER_INVALID names a bad line. */
enum alder_status alder_settings(const char *folder, struct alder_settings **out, struct alder_error *err);

struct alder_link_info {
    const char *address;
    const char *node_id; /* Hexadecimal; a node has a new one at each start. */
    bool outbound;
    bool keeper;
    uint64_t age_ms, bytes_sent, bytes_received;
    bool relayed; /* Then the address is the relay's. */
};

struct alder_counter {
    const char *name; /* snake_case, such as "seals_refused". */
    uint64_t value;
};

struct alder_kept_info {
    const char *topic;
    uint64_t bytes;
    uint64_t share_bytes; /* About how large it can grow before it has to wait for room. */
};

struct alder_node_info {
    bool running;        /* If not, only what the folder itself records is filled in. */
    const char *listen;  /* NULL if not running, or offline. */
    const char *node_id; /* NULL if not running. */
    bool serving, lan, closed_network;
    uint64_t uptime_ms, topics, routing_table_size, store_bytes, keep_bytes;
    const struct alder_link_info *const *links;
    size_t link_count;
    struct alder_strings remembered_peers;
    const struct alder_kept_info *const *kept; /* The 1,000 largest. */
    size_t kept_count;
    const struct alder_counter *counters; /* Since the host started. */
    size_t counter_count;
    struct alder_strings routing_table; /* The addresses in it. */
    struct alder_strings unreachable;   /* For each configured peer whose last dial failed, why, naming it. */
    /* Of all that is kept only for others. What is pinned may not be dropped yet. */
    uint64_t kept_topics, kept_topics_awake, kept_bytes, kept_pinned_bytes;
    uint64_t relay_rate;     /* In force: bytes a second, ALDER_RELAY_UNLIMITED, or 0 if it does not relay. */
    uint64_t relay_circuits; /* The links of other nodes that it carries. */
    uint64_t files, file_bytes, files_only_here; /* Of all topics, as in alder_topic_info. */
};

/* Asks the running host, if there is one; it starts none. */
enum alder_status alder_node_info(struct alder_node *node, struct alder_node_info **out, struct alder_error *err);
/* Writes 64 KiB of no meaning to the store, and fails as any write would. */
enum alder_status alder_check_writable(struct alder_node *node, struct alder_error *err);
/* Remembers HOST:PORT and joins through it. */
enum alder_status alder_peer_add(struct alder_node *node, const char *address, struct alder_error *err);
/* Forgets one remembered address, or with NULL all of them. ALDER_NOT_FOUND if it is not remembered. */
enum alder_status alder_peer_forget(struct alder_node *node, const char *address, struct alder_error *err);

/* Something that the node's operator should hear: a far-off clock, a full disk, a full keeper, an unreachable peer. */
struct alder_notice {
    /* peer, clock_skew, alone, request_refused, keeper, no_room, left_behind, withdrawn, excluded, outdated, store,
     * attached or stopped. */
    const char *kind;
    const char *topic; /* Or NULL. */
    const char *message;
};

/* The oldest unread notice; only the latest few are kept. ALDER_TIMEOUT if none comes. It starts no node. */
enum alder_status alder_notice_next(struct alder_node *node, struct alder_notice **out, int timeout_ms,
                                    struct alder_error *err);
/* Ready when alder_notice_next may have more. It is lent until alder_close. */
struct alder_handle *alder_notice_handle(struct alder_node *node);

/* ---- Identities and contacts ---- */

struct alder_name {
    const char *name;
    struct alder_peer peer;
    bool own; /* An identity, not a contact. */
};

struct alder_names {
    const struct alder_name *const *items; /* Sorted by name. */
    size_t count;
};

/* The key that a peer id or a name stands for; NULL is the default identity. ALDER_NOT_FOUND for an unknown name. */
enum alder_status alder_peer_resolve(struct alder_node *node, const char *peer, struct alder_peer *out,
                                     struct alder_error *err);
/* Every identity and contact. */
enum alder_status alder_names(struct alder_node *node, struct alder_names **out, struct alder_error *err);
/* ALDER_EXISTS if the name is taken. */
enum alder_status alder_identity_new(struct alder_node *node, const char *name, struct alder_peer *out,
                                     struct alder_error *err);
/* The secret key, as one line of text. ALDER_NOT_FOUND; ALDER_REJECTED on a device. */
enum alder_status alder_identity_export(struct alder_node *node, const char *as, char **out, struct alder_error *err);
/* ALDER_MALFORMED if the text is no key; ALDER_EXISTS if the name is of another peer. A device gets its root. */
enum alder_status alder_identity_import(struct alder_node *node, const char *name, const char *text,
                                        struct alder_peer *out, struct alder_error *err);
/* ALDER_EXISTS if the name has another key. */
enum alder_status alder_contact_add(struct alder_node *node, const char *name, const char *peer,
                                    struct alder_error *err);
/* ALDER_NOT_FOUND. */
enum alder_status alder_contact_remove(struct alder_node *node, const char *name, struct alder_error *err);

/* ---- Devices ----
 *
 * A device has a key of its own, and acts as the same peer id as the root key that certified it. A call that needs the
 * root gives ALDER_REJECTED on a device. Those that write start the node, and return once the change is on disk; it
 * reaches others as the identity's inbox and topics are synced. */

struct alder_device {
    const char *name; /* NULL while this node has not heard it. */
    struct alder_peer id;
    bool revoked;
    bool is_this; /* Its key is in this folder. */
};

struct alder_devices {
    const struct alder_device *const *items; /* Sorted by name. */
    size_t count;
};

/* On the new device: makes its key, and gives one line that holds no secret. Asking again gives the same.
 * ALDER_EXISTS if the folder has the root of an identity of that name. */
enum alder_status alder_device_request(struct alder_node *node, const char *as, char **out, struct alder_error *err);
/* With the root: certifies that device, and gives one line that holds no secret. ALDER_MALFORMED if the text is no
 * request; ALDER_EXISTS if another device has the name; ALDER_REJECTED if it was revoked; ALDER_LIMIT past 32. */
enum alder_status alder_device_add(struct alder_node *node, const char *as, const char *name, const char *request,
                                   char **out, struct alder_error *err);
/* On the new device: from now on `as` is the peer *out. ALDER_MALFORMED if the text is no certificate; ALDER_REJECTED
 * if it is for another device. */
enum alder_status alder_device_accept(struct alder_node *node, const char *as, const char *certificate,
                                      struct alder_peer *out, struct alder_error *err);
/* Those that this node has heard of. It starts no node. */
enum alder_status alder_device_list(struct alder_node *node, const char *as, struct alder_devices **out,
                                    struct alder_error *err);
/* With the root: revokes the device of that name or id, for good. ALDER_NOT_FOUND; ALDER_INVALID if several have the
 * name. */
enum alder_status alder_device_revoke(struct alder_node *node, const char *as, const char *device,
                                      struct alder_error *err);
/* Makes this folder a device, and erases the root here; alder_identity_import brings it back. `saved` is the line from
 * alder_identity_export, as proof that the root is safe: ALDER_MALFORMED or ALDER_REJECTED otherwise. The device's name
 * can be NULL. */
enum alder_status alder_identity_detach(struct alder_node *node, const char *as, const char *saved, const char *name,
                                        struct alder_error *err);

/* ---- Topics ---- */

enum alder_audience {
    ALDER_AUDIENCE_UNCHANGED, /* As before, plus any peers named. In a new topic: just the peers named. */
    ALDER_AUDIENCE_NOBODY,    /* For publishers: the owner alone. */
    ALDER_AUDIENCE_LISTED,
    ALDER_AUDIENCE_ANYONE,
};

enum alder_linking { ALDER_LINKING_UNCHANGED, ALDER_LINKING_LAST_SEEN, ALDER_LINKING_CUSTOM };

/* How much history to keep: a size or an age. Both 0: unchanged. ALDER_RETAIN_ALL as `bytes`: everything. */
struct alder_retention {
    uint64_t bytes;
    uint64_t seconds;
};
#define ALDER_RETAIN_ALL UINT64_MAX

/* What a new reader of a private topic gets: all that was said, or what is said while it is a reader. A new chat group
 * has JOINED, and any other topic ALL. */
enum alder_history { ALDER_HISTORY_UNCHANGED, ALDER_HISTORY_ALL, ALDER_HISTORY_JOINED };

/* A new topic's rules, or a change to them. Lists name peers to add. */
struct alder_rules {
    size_t size;
    const char *as; /* The owner, or for an update an admin. Its default there: whichever identity here is one. */
    enum alder_audience publishing;
    struct alder_strings publishers;
    enum alder_audience requesting;
    struct alder_strings requesters;
    bool is_private; /* Implied by readers. Publishers are readers. */
    struct alder_strings readers;
    struct alder_strings remove; /* From every list. */
    enum alder_linking linking;
    bool ephemeral;
    struct alder_retention retain;
    const char *under; /* A topic of the same owner, to link this one from as a sub-topic. */
    uint64_t reserved;
    /* An admin adds peers to the three lists above and removes them, but for the owner and other admins. It can delete
     * any event. In a private topic it is a reader. */
    struct alder_strings admins;
    enum alder_history history;
    uint64_t reserved_2;
};

/* Gives the canonical spelling, "@<peer id>/name" or "@open/name", whether or not the topic is held.
 * A bare name gives ALDER_NOT_FOUND if no such topic is held, and ALDER_INVALID if several are, or if it is a
 * reserved name that can never be open. A topic that a keeper only keeps for others does not count. */
enum alder_status alder_topic_resolve(struct alder_node *node, const char *topic, char **out, struct alder_error *err);
/* Creates and joins a topic, and gives its canonical spelling (out may be NULL). ALDER_EXISTS; ALDER_LIMIT. */
enum alder_status alder_topic_create(struct alder_node *node, const char *name, const struct alder_rules *rules,
                                     char **out, struct alder_error *err);
/* Writes the next version of the rules; if that may exclude a publisher, after catching up with the members that
 * answer, for 30 s at most. Returns once its effects are on disk. ALDER_REJECTED unless an identity here owns the
 * topic, or is an admin that may make the change; ALDER_LIMIT. */
enum alder_status alder_topic_update(struct alder_node *node, const char *topic, const struct alder_rules *rules,
                                     struct alder_error *err);

/* Which files a node fetches unasked: none, all, or any other value for those of at most so many bytes. */
#define ALDER_FILES_ALL UINT64_MAX
#define ALDER_FILES_NONE (UINT64_MAX - 1)

struct alder_join_options {
    size_t size;
    struct alder_retention retain; /* Keep less or more here than the topic asks. */
    const char *as; /* Who comes back, to a group that it has left and that still lists it. Default: all here. */
    uint64_t reserved;
    uint64_t files; /* Which files to fetch unasked. 0 leaves that as it is; at first it is 1 MiB. */
};

/* Makes this node a member until it leaves, across restarts. It does not wait for other members.
 * An invite link's addresses become remembered peers. Publishing, subscribing and syncing join too. */
enum alder_status alder_topic_join(struct alder_node *node, const char *topic, const struct alder_join_options *options,
                                   struct alder_error *err);
/* Stops following a topic here, and tells nobody. With purge, deletes its history too, and gives its disk space back.
 * ALDER_NOT_FOUND. */
enum alder_status alder_topic_leave(struct alder_node *node, const char *topic, bool purge, struct alder_error *err);
/* Tells the members of a chat group that this identity leaves, so that it is given no more keys. Once one has heard,
 * the node stops following the group, unless another identity here reads it. ALDER_TIMEOUT if none has yet: the node
 * then tells them when it can. ALDER_INVALID for another kind of topic; ALDER_NOT_FOUND. */
enum alder_status alder_group_leave(struct alder_node *node, const char *as, const char *topic, int timeout_ms,
                                    struct alder_error *err);
/* A link that names the topic and where to find it. It holds no secret and grants no right. */
enum alder_status alder_topic_invite(struct alder_node *node, const char *topic, char **out, struct alder_error *err);
/* Whether a `topic` is written as such a link. Any call that is given one remembers its addresses, and dials them. */
bool alder_is_invite(const char *topic);
/* The canonical spellings of the held topics whose names match the pattern (NULL: all), sorted. */
enum alder_status alder_topic_list(struct alder_node *node, const char *pattern, struct alder_strings **out,
                                   struct alder_error *err);

struct alder_peer_list {
    enum alder_audience audience; /* Never UNCHANGED. */
    const struct alder_peer *peers;
    size_t count;
};

/* One version of a topic's rules. */
struct alder_descriptor {
    struct alder_cid cid;
    struct alder_bytes encoded;
    uint64_t version;
    struct alder_peer_list publishers, requesters, readers; /* Readers are ANYONE unless it is private. */
    enum alder_linking linking;
    bool ephemeral;
    struct alder_retention retain;
    struct alder_strings subtopics; /* Canonical spellings. */
    struct alder_peer_list admins;
    enum alder_history history;
    const struct alder_peer *signer; /* The owner or an admin; NULL if the rules derive from the name. */
    const struct alder_peer *device; /* The signer's device that wrote it; NULL if its root did. */
};

struct alder_descriptors {
    const struct alder_descriptor *const *items; /* Oldest first. */
    size_t count;
};

struct alder_topic_info {
    const char *topic; /* Canonical. */
    const char *name;
    struct alder_cid id;
    const struct alder_peer *owner;            /* NULL if the rules derive from the name. */
    const struct alder_descriptor *descriptor; /* The current one; NULL until an owned topic's has arrived. */
    bool joined, kept;
    uint64_t events; /* In the replay. */
    uint64_t seals, heads, forks, withdrawn, invalid, bytes;
    uint64_t pending;   /* Requests that wait for a publisher. */
    uint64_t only_here; /* Events and deletions made here that no other node is known to have stored. */
    uint64_t stored_by; /* Other nodes known to have stored every event published here. */
    uint64_t members;   /* Linked now. */
    bool caught_up;
    uint64_t caught_up_ago_ms;      /* UINT64_MAX if it never was. */
    uint64_t sync_done, sync_total; /* Seals of the catch-up under way. */
    uint64_t floor_us;              /* If retention has dropped events, the time of the first that is left; else 0. */
    struct alder_retention retain;  /* In force on this node. */
    uint64_t shared_arrival;        /* Another node has stored what was published here up to this `arrival`. */
    /* Events published here that came too late for the members' windows, and could not be carried: they had outlived
     * the topic's age, or the rules no longer allowed them. only_here, stored_by and shared_arrival leave these out. */
    uint64_t left_behind;
    uint64_t refused; /* Requests made here that alder_refusal_next gives. */
    uint64_t missing; /* Events that a member sent as deleted, though no deletion stands. The node asks for them. */
    bool excluded;    /* A member of this private topic says that no identity here is a reader, or is one any more. */
    /* NULL, or a feature that the owner's rules use and this release lacks. The node has then left the topic, and calls
     * that would join it give ALDER_UNSUPPORTED. What came before can still be read. */
    const char *needs;
    struct alder_peer_list left; /* Listed readers that have left by their own word. */
    bool leaving;                /* This node follows the group only until a member has heard that it has left. */
    uint64_t files, file_bytes;  /* The files that its events name; and how much of them is here. */
    uint64_t files_only_here;    /* Published here, and no other node is known to hold the whole of them. */
    uint64_t files_being_taken;  /* At least so many that were published here are being fetched, or may be about to. */
    uint64_t files_wanted;       /* Not whole here, though this node fetches them unasked. */
    uint64_t fetches_files;      /* In force on this node, as alder_join_options.files. */
    uint64_t files_coming;       /* At least so many of files_wanted are with a member, or may yet turn out to be. */
};

/* It starts no node; members, caught_up and sync_* come from a running one. ALDER_NOT_FOUND if it is not held. */
enum alder_status alder_topic_info(struct alder_node *node, const char *topic, struct alder_topic_info **out,
                                   struct alder_error *err);
/* Every admitted version of the rules. ALDER_NOT_FOUND. */
enum alder_status alder_topic_versions(struct alder_node *node, const char *topic, struct alder_descriptors **out,
                                       struct alder_error *err);

struct alder_refusal {
    uint64_t number; /* Greater for a later request. */
    const char *reason;
    /* As an approver gets it, with a NUL after the payload. NULL if no identity here can read it any more. */
    const struct alder_event *request;
};

/* The first of this node's refused requests whose number is greater than `after`, or ALDER_END. A topic keeps its last
 * 4,096 refusals for 14 days. It starts no node. */
enum alder_status alder_refusal_next(struct alder_node *node, const char *topic, uint64_t after,
                                     struct alder_refusal **out, struct alder_error *err);

/* Catches up both ways, and waits until `members` other nodes hold the same history; else ALDER_TIMEOUT.
 * ALDER_REJECTED if the topic is private and its members do not admit this node. ALDER_BUSY once this node has caught
 * up, and the only nodes left to agree are keepers that have no room for the rest.
 * With members 0 it waits for one, or until it is clear that none can be reached. The work goes on for two seconds
 * after a time-out, so call it in slices to show progress. *agreed (may be NULL) is always set.
 * The count comes from the host. One that is suspended makes this call and the next a second late. With a time-out of
 * 0 they give ALDER_TIMEOUT at once if it is suspended or gone, and after a tenth of a second if it is overloaded. */
enum alder_status alder_sync(struct alder_node *node, const char *topic, unsigned members, int timeout_ms,
                             unsigned *agreed, struct alder_error *err);
/* Waits until `nodes` other nodes have stored all that was published here; else ALDER_TIMEOUT. With nodes 0 it waits
 * for one, but gives ALDER_NOT_FOUND as soon as it is clear that no member can be reached.
 * *stored_by (may be NULL) is always set. */
enum alder_status alder_wait_stored(struct alder_node *node, const char *topic, unsigned nodes, int timeout_ms,
                                    unsigned *stored_by, struct alder_error *err);

/* ---- Publishing ---- */

/* A header by which every node knows a message that has a ttl_ms. With an `id` too, a value that this node holds in the
 * topic, from any author, makes it a retry. For two nodes that both stored it, see alder_reader_repeats. */
#define ALDER_MESSAGE_UUID "messageUuid"

/* What an event does to the value of its subject. See alder_state_open. */
enum alder_write { ALDER_NO_WRITE, ALDER_SET, ALDER_UNSET };

struct alder_message {
    size_t size;
    struct alder_bytes payload;
    const char *as;
    const char *subject;
    const struct alder_header *headers;
    size_t header_count;
    const struct alder_cid *parent; /* Under CUSTOM linking: an event of the topic that this node holds. */
    uint64_t ttl_ms;                /* Expire this long after it reaches each node. */
    const char *id;                 /* Up to 1 KiB. A retry here with the same id gives the first CID, and adds none. */
    uint64_t reserved;
    uint64_t write; /* An alder_write. Both kinds need a subject, and ALDER_UNSET takes no payload. */
};

/* Returns once the event is on disk here (cid may be NULL). An identity that may only ask sends a request, and waits
 * for a publisher to seal it. ALDER_REJECTED by the rules or a publisher; ALDER_LIMIT; ALDER_NOT_FOUND for an unknown
 * parent or identity, or an owned topic whose rules cannot be found; ALDER_CONFLICT if the identity has used the id in
 * this topic for another payload, subject, header or parent. A retry keeps the first ttl_ms, whatever its own.
 * After ALDER_TIMEOUT it may still be published. */
enum alder_status alder_publish(struct alder_node *node, const char *topic, const struct alder_message *message,
                                int timeout_ms, struct alder_cid *cid, struct alder_error *err);

/* Has every node erase an event, and returns once the deletion is on disk here. `cid` may also be the id of a request
 * by `as` that still waits. It goes as alder_publish does: an author that may only ask waits for a publisher, and
 * alder_wait_stored covers it. Deleting twice succeeds. ALDER_REJECTED unless `as` is the event's author or the topic's
 * owner; ALDER_NOT_FOUND if the topic has no such event here. After ALDER_TIMEOUT it may still be deleted. */
enum alder_status alder_delete(struct alder_node *node, const char *topic, const struct alder_cid *cid, const char *as,
                               int timeout_ms, struct alder_error *err);

/* Pipelined publishing: add many messages, and collect one result each, in the same order.
 * One thread may add while another collects. */
struct alder_publisher;

struct alder_publisher_options {
    size_t size;
    uint32_t linger_ms; /* Hold an event up to this long, so that later ones share its seal and its disk write. */
    /* Unless 0: once a message has failed, later ones that are not yet stored or requested get ALDER_CONFLICT. */
    uint64_t stops_at_failure;
};

enum alder_status alder_publisher_open(struct alder_publisher **out, struct alder_node *node, const char *topic,
                                       const struct alder_publisher_options *options, struct alder_error *err);
/* Copies and queues a message. Never waits: ALDER_BUSY means that the pipeline is full, so collect results and add
 * it again. With `more`, it may be held until an add without `more`, a flush or a _next call. ALDER_LIMIT and
 * ALDER_NOT_FOUND (the identity) come at once, and queue nothing. */
enum alder_status alder_publisher_add(struct alder_publisher *publisher, const struct alder_message *message, bool more,
                                      struct alder_error *err);
/* Queues a deletion in the same way. It counts as a message, whose result is that of alder_delete. */
enum alder_status alder_publisher_delete(struct alder_publisher *publisher, const struct alder_cid *cid, const char *as,
                                         bool more, struct alder_error *err);
/* Sends what is held, and cuts any lingering short. */
enum alder_status alder_publisher_flush(struct alder_publisher *publisher, struct alder_error *err);
/* The result for the oldest uncollected message, as alder_publish gives it. ALDER_TIMEOUT and ALDER_INTERRUPTED
 * leave it uncollected. ALDER_END if none is outstanding. */
enum alder_status alder_publisher_next(struct alder_publisher *publisher, struct alder_cid *cid, int timeout_ms,
                                       struct alder_error *err);
/* How many uncollected messages are requests that are on disk here, and so will be offered until they are sealed. */
size_t alder_publisher_requests_kept(struct alder_publisher *publisher);
/* If the uncollected message at this index (0 is the oldest) is such a request, gives its id, for alder_delete. */
bool alder_publisher_request_id(struct alder_publisher *publisher, size_t index, struct alder_cid *id);
int alder_publisher_fd(const struct alder_publisher *publisher);
struct alder_handle *alder_publisher_handle(const struct alder_publisher *publisher);
/* Uncollected messages may or may not be published. NULL is allowed. */
void alder_publisher_close(struct alder_publisher *publisher);

/* ---- Reading ---- */

enum alder_event_kind {
    ALDER_EVENT,
    ALDER_WITHDRAWN, /* The event `cid` has left the replay. It comes again if it returns. */
    ALDER_FORK,      /* `seal` breaks its publisher's chain, as after a restored backup. Both branches are kept. */
    ALDER_GAP, /* Retention or damage took events before this reader saw them; what follows is from `created` on. */
    ALDER_CAUGHT_UP, /* Once a subscription: what the members had has been read, or no member was found. */
    /* These two come to each subscription that may have been given the event, whatever its filter or partition. */
    ALDER_DELETED,  /* The event `cid` has been erased. It can come again, if its deleter turns out to be removed. */
    ALDER_EXPIRED,  /* The event `cid` has been erased, since its ttl has passed. */
    ALDER_NO_VALUE, /* From alder_state_next alone: `subject` has lost its value. */
};

/* The name and the type are the sender's text. Never take the name for a path, or the type for the truth. */
struct alder_file {
    uint64_t size;
    const char *name; /* Or NULL. */
    const char *type; /* A media type, or NULL. */
};

/* For kinds other than ALDER_EVENT, only topic and the members named above are set. */
struct alder_event {
    enum alder_event_kind kind;
    const char *topic; /* Canonical. */
    struct alder_cid cid, seal;
    const struct alder_cid *parent; /* Or NULL. */
    struct alder_peer author, publisher;
    const char *created; /* Its time by its author's clock, in ISO 8601. */
    uint64_t clock_us; /* Its seal's clock, which gives the order. It is no time: a fast clock raises all later ones. */
    uint32_t index;    /* Its place in the seal. */
    struct alder_bytes payload;
    const char *subject; /* Or NULL. */
    const struct alder_header *headers;
    size_t header_count;
    uint64_t store_id, arrival; /* Where it lies on this node; see alder_event_cursor. arrival is 0 if ephemeral. */
    uint8_t lineage[34];        /* Opaque: the rest of its cursor. */
    bool damaged; /* Of a gap: damage took the events. A subscription gives them later if a member sends them again. */
    uint64_t ttl_ms; /* Of a stored event, as it was published: not the time that is left. 0 if it does not expire. */
    uint64_t expires_in_ms; /* With a ttl_ms: the time that it had left on this node as it was read, at least 1. */
    bool carried;           /* It reached the members late, and comes here in place of where it was published. */
    const struct alder_peer *device; /* The author's device that signed it, or NULL for the root. */
    /* A revoked device signed or sealed it, and its owner has not yet vouched for it. It may come to be withdrawn. */
    bool revoked;
    const struct alder_file *file; /* The file that it names, or NULL. See alder_fetch. */
    enum alder_write write;
    const struct alder_cid *conflicts; /* Of a value: up to 3 writes that it beat without having seen them. */
    size_t conflict_count;
};

/* `created` in microseconds since 1970, or 0 if it is earlier or not set. */
uint64_t alder_event_time(const struct alder_event *event);
/* Sorts, as a string, in replay order, and is the same on every node. */
void alder_event_order(char out[ALDER_ORDER_TEXT_SIZE], const struct alder_event *event);
/* Its place in this node's live order, for alder_read_options.from. If the folder has since been put back to an older
 * copy of itself, reading goes on from a place before the two parted: events may come again, and none is skipped. */
void alder_event_cursor(char out[ALDER_CURSOR_TEXT_SIZE], const struct alder_event *event);
/* A cursor that holds on every node, for a subscription to one topic. Another node skips nothing, and repeats only
 * around events that were published concurrently, or if it lacks this one. `from` is what the subscription started
 * from, or NULL: the bookmark keeps its places on the last eight nodes, so a reader can alternate between them. */
void alder_event_bookmark(char out[ALDER_BOOKMARK_TEXT_SIZE], const struct alder_event *event, const char *from);
/* What "now" stands for, to keep and to give as `from` later: a cursor, or with a topic (which may be NULL) a bookmark
 * if that has any history here. It starts no node. */
enum alder_status alder_position_now(struct alder_node *node, const char *topic, char out[ALDER_BOOKMARK_TEXT_SIZE],
                                     struct alder_error *err);

/* Reads events by position, so a slow reader costs no memory and misses nothing. */
struct alder_reader;

/* What ${user}, ${device} and ${tenant} stand for in a pattern. NULL leaves one undefined. */
struct alder_principal {
    const char *user, *device, *tenant;
};

struct alder_read_options {
    size_t size;
    const char *as;     /* Read private topics as this identity alone. Default: any identity here. */
    bool pattern;       /* `topic` is a pattern over topic names. */
    bool recursive;     /* Sub-topics too. */
    const char *filter; /* A pattern over subjects. */
    const struct alder_principal *principal; /* Default: user is the identity's peer id. */
    uint32_t partition, partitions;          /* Only events whose `key` header, or else subject, falls in it. */

    /* alder_log only. */
    const char *after; /* An order: start just past it, in the direction of reading. */
    bool backward;     /* Newest first. */
    uint64_t tail;     /* Only the last so many events that match. */
    uint64_t since_us; /* Only events whose own time, `created`, is not earlier. */
    bool withdrawn;    /* The withdrawn events in place of the replay. */

    /* alder_subscribe only. */
    const char *from; /* "now", or a cursor or bookmark to continue after. Default: the start. */
    /* A cursor from another store is ALDER_INVALID, unless this is set: then it reads from the start. */
    bool rewind_foreign_cursor;
    const char *group; /* Resume where this group last acknowledged. While another reader holds it, this one waits. */

    struct alder_strings filters; /* For both calls: more patterns beside `filter`. A subject has to match one. */
    uint64_t reserved;

    /* Unless 0, the group's readers on all nodes share one topic's events, and this one is given more only while it has
     * fewer than this many unfinished: usually 1, and at most ALDER_SHARED_MAX. Each event goes to one reader, and to
     * another if that one closes, dies or is cut off. ALDER_REJECTED comes from alder_reader_next unless `as` may
     * publish or is a listed reader. alder_reader_ack finishes all that is given and not held, and does not wait.
     * Closing waits, a few seconds at most, until that is on disk here and on another node. */
    uint64_t shared;
};

enum { ALDER_SHARED_MAX = 256 };

/* Replays what is stored now, in replay order, without the network. ALDER_NOT_FOUND if the topic is not held;
 * ALDER_REJECTED if it is private and no identity here reads it. */
enum alder_status alder_log(struct alder_reader **out, struct alder_node *node, const char *topic,
                            const struct alder_read_options *options, struct alder_error *err);
/* Joins, then gives the history and what arrives later, each event once, in live order. ALDER_REJECTED as for
 * alder_log, here or from alder_reader_next once the rules are known. */
enum alder_status alder_subscribe(struct alder_reader **out, struct alder_node *node, const char *topic,
                                  const struct alder_read_options *options, struct alder_error *err);
/* Lends the next event or notice. ALDER_END after a log's last; ALDER_TIMEOUT if a subscription has none yet;
 * ALDER_NOT_FOUND once the node has left the one topic that it follows. Searching past events that are not selected
 * counts towards the time-out, and the next call goes on from there; a log, having no descriptor, takes 0 for none.
 * Pass over kinds that you do not know. */
enum alder_status alder_reader_next(struct alder_reader *reader, const struct alder_event **out, int timeout_ms,
                                    struct alder_error *err);
/* Ends the loan of what _next last gave, and lets go of the seal that the reader is in. For a program with many
 * readers, before it leaves one unread. A subscription that has given ALDER_TIMEOUT for want of news holds neither. */
void alder_reader_rest(struct alder_reader *reader);
/* Whether the event last given by a subscription to one topic has been given before, by this reader or one that its
 * `from` goes back to: itself, on another node, or as an event with its ALDER_MESSAGE_UUID and payload.
 * `ahead` is empty, or the order of an event that was given elsewhere and is still to come here. Each call updates it;
 * keep it with the bookmark, and start the next subscription's calls with it. */
enum alder_status alder_reader_repeats(struct alder_reader *reader, char ahead[ALDER_ORDER_TEXT_SIZE], bool *out,
                                       struct alder_error *err);
/* Moves the reader's group past all that _next has given. What is not acknowledged comes again to the next reader. */
enum alder_status alder_reader_ack(struct alder_reader *reader, struct alder_error *err);
/* The same with a time-out. After ALDER_TIMEOUT the write goes on: call again when the reader is next ready. */
enum alder_status alder_reader_ack_within(struct alder_reader *reader, int timeout_ms, struct alder_error *err);
/* For work that ends later than the next _next: keeps alder_reader_ack from passing what _next last gave, and all that
 * follows in its topic, until that hold is released. _release ends the oldest `count` holds. Both need a group. */
enum alder_status alder_reader_hold(struct alder_reader *reader, struct alder_error *err);
void alder_reader_release(struct alder_reader *reader, size_t count);
/* For a shared group whose work ends in any order: finishes one event that _next has given. ALDER_NOT_FOUND unless the
 * reader has it in hand. Neither call waits, and any thread may make them, also while another is in _next. */
enum alder_status alder_reader_finish(struct alder_reader *reader, const struct alder_cid *cid,
                                      struct alder_error *err);
bool alder_reader_has_in_hand(struct alder_reader *reader, const struct alder_cid *cid);
/* For a program that has a child process do the work. Gives a new descriptor, which survives fork() but not exec; or -1
 * if the reader holds no position. Should this process die, no other reader takes over until every copy is closed. */
enum alder_status alder_reader_share_lock(struct alder_reader *reader, int *fd, struct alder_error *err);
/* For a subscription. */
int alder_reader_fd(const struct alder_reader *reader);
/* That of a log can only be interrupted. */
struct alder_handle *alder_reader_handle(const struct alder_reader *reader);
/* NULL is allowed. */
void alder_reader_close(struct alder_reader *reader);

struct alder_group_info {
    const char *group;
    const char *topic;
    uint32_t partition, partitions; /* partitions is 0 for a whole topic. */
    uint64_t lag;                   /* Events past its position, in its partition. */
    bool active;                    /* A reader holds it. */
    bool shared;                    /* Then the lag leaves out what any worker is known to have finished. */
};

struct alder_groups {
    const struct alder_group_info *const *items;
    size_t count;
};

/* Every position of every cursor group. */
enum alder_status alder_group_list(struct alder_node *node, struct alder_groups **out, struct alder_error *err);
/* Moves a group's positions in one topic (NULL: all) to "now", a cursor, or (NULL) the start. This and _delete act on
 * this node alone, and what a shared group has finished stays so. ALDER_NOT_FOUND; ALDER_BUSY while a reader holds one.
 */
enum alder_status alder_group_reset(struct alder_node *node, const char *group, const char *topic, const char *to,
                                    struct alder_error *err);
/* ALDER_NOT_FOUND; ALDER_BUSY while a reader holds one of its positions. */
enum alder_status alder_group_delete(struct alder_node *node, const char *group, struct alder_error *err);

enum { ALDER_FAILURE_TEXT_MAX = 1024 };

/* Why an event is given up, and where it goes. Only `topic` is needed. */
struct alder_failure {
    size_t size;
    const char *topic; /* Of the dead letters. */
    const char *as;
    const char *group;
    const char *reason;              /* Cut to its first ALDER_FAILURE_TEXT_MAX bytes. */
    struct alder_bytes error_output; /* Cut to its last. */
    uint32_t exit_code;
    uint64_t tries;
};

/* Publishes the event's payload, subject, headers and time left again, with dead-letter-* headers that say why it
 * failed and where it came from. Its file stays with the first event. Call it before the ack: a second call here for
 * the same event and group adds nothing. It fails as alder_dead_letter_check and alder_publish do. */
enum alder_status alder_dead_letter(struct alder_node *node, const struct alder_event *event,
                                    const struct alder_failure *failure, int timeout_ms, struct alder_error *err);
/* Whether dead letters from a topic (NULL: one that is not known yet) can go to failure->topic. ALDER_NOT_FOUND if the
 * rules of that are not here; ALDER_INVALID if it is ephemeral, or the same topic; ALDER_REJECTED if `as` may not write
 * to it, or if anyone can read it who cannot read `from`. It starts no node. */
enum alder_status alder_dead_letter_check(struct alder_node *node, const char *from,
                                          const struct alder_failure *failure, struct alder_error *err);

enum alder_object_kind { ALDER_OBJECT_EVENT, ALDER_OBJECT_SEAL, ALDER_OBJECT_DESCRIPTOR, ALDER_OBJECT_TOPIC_ID };

struct alder_object {
    enum alder_object_kind kind;
    const char *topic;
    struct alder_bytes encoded;      /* The bytes that hash to the CID. */
    const struct alder_event *event; /* For a valid event that an identity here may read; else NULL. */
    bool withdrawn;
};

/* ALDER_NOT_FOUND, whose message says if the event was deleted or has expired. */
enum alder_status alder_get(struct alder_node *node, const struct alder_cid *cid, struct alder_object **out,
                            struct alder_error *err);
/* Any DAG-CBOR block as one line of JSON: links as CIDs, keys in the fields that hold keys as peer ids, other bytes
 * as base64. ALDER_MALFORMED. */
enum alder_status alder_object_json(struct alder_bytes encoded, char **out, struct alder_error *err);

/* ---- State ----
 * A subject's value is the last message with ALDER_SET, unless an ALDER_UNSET, its deletion or its expiry follows.
 * A write beats all that its node had seen. Nodes that hold the same events have the same values, and values outlive
 * retention. A value comes as its event, whose ttl_ms is the time left. */

struct alder_state;

struct alder_state_options {
    size_t size;
    const char *as; /* These three are as in alder_read_options. */
    const char *filter;
    const struct alder_principal *principal;
    const char *after; /* Only the subjects past this one. Not for a follower. */
    bool follow;       /* Join the topic, catch up first, and go on with the changes. */
    uint64_t reserved;
};

/* Unless it follows, it reads what is stored without the network. It fails as alder_log and alder_subscribe do. */
enum alder_status alder_state_open(struct alder_state **out, struct alder_node *node, const char *topic,
                                   const struct alder_state_options *options, struct alder_error *err);
/* Lends one subject's value as it is now, whatever the filter. ALDER_NOT_FOUND if it has none. */
enum alder_status alder_state_get(struct alder_state *state, const char *subject, const struct alder_event **out,
                                  struct alder_error *err);
/* Lends the values by the bytes of their subjects in NFC, and then gives ALDER_END. A follower gets ALDER_CAUGHT_UP in
 * place of that, and then each new value or ALDER_NO_VALUE, or ALDER_TIMEOUT. It misses no subject's latest change, but
 * may skip one that is overtaken before it is read. */
enum alder_status alder_state_next(struct alder_state *state, const struct alder_event **out, int timeout_ms,
                                   struct alder_error *err);
/* Ends the loan, as alder_reader_rest does. */
void alder_state_rest(struct alder_state *state);
/* For a follower. */
int alder_state_fd(const struct alder_state *state);
struct alder_handle *alder_state_handle(const struct alder_state *state);
/* NULL is allowed. */
void alder_state_close(struct alder_state *state);

/* ---- Files ----
 *
 * An event can name one file of any size. The event travels at once, and the file when it is wanted, from any members
 * that have it. Every block is checked, and what has arrived is kept, so a fetch that is cut off resumes. */

/* Copies the file at `path` into the folder, and publishes `message` (which may be NULL) as an event that names it.
 * The file gets the path's last part as its name. It fails as the alder_upload calls do. The time-out is for each of
 * their waits, and does not count the copying. */
enum alder_status alder_publish_file(struct alder_node *node, const char *topic, const struct alder_message *message,
                                     const char *path, int timeout_ms, struct alder_cid *cid, struct alder_error *err);
/* Gets the file of that event, and writes it to `path` whole or not at all. It fails as alder_download_open and
 * alder_download_save do. */
enum alder_status alder_fetch(struct alder_node *node, const struct alder_cid *cid, const char *path, int timeout_ms,
                              struct alder_error *err);

/* A file on its way into the folder, in pieces. Unless it is published, it is gone once it closes. */
struct alder_upload;

struct alder_upload_options {
    size_t size;
    const char *name;       /* Up to 255 bytes. One that is not UTF-8 becomes '_'. */
    const char *type;       /* Up to 255 bytes. Default: by the name's extension, if that is a common one. */
    uint64_t expected_size; /* If it is known, so that a file which cannot fit is refused at once. */
};

/* Copies the message, which may be NULL, for the event that will name the file. Joins the topic, and waits for its
 * rules if they are not here: ALDER_TIMEOUT, or ALDER_NOT_FOUND once it is clear that no member can send them.
 * ALDER_REJECTED if they let the author neither publish nor ask; ALDER_INVALID for an ephemeral topic or an inbox;
 * ALDER_LIMIT for a file that is larger than the topic's window or quota. */
enum alder_status alder_upload_open(struct alder_upload **out, struct alder_node *node, const char *topic,
                                    const struct alder_message *message, const struct alder_upload_options *options,
                                    int timeout_ms, struct alder_error *err);
/* Appends to the file. It waits for the disk alone. ALDER_LIMIT; ALDER_IO if the disk is full. After a failure the
 * upload can only be closed. */
enum alder_status alder_upload_write(struct alder_upload *upload, struct alder_bytes bytes, struct alder_error *err);
/* Ends the file, and waits until it is on disk. For a caller that wants to time that apart from the publishing. */
enum alder_status alder_upload_finish(struct alder_upload *upload, struct alder_error *err);
/* Finishes the file, and publishes the event as alder_publish does. A retry by `id` must have the same bytes, name and
 * type. After ALDER_TIMEOUT, call it again to wait on. */
enum alder_status alder_upload_publish(struct alder_upload *upload, int timeout_ms, struct alder_cid *cid,
                                       struct alder_error *err);
/* It can only be interrupted. */
struct alder_handle *alder_upload_handle(const struct alder_upload *upload);
/* NULL is allowed. */
void alder_upload_close(struct alder_upload *upload);

/* An event's file, or a range of it, on its way out of the folder. The node fetches what it lacks of that for as long
 * as the download is open, and joins the topic to do so. What is here needs no network, and starts no node. */
struct alder_download;

enum alder_download_state {
    ALDER_DOWNLOAD_HERE,    /* Nothing has to be fetched now. */
    ALDER_DOWNLOAD_SEEKING, /* The node is asking who has it. */
    ALDER_DOWNLOAD_FETCHING,
    ALDER_DOWNLOAD_UNAVAILABLE, /* No member that can be reached has the rest. The node asks again as members come. */
    ALDER_DOWNLOAD_NO_ROOM,     /* The disk is full, or fails. */
};

struct alder_download_progress {
    enum alder_download_state state;
    unsigned sources; /* Members that it is coming from. */
    /* Bytes of the range: all, those that are known to be here, and those that have been given or saved. */
    uint64_t total, here, given;
};

/* A private topic is read as the identity `as`, or with NULL as any here. If the event is not here, it waits for that
 * to arrive in a joined topic; else ALDER_TIMEOUT, or with a time-out of 0 ALDER_NOT_FOUND. ALDER_NOT_FOUND also if the
 * event has no file, or is deleted, expired or withdrawn; ALDER_REJECTED if it cannot be read. */
enum alder_status alder_download_open(struct alder_download **out, struct alder_node *node, const struct alder_cid *cid,
                                      const char *as, int timeout_ms, struct alder_error *err);
/* Goes on with at most `length` bytes from `offset`, or with a length of 0 all from there. Only the blocks that hold
 * them are fetched. ALDER_INVALID if the offset is past the file's last byte. */
enum alder_status alder_download_seek(struct alder_download *download, uint64_t offset, uint64_t length,
                                      struct alder_error *err);
/* These two lend until the download closes. Its other calls update the second. */
const struct alder_file *alder_download_file(const struct alder_download *download);
const struct alder_download_progress *alder_download_progress(const struct alder_download *download);
/* Lends the next bytes, checked and decrypted. ALDER_END after the last; ALDER_TIMEOUT, whose message says why, if they
 * have not come; ALDER_NOT_FOUND once the event is gone; ALDER_LIMIT if the file is larger than the topic's window or
 * quota here; ALDER_MALFORMED if its sender made it wrongly; ALDER_IO while the disk is full, after which a call goes
 * on once there is room. */
enum alder_status alder_download_next(struct alder_download *download, struct alder_bytes *out, int timeout_ms,
                                      struct alder_error *err);
/* Writes all that is left to `path`, and returns once that is on disk. A regular file appears, or replaces the earlier
 * one, only when it is whole. A device or pipe is written to directly; a terminal, or a file in the data folder, is
 * ALDER_INVALID. The time-out counts the writing too, and after ALDER_TIMEOUT a call with the same path goes on; so
 * call it in slices to show progress. */
enum alder_status alder_download_save(struct alder_download *download, const char *path, int timeout_ms,
                                      struct alder_error *err);
int alder_download_fd(const struct alder_download *download);
struct alder_handle *alder_download_handle(const struct alder_download *download);
/* NULL is allowed. */
void alder_download_close(struct alder_download *download);

/* ---- Vetting requests ---- */

/* While an approver is open, this node seals a request to publish only once it is approved. */
struct alder_approver;

/* For one topic, or (NULL) all. ALDER_BUSY if another approver covers it. */
enum alder_status alder_approver_open(struct alder_approver **out, struct alder_node *node, const char *topic,
                                      struct alder_error *err);
/* Lends the oldest undecided request (the same one until it is decided), its signature and rules checked; `cid` is the
 * request's hash, and it has no publisher or seal. ALDER_TIMEOUT. */
enum alder_status alder_approver_next(struct alder_approver *approver, const struct alder_event **out, int timeout_ms,
                                      struct alder_error *err);
/* Decides the request last given: NULL approves it, and any text refuses it and reaches its author. */
enum alder_status alder_approver_decide(struct alder_approver *approver, const char *refusal, struct alder_error *err);
int alder_approver_fd(const struct alder_approver *approver);
struct alder_handle *alder_approver_handle(const struct alder_approver *approver);
/* NULL is allowed. */
void alder_approver_close(struct alder_approver *approver);

/* ---- Checking, archives and backups ---- */

struct alder_verify_report {
    uint64_t topics, seals, events;
    uint64_t invalid_events;       /* Stored as their publisher sealed them, and never delivered. Not damage. */
    uint64_t dangling_parents;     /* CUSTOM parents that this node does not hold. Not damage. */
    uint64_t faults;               /* Damage: hashes, signatures or rules that do not hold. */
    uint64_t dropped;              /* Seals that this repair found damaged, and left for sync to fetch again. */
    struct alder_strings findings; /* The first hundred, in words; then what a repair did. */
    uint64_t lost;       /* Events that damage took, and that no member has sent again since a repair. Not a fault. */
    uint64_t files;      /* Of which blocks are held. */
    uint64_t lost_files; /* Own ones that damage has left incomplete, and no other node is known to have. */
};

/* Checks every stored hash, signature and rule of a topic (NULL: all) again. Faults go in the report, with ALDER_OK.
 * With repair, rebuilds all that can be derived from the signed objects, and has sync fetch the damaged ones again.
 * ALDER_NOT_FOUND. */
enum alder_status alder_verify(struct alder_node *node, const char *topic, bool repair,
                               struct alder_verify_report **out, struct alder_error *err);
/* Streams a topic's standing history and its files to fd as CARv1. *events (may be NULL) counts them. ALDER_NOT_FOUND.
 * Unless fd is a regular file, ALDER_BUSY if events are dropped or withdrawn before its reader comes to them. */
enum alder_status alder_export(struct alder_node *node, const char *topic, int fd, uint64_t *events,
                               struct alder_error *err);

struct alder_export_options {
    size_t size;
    struct alder_bytes inventory; /* From alder_inventory on another folder. What that holds is left out. */
    bool no_files;                /* The events alone. */
    uint64_t reserved;
};

struct alder_export_report {
    uint64_t events, files;
    uint64_t files_absent; /* Left out, since this node does not hold all of them. */
    bool is_empty;         /* The archive has nothing but the topic's name. */
};

/* alder_export, with a choice of what goes in. ALDER_MALFORMED if the inventory is none. */
enum alder_status alder_export_with(struct alder_node *node, const char *topic, int fd,
                                    const struct alder_export_options *options, struct alder_export_report **out,
                                    struct alder_error *err);
/* Lists what the folder holds of every topic, in 12 bytes for each seal and file, without names or content. */
enum alder_status alder_inventory(struct alder_node *node, struct alder_bytes **out, struct alder_error *err);

struct alder_import_report {
    const char *topic; /* NULL if the archive failed before naming one. */
    /* Events, as they stand at the end. `withdrawn` includes those held here that the archive's rules withdrew. */
    uint64_t added, known, withdrawn, refused;
    uint64_t files; /* That it made whole here. */
};

/* Reads a CARv1 or CARv2 archive with its blocks in any order, verifies it as if a peer had sent it, and joins its
 * topic. Unless fd is a regular file, the archive is copied into the data folder meanwhile. ALDER_MALFORMED or
 * ALDER_REJECTED names the first bad block; what verified before it is kept, and *out is set then too. */
enum alder_status alder_import(struct alder_node *node, int fd, struct alder_import_report **out,
                               struct alder_error *err);
/* Copies the data folder, consistently even while it is in use, with any network key that its alder.ini names.
 * ALDER_EXISTS unless `folder` is new or empty. What a failure or a kill leaves there is empty, or cannot be opened. */
enum alder_status alder_backup(struct alder_node *node, const char *folder, struct alder_error *err);

/* ---- Patterns, templates and partitions. These need no node. ---- */

/* `*` is exactly one segment and a final `#` is zero or more. The separator is '.' for topic names and '/' for
 * subjects. ALDER_INVALID for a misplaced `#` or an undefined placeholder. */
enum alder_status alder_pattern_match(const char *pattern, char separator, const struct alder_principal *principal,
                                      const char *name, bool *matches, struct alder_error *err);
/* Whether a TOPIC argument is a pattern: it has a `*`, a `#` segment or a placeholder, and no owner. */
bool alder_is_pattern(const char *topic);

struct alder_field {
    const char *name;
    const char *value; /* NULL for null. */
    bool is_integer;   /* value is a decimal integer, and is bucketed as a number. */
};

/* Turns an event's fields into its subject, and some fields into a filter for the subjects that have them.
 * Fill one in to supply your own; each function hands over a string that free() releases. */
struct alder_strategy {
    enum alder_status (*subject)(void *context, const struct alder_field *fields, size_t count, char **out,
                                 struct alder_error *err);
    enum alder_status (*filter)(void *context, const struct alder_field *where, size_t count, char **out,
                                struct alder_error *err);
    void *context;
};

/* The strategy of a template such as "Stores/{state}/Order/{hash}/{orderId}". With hash_field, {hash} is that
 * field's bucket among `buckets`. Its filter gives ALDER_INVALID for a key that is no slot. */
enum alder_status alder_template(struct alder_strategy **out, const char *text, const char *hash_field,
                                 uint32_t buckets, struct alder_error *err);

enum { ALDER_BUCKET_TEXT_SIZE = 11 };
/* The bucket of a key among `buckets` (at least 1). The keys 0 to buckets - 1 list them all. */
void alder_bucket_of_integer(char out[ALDER_BUCKET_TEXT_SIZE], int64_t key, uint32_t buckets);
void alder_bucket_of_text(char out[ALDER_BUCKET_TEXT_SIZE], struct alder_bytes key, uint32_t buckets);
/* FNV-1a/64 of the key, modulo `partitions` (at least 1). */
uint32_t alder_partition(struct alder_bytes key, uint32_t partitions);

/* ---- Send and reply ---- */

/* Messages to one handler of an address, on any node. They are not stored, and arrive at most once.
 * Any node can handle a bare address. "@PEER/name" is owned: only a node that proves to act for PEER gets its messages,
 * and the handler is told their proven sender. One bus carries any number of handlers and outstanding sends. */
struct alder_bus;

enum alder_route {
    ALDER_ROUTE_ROTATE,  /* Each handler in turn. */
    ALDER_ROUTE_CLOSEST, /* A handler on the node closest to the hash of `key`: the same one for every sender. */
};

struct alder_bus_send {
    size_t size;
    struct alder_bytes body;
    const struct alder_header *headers;
    size_t header_count;
    enum alder_route route;
    struct alder_bytes key;
    bool wants_reply;       /* Exactly one ALDER_BUS_REPLY or ALDER_BUS_FAILURE follows, with this tag. */
    uint64_t tag;           /* Yours. */
    uint32_t timeout_ms;    /* For the reply. Default 30 s. */
    uint32_t unused;        /* Padding in 0.1.0, so it may hold anything. */
    struct alder_cid after; /* Unless zero, an event that a handler which also subscribes should take first. */
    uint64_t reserved;
    const char *as; /* The sender that the handler of an owned address is shown. */
    uint64_t reserved_2;
};

enum alder_bus_kind {
    ALDER_BUS_MESSAGE, /* For the handler `tag`. */
    ALDER_BUS_REPLY,   /* To the send `tag`. */
    ALDER_BUS_FAILURE, /* Of the send `tag`; body holds the cause as text. */
    ALDER_BUS_CHANGED, /* The set of nodes that handle `address`, as the handler `tag` does, has changed. */
};

enum alder_bus_failure {
    ALDER_BUS_NO_HANDLERS, /* None was found, or had room: it was certainly not delivered. */
    ALDER_BUS_TIMEOUT,     /* It may have been. Also when this node's host stops first. */
    ALDER_BUS_RECIPIENT_FAILURE,
    ALDER_BUS_REJECTED, /* Not delivered to an owned address, since the sender is a revoked device. */
};

struct alder_bus_message {
    enum alder_bus_kind kind;
    uint64_t tag;
    const char *address; /* As alder_address_resolve spells it. */
    struct alder_bytes body;
    const struct alder_header *headers;
    size_t header_count;
    uint64_t reply_to; /* Good for one alder_bus_reply or alder_bus_fail; 0 if no reply is wanted. */
    enum alder_bus_failure failure;
    int32_t failure_code;
    struct alder_cid after;          /* As the sender of an ALDER_BUS_MESSAGE gave it. */
    const struct alder_peer *sender; /* Proven, in an ALDER_BUS_MESSAGE to an owned address. Otherwise NULL. */
};

/* The one spelling of an address, which alder_free releases: an owned one has its owner's peer id, and "@open/name" is
 * the bare name. Every call here takes any spelling. ALDER_INVALID; ALDER_LIMIT past 500 bytes. */
enum alder_status alder_address_resolve(struct alder_node *node, const char *address, char **out,
                                        struct alder_error *err);

enum alder_status alder_bus_open(struct alder_bus **out, struct alder_node *node, struct alder_error *err);
/* Adds a handler, known by its address and a tag that you choose. It is in effect on this node when the call returns.
 * ALDER_LIMIT past 500 bytes of address, or 10,000 handlers; ALDER_REJECTED if this folder cannot act for its owner. */
enum alder_status alder_bus_register(struct alder_bus *bus, const char *address, uint64_t tag, struct alder_error *err);
/* Does not wait: messages that were on their way to the handler still come. ALDER_NOT_FOUND. */
enum alder_status alder_bus_unregister(struct alder_bus *bus, const char *address, uint64_t tag,
                                       struct alder_error *err);
/* Queues a message without waiting. Those from one bus to one handler arrive in order. ALDER_LIMIT; ALDER_BUSY. */
enum alder_status alder_bus_send(struct alder_bus *bus, const char *address, const struct alder_bus_send *send,
                                 struct alder_error *err);
/* Answers a message; the answer may want a reply in turn. ALDER_NOT_FOUND if reply_to is used up or has lapsed;
 * ALDER_BUSY. */
enum alder_status alder_bus_reply(struct alder_bus *bus, uint64_t reply_to, const struct alder_bus_send *reply,
                                  struct alder_error *err);
/* Answers a message with ALDER_BUS_RECIPIENT_FAILURE. Fails as alder_bus_reply does. */
enum alder_status alder_bus_fail(struct alder_bus *bus, uint64_t reply_to, int32_t code, const char *message,
                                 struct alder_error *err);
/* For an address that this bus handles: whether ALDER_ROUTE_CLOSEST now leads to this node. It does not wait.
 * ALDER_BUSY until the other handlers have been looked up, which ALDER_BUS_CHANGED announces. */
enum alder_status alder_bus_is_closest(struct alder_bus *bus, const char *address, struct alder_bytes key,
                                       bool *closest, struct alder_error *err);
/* Lends the next message. ALDER_TIMEOUT. */
enum alder_status alder_bus_next(struct alder_bus *bus, const struct alder_bus_message **out, int timeout_ms,
                                 struct alder_error *err);
int alder_bus_fd(const struct alder_bus *bus);
struct alder_handle *alder_bus_handle(const struct alder_bus *bus);
/* Removes its handlers. What it has sent still leaves: a host that stops waits up to 2 s for that. NULL is allowed. */
void alder_bus_close(struct alder_bus *bus);

/* ---- Chat ---- */

#include "alder_chat.h"

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
