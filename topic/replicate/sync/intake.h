/* Seals that neighbours send, pushed or fetched: into the history, or parked until their ancestors are there. */
#ifndef ALDER_TOPIC_REPLICATE_INTAKE_H
#define ALDER_TOPIC_REPLICATE_INTAKE_H

#include "topic/replicate/common/feed.h"

struct neighbour;

struct orphan {
    struct seal_key key;
    struct cid missing;
    bool ready; /* That one has come. */
    uint64_t source;
    uint64_t parked_ms;
    struct buffer parcel; /* As on the wire. */
};

struct intake {
    ARRAY_OF(struct orphan) orphans;
    size_t orphan_bytes;
    uint64_t resume_ms; /* Nothing is taken in before then, since there was no room for it. */
    uint64_t pause_ms;
    uint64_t refused_room; /* The room when the latest commit failed, if it was little; otherwise 0. */
};

/* What became of one message's seals. */
struct intake_tally {
    size_t received;
    size_t admitted;
    size_t stuck; /* They lack ancestors or bodies, or could not be judged. */
};

void intake_on_seals(struct replica *replica, struct neighbour *from, const struct message *message);
void intake_tick(struct replica *replica);
void intake_close(struct replica *replica);
bool intake_is_parked(const struct replica *replica, const struct seal_key *key);
/* Stops fetching and being pushed to, for longer each time, or until the disk has more room. */
void intake_commit_failed(struct replica *replica, const char *cause);

#endif
