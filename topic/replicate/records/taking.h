/* Taking in the signed records that a neighbour sends, and knowing whether it has others that this node lacks. */
#ifndef ALDER_TOPIC_REPLICATE_RECORDS_TAKING_H
#define ALDER_TOPIC_REPLICATE_RECORDS_TAKING_H

#include "topic/replicate/mesh/neighbours.h"
#include "topic/replicate/sets/set.h"

enum { RECORDS_PER_MESSAGE = MEMBERS_PER_ANSWER };

/* What this node may lack of a neighbour's records. */
struct taking_link {
    uint8_t digest[FINGERPRINT_SIZE]; /* Of its records, as it last told; zero if that is out of date. */
    bool owed;                        /* A pass is to be made (see pass.h), */
    uint64_t owed_ms;                 /* from then on. */
    bool passing;
    bool lacked_room;  /* For one of its records that protect or open events, in the latest pass or since. */
    unsigned refusals; /* Passes in a row that left records behind. */
    uint64_t position; /* It needs none of our records up to this serial pushed. */
};

struct taking {
    struct env *env;
    struct neighbours *neighbours;
    size_t annex;
};

/* What became of one message's records. */
struct haul {
    size_t taken;
    size_t refused; /* They may be taken later, when the rules or the seals that they need are here. */
    bool lacked_room;
    struct seal_key last; /* The place of the last. */
};

static inline struct taking_link *taking_link(const struct taking *taking, const struct neighbour *neighbour)
{
    return neighbour_annex(neighbour, taking->annex);
}

/* Fails the reader for a record that no honest member sends. */
struct haul taking_read(struct taking *taking, struct neighbour *from, size_t count, struct dag_reader *items);
/* From a neighbour, or from a partner that is depositing. */
void taking_on_push(struct taking *taking, struct neighbour *from, size_t count, struct dag_reader *items);
void taking_on_have(struct taking *taking, struct neighbour *from, const struct message *message);
/* Records were left behind: asks again later, and less often each time. */
void taking_put_off(struct taking *taking, const struct neighbour *neighbour);
void taking_room_gained(struct taking *taking);
void taking_commit_failed(struct taking *taking);

/* Whether a pass is owed, now or later. */
bool taking_is_owed(struct taking *taking, const struct neighbour *neighbour);
/* Whether its time has come too. If not, there will be a tick when it does. */
bool taking_is_due(struct taking *taking, const struct neighbour *neighbour);
/* Whether this node has taken all the neighbour's records that it has heard of, but for those that the rules refuse. */
bool taking_is_level(struct taking *taking, const struct neighbour *neighbour);

#endif
