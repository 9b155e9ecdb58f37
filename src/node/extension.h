/* How a layer above the node takes part in its work. The node is given one extension when it is opened, and runs a copy
 * of it in whichever process hosts the folder. No hook is NULL. */
#ifndef ALDER_NODE_EXTENSION_H
#define ALDER_NODE_EXTENSION_H

#include "alder.h"
#include "core/core.h"
#include "node/topic_ref.h"

/* ---- In the host ---- */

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

/* ---- For the calls that the extension adds to the library, where alder.h has nothing. Any thread may make these. ----
 */

const struct folder *extension_folder(const struct alder_node *node);
/* Has a running host call `folder_changed`. */
enum alder_status extension_tell_of_folder(struct alder_node *node, struct alder_error *err);
uint64_t extension_now_ms(struct alder_node *node);
/* The keys that an `as` and a `peer` name. ALDER_NOT_FOUND. */
enum alder_status extension_peer(struct alder_node *node, const char *peer, struct peer_id *out,
                                 struct alder_error *err);
enum alder_status extension_user(struct alder_node *node, const char *as, struct peer_id *out, struct alder_error *err);

/* Lends a view of each joined topic whose name starts with the prefix. It starts no node. */
typedef enum alder_status extension_visit(void *context, const struct history_view *view, struct alder_error *err);
enum alder_status extension_read_topics(struct alder_node *node, const char *prefix, extension_visit *visit,
                                        void *context, struct alder_error *err);
/* Moves a cursor group in a topic to a cursor, or (NULL) past all that is stored; but never back. */
enum alder_status extension_advance_group(struct alder_node *node, const char *group, const char *topic,
                                          const char *cursor, struct alder_error *err);

/* One handle for the ephemeral events of many topics, and for news of the marked ones. One thread uses it at a time. */
struct tuner;

struct tuner_news {
    enum { TUNER_EVENT, TUNER_CAUGHT_UP, TUNER_MARKED } kind;
    const struct cid *topic;   /* NULL for TUNER_MARKED. */
    const struct event *event; /* For TUNER_EVENT: decrypted. Those that `as` cannot read are left out. */
};
typedef enum alder_status tuner_hear(void *context, const struct tuner_news *news, struct alder_error *err);

/* Starts the node. Close *out whatever this returns. */
enum alder_status tuner_open(struct tuner **out, struct alder_node *node, const char *as, struct alder_error *err);
/* Accepts NULL. */
void tuner_close(struct tuner *tuner);
/* Joins the topic, and hears it from now on. */
enum alder_status tuner_follow(struct tuner *tuner, const struct topic_ref *topic, struct alder_error *err);
/* Hands over all that has come, without waiting for more. Deadlines are on the clock of extension_now_ms. */
enum alder_status tuner_take(struct tuner *tuner, tuner_hear *hear, void *context, uint64_t deadline_ms,
                             struct alder_error *err);
/* Waits until there may be news, or until alarm_ms, which also makes the handle ready later. Else ALDER_TIMEOUT. */
enum alder_status tuner_wait(struct tuner *tuner, uint64_t alarm_ms, uint64_t deadline_ms, struct alder_error *err);
void tuner_wake(struct tuner *tuner);
struct alder_handle *tuner_handle(const struct tuner *tuner);
int tuner_fd(const struct tuner *tuner);

#endif
