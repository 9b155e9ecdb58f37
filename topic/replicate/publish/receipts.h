/* Who else has stored what this node published, and who agrees with it. The node asks with a WATCH (see watchers.h).
 * Each of our seals is built on our earlier ones, so a receipt for one covers those too, unless they lie below the
 * floor of the node that gives it. Those are left behind, aloud, once no neighbour can take them. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_RECEIPTS_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_RECEIPTS_H

#include "topic/replicate/publish/bookmark.h"
#include "topic/replicate/sync/schedule.h"

enum { RECEIPTS_MAX = 1024, WATCH_HOPS_MAX = 8 };

/* One question, asked again further afield and less often until enough have answered. */
struct inquiry {
    size_t wanted; /* By the application. */
    unsigned tries;
    uint64_t asked_ms;
};

struct receipts {
    struct env *env;
    struct neighbours *neighbours;
    struct schedule *schedule;
    struct bookmark *bookmark;
    struct bookmark_row *known; /* The bookmark's: our latest seal, and its holders. */
    uint8_t self[HOLDER_SIZE];
    uint64_t origin; /* Names our watches. */
    uint64_t serial;
    size_t unasked_bytes; /* Of all seals, from our first that no watch has named. */
    bool floors_due;      /* Seals of ours may lie below every neighbour's floor. */
    struct inquiry copies;
    struct inquiry agreement;
    uint64_t agreement_serial; /* Watches and sync rounds up to these two are older than the question. */
    uint64_t agreement_round;
};

void receipts_init(struct receipts *receipts, struct schedule *schedule, struct bookmark *bookmark);
void receipts_tick(struct receipts *receipts, bool caught_up);
void receipts_meet(struct receipts *receipts);
void receipts_commit_failed(struct receipts *receipts);
void receipts_on_change(struct receipts *receipts, const struct history_change *change);
/* Receipts are wanted for this seal, unless they are for a later one already. */
void receipts_note_own(struct receipts *receipts, const struct held_seal *seal, size_t size_bytes);
/* A sync round has left us with all that a neighbour had. */
void receipts_note_level(struct receipts *receipts);
/* A receipt for one of our own watches. */
void receipts_take(struct receipts *receipts, struct neighbour *from, const struct message *receipt);
/* As replica_seek_copies and replica_seek_agreement. */
void receipts_seek_copies(struct receipts *receipts, size_t copies);
void receipts_seek_agreement(struct receipts *receipts, size_t members);
size_t receipts_agreeing(const struct receipts *receipts);

#endif
