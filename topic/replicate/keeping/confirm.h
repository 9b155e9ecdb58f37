/* A reader's side of confirmation: a keeper asks whether this node has all that the keeper held at some moment, and is
 * told once that is on disk. See pins.h for the keeper's side. */
#ifndef ALDER_TOPIC_REPLICATE_KEEPING_CONFIRM_H
#define ALDER_TOPIC_REPLICATE_KEEPING_CONFIRM_H

#include "topic/replicate/publish/receipts.h"
#include "topic/replicate/records/taking.h"

enum { CHECK_HEADS_MAX = 16 };

struct confirm_link {
    uint64_t mark;       /* Of the keeper's open question; 0 if there is none. */
    uint64_t round;      /* A sync round after this one covers all that it asks about. */
    uint64_t compare_ms; /* When to start such a round. */
    struct buffer heads; /* As on the wire. */
    size_t head_count;
};

struct confirm {
    struct env *env;
    struct neighbours *neighbours;
    struct schedule *schedule;
    struct receipts *receipts;
    size_t annex;
    struct taking *taking;
};

void confirm_on_check(struct confirm *confirm, struct neighbour *from, const struct message *message,
                      struct dag_reader *items);
/* Whether a CHECK of that keeper's has yet to be answered. */
bool confirm_is_owed(const struct confirm *confirm, const struct neighbour *keeper);
void confirm_tick(struct confirm *confirm);
void confirm_forget(struct confirm *confirm, const struct neighbour *neighbour);

#endif
