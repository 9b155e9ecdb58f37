/* Who else has stored what this node published, and who agrees with it. The node asks with a WATCH (see watchers.h).
 * It asks every neighbour again when they meet, and takes back the receipt of one that has lost what it had. */
#ifndef ALDER_TOPIC_REPLICATE_PUBLISH_RECEIPTS_H
#define ALDER_TOPIC_REPLICATE_PUBLISH_RECEIPTS_H

#include "topic/replicate/publish/coverage.h"
#include "topic/replicate/sync/schedule.h"

enum { RECEIPTS_MAX = 1024, WATCH_HOPS_MAX = 8 };

/* One question, asked again further afield and less often until enough have answered. */
struct inquiry {
    size_t wanted; /* By the application. */
    unsigned tries;
    uint64_t asked_ms;
};

struct receipts_link {
    bool asked;    /* About our latest seal, since we met. */
    bool answered; /* So we know which holder it is. */
};

struct receipts {
    struct env *env;
    struct neighbours *neighbours;
    struct schedule *schedule;
    struct bookmark *bookmark;
    struct coverage *coverage;
    size_t annex;
    struct bookmark_row *known; /* The bookmark's: our latest seal, and its holders. */
    uint8_t self[HOLDER_SIZE];
    uint64_t origin; /* Names our watches. */
    uint64_t serial;
    size_t unasked_bytes;   /* Of all seals, from our first that no watch has named. */
    uint64_t urgent_until;  /* Carrying waits for receipts up to this arrival. */
    uint64_t left_until;    /* The arrival of the last seal that was left behind since the replica opened. */
    struct cid reviewed_by; /* The descriptor that the holders were last judged by. */
    struct inquiry copies;
    struct inquiry agreement;
    uint64_t agreement_serial; /* Watches and sync rounds up to these two are older than the question. */
    uint64_t agreement_round;
    /* An event is of no use without its key, so a receipt counts only if its holder has our latest signed record too.
     */
    bool held_back;        /* The owner sets it while a record that our events need has yet to be written. */
    uint64_t named_record; /* The serial of the record that our watches name, */
    struct buffer record;  /* and its CID, encoded; empty if they name none. The owner frees it. */
    uint64_t stale_serial; /* The watches up to this one named an earlier record. */
    struct inquiry record_copy;
};

void receipts_init(struct receipts *receipts, struct schedule *schedule, struct coverage *coverage, size_t annex);
void receipts_tick(struct receipts *receipts, bool caught_up);
void receipts_meet(struct receipts *receipts);
void receipts_commit_failed(struct receipts *receipts);
void receipts_on_change(struct receipts *receipts, const struct history_change *change);
/* Receipts are wanted for this seal, which holds a request of ours, unless they are for a later one already. */
void receipts_note_request(struct receipts *receipts, const struct held_seal *seal);
/* Asks without delay about all that has been sealed here so far. */
void receipts_ask_afresh(struct receipts *receipts);
/* Asks one neighbour about one of our seals. False if its link has no room. */
bool receipts_ask_about(struct receipts *receipts, const struct neighbour *neighbour, const struct held_seal *seal);
/* A sync round has left us with all that a neighbour had. */
void receipts_note_level(struct receipts *receipts);
/* A receipt for one of our own watches. */
void receipts_take(struct receipts *receipts, struct neighbour *from, const struct message *receipt);
/* As replica_seek_copies and replica_seek_agreement. */
void receipts_seek_copies(struct receipts *receipts, size_t copies);
void receipts_seek_agreement(struct receipts *receipts, size_t members);
/* Whether no other node is known to have the latest signed record that was made here in a private topic. */
bool receipts_await_record(const struct receipts *receipts);
/* As replica_copies. */
size_t receipts_copies(const struct receipts *receipts, uint64_t arrival);
size_t receipts_agreeing(const struct receipts *receipts);

#endif
