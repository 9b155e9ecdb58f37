/* How much of a keeper's quota the topics that it keeps for others take, and cutting one down to its share. */
#ifndef ALDER_CORE_TOPICS_QUOTA_H
#define ALDER_CORE_TOPICS_QUOTA_H

#include "core/topics/topic.h"

enum { QUOTA_TOPIC_BYTES_MIN = 4096 }; /* What even an empty topic counts as. */

/* Of the topics that are kept and not joined. Zeroed is empty. */
struct quota {
    uint64_t bytes;
    size_t topic_count;
};

/* Counts the topic's present size against the quota, if it is kept only for others. */
void quota_count(struct quota *quota, struct topic *topic);
/* The same, and lets a topic that was cut down grow again once half the quota is free. */
void quota_review(struct quota *quota, struct topic *topic);
/* Cuts a topic down to its share, if its rules let members drop their oldest seals. True if it is on its way there. */
bool quota_cut(struct topic *topic, uint64_t share);
/* Has a topic that was cut down follow its own rules of retention again. */
void quota_lift_cut(struct topic *topic);

#endif
