/* Whether this node is in touch in a private topic: it has heard all that the first members it met know of removals,
 * and still hears from one. Only then does the history use a shared key, or grant any. No time-out puts it in touch. */
#ifndef ALDER_TOPIC_REPLICATE_SYNC_TOUCH_H
#define ALDER_TOPIC_REPLICATE_SYNC_TOUCH_H

#include "topic/replicate/sync/schedule.h"

/* A node whose sync round has yet to end. */
struct awaited_node {
    struct node_id id;
    bool is_own_keeper;
    bool has_accepted;
    uint64_t lost_ms; /* When it went; 0 while it is being met. */
};

struct touch {
    struct env *env;
    struct neighbours *neighbours;
    struct schedule *schedule;
    enum { TOUCH_OUT, TOUCH_MEETING, TOUCH_IN } state;
    uint64_t meeting_ms; /* Since when. */
    ARRAY_OF(struct awaited_node) awaited;
};

void touch_close(struct touch *touch);
/* Tells the history. Call it before anything is encrypted or granted. */
void touch_tick(struct touch *touch);
/* Whether a meeting has only just begun, so that a publish had better wait than take a fresh key. */
bool touch_is_near(struct touch *touch);

#endif
