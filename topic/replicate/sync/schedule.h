/* Which neighbours a sync round is due with, and why. An announcement of what this node lacks first raises a doubt,
 * since the tree may be about to bring it. A round is due only if the doubt lasts. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_SCHEDULE_H
#define ALDER_TOPIC_REPLICATE_SYNC_SCHEDULE_H

#include "topic/replicate/broadcast/tree.h"

/* Why a round is due. Each holds more firmly than those before it. */
enum sync_cause {
    SYNC_NONE,
    SYNC_MEND,      /* The neighbour announced a seal that the tree did not bring. Void if that has come meanwhile. */
    SYNC_COMPARE,   /* Its digest differs. Void if ours has become the same, or a round has covered that digest. */
    SYNC_ANCESTORS, /* It pushed a seal whose ancestors are missing. */
    SYNC_AFRESH,
};

struct schedule_link {
    enum sync_cause due;
    uint64_t due_ms;         /* Not before then; the earliest goes first. */
    struct seal_key awaited; /* What the neighbour announced, if the tree failed to bring it; otherwise zero. */
    bool unmet;              /* We may lack what it had when we met. */
    bool owes_seals;         /* We have asked it for some, and not had them all. */
    bool awaits_room;        /* This keeper could not take one of its seals, and takes no more until it has room. */
    bool was_refused;        /* That has happened since we met. */
    unsigned empty_promises; /* Seals that it announced and did not have, since it last sent a new one. */
    uint64_t level_round;    /* The last round that left us with all that it had. */
    uint8_t level_digest[FINGERPRINT_SIZE]; /* Its digest before that round. */
    enum {
        DOUBT_NONE,
        DOUBT_SEAL,   /* It has `doubted`, and we wait for the tree to bring that. */
        DOUBT_DIGEST, /* Its digest differs, and we wait for both sides to come to rest. */
    } doubt;
    struct seal_key doubted;
    uint64_t doubt_ms; /* Since when. */
};

struct schedule {
    struct env *env;
    struct neighbours *neighbours;
    const struct changes *changes;
    const struct tree *tree;
    size_t annex;
    uint64_t rounds; /* Started so far. */
};

/* A longer round gives way to another neighbour's, so that no one of them can hold sync up. */
enum { SYNC_TURN_MS = 5000 };

static inline struct schedule_link *schedule_link(const struct schedule *schedule, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, schedule->annex);
}

/* With `afresh`, there is a round whatever the neighbour's summary says. */
void schedule_meet(struct schedule *schedule, struct neighbour *neighbour, bool afresh);
void schedule_on_have(struct schedule *schedule, struct neighbour *from, const struct message *message);
void schedule_tick(struct schedule *schedule);
void schedule_round(struct schedule *schedule, struct neighbour *neighbour, enum sync_cause cause);
/* A round afresh with every neighbour. */
void schedule_all(struct schedule *schedule);
/* A round afresh with the neighbours that await room. */
void schedule_room_gained(struct schedule *schedule);
/* Looks again at what the neighbour last announced, which no round has covered. */
void schedule_review(struct schedule *schedule, struct neighbour *neighbour);
/* This node has all that the neighbour had at that digest. */
void schedule_note_level(struct schedule *schedule, struct neighbour *neighbour, const uint8_t *digest);
/* Whether the digest shows that this node has all that the neighbour had. With a gap, it does not before their round.
 */
bool schedule_agrees(const struct schedule *schedule, const struct neighbour *neighbour, const uint8_t *digest);
/* The neighbour whose round is next: the most reliable, then the one that has waited longest. `except` is a serial. */
struct neighbour *schedule_next(struct schedule *schedule, uint64_t except);

#endif
