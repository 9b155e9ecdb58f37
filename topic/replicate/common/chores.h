/* What passes between a worker of a shared group and its replica.
 *
 * The worker's reader offers every event that it selects, in the order in which it reads them. The replica forgets
 * those that anyone has finished, and says which to start. The reader then finishes each of those. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_CHORES_H
#define ALDER_TOPIC_REPLICATE_COMMON_CHORES_H

#include "event/cipher.h"
#include "event/request.h"

enum {
    CHORES_WAITING_MAX = 4096, /* Offers that are not cleared. */
    CHORES_IN_HAND_MAX = 256,
    SHARED_GROUP_NAME_MAX = 255,
    WORKER_SILENCE_MS = 10000, /* A worker that takes no step for so long loses its events, until it takes another. */
};

enum chore_step {
    CHORE_OFFER,
    CHORE_FINISH, /* It need not have been offered. */
    CHORE_HOLD,   /* Only with the terms: it was started under an earlier host, and is still in hand. */
    CHORE_FORGET, /* It can no longer be read here. It counts as cleared, and is left to the other workers. */
};

/* One event. It has no padding, so that its bytes can go from a process to its host as they are. */
struct chore {
    struct cid event;
    struct cid id; /* The same for all its copies: its request's id, or else its CID. */
    struct key_id key;
    uint64_t lane;    /* A hash of its partition key; 0 if it has none. */
    uint64_t clock;   /* Its seal's. */
    uint64_t arrival; /* This and the next are the reader's own, and only handed back. */
    uint32_t index;
    uint32_t step;
};

_Static_assert(sizeof(struct chore) == 2 * CID_SIZE + KEY_ID_SIZE + 32, "a chore has no padding");

/* Sets all but the last three members. `event` is decoded from `encoded`, and decrypted if it is private; `key_id` is
 * the one that it had before that. */
enum alder_status chore_of(struct chore *out, struct slice encoded, const struct event *event, struct slice key_id,
                           uint64_t clock, enum linking linking, struct alder_error *err);

struct worker_terms {
    uint64_t ticket;                 /* The driver's own, repeated in the news. */
    const struct identity *identity; /* Must outlive the replica. NULL for any here that may work. */
    struct slice group;
    uint64_t nonce;    /* Random for each worker, and the same when it comes to a new host. */
    uint32_t capacity; /* How many events it may have in hand. */
};

enum worker_stage {
    WORKER_LOOKING, /* For the other workers and what they have finished. */
    WORKER_WORKING,
    WORKER_STOPPED, /* This and the next are the last news. */
    WORKER_FAILED,
};

/* The counts are since the terms. */
struct worker_news {
    enum worker_stage stage;
    uint32_t workers; /* Those that are live, with this one. */
    uint64_t cleared; /* Offers that are finished, by anyone, or forgotten. */
    uint64_t settled; /* So many from the first on are all cleared, so a later reader can start past them. */
    uint64_t saved;   /* So many of its finishes are on disk. Tell a new host of the rest. */
    const struct chore *starts;
    size_t start_count;
    const struct alder_error *cause; /* FAILED. */
};

#endif
