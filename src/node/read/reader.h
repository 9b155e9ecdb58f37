/* The handle behind alder_log and alder_subscribe. */
#ifndef ALDER_NODE_READ_READER_H
#define ALDER_NODE_READ_READER_H

#include "node/read/merge.h"
#include "topic/history/read/resume.h"

struct subscription;

struct alder_reader {
    struct merge merge;
    struct subscription *subscription; /* NULL for a log. */
    /* alder_reader_repeats': what led up to a subscription's bookmark, and to the event that was ahead of that. */
    struct ancestry bookmarked, ahead;
    /* A log's. */
    uint64_t events_left;
};

/* Each start fills in a reader whose merge is initialised; each next fills merge.presenter.event. */
enum alder_status log_start(struct alder_reader *reader, const struct alder_read_options *options,
                            struct alder_error *err);
enum alder_status log_next(struct alder_reader *reader, struct alder_error *err);

enum alder_status subscription_start(struct alder_reader *reader, const struct alder_read_options *options,
                                     struct alder_error *err);
enum alder_status subscription_next(struct subscription *subscription, uint64_t deadline_ms, struct alder_error *err);
/* The event that it continues after, if it was started from a bookmark; else NULL. */
const struct replay_position *subscription_bookmark(const struct subscription *subscription);
/* NULL without a group. */
struct membership *subscription_membership(const struct subscription *subscription);
int subscription_fd(const struct subscription *subscription);
/* Accepts NULL. */
void subscription_free(struct subscription *subscription);

#endif
