/* What the parts of the library share of an open node. Any thread may make these calls, and none starts the node
 * unless it says so. */
#ifndef ALDER_NODE_CLIENT_NODE_H
#define ALDER_NODE_CLIENT_NODE_H

#include <pthread.h>

#include "alder.h"
#include "base/moment.h"
#include "node/topic_ref.h"

struct descriptor;
struct extension;

/* alder_open, for a node with this extension. */
enum alder_status node_open(struct alder_node **out, const struct alder_options *options,
                            const struct extension *extension, struct alder_error *err);
const struct extension *node_extension(const struct alder_node *node);
const struct folder *node_folder(const struct alder_node *node);
/* What its readers share. */
struct read_pool *node_read_pool(const struct alder_node *node);
struct cache *node_cache(const struct alder_node *node);
struct moment node_now(struct alder_node *node);
/* ALDER_INTERRUPTED once alder_interrupt has been called. Cheap enough for every turn of a long loop. */
enum alder_status node_check_interrupt(const struct alder_node *node, struct alder_error *err);

/* The steady_ms by which a timeout_ms of the public API runs out; MOMENT_NEVER for ALDER_FOREVER. */
uint64_t node_deadline_ms(struct alder_node *node, int timeout_ms);
/* The same for a call that has to hear from the host: a second later, so that even a timeout_ms of 0 gets an answer. */
uint64_t node_answer_deadline_ms(struct alder_node *node, int timeout_ms);
/* Locks a mutex whose holder may be waiting for the host: else ALDER_TIMEOUT or ALDER_INTERRUPTED. */
enum alder_status node_lock(struct alder_node *node, pthread_mutex_t *mutex, uint64_t deadline_ms,
                            struct alder_error *err);
/* Until fd is readable (with -1, never): else ALDER_TIMEOUT or ALDER_INTERRUPTED. */
enum alder_status node_wait(struct alder_node *node, int fd, uint64_t deadline_ms, struct alder_error *err);

/* The identity that an `as` names, lent until alder_close. ALDER_NOT_FOUND. */
enum alder_status node_identity(struct alder_node *node, const char *as, const struct identity **out,
                                struct alder_error *err);
struct identities {
    const struct identity **items;
    size_t count;
};
/* Every identity now in the folder, each lent until alder_close. The caller frees out->items. */
enum alder_status node_identities(struct alder_node *node, struct identities *out, struct alder_error *err);

/* A peer id, or the name of an identity or contact; NULL is the default identity. */
enum alder_status node_resolve_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                    struct alder_error *err);
/* A topic's name alone, with the users in a reserved one resolved. */
enum alder_status node_resolve_name(struct alder_node *node, const char *typed, struct topic_name *out,
                                    struct alder_error *err);
/* Any spelling of a `topic`; see alder_topic_resolve. */
enum alder_status node_resolve_topic(struct alder_node *node, const char *topic, struct topic_ref *out,
                                     struct alder_error *err);

/* Fills in what only a running host knows: pending, only_here, stored_by, members, caught_up, caught_up_ago_ms,
 * sync_done and sync_total. If *current is NULL, sets it to the rules that the DHT has shown, if any; the caller
 * releases those. Changes nothing if no host runs, or it has not joined the topic. */
enum alder_status node_live_topic_info(struct alder_node *node, const struct cid *topic, struct alder_topic_info *info,
                                       struct descriptor **current, struct alder_error *err);

#endif
