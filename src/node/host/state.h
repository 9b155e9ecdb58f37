/* What the parts of the host share. All of it belongs to the loop thread.
 *
 * Each turn reads what has come, takes the connections' frames, ticks the core, and writes what is due. The core's
 * callbacks must not enter it again, so they only queue frames and set marks that the turn acts on. */
#ifndef ALDER_NODE_HOST_STATE_H
#define ALDER_NODE_HOST_STATE_H

#include <stdatomic.h>
#include <uv.h>

#include "base/map.h"
#include "core/core.h"
#include "net/endpoint.h"
#include "node/extension.h"
#include "node/folder/clock.h"
#include "node/folder/names.h"
#include "node/host/connection.h"
#include "node/host/host.h"
#include "node/host/mending.h"
#include "node/host/network.h"
#include "node/host/router.h"

struct queued_notice {
    enum core_notice kind;
    struct cid topic;
    char text[ALDER_ERROR_SIZE];
};

struct host {
    const struct folder *folder;
    struct host_options options; /* Its pointers are good only while the host starts. */
    int lock_fd;

    /* Shared with the thread that starts and stops it. */
    pthread_t thread;
    int started_fd;
    struct alder_error start_outcome;
    atomic_bool stopping;
    uv_async_t wake;

    uv_loop_t loop;
    uv_timer_t timer;
    struct folder_clock clock;
    struct moment now; /* See host_now. */
    uint64_t started_ms;
    struct random random;
    struct identity_cache identities;
    struct verifier_pool *verifiers;
    struct writer *writer;
    struct database *database;
    struct core *core;
    bool committing;

    struct network network;
    struct connections connections;
    struct router router;
    void *extension_state;
    struct mending mending;
    struct map last_published;   /* Topic id to the arrival of the latest seal that a publish here ended in. */
    uint64_t last_noted_arrival; /* The latest of all those. */
    struct map vetted;           /* The set of topics whose replicas have vetting on. */
    bool vets_all;
    ARRAY_OF(struct cid) stored_topics; /* Since the last turn. */
    struct map reviewed_rules;          /* Topic id to a descriptor's CID: see rules_review. */
    bool topics_changed;
    ARRAY_OF(struct queued_notice) notices;
};

/* Reads the clock afresh. */
struct moment host_now(struct host *host);
/* For libuv callbacks, some of which run before the loop sleeps: makes sure that a turn follows. */
void host_want_turn(struct host *host);

/* Takes the folder's new identities into the keyring. A key that cannot be read gives a notice. */
void host_read_keys(struct host *host);
/* Looks in the folder for one that the keyring lacks. ALDER_NOT_FOUND if it is not there either. */
enum alder_status host_find_identity(struct host *host, const struct peer_id *peer, const struct identity **out,
                                     struct alder_error *err);

#endif
