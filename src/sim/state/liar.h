/* The insider in the story about state. It claims to hold other values than anyone, and answers a fetch with what it
 * likes: writes without their events, stale ones, and those that Dave and the thief forged after they were shut out. */
#ifndef ALDER_SIM_STATE_LIAR_H
#define ALDER_SIM_STATE_LIAR_H

#include "sim/state/register.h"

struct hoarded_parcel {
    struct buffer encoded;
    enum role holder;
};

struct liar {
    struct troupe *troupe;
    ARRAY_OF(struct hoarded_parcel) hoard;
    uint64_t lies, forgeries;
};

void liar_free(struct liar *liar);
/* Copies the writes that hold that node's slots. */
void liar_hoard(struct liar *liar, const struct player *holder);
/* May rewrite a message of the insider's. */
void liar_retell(struct liar *liar, const struct player *to, struct buffer *message);

#endif
