/* One iterative look-up: whom to ask next, and when the nearest nodes have all answered. It sends nothing itself. */
#ifndef ALDER_DHT_LOOKUP_H
#define ALDER_DHT_LOOKUP_H

#include "dht/routing.h"

enum { LOOKUP_ALPHA = 3, LOOKUP_LEADS_MAX = 4 * DHT_K, LOOKUP_TIMEOUT_MS = 12000 };

/* A node that the look-up has heard of. */
struct lead {
    struct contact contact;
    enum { LEAD_NEW, LEAD_ASKED, LEAD_ANSWERED, LEAD_FAILED } state;
    bool extra;   /* Asked whatever its distance, and not counted among the nearest. */
    bool dialled; /* The question had to wait for a link. */
    uint8_t round;
    uint64_t asked_ms;
    uint64_t rank; /* Of the descriptor that it holds. */
};

struct lookup {
    struct node_id target;
    size_t width;                /* How many nearest nodes it is after. */
    bool hopeful;                /* One answer will probably do, so it starts with one question. */
    ARRAY_OF(struct lead) leads; /* Nearest first. */
};

/* A node that takes much longer than round_trip_ms is passed over, so a dead one delays a look-up only briefly. */
struct lookup_time {
    uint64_t now_ms;
    uint64_t round_trip_ms;
};

/* round is 1 for a contact of our own, and otherwise one more than that of the node that named it. Pointers to
 * leads last until the next offer. */
void lookup_offer(struct lookup *lookup, const struct contact *contact, unsigned round, bool extra);
struct lead *lookup_find(struct lookup *lookup, const struct node_id *id);
/* The next lead to ask, now marked as asked, or NULL. */
struct lead *lookup_next(struct lookup *lookup, struct lookup_time time);
/* The next lead whose answer is overdue for good, now marked as failed, or NULL. */
struct lead *lookup_next_overdue(struct lookup *lookup, uint64_t now_ms);
bool lookup_is_done(const struct lookup *lookup, struct lookup_time time);
/* When time alone next changes the answers above. */
uint64_t lookup_deadline_ms(const struct lookup *lookup, struct lookup_time time);
/* The longest chain of questions that it has asked, each prompted by the answer to the one before. */
unsigned lookup_rounds(const struct lookup *lookup);
void lookup_free(struct lookup *lookup);

#endif
