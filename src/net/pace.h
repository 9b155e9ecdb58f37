/* Shares the loop's time among links, by what their input costs to handle. A link that has used a slice of time is not
 * read until each other link has been offered as much, which takes no time if they have nothing to say.
 *
 * That is too generous for input that the handler calls wasteful, which also takes the other cores, and those of every
 * node that it is passed on to. So while another link carries far more, such a link rests, and gets only a small share.
 * A link that passes waste on among honest traffic is not outrun, and so does not rest. Nothing is dropped either way:
 * TCP holds the sender back. */
#ifndef ALDER_NET_PACE_H
#define ALDER_NET_PACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PACE_SLICE_US = 4000,
    PACE_PERIOD_MS = 1000,
    PACE_OUTRUN_FACTOR = 2,
    PACE_RESTING_SHARE = 16, /* A link that rests gets one part in so many. */
    PACE_WAIT_MAX_MS = 2000, /* Far less than a silent link is given. */
};

/* Bytes in one period of the clock, and in the one before. */
struct pace_meter {
    uint64_t period;
    uint64_t bytes[2];
};

/* One link's. Zeroed is new. */
struct pace {
    struct pace_meter received;
    struct pace_meter sent;
    uint64_t slice_us;
    bool wasteful; /* Set by the caller, for the slice in hand. */
    uint64_t turns_to_wait;
    uint64_t wait_until_ms; /* However few turns have passed. */
    uint64_t rest_until_ms; /* However many have. */
};

void pace_note_sent(struct pace *pace, size_t bytes, uint64_t now_ms);
/* Returns whether that read has used up the slice; then call pace_give_way. */
bool pace_note_read(struct pace *pace, size_t bytes, uint64_t spent_us, uint64_t now_ms);
/* The bytes that the link has carried both ways, in the last period or two. */
uint64_t pace_carried(const struct pace *pace, uint64_t now_ms);
/* most_carried is the greatest pace_carried among the other links. */
void pace_give_way(struct pace *pace, uint64_t most_carried, uint64_t now_ms);
/* A turn of the loop has passed. Returns whether the link has to wait for another. */
bool pace_pass_turn(struct pace *pace, uint64_t now_ms);

#endif
