/* Who else has stored what this node published, and who agrees with it. It asks with a WATCH (see watchers.h). Each of
 * our seals is built on our earlier ones, so a receipt for one covers those too, unless they lie below the
 * floor of the node that gives it. Those are left behind, aloud, once no neighbour can take them. */
#ifndef ALDER_TOPIC_REPLICATE_RECEIPTS_H
#define ALDER_TOPIC_REPLICATE_RECEIPTS_H

#include "topic/history/read/ranges.h"
#include "topic/replicate/common/message.h"
#include "topic/replicate/replica.h"

struct neighbour;

enum { RECEIPTS_MAX = 1024 };

struct holder {
    uint8_t id[HOLDER_SIZE]; /* The same across its restarts, so that it is not counted twice. */
    uint64_t arrival;        /* Ours, of the latest of our seals that it has. */
    bool agrees;
};

/* One question, asked again further afield and less often until enough have answered. */
struct inquiry {
    size_t wanted; /* By the application. */
    unsigned tries;
    uint64_t asked_ms;
};

struct receipts {
    uint8_t self[HOLDER_SIZE];
    uint64_t origin; /* Names our watches. */
    uint64_t serial;
    struct held_seal own; /* Our latest seal, or one that holds a request of ours. */
    size_t unasked_bytes; /* Of all seals, from our first that no watch has named. */
    bool floors_due;      /* Seals of ours may lie below every neighbour's floor. */
    ARRAY_OF(struct holder) holders;
    struct inquiry copies;
    struct inquiry agreement;
    uint64_t agreement_serial; /* Watches and sync rounds up to these two are older than the question. */
    uint64_t agreement_round;
};

void receipts_open(struct replica *replica);
void receipts_close(struct replica *replica);
void receipts_tick(struct replica *replica);
void receipts_meet(struct replica *replica, struct neighbour *neighbour, const struct summary *summary);
void receipts_commit_failed(struct replica *replica);
void receipts_note_own(struct replica *replica, const struct held_seal *seal, size_t size_bytes);
/* Others' seals move the floors towards ours, which must be asked about before they get there. */
void receipts_note_other(struct replica *replica, size_t size_bytes);
/* A sync round has left us with all that a neighbour had. */
void receipts_note_level(struct replica *replica);
/* A receipt for one of our own watches. */
void receipts_take(struct replica *replica, struct neighbour *from, const struct message *receipt);
size_t receipts_agreeing(const struct replica *replica);

#endif
