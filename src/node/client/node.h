/* What the parts of the library share of an open node. Any thread may make these calls, and none starts the node
 * unless it says so. */
#ifndef ALDER_NODE_CLIENT_NODE_H
#define ALDER_NODE_CLIENT_NODE_H

#include "alder.h"
#include "node/client/pipeline/pipeline.h"
#include "node/topic_ref.h"

struct extension;
struct keyring;

/* alder_open, for a node with this extension, but it never starts the node. */
enum alder_status node_open(struct alder_node **out, const struct alder_options *options,
                            const struct extension *extension, struct alder_error *err);
const struct extension *node_extension(const struct alder_node *node);
const struct folder *node_folder(const struct alder_node *node);
/* What its readers share. */
struct read_pool *node_read_pool(struct alder_node *node);
struct group_locks *node_group_locks(const struct alder_node *node);
struct cache *node_cache(struct alder_node *node);
struct handles *node_handles(struct alder_node *node);
struct attachment *node_attachment(struct alder_node *node);
struct uplink *node_uplink(struct alder_node *node);
struct idle_publishers *node_idle_publishers(struct alder_node *node);
/* A notice from this process, about no topic. */
void node_notice(struct alder_node *node, const char *kind, const char *message);
/* Newly seeded by the system. */
struct random node_random(void);
struct moment node_now(struct alder_node *node);
/* ALDER_INTERRUPTED once alder_interrupt has been called. Cheap enough for every turn of a long loop. */
enum alder_status node_check_interrupt(const struct alder_node *node, struct alder_error *err);

/* The steady_ms by which a timeout_ms of the public API runs out; MOMENT_NEVER for ALDER_FOREVER. */
uint64_t node_deadline_ms(struct alder_node *node, int timeout_ms);

/* The identity that an `as` names, lent until alder_close. Read only its id: the key can change. ALDER_NOT_FOUND. */
enum alder_status node_identity(struct alder_node *node, const char *as, const struct identity **out,
                                struct alder_error *err);
/* The name that an `as` stands for. */
const char *node_identity_name(const struct alder_node *node, const char *as);
/* After an identity has changed between root and device. */
enum alder_status node_reload_identities(struct alder_node *node, struct alder_error *err);
/* Adds one that node_identity gave. */
enum alder_status node_copy_identity(struct alder_node *node, const struct identity *identity, struct keyring *keyring,
                                     struct alder_error *err);
/* Adds every identity that is now in the folder. */
enum alder_status node_load_keyring(struct alder_node *node, struct keyring *keyring, struct alder_error *err);

#endif
