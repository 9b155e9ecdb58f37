/* When the history takes its steps of upkeep: standing, expiry and retention. */
#ifndef ALDER_TOPIC_REPLICATE_COMMON_UPKEEP_H
#define ALDER_TOPIC_REPLICATE_COMMON_UPKEEP_H

#include "topic/replicate/common/changes.h"

struct upkeep {
    struct env *env;
    struct changes *changes;
    uint64_t resume_ms; /* No step is taken before then, after a failure. */
    uint64_t arrival;   /* The last arrival at the latest step. */
};

void upkeep_tick(struct upkeep *upkeep);
uint64_t upkeep_deadline_ms(const struct upkeep *upkeep);
void upkeep_commit_failed(struct upkeep *upkeep);

#endif
