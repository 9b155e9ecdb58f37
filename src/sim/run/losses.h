/* The first half of the promise Kept: the causes for which an honest node may lose an event that it has stored. */
#ifndef ALDER_SIM_RUN_LOSSES_H
#define ALDER_SIM_RUN_LOSSES_H

#include "sim/run/chronicle.h"

static inline bool folder_has(const struct folder *folder, const struct run_seal *seal, enum seal_mark mark)
{
    return seal->place < folder->seal_marks.count && (folder->seal_marks.items[seal->place] & mark) != 0;
}

/* Whether the seals from that key on are more than the topic retains: those that the folder has stored, or with NULL
 * all there are. */
bool losses_window_has_passed(const struct stage *stage, const struct run_topic *topic, const struct folder *folder,
                              const struct seal_key *key);
/* Whether, at that time, the event can be older than its ttl or than the topic retains. */
bool losses_has_aged(const struct stage *stage, const struct run_event *event, uint64_t at_us);
/* The member's last copy of the event, which was in that seal, is leaving its disk. */
void losses_judge(struct cast *cast, struct member *member, const struct run_event *event, const struct run_seal *seal);

#endif
