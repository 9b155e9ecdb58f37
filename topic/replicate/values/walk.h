/* The asking half of reconciling values. Sync cannot bring a write whose seal lies below this node's floor, in its gap,
 * or is held by nobody any more. So a round ends with a walk through all the slots, if the partner's holders differ: it
 * compares them range by range, and fetches the writes that beat this node's. */
#ifndef ALDER_TOPIC_REPLICATE_VALUES_WALK_H
#define ALDER_TOPIC_REPLICATE_VALUES_WALK_H

#include "topic/replicate/mesh/neighbours.h"
#include "topic/replicate/values/ranges.h"

struct walk_link {
    bool has_told; /* It has values, and these two are its latest word of them. */
    uint8_t holders[FINGERPRINT_SIZE];
    bool has_kept;
    bool owed;              /* A walk is to be made, */
    uint64_t not_before_ms; /* from then on. */
    unsigned idle_walks;    /* In a row, that took nothing. */
    struct value_slot from; /* Where a walk that was broken off goes on. */
};

struct walk {
    struct env *env;
    struct neighbours *neighbours;
    struct changes *changes;
    size_t annex;
    uint64_t judgings, lacking; /* As the history had them at the last tick. */

    /* The walk that is running. */
    struct walking {
        uint64_t partner;                   /* A neighbour's serial; 0 if there is no walk. */
        ARRAY_OF(struct slot_range) ranges; /* Those being compared, or that differ. */
        bool is_fetching;
        bool is_resumed, has_ended;
        struct value_slot compared_last, fetched_last;
        uint64_t questions, idleness, taken, refused;
    } now;
};

void walk_on_have(struct walk *walk, const struct neighbour *from, const struct message *message);
/* Notes when this node may have lost holders, or may take what it refused. */
void walk_tick(struct walk *walk);
void walk_room_gained(struct walk *walk);
/* Whether a walk is owed, and its time has come. If not, there will be a tick when it does. */
bool walk_is_due(struct walk *walk, const struct neighbour *neighbour);

/* Starts one if it could bring anything. Under a flood holders always differ, so unless it is urgent there is a pause
 * between two, and it is then only owed. */
void walk_begin(struct walk *walk, const struct neighbour *partner, bool is_urgent);
/* Sends the next question under that number. False if the walk is over, or there is none. */
bool walk_ask(struct walk *walk, const struct neighbour *partner, uint64_t exchange);
/* Takes an answer of either type, and returns how many writes it added. Fails the reader for a fault. */
size_t walk_on_answer(struct walk *walk, const struct neighbour *partner, const struct message *message,
                      struct dag_reader *items);
/* Ends it early, if it is running. The rest is then owed. */
void walk_abandon(struct walk *walk);

#endif
