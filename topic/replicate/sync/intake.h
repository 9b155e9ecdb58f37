/* Seals that neighbours send, pushed or fetched: into the history, or parked until their ancestors are there. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_INTAKE_H
#define ALDER_TOPIC_REPLICATE_SYNC_INTAKE_H

#include "topic/replicate/sync/backoff.h"
#include "topic/replicate/sync/schedule.h"

/* A seal that came before its ancestors. */
struct orphan {
    struct seal_key key;
    struct cid missing;
    bool ready;      /* The missing one has come. */
    uint64_t source; /* A neighbour's serial. */
    uint64_t parked_ms;
    struct buffer parcel; /* As on the wire. */
};

struct intake {
    struct env *env;
    struct neighbours *neighbours;
    struct changes *changes;
    struct tree *tree;
    struct schedule *schedule;
    struct backoff *backoff;
    ARRAY_OF(struct orphan) orphans;
    size_t orphan_bytes;
    bool told_of_gap;
};

/* One message's seals: how they came, and what became of them. */
struct delivery {
    struct neighbour *from;
    enum arrival_way way;
    bool asked; /* They answer a fetch of ours. */
    size_t received, admitted;
    size_t stuck; /* They lack ancestors or bodies, or were passed over. Sync fetches them again. */
};

/* Stops early if the sender is dropped, has to await a keeper's room, or a full quota starts the backoff. */
void intake_admit(struct intake *intake, struct delivery *delivery, size_t count, struct dag_reader *parcels);
/* This keeper has no room for that neighbour's next seal, which needs so many bytes. */
void intake_await_room(struct intake *intake, uint64_t source, uint64_t bytes);
/* Whether the seal is held, or parked. */
bool intake_has(const struct intake *intake, const struct seal_key *key);
void intake_tick(struct intake *intake);
/* A round has not brought the ancestors of what that neighbour pushed up to then. They lie below our floor, which it
 * did not know, so this has those seals fetched again, with witnesses. */
void intake_give_up(struct intake *intake, uint64_t source, uint64_t until_ms);
void intake_close(struct intake *intake);

#endif
