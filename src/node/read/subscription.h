/* Following topics: the history, and then what arrives. */
#ifndef ALDER_NODE_READ_SUBSCRIPTION_H
#define ALDER_NODE_READ_SUBSCRIPTION_H

#include "node/read/feed.h"
#include "node/read/membership.h"

/* The ephemeral seal being given out. It borrows from the feed's last item. */
struct passing {
    struct source *source;
    struct dag_list cids, bodies;
    struct replay_position next;
    struct peer_id device;
};

struct subscription {
    struct merge *merge;
    struct feed *feed;
    struct membership *membership; /* NULL without a group. */
    struct live_position start;
    struct replay_position bookmarked; /* The event that it continues after. Zeroed without a bookmark. */
    bool seeks_bookmark; /* Nothing is given until that event is here, or it is clear that it is not coming. */
    struct passing passing;
    size_t followed;          /* The merge's first so many sources. */
    size_t sources_caught_up; /* How many the host has said that of. */
    /* The damage that was last reported and may still be there: a hash of its description, and how it was met. */
    struct cid reported;
    bool reported_as_awaited;
    bool round_due;
    bool searching; /* The first look for a pattern's topics is not over. */
    bool caught_up; /* As of this round's start. */
    bool said_caught_up;
};

/* Takes a zeroed one, to be freed whatever this returns. Borrows a merge that is initialised, and opens its lease. */
enum alder_status subscription_open(struct subscription *subscription, struct merge *merge,
                                    const struct alder_read_options *options, struct alder_error *err);
/* Accepts a zeroed one. */
void subscription_free(struct subscription *subscription);
/* Fills merge->presenter.event. It waits until the merge's deadline. */
enum alder_status subscription_next(struct subscription *subscription, struct alder_error *err);

#endif
