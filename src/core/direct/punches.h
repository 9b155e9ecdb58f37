/* Going direct. The ends of a relayed link tell each other their addresses, measure the round trip, and have their
 * drivers dial at the same moment. A connection that results is one more to that node, and the link moves to it. */
#ifndef ALDER_CORE_DIRECT_PUNCHES_H
#define ALDER_CORE_DIRECT_PUNCHES_H

#include "base/rate.h"
#include "core/links/links.h"

struct punches {
    const struct driver *driver;
    struct links *links;
    struct map pairs; /* Node id to struct pair *, for each link that began as a relayed one. */
    size_t attempt_count;
    struct rate rate;
    uint64_t due_ms;
};

void punches_init(struct punches *punches, struct links *links);
void punches_free(struct punches *punches);
/* Due at due_ms. */
void punches_tick(struct punches *punches);

void punches_on_up(struct punches *punches, const struct remote *remote);
void punches_on_down(struct punches *punches, const struct node_id *id);
/* This machine's addresses have changed, so what failed may work now. */
void punches_hurry(struct punches *punches);
/* A failure means that the message was malformed. */
enum alder_status punches_receive(struct punches *punches, const struct remote *from, struct dag_reader *reader);
/* The driver's link has come up or failed. If it was an attempt's, gives the node that it was meant for, and the
 * attempt is over. Otherwise NULL. */
const struct node_id *punches_take_link(struct punches *punches, void *handle);

#endif
