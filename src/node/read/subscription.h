/* Following topics: the history, and then what arrives. */
#ifndef ALDER_NODE_READ_SUBSCRIPTION_H
#define ALDER_NODE_READ_SUBSCRIPTION_H

#include "node/read/membership.h"

struct subscription;

/* Borrows a merge that is initialised, and opens its lease. Free *out whatever this returns. */
enum alder_status subscription_open(struct subscription **out, struct merge *merge,
                                    const struct alder_read_options *options, struct alder_error *err);
/* Accepts NULL. */
void subscription_free(struct subscription *subscription);
/* Fills merge->presenter.event. It waits until the merge's deadline. */
enum alder_status subscription_next(struct subscription *subscription, struct alder_error *err);
/* The event that it continues after, if it was started from a bookmark; else NULL. */
const struct replay_position *subscription_bookmark(const struct subscription *subscription);
/* NULL without a group. */
struct membership *subscription_membership(const struct subscription *subscription);

#endif
