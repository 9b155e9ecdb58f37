/* A replica is this node's part in one topic: its neighbours, the broadcast tree, sync, the publish queue, requests
 * and acknowledgements, around the topic's history. It encodes every message about the topic; its driver adds the
 * envelope that names the topic, finds members and keeps the links.
 *
 * Inputs only record what happened and do what cannot wait. After any of them the driver asks replica_deadline_ms
 * again, and calls replica_tick when that time has come: before it sleeps, and before it starts a commit. So all that
 * one turn brings shares seals, signature checks and messages. */
#ifndef ALDER_TOPIC_REPLICATE_REPLICA_H
#define ALDER_TOPIC_REPLICATE_REPLICA_H

#include "topic/replicate/common/driver.h"

struct replica;

/* Takes over the history, also on failure. The replica starts as if it had called `search`: the driver looks for
 * members and calls replica_search_done, at once if there is no network. */
enum alder_status replica_open(struct replica **out, struct replica_node *node, struct history *history, void *context,
                               struct moment now, struct alder_error *err);
/* Says goodbye to its neighbours, releases them, and fails the publishes that have not ended. Accepts NULL. */
void replica_close(struct replica *replica);
/* For reading only. */
struct history *replica_history(struct replica *replica);
const struct replica_node *replica_node(const struct replica *replica);

/* Members and links. */

/* For a keeper: stores the encoded mandate if it is valid, to show it to the members. Anything else is ignored. */
void replica_add_mandate(struct replica *replica, struct slice mandate, struct moment now);
/* The descriptor that decides who may join: the history's, or a greater one that a member has shown. Can be NULL. */
const struct descriptor *replica_rules(const struct replica *replica);
/* Asks the members that have kept this node out again, without waiting. It is `searching` until they have answered. */
void replica_ask_again(struct replica *replica);
/* Whether a proven reader or keeper, judging by that descriptor, has refused this node. */
bool replica_was_refused_under(const struct replica *replica, const struct cid *descriptor);
/* How many of the readers that it lists this node holds the keys of, as of the last tick. */
size_t replica_own_readers(const struct replica *replica);
/* Whether it has a neighbour, or exchanges an inbox's requests with some node. */
bool replica_has_company(const struct replica *replica);
/* Whether seals have just come for which a neighbour awaits a receipt, or may be about to ask for one. */
bool replica_owes_receipt(const struct replica *replica, struct moment now);
/* A node that is, or may be, a member. One that is no member says so and is forgotten. */
void replica_add_member(struct replica *replica, const struct contact *member, enum replica_member kind,
                        struct moment now);
void replica_search_done(struct replica *replica, struct moment now);
void replica_link_up(struct replica *replica, const struct node_id *member, struct moment now);
/* A held link ended, or its dial failed. */
void replica_link_down(struct replica *replica, const struct node_id *member, struct moment now);
void replica_link_drained(struct replica *replica, const struct node_id *member, struct moment now);
/* A message from any linked node. The address is where others can dial it, with port 0 if they cannot. */
void replica_receive(struct replica *replica, const struct contact *from, struct slice message, struct moment now);
/* Whether the message asks for a meeting. */
bool replica_message_opens(struct slice message);
/* What to send back, on the control lane, for a message about a topic that this node has not joined. Static bytes,
 * and empty when no answer is due. */
struct slice replica_stranger_reply(struct slice message);
/* Whether the message carries other nodes' seals, requests or news of them: what a simulated silent node drops. */
bool replica_message_forwards(struct slice message);

/* The store and the clock. */

void replica_committed(struct replica *replica, struct moment now);
/* Every uncommitted batch is lost and the overlay is empty. Reloads the history and fails the publishes in them. */
void replica_commit_failed(struct replica *replica, const struct alder_error *cause, struct moment now);
/* That keeper has refused a seal of ours for lack of room. */
void replica_keeper_full(struct replica *replica, const struct node_id *keeper, struct moment now);
/* A keeper that was full may have room again. */
void replica_room_gained(struct replica *replica, struct moment now);
void replica_tick(struct replica *replica, struct moment now);
/* 0 when there is work to do now; MOMENT_NEVER when nothing is pending. It covers the history's deadline. */
uint64_t replica_deadline_ms(const struct replica *replica);

/* Publishing. */

/* Seals the event, or asks a publisher to if the rules let the author only ask, or sends it as an ephemeral one.
 * On an owned topic whose rules have not arrived, it waits for the search for members, then fails with ALDER_NOT_FOUND.
 * ALDER_BUSY when the queue is full: try again after the next result. After any failure no result follows. */
enum alder_status replica_publish(struct replica *replica, const struct replica_publish *publish, struct moment now,
                                  struct alder_error *err);
/* Cuts the lingering of all that is queued short. */
void replica_flush(struct replica *replica);
/* Whether it has caught up, or waited long enough, for a seal to be built on what it holds. `progress` tells when. */
bool replica_may_seal(const struct replica *replica);
/* Looks for members afresh and fetches all that they have, as before new rules that would withdraw what is not here.
 * It ends once those that answer have nothing more, or after 30 s; `progress` tells when. */
void replica_catch_up(struct replica *replica, struct moment now);
bool replica_is_catching_up(const struct replica *replica);
/* The driver itself wrote to the history (a new descriptor, an import, retention): spreads it once it is committed. */
void replica_history_written(struct replica *replica, struct moment now);
/* Gives what repair_bundle does, and has the seal fetched again. With reader_waits that has been done already:
 * `stored` is then called once the seal is here, or once no neighbour seems to have it. */
enum alder_status replica_mend(struct replica *replica, const struct seal_key *key, bool reader_waits,
                               struct moment now, struct alder_error *err);

/* Requests by others, when this node holds a publisher's identity. */

/* Turning it on again asks afresh about every undecided request. At most 256, or 4 MiB, are asked about at once. */
void replica_set_vetting(struct replica *replica, bool on, struct moment now);
bool replica_is_vetting(const struct replica *replica);
/* A NULL refusal accepts. Otherwise it is the reason, which is signed and sent to the author. */
void replica_verdict(struct replica *replica, const struct cid *id, const char *refusal, struct moment now);
/* Requests by this author are neither held nor sealed. Lasts until the replica closes. */
enum alder_status replica_block(struct replica *replica, const struct peer_id *author, bool blocked,
                                struct alder_error *err);
/* At most this many requests of each other author are held at a time; chat inboxes set it low. */
void replica_limit_requests(struct replica *replica, size_t per_author);
/* Takes no more of others' requests than make this many bytes, if that is under the usual limit; keepers set it. */
void replica_limit_request_bytes(struct replica *replica, uint64_t bytes);
/* Of others' requests that wait here. */
size_t replica_request_bytes(const struct replica *replica);

/* Files. Those that the topic's policy takes are fetched unasked. */

/* Fetches that part of a file before all that nobody waits for. `file_progress` tells of it until it ends, as it does
 * when the replica closes. Fails with ALDER_NOT_FOUND if no standing event here names the file, with ALDER_LIMIT if
 * the topic has no room for it, and with ALDER_BUSY if 256 are waiting. */
enum alder_status replica_want_file(struct replica *replica, const struct file_want *want, struct moment now,
                                    struct alder_error *err);
/* No more is told of it. What has come stays. */
void replica_unwant_file(struct replica *replica, uint64_t ticket, struct moment now);
/* The end of a block_job. The replica is NULL if the job's topic is no longer open. */
void replica_block_done(struct replica_node *node, struct replica *replica, const struct block_job *job,
                        const struct block_outcome *outcome, struct moment now);

/* Workers of shared groups: see common/chores.h. `worker_news` tells of each until it has stopped or failed. */

enum alder_status replica_add_worker(struct replica *replica, const struct worker_terms *terms, struct moment now,
                                     struct alder_error *err);
/* No steps at all still show that the worker lives. A step that cannot be taken fails it. */
void replica_take_steps(struct replica *replica, uint64_t ticket, const struct chore *steps, size_t count,
                        struct moment now);
/* It gives its finished events to a neighbour, and the rest to the other workers. One that is abandoned gets no more
 * news, and keeps the events in its hand for a moment, in which their handlers can end. */
void replica_stop_worker(struct replica *replica, uint64_t ticket, bool is_abandoned, struct moment now);

/* Where things stand. */

enum replica_request replica_request_state(const struct replica *replica, const struct cid *id);

/* How many other nodes are known to have stored the seal of ours with this arrival number. */
size_t replica_copies(const struct replica *replica, uint64_t arrival);
/* Neighbours always report what they store. This asks further afield until that many nodes have stored all that we
 * published. 0 stops it. */
void replica_seek_copies(struct replica *replica, size_t copies, struct moment now);
/* Compares histories afresh, until `members` of them agree with us (status.agreeing). 0 stops it. */
void replica_seek_agreement(struct replica *replica, size_t members, struct moment now);

struct replica_status {
    size_t neighbours;
    size_t depositing;     /* In an inbox: other nodes, with which only requests are exchanged. */
    bool excluded;         /* It acts for no reader of a private topic, by the rules or by a member's word. */
    bool awaits_cut;       /* It will cut a revoked device's work once it has met the members that it can. */
    bool revoked;          /* That is because its readers are revoked devices. */
    bool searching;        /* The first look for members, or a dial that it led to, has not ended. */
    bool caught_up;        /* It has a neighbour, and lacks nothing that its neighbours had when they met. */
    uint64_t caught_up_ms; /* When that last held, on the steady clock; 0 if never. Kept across restarts. */
    size_t agreeing;       /* Members that have had all of ours, and we all of theirs, since replica_seek_agreement. */
    size_t full_keepers;   /* Neighbours that have no room for our seals, when we have done all that could make some. */
    uint64_t fetched_seals; /* Of the running sync round, for a progress bar; both 0 when there is none. */
    uint64_t expected_seals;
    size_t copies; /* Other nodes known to have stored all that we published; the neighbours, if that is nothing. */
    uint64_t only_here;   /* Our events and deletions that no other node is known to have stored. */
    uint64_t left_behind; /* More of them, which came too late and could not be carried. */
    bool keys_unshared;   /* Keys are yet to be granted, or no other node is known to have our latest record. */
    size_t requests_own;  /* Ours that no standing seal holds yet. */
    size_t requests_held; /* Other authors', waiting here for a publisher. */
    /* At least so many files that the policy takes are being fetched, or are not yet known to be out of reach. */
    size_t files_coming;
    size_t files_being_taken; /* At least so many of ours are being fetched by another node, or may be about to be. */
};

struct replica_status replica_status(const struct replica *replica, struct moment now);
/* The part of it that is on disk, for any process: caught_up_ms, copies, only_here, a member's word and the counts of
 * requests. */
enum alder_status replica_stored_status(struct replica_status *out, const struct history_view *view,
                                        struct alder_error *err);
/* Whether the node is a neighbour, and has proven to hold the key of that reader of a private topic. */
bool replica_neighbour_proves(const struct replica *replica, const struct node_id *node, const struct peer_id *reader);
/* As replica_request_bytes, for a topic that is not open. */
enum alder_status replica_stored_request_bytes(const struct history_view *view, uint64_t *bytes,
                                               struct alder_error *err);
/* The index-th neighbour, and whether the link to it is on the broadcast tree. False past the last. */
bool replica_neighbour(const struct replica *replica, size_t index, struct contact *out, bool *eager);

#endif
