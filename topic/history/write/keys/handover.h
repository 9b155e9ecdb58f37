/* Handing keys that exist over to recipients that lack them and are entitled to them. Within a transaction. */
#ifndef ALDER_TOPIC_HISTORY_WRITE_KEYS_HANDOVER_H
#define ALDER_TOPIC_HISTORY_WRITE_KEYS_HANDOVER_H

#include "topic/history/write/keys/giving.h"

struct handover {
    const struct identity *giver; /* Only what this identity opens is given, whatever others the node has. */
    const recipient_list *recipients;
    enum {
        HANDOVER_ALL,
        HANDOVER_BOXED,        /* The keys that anyone has put in boxes, and so no fresh one. */
        HANDOVER_BOXED_BEFORE, /* The keys that the giver has put in boxes before. */
        HANDOVER_LISTED,       /* No fresh key among them is given. */
    } which;
    struct dag_list listed; /* Key ids. */
    bool distrusts_boxes;   /* A box that another signer made does not count as having the key. */
};

enum alder_status handover_run(struct history *h, const struct handover *what, struct alder_error *err);

#endif
