/* Keeping other nodes' topics: which to take, and when there is room for more of them. A member asks in discovery.c,
 * and hears of a refusal here. */
#ifndef ALDER_CORE_TOPICS_KEEPER_H
#define ALDER_CORE_TOPICS_KEEPER_H

#include "core/topics/dormancy.h"
#include "core/topics/room.h"

struct keeper {
    const struct driver *driver;
    struct topics *topics;
    struct dormancy dormancy;
    struct room room;
};

void keeper_init(struct keeper *keeper, struct topics *topics);
void keeper_free(struct keeper *keeper);
/* Reads the last item of a WIRE_KEEP. */
enum alder_status keeper_receive(struct keeper *keeper, struct remote *from, const struct peer_id *owner,
                                 struct dag_reader *message);
/* Tells the user of a WIRE_NOT_KEPT. topic is NULL if this node does not have it. */
enum alder_status keeper_receive_refusal(struct topic *topic, const struct remote *from, struct dag_reader *message);
/* Sees the rest of a WIRE_TOPIC before the topics do, and wakes a dormant topic for one that starts a meeting. */
void keeper_preview(struct keeper *keeper, const struct cid *id, struct slice message);
/* Call it after the topics' turns, and before a commit. */
void keeper_tick(struct keeper *keeper);
uint64_t keeper_deadline_ms(const struct keeper *keeper);
void keeper_on_commit_failed(struct keeper *keeper);

#endif
