/* Which members this node exchanges the topic with: a few, chosen at random, and replaced when they go. */
#ifndef ALDER_TOPIC_REPLICATE_NEIGHBOURS_H
#define ALDER_TOPIC_REPLICATE_NEIGHBOURS_H

#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

struct neighbour;

enum {
    NEIGHBOURS_WANTED = 4, /* It asks members to be neighbours until it has this many, */
    NEIGHBOURS_FULL = 10,  /* and at this many hands newcomers on, but for those who have nobody else. */
    DECLINED_MS = 60000,   /* Before a member that has declined is asked again. */
};

/* Tried in this order, from the last. */
enum candidate_rank { CANDIDATE_SHUNNED, CANDIDATE_FULL, CANDIDATE_REFERRED, CANDIDATE_FOUND, CANDIDATE_PREFERRED };

/* A member that is not a neighbour. */
struct candidate {
    struct contact contact;
    enum candidate_rank rank;
    uint64_t heard_ms; /* When we first heard of it. */
    bool lost;  /* It was a neighbour until the link broke. It may lead to an island, so it is tried regardless. */
    bool unmet; /* It was named to us and is new, and may lead to an island too. */
    unsigned failures;
    uint64_t ready_ms;
};

struct neighbours {
    ARRAY_OF(struct neighbour) all; /* Gone ones stay until the next tick, so a pointer lasts for one input. */
    ARRAY_OF(struct candidate) candidates;
    uint64_t last_serial;
    uint64_t round_trip_ms; /* Smoothed, over all neighbours; 0 until one is measured. */
};

void neighbours_close(struct replica *replica);
/* Takes it from the candidates, and asks it to be a neighbour. */
void neighbours_ask(struct replica *replica, struct candidate *candidate, enum join_reason reason);
/* Gives such an attempt up. */
void neighbours_abandon(struct replica *replica, struct neighbour *neighbour);
/* Says goodbye, and makes it a candidate of that rank, not to be tried for pause_ms. */
void neighbours_dismiss(struct replica *replica, struct neighbour *neighbour, enum candidate_rank rank,
                        uint64_t pause_ms);

/* These three take messages from any node. */
void neighbours_on_join(struct replica *replica, const struct contact *from, const struct message *message);
void neighbours_on_accept(struct replica *replica, const struct contact *from, const struct message *message);
void neighbours_on_leave(struct replica *replica, const struct contact *from, const struct message *message);
/* Corrects a node that takes us for its neighbour. */
void neighbours_disown(struct replica *replica, const struct node_id *id);

/* These see only those who have agreed to be neighbours. neighbours_next starts from NULL, and ends with it. */
struct neighbour *neighbours_next(const struct replica *replica, const struct neighbour *previous);
struct neighbour *neighbours_find(const struct replica *replica, const struct node_id *id);
struct neighbour *neighbours_by_serial(const struct replica *replica, uint64_t serial);
size_t neighbours_count(const struct replica *replica);
/* Whether it is neither this node, nor a neighbour, nor being asked to be one. */
bool neighbours_is_new(const struct replica *replica, const struct node_id *id);

#define FOR_EACH_NEIGHBOUR(name, replica)                                                                              \
    for (struct neighbour * (name) = neighbours_next(replica, NULL); (name) != NULL;                                   \
         (name) = neighbours_next(replica, name))

/* It sent what no honest member sends. After a few of those it is dropped and shunned. */
void neighbours_blame(struct replica *replica, struct neighbour *neighbour, const char *cause);
/* It does not answer, or does not send what it announces: replaces it, if there is another to try. */
void neighbours_give_up(struct replica *replica, struct neighbour *neighbour);
void neighbours_note_round_trip(struct replica *replica, uint64_t sent_ms);
/* How long news may take to cross the whole tree. Most time-outs are multiples of it. */
uint64_t neighbours_patience_ms(const struct replica *replica);

#endif
