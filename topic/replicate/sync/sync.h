/* The asking half of sync. A round finds what one neighbour has and this node lacks, and fetches it. There is one round
 * at a time, so that nothing is downloaded twice; the other direction is the neighbour's own round. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_SYNC_H
#define ALDER_TOPIC_REPLICATE_SYNC_SYNC_H

#include "topic/replicate/mesh/recruit.h"
#include "topic/replicate/records/pass.h"
#include "topic/replicate/sync/difference.h"
#include "topic/replicate/sync/refill.h"
#include "topic/replicate/values/walk.h"

struct sync_round {
    enum { ROUND_NONE, ROUND_COMPARING, ROUND_FETCHING, ROUND_RECORDS, ROUND_VALUES, ROUND_COMMITTING } phase;
    uint64_t partner; /* A neighbour's serial. */
    uint64_t number;
    struct summary summary; /* The partner's, at the start. */
    struct seal_key awaited;
    bool mending;
    struct difference difference;
    struct pass pass;
    enum { PASSED_NEVER, PASSED_FIRST, PASSED_LAST } passed; /* Over the records, before the seals and after them. */
    bool has_passed;
    uint64_t records_taken, writes_taken;
    struct seal_key gap;              /* This node's, at the start. */
    struct seal_key refilled_through; /* See refill_write_fetch. */
    uint64_t started_ms, heard_ms;
    uint64_t streaming; /* Seals still expected of the open FETCH. */
    uint64_t admitted, stuck;
    bool complete;  /* COMMITTING: nothing in the difference was left out. */
    uint64_t batch; /* COMMITTING: the next round would fetch again what is not committed yet. */
};

struct sync {
    struct env *env;
    struct neighbours *neighbours;
    const struct changes *changes;
    struct recruit *recruit;
    struct tree *tree;
    struct taking *taking;
    struct schedule schedule;
    struct backoff backoff;
    struct intake intake;
    struct refill refill;
    struct walk walk;
    struct sync_round round;
    uint64_t exchange;          /* The number of the open question. */
    uint64_t fetched;           /* By the rounds of this catch-up. */
    uint64_t gained_ms;         /* When a round last brought a new seal. */
    bool may_seal;              /* The wait after opening, for others' seals to build ours on, is over. */
    uint64_t catch_up_until_ms; /* While the driver's catch-up lasts; otherwise 0. */
};

void sync_close(struct sync *sync);
/* Ends the running round if it has stalled or is committed. True if that left us with all that its partner had. */
bool sync_tick(struct sync *sync);
/* Starts the next round, if one is due and none is running, and ends the waits for others' seals that are over. */
void sync_advance(struct sync *sync);
void sync_part(struct sync *sync, const struct neighbour *neighbour);
/* What came is lost: ends the running round, if there is one, and starts over with every neighbour. */
void sync_abandon(struct sync *sync);
void sync_on_ranges(struct sync *sync, struct neighbour *from, const struct message *message);
/* Pushed or fetched. */
void sync_on_seals(struct sync *sync, struct neighbour *from, const struct message *message, struct dag_reader *items);
/* The answers to a pass. */
void sync_on_records(struct sync *sync, struct neighbour *from, const struct message *message,
                     struct dag_reader *items);
/* The answers to a walk. */
void sync_on_values(struct sync *sync, struct neighbour *from, const struct message *message, struct dag_reader *items);
void sync_on_withheld(struct sync *sync, struct neighbour *from, const struct message *message);
/* As replica_catch_up. */
void sync_catch_up(struct sync *sync);
bool sync_is_caught_up(const struct sync *sync);
/* How many seals the running round has yet to bring, as far as is known. */
uint64_t sync_lacking(const struct sync *sync);

#endif
