/* One node's protocol, without I/O: its links, the DHT, its topics and the commit cycle. The running node drives it
 * with libuv and SQLite, and the simulator with a virtual network, through the same calls.
 *
 * Inputs do only what cannot wait. After any number of them, and before it sleeps, the driver calls core_tick if
 * core_deadline_ms has come; so all that one turn brings shares seals, signature checks and one commit. */
#ifndef ALDER_CORE_CORE_H
#define ALDER_CORE_CORE_H

#include "core/port.h"
#include "topic/history/tables/file_entry.h"

struct core;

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

/* A dial of ours succeeded, or a caller was accepted. id is proved by the handshake; address is the other end. */
void core_link_up(struct core *core, void *link, const struct node_id *id, const struct address *address,
                  const struct link_binding *binding, struct moment now);
/* A dial failed or a link ended, other than by the port's `close`. The cause's status is ALDER_END if the peer closed
 * it in good order. */
void core_link_down(struct core *core, void *link, const struct alder_error *cause, struct moment now);
/* Returns whether the message was wasteful: it added to heads that are already too many for one seal to merge. */
bool core_receive(struct core *core, void *link, struct slice message, struct moment now);
void core_link_drained(struct core *core, void *link, struct moment now);
/* The machine's own private and public IPs, with port 0: at the start, and after each change, once the links that used
 * an address which has gone are down. Those past CORE_ADDRESSES_MAX are ignored. */
void core_set_addresses(struct core *core, const struct address *addresses, size_t count, struct moment now);
/* Whether messages wait for a relay to take them, or for a link to move. They are lost if the core closes. */
bool core_is_sending(const struct core *core);
/* As replica_owes_receipt, for any topic. */
bool core_owes_receipt(const struct core *core, struct moment now);
/* Whether the message carries other nodes' seals, requests or news of them: what a simulated silent node drops. */
bool core_message_forwards(struct slice message);

/* The store. */

void core_committed(struct core *core, struct moment now);
void core_commit_failed(struct core *core, const struct alder_error *cause, struct moment now);
/* The end of a block_job. None may follow core_close. */
void core_block_done(struct core *core, const struct block_job *job, const struct block_outcome *outcome,
                     struct moment now);
/* How many bytes the store can still take. Batches and steps of deletion are kept to a share of that. Unless a driver
 * says otherwise, there is no end to it. */
void core_set_room(struct core *core, uint64_t room_bytes);
/* Whether rows of a purged topic may still be in the store. */
bool core_is_purging(const struct core *core);
/* Whether the batch in flight deletes the last of them. */
bool core_batch_ends_purge(const struct core *core);
/* Rises whenever a file is listed for removal, which is the driver's to do once that is committed: see tables/files.h.
 */
uint64_t core_files_doomed(const struct core *core);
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
/* As history_grant_owed, in a held topic; and as history_grant_to_device, in all of them. */
enum alder_status core_grant_owed(struct core *core, const struct cid *id, struct moment now, struct alder_error *err);
enum alder_status core_grant_to_device(struct core *core, const struct identity *identity, const struct peer_id *device,
                                       struct moment now, struct alder_error *err);
/* Takes how much is held of a file from *file, in any held topic. With `asks`, as history_ask_for_file too. */
enum alder_status core_recount_file(struct core *core, const struct cid *id, const struct file_entry *file, bool asks,
                                    struct moment now, struct alder_error *err);
/* For a driver that is about to stop: puts no change of standing off any longer, and says whether one is under way that
 * more ticks and commits would finish. */
bool core_is_settling(struct core *core);
/* Mends a seal's damaged bundle in a held topic, joined or not, and gives what repair_bundle does; ALDER_NOT_FOUND. If
 * a reader is waiting at the seal, the port's `stored` is called once that reader can go on. In a topic that is not
 * open, it can as soon as this is committed. */
enum alder_status core_repair(struct core *core, const struct cid *id, const struct seal_key *key, bool reader_waits,
                              struct moment now, struct alder_error *err);
/* The ids of the joined topics, and of the kept ones that are not dormant, in no order. NULL past the last. */
const struct cid *core_topic_at(const struct core *core, size_t index);
/* Takes a topic that has been opened or closed since it was last taken, so that a driver with `topics_changed` need not
 * look at them all. False if there is none. */
bool core_take_stirred_topic(struct core *core, struct cid *out);
/* Whether the application joined it, and whether it is kept for others. Either, both or neither can hold. */
bool core_is_joined(const struct core *core, const struct cid *id);
bool core_is_kept(const struct core *core, const struct cid *id);
/* The greatest descriptor of a joined topic that this node holds, or that a member or the DHT has shown it, or NULL.
 * It tells the rules before the history has them; only the history's own descriptor decides what stands. */
const struct descriptor *core_announced_descriptor(const struct core *core, const struct cid *id);

/* Joins every open topic that matches the pattern and is announced under its first segment, now or later, until as
 * many core_unwatch calls. A pattern that starts with a wildcard finds nothing. */
enum alder_status core_watch(struct core *core, const char *pattern, struct moment now, struct alder_error *err);
void core_unwatch(struct core *core, const char *pattern);
/* Whether the first look for the pattern's topics is still under way. */
bool core_watch_searching(const struct core *core, const char *pattern);

/* Services: direct messages between nodes. They are not stored. A service named "@PEER_ID/..." is owned: only a node
 * that proves to act for that peer counts as its provider, and whoever sends to it proves a peer too. */

/* Sets this node's roles in the service, as a sum of core_service_role values; 0 ends them. They last until the core
 * closes. ALDER_REJECTED for providing a service whose owner this node cannot act for. */
enum alder_status core_service_set(struct core *core, const char *name, unsigned roles, struct moment now,
                                   struct alder_error *err);
/* The index-th provider that has answered and is still reachable, this node included; NULL past the last. */
const struct node_id *core_service_provider(const struct core *core, const char *name, size_t index);
/* Whether the first look for a watched service's providers is still under way. */
bool core_service_searching(const struct core *core, const char *name);
/* Sends to a provider, to a node that sent to us, or to this node. Messages to one node arrive in order and at most
 * once. Ends in service_sent, unless it fails: ALDER_BUSY while too much is unanswered (try after the next
 * service_sent), ALDER_NOT_FOUND when no way to the node is known or it is no proven provider of an owned
 * service, ALDER_REJECTED if this node cannot act for the sender. */
enum alder_status core_service_send(struct core *core, const struct core_letter *letter, uint64_t ticket,
                                    struct moment now, struct alder_error *err);

/* Where things stand. */

struct core_status {
    bool dialable; /* Some node has dialled this one. */
    size_t links;
    uint64_t relay_rate; /* 0 unless it relays for those who can dial it. */
    size_t relay_circuits;
    size_t contacts; /* In the routing table. */
    size_t records;  /* Held for the DHT. */
    size_t topics;
    size_t topics_kept; /* Only for others, dormant ones included. */
    size_t topics_kept_awake;
    uint64_t kept_bytes;
    uint64_t kept_pinned_bytes;
    uint64_t kept_share_bytes; /* About how large one more topic could grow. */
    struct core_counters counters;
    struct replica_counters replicas;
    struct history_counters histories;
};

struct core_status core_status(const struct core *core);

struct core_kept_status {
    struct cid topic;
    uint64_t bytes;
};

/* The largest kept topics, joined ones too, in descending order. Returns how many. */
size_t core_list_kept(const struct core *core, struct core_kept_status *out, size_t max);

struct core_link_status {
    struct contact peer; /* The address is where it listens, or else the other end of the connection. */
    bool dialled;        /* By us. */
    bool relayed;        /* Then the address is the relay's. */
    bool keeper;
    size_t topics; /* That hold the link open. */
    uint64_t age_ms;
    uint64_t bytes_sent; /* Of messages, without the link's framing. */
    uint64_t bytes_received;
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
