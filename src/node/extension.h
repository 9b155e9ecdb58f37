/* How a layer above the node takes part in its work. The node is given one extension when it is opened, and runs a copy
 * of it in whichever process hosts the folder. No hook is NULL. */
#ifndef ALDER_NODE_EXTENSION_H
#define ALDER_NODE_EXTENSION_H

#include "core/core.h"
#include "node/topic_ref.h"

/* What the host lends to its extension, from `start` to `stop`. */
struct extension_host {
    const struct folder *folder;
    struct core *core;       /* What is written to its overlay is committed with the topics' own rows. */
    struct store *committed; /* The store without the overlay. */
    const struct keyring *keyring;
    struct random *random;
    const struct moment *now; /* The host keeps it current. */
    uint32_t fanout_on_write_limit;

    void *context; /* The first argument of the calls below. */
    /* Does nothing if the topic is joined. */
    enum alder_status (*join)(void *context, const struct topic_ref *topic, struct alder_error *err);
    /* Takes the folder's new identities into the keyring. */
    void (*read_keys)(void *context);
    /* Tells the node's operator, and has a damaged store mended. topic can be NULL. */
    void (*report)(void *context, const struct cid *topic, const struct alder_error *failure);
};

struct extension {
    /* Judges an event's plain content under its topic's rules, which can be NULL. The host refuses to publish an event
     * that fails, and readers refuse a private one after decrypting it. Any thread calls this; the host's loop thread
     * calls all the other hooks. */
    enum alder_status (*check_content)(const struct descriptor *rules, const struct event *event,
                                       struct alder_error *err);

    /* The host keeps this many bytes for `state`. They are zero until `start`, and other hooks can come before that. */
    size_t state_size;
    void (*start)(void *state, const struct extension_host *host);
    void (*stop)(void *state);
    /* Once in each turn of the loop, before the clients are served. */
    void (*turn)(void *state);
    uint64_t (*deadline_ms)(const void *state);

    /* These two come from inside the core, and must not call it. */
    void (*topic_changed)(void *state, const struct cid *topic); /* By a commit, or in its members or its sync. */
    void (*publish_ended)(void *state, const struct replica_result *result); /* For tickets below 1 << SEQUENCE_BITS. */

    void (*topic_joined)(void *state, const struct cid *topic);
    /* The topic may have been opened or closed. After `start`, this comes for each open one. */
    void (*topic_stirred)(void *state, const struct cid *topic);
    /* A client has changed the folder's files. The keyring is already up to date. */
    void (*folder_changed)(void *state);
    /* This node has written a version of a topic's rules; `before` is NULL for the first. */
    enum alder_status (*rules_written)(void *state, const struct descriptor *before, const struct descriptor *after,
                                       struct alder_error *err);

    /* Whether a commit to the topic is news for the clients that have sent CONTROL_HEAR_MARKED. */
    bool (*is_marked)(const void *state, const struct cid *topic);
    /* A client has begun to wait for the topic's sync or copies, and may stop the node afterwards. */
    void (*wait_began)(void *state, const struct cid *topic);
    /* Whether that wait should go on for the extension's own work. It must be so for a few seconds at most. */
    bool (*holds_up)(const void *state, const struct cid *topic);
};

#endif
