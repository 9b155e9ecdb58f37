/* The replica's state, and what its parts share. Only topic/replicate includes this. */
#ifndef ALDER_TOPIC_REPLICATE_STATE_H
#define ALDER_TOPIC_REPLICATE_STATE_H

#include "topic/history/read/ranges.h"
#include "topic/replicate/broadcast/ephemeral.h"
#include "topic/replicate/broadcast/survey.h"
#include "topic/replicate/broadcast/tree.h"
#include "topic/replicate/common/feed.h"
#include "topic/replicate/common/mend.h"
#include "topic/replicate/mesh/neighbours.h"
#include "topic/replicate/mesh/recruit.h"
#include "topic/replicate/publish/queue.h"
#include "topic/replicate/publish/receipts.h"
#include "topic/replicate/publish/watchers.h"
#include "topic/replicate/record.h"
#include "topic/replicate/requests/ledger.h"
#include "topic/replicate/requests/offers.h"
#include "topic/replicate/requests/requests.h"
#include "topic/replicate/requests/sealer.h"
#include "topic/replicate/sync/serve.h"
#include "topic/replicate/sync/sync.h"

#define KEY_END ((struct seal_key){.clock = UINT64_MAX})

struct neighbour {
    struct candidate member;
    enum { NEIGHBOUR_DIALLING, NEIGHBOUR_JOINING, NEIGHBOUR_ACTIVE, NEIGHBOUR_GONE } phase;
    enum join_reason reason;
    uint64_t serial;   /* Names it within this replica, from 1; never used again. */
    uint64_t since_ms; /* In this phase. */
    unsigned faults;
    struct seal_key met_floor; /* Its floor when we met: it takes nothing of ours from below that. */
    struct tree_link tree;
    struct survey_link survey;
    struct sync_link sync;
    struct serve_link serve;
    struct offer_link offers;
    struct budget watch_budget;
    struct budget ephemeral_budget;
    struct budget orphan_budget;
};

struct replica {
    struct replica_node *node;
    void *context;
    struct history *history;
    struct moment now;
    uint64_t wake_ms;
    uint64_t opened_ms;
    uint64_t upkeep_ms;      /* The history's upkeep waits until then, after a failure. */
    uint64_t upkeep_arrival; /* The last arrival when upkeep last ran. */
    uint64_t complained_ms;  /* Of the store. */
    uint64_t written_batch;
    bool commit_seen; /* The feed has yet to look. */
    bool progressed;  /* The driver is to be told. */
    bool may_seal;
    bool stalled; /* For room in the overlay. */
    bool closing;
    bool view_open; /* For this input. */
    struct history_view view;
    struct buffer scratch; /* Freed after each tick. */

    struct neighbours neighbours;
    struct recruit recruit;
    struct feed feed;
    struct tree tree;
    struct survey survey;
    struct intake intake;
    struct sync sync;
    struct mend mend;
    struct queue queue;
    struct receipts receipts;
    struct watchers watchers;
    struct record_state record;
    struct pool pool;
    struct requests requests;
    struct offers offers;
    struct sealer sealer;
    struct ledger ledger;
    struct ephemeral ephemeral;
};

static inline uint64_t greatest(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Time. A tick runs every part, and each says again when it next has work. */

/* Starts an input, and asks for a tick. */
void replica_enter(struct replica *replica, struct moment now);

static inline void replica_wake(struct replica *replica, uint64_t at_ms)
{
    replica->wake_ms = min_u64(replica->wake_ms, at_ms);
}

/* Whether that time has come. If not, there will be a tick when it does. */
static inline bool replica_due(struct replica *replica, uint64_t at_ms)
{
    if (at_ms > replica->now.steady_ms)
        replica_wake(replica, at_ms);
    return at_ms <= replica->now.steady_ms;
}

uint64_t replica_random(struct replica *replica, uint64_t bound);
/* Within a quarter either way. */
uint64_t replica_jitter(struct replica *replica, uint64_t ms);

/* The store. */

/* The committed history; NULL if it cannot be read. */
const struct history_view *replica_view(struct replica *replica);
/* Whether there is no need to fetch it. True for the zero key. */
bool replica_holds(struct replica *replica, const struct seal_key *key);
/* Whether that is the digest of our committed history. */
bool replica_agrees(const struct replica *replica, const uint8_t digest[FINGERPRINT_SIZE]);
/* If not, there will be a tick when it may. */
bool replica_may_write(struct replica *replica);
/* Call after writing. It sets written_batch. */
void replica_wrote(struct replica *replica);
bool replica_is_durable(const struct replica *replica, uint64_t batch);

enum { ROW_PREFIX_SIZE = TOPIC_NUMBER_SIZE + 1 };

/* A key in one of the replica's tables: the topic's number, the kind of row, and what tells such rows apart. */
struct row_key {
    uint8_t bytes[ROW_PREFIX_SIZE + CID_SIZE];
    size_t len;
};

enum row_kind {
    ROW_RECORD = 'r',
    ROW_POOL = 'p',
    ROW_SEALED = 'w',
    ROW_REFUSED = 'f',
    ROW_PUBLISH_KEY = 'k',
    ROW_SESSION = 's'
};

struct row_key row_key_of(const struct topic_state *topic, enum row_kind kind, struct slice rest);

static inline struct slice row_key_view(const struct row_key *key)
{
    return (struct slice){key->bytes, key->len};
}

/* Both leave a failure to the next commit, which reports it. Put takes over the value. */
void replica_put(struct replica *replica, enum store_table table, const struct row_key *key, struct buffer *value);
void replica_delete(struct replica *replica, enum store_table table, const struct row_key *key);
/* With what is not committed yet. */
struct store *replica_rows(const struct replica *replica);

/* Neighbours. */

void replica_send(struct replica *replica, const struct node_id *to, const struct message *message);
/* Sends the message with that list, and frees the list. */
void replica_send_list(struct replica *replica, const struct node_id *to, struct message *message,
                       struct message_list *list);
/* If not, there will be a tick when it has. */
bool replica_has_room(struct replica *replica, const struct neighbour *neighbour, enum replica_lane lane);
/* Each tells every part. */
void replica_neighbour_met(struct replica *replica, struct neighbour *neighbour, const struct summary *summary);
void replica_neighbour_gone(struct replica *replica, struct neighbour *neighbour);

/* Failures. */

/* Whether the status is ALDER_OK. Anything else but ALDER_END is reported, and there will be a tick to try again. */
bool replica_check(struct replica *replica, enum alder_status status, const struct alder_error *err);
/* Counts a message that does not decode, and blames its sender. */
void replica_malformed(struct replica *replica, struct neighbour *from, const struct alder_error *cause);
/* Does that if the reader has failed. */
bool replica_well_formed(struct replica *replica, struct neighbour *from, const struct dag_reader *reader);
void replica_notify(struct replica *replica, enum replica_notice kind, const char *format, ...) ERROR_FORMAT(3);

#endif
