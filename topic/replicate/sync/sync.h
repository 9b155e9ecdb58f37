/* The asking half of sync. A round finds what one neighbour has and this node lacks, and fetches it. There is one round
 * at a time, so that nothing is downloaded twice; the other direction is the neighbour's own round. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_H
#define ALDER_TOPIC_REPLICATE_SYNC_H

#include "topic/replicate/sync/difference.h"
#include "topic/replicate/sync/intake.h"

/* Why a round is due. Each holds more firmly than those before it. */
enum sync_cause {
    SYNC_NONE,
    SYNC_MEND,      /* It announced a seal that the tree did not bring. Void if that has come meanwhile. */
    SYNC_COMPARE,   /* Its digest differs. Void if ours has become the same, or a round has covered that digest. */
    SYNC_ANCESTORS, /* It pushed a seal whose ancestors are missing. */
    SYNC_AFRESH,
};

struct sync_link {
    enum sync_cause due;
    uint64_t due_ms;         /* Not before then; the earliest goes first. */
    struct seal_key awaited; /* What it announced, if the tree failed to bring it; otherwise zero. */
    bool unmet;              /* We may lack what it had when we met. */
    bool owes_seals;         /* We have asked it for some, and not had them all. */
    unsigned strikes;        /* Rounds in a row that stalled or did not bring what they should. */
    unsigned empty_promises; /* Seals that it announced and did not have, since it last sent a new one. */
    uint64_t level_round;    /* The last round that left us with all that it had. */
    uint8_t level_digest[FINGERPRINT_SIZE]; /* Its digest before that round. */
};

struct sync_round {
    enum { ROUND_NONE, ROUND_COMPARING, ROUND_FETCHING, ROUND_COMMITTING } phase;
    uint64_t partner; /* A neighbour's serial. */
    uint64_t number;
    struct summary summary; /* The partner's, at the start. */
    struct seal_key awaited;
    bool mending;
    struct difference difference;
    uint64_t started_ms, heard_ms;
    uint64_t streaming; /* Seals still expected of the open FETCH. */
    uint64_t admitted, stuck;
    bool complete;  /* COMMITTING: nothing in the difference was left out. */
    uint64_t batch; /* COMMITTING: the next round would fetch again what is not committed yet. */
};

struct sync {
    uint64_t catch_up_until_ms; /* While replica_catch_up lasts; otherwise 0. */
    struct sync_round round;
    uint64_t rounds;    /* Started so far. */
    uint64_t exchange;  /* The number of the open question. */
    uint64_t fetched;   /* By the rounds of this catch-up. */
    uint64_t gained_ms; /* When a round last brought a new seal. */
};

void sync_tick(struct replica *replica);
void sync_close(struct replica *replica);
void sync_meet(struct replica *replica, struct neighbour *neighbour);
void sync_part(struct replica *replica, const struct neighbour *neighbour);
void sync_request(struct replica *replica, struct neighbour *neighbour, enum sync_cause cause);
/* Asks for a round that also grafts the link. */
void sync_mend(struct replica *replica, struct neighbour *neighbour, const struct seal_key *awaited);
/* Ends the running round, if there is one, and leaves its partner due. */
void sync_abandon(struct replica *replica);
/* Whether these seals answer the fetch that is under way. */
bool sync_awaits(const struct replica *replica, const struct neighbour *from, const struct message *seals);
void sync_on_ranges(struct replica *replica, struct neighbour *from, const struct message *message);
void sync_note_seals(struct replica *replica, struct neighbour *from, const struct message *message,
                     const struct intake_tally *tally);
/* Whether the running round makes up for a few seals that the tree lost or skipped, which are then pushed on. */
bool sync_is_mending(const struct replica *replica);
bool sync_is_caught_up(const struct replica *replica);
/* How many seals the running round has yet to bring, as far as is known. */
uint64_t sync_lacking(const struct replica *replica);

#endif
